"""The SIMD lanes give the bits of the plain C, in each way that they run a recording."""

import platform

import numpy as np
import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.backends import lanes, make_backend, native
from mercygen.codegen.lanes.flatten import flatten
from mercygen.codegen.lanes.stages import staging
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

OWN = """
from mercygen.models.maths import interpolate
from mercygen.subset import Real, UInt32, field, sqrt, struct, table

STEPS = table(Real, [1.0, 2.0, 4.0, 8.0])

@struct
class Params:
    pass

@struct
class State:
    limit: Real = field("", range=(0.0, 1e9))
    last: list[Real] = field("", range=(-1e9, 1e9), length=4)

@struct
class Output:
    value: Real = field("")

def init(state: State, params: Params) -> None:
    state.limit = Real(1.0)
    for i in range(4):
        state.last[i] = Real(0.0)

def step(state: State, params: Params, a: Real, n: UInt32, out: Output) -> None:
    out.value = state.limit
"""
RANDOM = np.random.default_rng(0)
OWN_INPUTS = {"a": RANDOM.uniform(0, 2, lanes.MIN_SAMPLES), "n": RANDOM.integers(0, 5, lanes.MIN_SAMPLES)}


def bits(columns):
    return {name: (values.dtype, values.tobytes()) for name, values in columns.items()}


def one_by_one(x, y, settings, names):
    model = load_model(settings)
    fields = [model.unit.output.get(name) or model.unit.state.get(name) for name in names]
    return bits(make_backend(model, "c").run([x, y, np.isfinite(x) & np.isfinite(y)], fields))


def own_model(folder, *lines):
    (folder / "own.py").write_text(OWN + "".join(f"    {line}\n" for line in lines))
    return load_model(Settings(model=str(folder / "own.py")))


def check_own_model(model):
    assert lanes.suits(model, lanes.MIN_SAMPLES)
    path, start = model.program.main.path, {name: values[:3000] for name, values in OWN_INPUTS.items()}
    expected = mercygen.classify(inputs=start, model=path, backend="python").columns["value"]
    assert len(set(expected)) > 100
    alone = mercygen.classify(inputs=OWN_INPUTS, model=path).columns["value"][:3000]
    among_others = mercygen.classify_many([start] * 10, model=path)[4].columns["value"]
    assert alone.tobytes() == among_others.tobytes() == expected.tobytes()


def guesses(model, columns):
    return staging(flatten(model.unit).only(columns)).wrong is not None


@pytest.mark.parametrize(
    ("algorithm", "dtype", "inputs", "details", "workers"),
    [
        ("mercy", "float32", "f8", False, 2),
        ("mercy-2016", "float64", "f4", True, 1),
        ("idt", "float32", "f4", True, 3),
    ],
)
def test_many_recordings_of_unequal_length_equal_one_by_one(algorithm, dtype, inputs, details, workers):
    drive = mercygen.simulate_drive(600)
    random = np.random.default_rng(1)
    spans = [
        (0, 0),
        (0, 1),
        (0, 64),
        (0, 15000),
        *(sorted(random.integers(4000, size=2)) for _ in range(200)),
    ]
    pairs = [
        (drive.x[start:stop].astype(inputs), drive.y[start:stop].astype(inputs)) for start, stop in spans
    ]
    settings = Settings(algorithm=algorithm, dtype=dtype)
    assert lanes.suits(load_model(settings), sum(len(x) for x, _ in pairs))
    results = mercygen.classify_many(
        pairs, algorithm=algorithm, dtype=dtype, workers=workers, details=details
    )
    for pair, result in zip(pairs, results, strict=True):
        assert bits(result.columns) == one_by_one(*pair, settings, result.columns)


@pytest.mark.parametrize(
    ("thousands", "cut"),
    [
        ([30], 0),
        ([45], 1),
        ([50, 48, 46, 45, 44, 43, 42, 41], 0),
        ([900, 900], 2),
        ([900, 45, 45, 45, 45], 1),
    ],
)
def test_only_recordings_that_would_leave_lanes_empty_are_cut(thousands, cut):
    assert lanes.worth_cutting([1000 * each for each in thousands], lanes=8, groups=1) == cut


@pytest.mark.parametrize("memory", ["mercy", "mercy-2016", "for ever"])
def test_a_long_recording_in_pieces_equals_one_pass_however_long_the_model_remembers(memory, tmp_path):
    source = {"algorithm": memory}
    if memory == "for ever":
        summing = "    state.total += x if seen else Real(0)\n    out.threshold = state.total\n"
        text = USER_MODEL.replace(
            "class State:", 'class State:\n    total: Real = field("", range=(-1e30, 1e30))'
        )
        text = text.replace(
            "    state.has_last = False", "    state.has_last = False\n    state.total = Real(0)"
        )
        (tmp_path / "sum.py").write_text(text + summing)
        source = {"model": str(tmp_path / "sum.py")}
    drive = mercygen.simulate_drive(30_001)
    drive.x[300_000:400_000] = np.nan  # nothing is forgotten while the signal is lost
    result = mercygen.classify(drive.x, drive.y, **source)
    assert bits(result.columns) == one_by_one(drive.x, drive.y, Settings(**source), result.columns)


