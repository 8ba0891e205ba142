"""Models with their own inputs, built from others, with tables, rings and signed integers."""

import re
from pathlib import Path

import numpy as np
import pytest

import mercygen
from mercygen.backends import lanes
from mercygen.codegen.render import core_files
from mercygen.errors import InputError
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

SAMPLES = Path(__file__).parents[1] / "sample_models"
GLANCES, CONTROLLER = SAMPLES / "glances.py", SAMPLES / "controller.py"
DRIVE = mercygen.simulate_drive(40)
COUNT = len(DRIVE.x)

SMALL = """
from collections.abc import Sequence
from mercygen.models import mercy
from mercygen.models.maths import atan2, interpolate
from mercygen.subset import Int8, Int32, Real, UInt8, UInt32, field, saturate, struct, table

KNOTS = table(Real, [0.0, 1.0, 4.0])
PLAIN = (1.0, 2.0)

@struct
class Params:
    pass

@struct
class State:
    ring: list[Real] = field("", range=(-9.0, 9.0), length=8)
    head: UInt32 = field("", range=(0, 7))

@struct
class Output:
    real: Real = field("")
    whole: Int32 = field("")

def init(state: State, params: Params) -> None:
    state.head = UInt32(0)
    for row in range(2):
        for column in range(4):
            state.ring[row * 4 + column] = Real(row)

def step(state: State, params: Params, a: Real, b: Real, n: Int32, out: Output) -> None:
    out.real = Real(0.0)
    out.whole = n
"""


def small(tmp_path, lines, **settings):
    path = tmp_path / "small.py"
    path.write_text(SMALL + "".join(f"    {line}\n" for line in lines.split("\n")))
    return load_model(Settings(model=str(path), **settings))


def run(model, backend="c", **inputs):
    size = len(next(iter(inputs.values())))
    settings = Settings(model=str(model.program.main.path), dtype=model.unit.real.dtype.name)
    return mercygen.Classifier(settings, backend).run(dict.fromkeys("abn", np.zeros(size)) | inputs).columns


def bits(result):
    return {name: (values.dtype, values.tobytes()) for name, values in result.columns.items()}


def controller_inputs(count):
    random = np.random.default_rng(0)
    speeds = {name: random.uniform(0, 99, count) for name in ("wanted", "measured")}
    return speeds | {
        "slope": random.normal(0, 3, count),
        "braking": random.random(count) < 0.1,
        "mode": random.integers(0, 3, count),
        "gear": random.integers(-1, 8, count),
        "engine_speed": random.integers(0, 6000, count),
        "stamp": np.arange(count) * 40,
    }


@pytest.mark.parametrize(
    ("path", "inputs"),
    [
        (GLANCES, {"x": DRIVE.x, "y": DRIVE.y, "vehicle_speed": np.linspace(0, 150, COUNT)}),
        (CONTROLLER, controller_inputs(COUNT)),
    ],
    ids=["glances", "controller"],
)
@pytest.mark.parametrize("backend", ["c", pytest.param("numba", marks=pytest.mark.slow)])
def test_backends_and_streams_give_the_bits_of_python(path, inputs, backend):
    expected = mercygen.classify(inputs=inputs, model=path, backend="python", details=True)
    assert bits(mercygen.classify(inputs=inputs, model=path, backend=backend, details=True)) == bits(expected)
    stream = mercygen.Stream(model=path, backend=backend)
    steps = [stream.step(**{name: values[at] for name, values in inputs.items()}) for at in range(COUNT)]
    name = "share" if path == GLANCES else "request"
    assert [getattr(step, name) for step in steps] == expected.columns[name].tolist()
    assert len(set(expected.columns[name].tolist())) > 20


def test_a_part_does_what_it_does_alone_and_takes_its_parameters_by_path():
    speed = {"vehicle_speed": np.full(COUNT, 130.0)}
    alone = mercygen.classify(DRIVE.x, DRIVE.y, parameters={"window": 9.0})
    for parameters in ({"classifier.window": 9.0}, {"classifier": {"window": 9.0}}):
        whole = mercygen.classify(DRIVE.x, DRIVE.y, inputs=speed, model=GLANCES, parameters=parameters)
        assert whole.threshold.tobytes() == alone.threshold.tobytes()
        assert whole.label.tolist() == alone.label.tolist()
    in_ring = np.convolve(alone.label == 2, np.ones(750))[:COUNT]
    assert np.allclose(whole.columns["share"], in_ring / 750)
    assert mercygen.Stream(model=GLANCES).step(1.0, 2.0, vehicle_speed=0.0).gaze.label == 0


