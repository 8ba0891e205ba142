import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models_in_docs import USER_MODEL

import mercygen
from mercygen.codegen import c_text
from mercygen.codegen.render import core_files
from mercygen.errors import InputError
from mercygen.language.names import is_generated
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

LAST_LINE = len(USER_MODEL.splitlines())


def translate(tmp_path, text, **settings):
    path = tmp_path / "mine.py"
    path.write_text(text, encoding="utf-8")
    return load_model(Settings(model=str(path), **settings))


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("while seen: pass", "for i in range"),
        ("state.last_x = 0.0", "Real(0.0)"),
        ("state.last_x = max(x, 0.5)", "Real(0.5)"),
        ("state.last_x = 1.0 if seen else x", "Real(1.0)"),
        ("state.last_x = x ** 2", "x * x"),
        ("state.last_x = x + out.label", "mixes Real and UInt8"),
        ("state.last_x = x * 1e39", "finite, normal float32"),
        ("state.last_x = x // 2", "not defined on Real"),
        ("state.last_x = float(x)", "not in the subset"),
        ("state.last_x = [x, y][0]", "not a variable or a field"),
        ("state.lastx = x", "Did you mean 'last_x'"),
        ("state.last_x = missing", "NameError"),
        ("out.label = UInt8(x)", "saturate(UInt8, x)"),
        ("out.label = out.label + 256", "0 to 255"),
        ("out.label = out.label << 8", "below 8"),
        ("out.label = out.label // out.label", "by a constant"),
        ("if x: pass", "Compare it"),
        ("params.limit = x", "belong to the caller"),
        ("step(state, params, x, y, valid, out)", "calls itself"),
        ("double = x", "reserved in C"),
        ("größe = x", "portable C name"),
        ("x, y = y, x", "one name at a time"),
        ("print(x)", "not in the subset"),
        ("for i in range(out.label): pass", "must be a constant"),
        ("for i in range(3): state.last_x = x * i", "loop counter"),
        ("seen = x", "where bool is needed"),
        ("out.label = UInt8(seen)", "UInt8(1) if seen else UInt8(0)"),
        ("for i in range(3): out.label = LABELS[i]", "table(Real, [...])"),
        ("state.last_x = round(x)", "`sqrt` from mercygen.subset"),
        ("state.last_x = x + __import__('random').random()", "changes each time"),
        ("x = = 1", "invalid syntax"),
    ],
)
def test_refusal_names_file_line_and_remedy(tmp_path, statement, remedy):
    with pytest.raises(InputError, match=rf"mine\.py:{LAST_LINE + 1}: .*{re.escape(remedy)}"):
        translate(tmp_path, f"{USER_MODEL}    {statement}\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    state.has_last = False\n", "", "must set `state.has_last`"),
        ("    out.label = NO_DECISION\n", "", "must set `out.label`"),
        ("params.limit / RATE", "out.threshold", "may read `out.threshold`"),
        (
            "    state.has_last = seen",
            "    if seen:\n        z = x\n    state.last_x = z",
            "may have no value",
        ),
        ("step(state: State, params: Params", "step(params: Params, state: State", "This must be `def step"),
        ("valid: bool, out", "valid: bool, more: list[Real], out", "An input is one of"),
        ("default=50.0", "default=[1.0, 2.0]", "mine.py:10: Params.limit: its default is a list"),
        ("def init", "def start", "A model needs `def init"),
        ("class State", "class Memory", "State"),
        ("default=50.0", "default=-1.0", "outside its range"),
        (", range=(0.0, 1e6)", "", "give it a `range`"),
        ("    limit: Real", "    limit: float", "its type must be"),
        ("choices=LABELS", "choices='AB'", "a tuple of upper-case names"),
        ("choices=LABELS", "choices=3", "a tuple of upper-case names"),
        ("choices=LABELS", "choices=('BAD_LIMIT',)", "two meanings"),
        ("class Params:", 'class Params:\n    Limit: bool = field("")', "two meanings"),
        ("class Params:", 'class Params:\n    on: bool = field("", default="no")', "not true or false"),
        ("seen", "mercy_usable", "the C name of `usable`"),
        ("seen", "mercy_real", "the C name of `real`"),
        ("threshold", "limit", "`limit` names two of"),
        ("import RATE,", "import Nothing, RATE,", "ImportError"),
        ("\n\n@struct\nclass Params", "\nraise SystemExit(0)\n@struct\nclass Params", "SystemExit"),
    ],
)
def test_incomplete_models_are_refused(tmp_path, old, new, message):
    assert old in USER_MODEL
    with pytest.raises(InputError, match=re.escape(message)):
        translate(tmp_path, USER_MODEL.replace(old, new))


def with_array(statements, length=3):
    """The model with an array that `init` fills by these statements, in a loop."""
    array = f'class State:\n    past: list[Real] = field("", range=(0, 1), length={length})'
    loop = f"has_last = False\n    for i in range({length}):\n        {statements}"
    return USER_MODEL.replace("class State:", array).replace("has_last = False", loop)


def test_an_index_must_stay_inside_its_array(tmp_path):
    with pytest.raises(InputError, match="reaches 1 to 3, but the length is 3"):
        translate(tmp_path, with_array("state.past[i + 1] = Real(0)"))