@pytest.mark.parametrize(
    ("algorithm", "parameters"), [("mercy", {}), ("mercy-2016", {}), ("mercy-2016", {"min_change": 0.05})]
)
def test_one_drive_in_stages_equals_one_step_after_the_other(algorithm, parameters):
    drive, settings = mercygen.simulate_drive(1801.3), Settings(algorithm=algorithm, parameters=parameters)
    result = mercygen.classify(drive.x, drive.y, algorithm=algorithm, parameters=parameters)
    assert guesses(load_model(settings), result.columns) == (algorithm == "mercy-2016")
    assert bits(result.columns) == one_by_one(drive.x, drive.y, settings, result.columns)


def test_guesses_that_are_mostly_wrong_change_nothing(tmp_path):
    model = own_model(
        tmp_path,
        "state.last[0] = 0.5 * state.last[0] + (a if a > state.limit else Real(0.1))",
        "state.limit = sqrt(state.last[0]) / 0.9",
    )
    assert guesses(model, ["value"])
    check_own_model(model)


def test_arrays_and_tables_as_arguments(tmp_path):
    check_own_model(
        own_model(tmp_path, "state.last[1] = a", "out.value = interpolate(a * 4.0, STEPS, state.last)")
    )


def test_an_index_out_of_range_in_a_branch_that_is_never_taken(tmp_path):
    model = own_model(
        tmp_path,
        "for i in range(4):",
        "    at = UInt32(i)",
        "    if at > n:",
        "        state.last[at - 1] = a * STEPS[at - 1]",
        "    out.value += state.last[at]",
    )
    check_own_model(model)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["out.value = STEPS[n % 4]"], "an index depends on the data"),
        (["for i in range(20000):", "    out.value += a"], "its step has over 10,000 operations"),
    ],
)
def test_a_model_that_they_decline_runs_without_them(tmp_path, lines, reason):
    model = own_model(tmp_path, *lines)
    assert lanes.declines(model) == reason
    path, start = model.program.main.path, {name: values[:9] for name, values in OWN_INPUTS.items()}
    expected = mercygen.classify(inputs=start, model=path, backend="python").columns["value"]
    assert mercygen.classify(inputs=OWN_INPUTS, model=path).columns["value"][:9].tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cc", "flags", "size", "dtype"),
    [
        ("cc", (), 16, "float32"),
        ("zig", (), 16, "float64"),
        ("zig", ("-mavx2",), 32, "float32"),
        ("cc", (), 64, "float32"),  # vectors as wide as AVX-512's, on any processor
        ("zig", (), 64, "float64"),
    ],
)
def test_lanes_of_every_width_and_compiler(monkeypatch, cc, flags, size, dtype):
    if flags and not native.processor_flags():
        pytest.skip("needs AVX2")
    monkeypatch.setenv("CC", cc)
    monkeypatch.setattr(native, "_functions", {})
    monkeypatch.setattr(native, "processor_flags", lambda: flags)
    monkeypatch.setattr(lanes, "vector_bytes", lambda: size)
    drive, source = mercygen.simulate_drive(30_000), {"algorithm": "mercy-2016", "dtype": dtype}
    for stops in ([len(drive.x)], [40_000], range(1000, 1150)):
        pairs = [(drive.x[stop % 997 : stop], drive.y[stop % 997 : stop]) for stop in stops]
        for pair, result in zip(pairs, mercygen.classify_many(pairs, details=True, **source), strict=True):
            assert bits(result.columns) == one_by_one(*pair, Settings(**source), result.columns)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="builds for x86")
@pytest.mark.parametrize(("cc", "dtype"), [("cc", "float32"), ("zig", "float64")])
def test_they_build_for_avx_512(monkeypatch, cc, dtype):
    monkeypatch.setenv("CC", cc)
    monkeypatch.setattr(native, "_functions", {})
    for module in (native, lanes):
        monkeypatch.setattr(module, "processor_flags", lambda: native.AVX_512)
    monkeypatch.setattr(lanes, "NativeBackend", lambda model: make_backend(model, "python"))
    model = load_model(Settings(dtype=dtype))
    types = tuple(field.type for field in model.unit.inputs)
    assert lanes._Lanes(model, types, model.unit.output.fields).count == 64 // np.dtype(dtype).itemsize