def test_an_array_parameter_is_checked_and_used():
    def warnings(limits):
        speed, given = {"vehicle_speed": np.full(COUNT, 25.0)}, {"limits": limits}
        return mercygen.classify(DRIVE.x, DRIVE.y, inputs=speed, model=GLANCES, parameters=given).columns

    result = warnings([0.0, 0.04, 1.0])
    assert result["warning"].tolist() == (result["share"] > np.float32(0.02)).tolist()
    for limits, message in (
        ([0.1, 0.2], "a list of 3"),
        ([0.1, 7.0, 0.1], "7.0 is outside"),
        (0.1, "a list"),
    ):
        with pytest.raises(InputError, match=message):
            warnings(limits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gear": [0.5]}, "Int8, which cannot hold 0.5"),
        ({"gear": [200]}, "cannot hold 200"),
        ({"braking": [np.nan]}, "cannot hold nan"),
        ({"gears": [1]}, "Did you mean 'gear'"),
        ({"gear": None}, "its input `gear`"),
        ({"gear": [1, 2]}, "equally long"),
    ],
)
def test_bad_inputs_are_named(change, message):
    inputs = {name: values for name, values in (controller_inputs(1) | change).items() if values is not None}
    with pytest.raises(InputError, match=message):
        mercygen.classify(inputs=inputs, model=CONTROLLER)


def test_the_c_keeps_the_parts_apart():
    files = core_files(load_model(Settings(model=str(GLANCES))))
    assert "    mercy_part_mercy_state classifier;" in files["mercy.h"]
    assert re.findall(r"---- From (\S+)", files["mercy.c"])[-2:] == ["mercy.py", "glances.py"]
    assert "mercy_part_mercy_init(&state->classifier, &params->classifier);" in files["mercy.c"]


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ("out.real = state.ring[state.head]", "reaches 0 to 4294967295, but the length is 8"),
        ("out.real = state.ring[state.head % 9]", "reaches 0 to 8"),
        ("out.real = state.ring[state.head % 8 - 1]", "reaches 0 to 4294967295"),
        ("out.real = state.ring[min(n, Int32(7))]", "reaches -2147483648 to 7"),
        ("out.real = state.ring[a]", "An index is an integer"),
        ("if n <= 8 and n >= 0: out.real = state.ring[n]", "reaches 0 to 8"),
        ("if n < 8 or n >= 0: out.real = state.ring[n]", "reaches -2147483648"),
        ("k = UInt32(0)\nfor i in range(9): out.real = state.ring[k]; k += 1", "reaches 0 to 4294967295"),
        ("for i in range(3): out.real = state.ring[(i - 1) % 8]", "never negative"),
        ("out.real = PLAIN[state.head % 2]", "table(Real, [...])"),
        ("KNOTS[0] = a", "can only be read"),
        ("v = [a, b]\nv = [v[1], v[0]]", "cannot be made from the old one"),
        ("v = [a, b]\nw = v", "one at a time"),
        ("v = [a] * 5000", "1 to 4,096 elements"),
        ("if n > 0: v = [a, b]\nv[0] = a", "`v` may have no value"),
        ("gaze = mercy.Output()\nout.real = gaze.threshold", "`gaze.threshold` may have no value"),
        ("gaze = mercy.Output(label=1)", "then set its fields"),
        ("s = mercy.State()\np = mercy.Params()\nmercy.init(s, p)", "may have no value"),
        ("mercy.init(state, params)", "takes a mercy.State here"),
        (
            "out.real = interpolate(a, KNOTS, state.ring)",
            "In `interpolate`: There must be one value for each",
        ),
        ("out.real = interpolate(a, b, KNOTS)", "must be given a table or an array"),
        ("out.whole = n >> 1", "Cast it to an unsigned type"),
        ("out.whole = n // -2", "above zero"),
        ("out.whole = saturate(Real, a)", "Name an integer type"),
    ],
)
def test_a_refusal_points_at_the_users_line(tmp_path, lines, remedy):
    line = len((SMALL + lines).split("\n"))
    with pytest.raises(InputError, match=rf"small\.py:{line}: .*{re.escape(remedy)}"):
        small(tmp_path, lines)