def test_a_loop_has_set_its_elements_only_at_its_end(tmp_path):
    translate(tmp_path, with_array("state.past[i] = Real(0); state.last_x = state.past[i]"))
    for reader in ("state.last_x = state.past[2]", "for j in range(3): state.last_x = state.past[j]"):
        with pytest.raises(InputError, match=r"may read `state.past\[\d\]` before"):
            translate(tmp_path, with_array(f"state.past[i] = Real(0)\n        {reader}"))


def test_the_limit_on_arrays_is_for_all_of_them(tmp_path):
    text = with_array("state.past[i] = Real(0)", 2**18)
    translate(tmp_path, text)
    more = 'class State:\n    more: list[bool] = field("", length=1)'
    with pytest.raises(InputError, match="over 262,144 elements in all"):
        translate(tmp_path, text.replace("class State:", more))


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("out.label >= 0", True),
        ("out.label > 255", False),
        ("0 > out.label", False),
        ("255 >= out.label", True),
    ],
)
def test_a_comparison_that_the_type_decides_is_not_emitted(tmp_path, condition, kept):
    model = translate(tmp_path, f"{USER_MODEL}    if {condition}:\n        out.threshold = y\n")
    source = core_files(model)["mercy.c"]
    assert not re.search(r"out->label [<>]|[<>]=? out->label", source)
    assert ("out->threshold = y;" in source) == kept


def test_no_name_of_the_generated_c_is_left_free_for_a_model(tmp_path):
    """A model's functions meet the files that an FMU includes. Its choices meet every macro."""
    code = mercygen.generate(tmp_path, exports=["a2l", "dbc", "simulink"])
    unit = code.model.unit
    own = {each.name for each in (*unit.functions, *unit.constants, *unit.tables, *unit.structs)} | {
        *unit.choices,
        "RATE",
    }
    found = set()
    for path in tmp_path.glob("*.[ch]"):
        text = re.sub(r"/\*.*?\*/", "", path.read_text("utf-8"), flags=re.S)
        found |= set(re.findall(r"\bMERCY_(?!BAD_)(\w+)", text))
        if path.name in ("mercy.h", "mercy.c", "mercy_self_test.c"):
            found |= set(re.findall(r"\bmercy_(\w+)", text))
    assert {"check_params", "CAN_COMPLETE"} < found
    assert [name for name in found - own if not is_generated(name)] == []


def test_a_constant_from_a_data_file_is_part_of_the_hash(tmp_path):
    """Or a cached build, and a unit's firmware, would pass for the new model."""
    text = USER_MODEL.replace("params.limit / RATE", "GAIN")
    text += "from pathlib import Path\nGAIN = Real(Path(__file__).with_name('gain.txt').read_text())\n"
    for gain in (1, 2):
        folder = tmp_path / str(gain)
        folder.mkdir()
        (folder / "gain.txt").write_text(str(gain))
        (folder / "mine.py").write_text(text)
        assert mercygen.classify([0], [0], model=folder / "mine.py").threshold[0] == gain


def test_the_c_keeps_names_and_comments(tmp_path):
    source = core_files(translate(tmp_path, USER_MODEL, prefix="own"))["own.c"]
    assert "/* Comments and names carry over into the C. */" in source
    assert "const own_bool seen = own_usable(x, y, valid);" in source


def test_an_option_leaves_out_its_dead_branch():
    def source(**options):
        return core_files(load_model(Settings(algorithm="mercy-2016", options=options)))["mercy.c"]

    assert "moving_mean" in source()
    assert "moving_mean" not in source(variances_only=True)


def test_a_model_imports_from_beside_it_and_is_reloaded_when_that_changes(tmp_path):
    text = USER_MODEL.replace("params.limit / RATE", "limit()").replace(
        "from mercygen.subset", "from beside import limit\nfrom mercygen.subset"
    )
    (tmp_path / "mine.py").write_text(text)
    for value in (0.1, 0.2):
        (tmp_path / "beside.py").write_text(
            f"from mercygen.subset import Real\ndef limit() -> Real:\n    return Real({value})\n"
        )
        assert mercygen.classify([0], [0], dtype="float64", model=tmp_path / "mine.py").threshold[0] == value


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_float_literals_are_exact(value):
    assert np.float32(c_text.literal(np.float32(value), "p").removesuffix("f")) == value


@given(st.text(alphabet="*/?\\\n\r\0 aé\u2028", max_size=300))
def test_any_text_stays_inside_its_comment(text):
    comment = c_text.comment(text)
    assert comment.isascii()
    assert comment.index("*/") == len(comment) - 2
    assert not re.search(r"/\*|//|\?\?|\\\n|\r|\0", comment[2:])


def test_an_array_of_booleans_runs_on_every_backend(tmp_path):
    text = with_array("state.past[i] = False", 2).replace("list[Real]", "list[bool]")
    text += """
    if state.past[1] and not state.past[0]:
        out.threshold = y
    state.past[1] = state.past[0]
    state.past[0] = seen
"""
    (tmp_path / "mine.py").write_text(text)
    for backend in ("python", "numba", "auto"):
        result = mercygen.classify([0, np.nan, 0, 0], [7] * 4, model=tmp_path / "mine.py", backend=backend)
        assert result.threshold.tolist() == [2, 2, 7, 2]
