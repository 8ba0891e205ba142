import numpy as np
import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.backends import lanes, make_backend, native, resolve_backend
from mercygen.project.models import load_model
from mercygen.project.settings import Settings
from mercygen.toolchain import compiler

DRIVE = mercygen.simulate_drive(40)


def bits(columns):
    return {name: (values.dtype, values.tobytes()) for name, values in columns.items()}


def one_by_one(x, y, settings, names):
    model = load_model(settings)
    fields = [model.unit.output.get(name) or model.unit.state.get(name) for name in names]
    return bits(make_backend(model, "c").run([x, y, np.isfinite(x) & np.isfinite(y)], fields))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_and_streams_of_every_backend_agree(dtype):
    x, y = DRIVE.x.copy(), DRIVE.y.copy()
    x[100:104] = np.inf, 1e300, -1e-320, 1e38
    expected = mercygen.classify(x, y, dtype=dtype, backend="python", details=True)
    assert expected.label.dtype == np.uint8 and expected.threshold.dtype == dtype
    assert {*expected.label.tolist()} == {0, 1, 2}
    for backend in ("auto", "python", "numba", "c"):
        assert bits(mercygen.classify(x, y, dtype=dtype, backend=backend, details=True).columns) == bits(
            expected.columns
        )
        stream = mercygen.Stream(dtype=dtype, backend=backend)
        steps = [stream.step(*sample) for sample in zip(x, y, strict=True)]
        assert [step.label for step in steps] == expected.label.tolist()
        assert [step.threshold for step in steps] == expected.threshold.tolist()


def test_a_stream_can_be_told_of_a_loss_tuned_and_reset():
    stream = mercygen.Stream(algorithm="mercy-2016")
    cold = stream.state
    assert [stream.step(0, 0, valid).label for valid in (True, True, False, True, True)] == [0, 1, 0, 0, 1]
    with pytest.raises(mercygen.InputError, match="window"):
        stream.tune(initial_fixation_mean=2.0, window=-1)
    stream.reset()
    assert stream.state == cold
    stream.tune(initial_fixation_mean=2.0)
    stream.reset()
    assert stream.state["fixation_mean"] == 2.0


def test_any_kind_of_sequence_is_taken():
    x = [1, 2, 40, 41, None, 7, 8]
    expected = mercygen.classify(np.array(x, float), np.array(x, float)).label.tolist()
    masked = np.ma.array([1, 2, 40, 41, 0, 7, 8], mask=[value is None for value in x])
    strided = np.repeat(np.array(x, ">f4"), 2)[::2]
    for values in (x, masked, strided):
        assert mercygen.classify(values, x).label.tolist() == expected
    assert len(mercygen.classify([], []).label) == 0
    assert mercygen.classify_many([]) == []


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        ([1, 2], {}, "equally long"),
        ([[1]], {}, "one-dimensional"),
        (["left"], {}, "real numbers"),
        ([1j], {}, "complex"),
        ([1], {"backend": "gpu"}, "Unknown backend"),
        ([1], {"rate": -1}, "rate"),
    ],
)
def test_bad_arguments(x, settings, message):
    with pytest.raises(ValueError, match=message):
        mercygen.classify(x, [1], **settings)


def test_workers_must_be_positive():
    with pytest.raises(ValueError, match="workers"):
        mercygen.classify_many([([1], [1])], workers=0)


def test_with_no_compiler_numba_takes_over(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    assert compiler.find_compiler().name == "zig"
    monkeypatch.setattr(compiler, "zig", lambda: None)
    assert resolve_backend("auto") == "numba"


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


@pytest.mark.slow
@pytest.mark.parametrize("cc", ["cc", "zig"])
@pytest.mark.parametrize("flags", [(), ("-mavx2",), None], ids=["sse2", "avx2", "own"])
def test_lanes_of_every_width_and_compiler(monkeypatch, cc, flags):
    if flags and not native.processor_flags():
        pytest.skip("needs AVX2")
    monkeypatch.setenv("CC", cc)
    monkeypatch.setattr(native, "_functions", {})
    for module in (native, lanes) if flags is not None else ():
        monkeypatch.setattr(module, "processor_flags", lambda: flags)
    pairs = [(DRIVE.x[start:], DRIVE.y[start:]) for start in range(150)]
    for pair, result in zip(pairs, mercygen.classify_many(pairs, details=True), strict=True):
        assert bits(result.columns) == one_by_one(*pair, Settings(), result.columns)