def test_importing_another_models_step_is_refused_at_the_import(tmp_path):
    text = SMALL.partition("def step")[0] + "from mercygen.models.mercy import step"
    (tmp_path / "own.py").write_text(text)
    with pytest.raises(
        InputError, match=rf"own\.py:{len(text.splitlines())}: .*call its `step` from your own"
    ):
        load_model(Settings(model=str(tmp_path / "own.py")))


def test_a_guard_bounds_an_index(tmp_path):
    model = small(tmp_path, "if n < 0 or n > 7:\n    return\nout.real = state.ring[n] + 1.0")
    assert run(model, n=[-1, 0, 7, 8])["real"].tolist() == [0, 1, 2, 0]
    assert "signed" in lanes.declines(model)


def test_a_ring_of_65536_elements(tmp_path):
    text = (
        SMALL.replace("length=8", "length=65536")
        .replace("range(4)", "range(32768)")
        .replace("row * 4", "row * 32768")
    )
    text += "    slot = state.head % 65536\n    out.real = state.ring[slot]\n"
    text += "    state.ring[slot] = a\n    state.head = slot + 1\n"
    (tmp_path / "ring.py").write_text(text)
    model, signal = load_model(Settings(model=str(tmp_path / "ring.py"))), np.arange(66000) % 7.0
    for backend in ("python", "c"):
        assert run(model, backend, a=signal)["real"].tolist() == [0] * 32768 + [1] * 32768 + [*signal[:464]]
    assert len(core_files(model)["mercy.c"]) < 10_000


@pytest.mark.parametrize("backend", ["python", "c", pytest.param("numba", marks=pytest.mark.slow)])
def test_saturation_and_look_up(tmp_path, backend):
    model = small(
        tmp_path,
        "out.whole = saturate(Int32, a)\nv = [Real(8.0), Real(2.0), Real(5.0)]\n"
        "out.real = interpolate(b, KNOTS, v)",
    )
    result = run(
        model,
        backend,
        a=[np.nan, np.inf, -np.inf, 2.0**31, -(2.0**31), 2147483520.0, -1.9, 1.9],
        b=[np.nan, -np.inf, 0.0, 0.5, 1.0, 2.5, 4.0, np.inf],
    )
    top, bottom = 2**31 - 1, -(2**31)
    assert result["whole"].tolist() == [0, top, bottom, top, bottom, 2147483520, -1, 1]
    assert result["real"].tolist() == [8, 8, 8, 5, 2, 3.5, 5, 5]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_atan2_is_within_its_stated_error(tmp_path, dtype):
    random = np.random.default_rng(0)
    y, x = (random.normal(size=(2, 50_000)) * 10.0 ** random.integers(-6, 9, (2, 50_000))).astype(dtype)
    y[:5], x[:5] = [0, 0, 0, 1, -1], [0, 1, -1, 0, 0]
    exact = np.arctan2(y.astype(np.longdouble), x.astype(np.longdouble))
    found = run(small(tmp_path, "out.real = atan2(a, b)", dtype=dtype), a=y, b=x)["real"]
    assert np.max(abs(found - exact) / np.spacing(abs(exact).astype(dtype))) < 4


@pytest.mark.parametrize("name", ["choice_neg", "counter_reuse", "rate_int2", "rate_mod"])
def test_models_that_reuse_names_are_exact_in_c_and_in_the_lanes(shared, name):
    path, random = shared / f"cases/models/{name}.py", np.random.default_rng(1)
    pairs = [tuple(random.normal(0, 9, (2, 1000)))] * 101
    expected = bits(mercygen.classify(*pairs[0], model=path, backend="python"))
    assert lanes.suits(load_model(Settings(model=str(path))), 101_000)
    assert bits(mercygen.classify_many(pairs, model=path)[50]) == expected
    assert bits(mercygen.classify(*pairs[0], model=path, backend="c")) == expected
