import numpy as np
import pytest

import mercygen
from mercygen.backends import resolve_backend
from mercygen.report.gaze_columns import plain_columns
from mercygen.toolchain import compiler

DRIVE = mercygen.simulate_drive(40)


def bits(columns):
    return {name: (values.dtype, values.tobytes()) for name, values in columns.items()}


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


WITH_A_NAMESAKE = """
from mercygen.models import mercy
from mercygen.subset import Real, field, struct

@struct
class Params:
    gaze: mercy.Params = field("")

@struct
class State:
    gaze: mercy.State = field("")

@struct
class Output:
    label: Real = field("No label of gaze.")
    seen: bool = field("")
    gaze: mercy.Output = field("")

def init(state: State, params: Params) -> None:
    mercy.init(state.gaze, params.gaze)

def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    out.label = Real(7.0)
    out.seen = valid
    mercy.step(state.gaze, params.gaze, x, y, valid, out.gaze)
"""


@pytest.fixture
def namesake(tmp_path):
    (tmp_path / "namesake.py").write_text(WITH_A_NAMESAKE)
    return {"model": tmp_path / "namesake.py", "backend": "python"}


def test_the_label_is_not_taken_for_a_namesake(namesake):
    x, y = DRIVE.x[:50], DRIVE.y[:50]
    result, alone = mercygen.classify(x, y, **namesake), mercygen.classify(x, y)
    assert result.label.tolist() == plain_columns(result)["label"].tolist() == alone.label.tolist()
    assert result.threshold.tolist() == alone.threshold.tolist()


def test_a_sample_that_is_not_finite_is_not_valid_whatever_the_caller_says(namesake):
    x, valid = [1.0, np.nan, 1e300, 2.0], [True, True, True, False]
    whole = mercygen.classify(x, x, inputs={"valid": valid}, **namesake).columns["seen"]
    step = mercygen.Stream(**namesake).step
    assert whole.tolist() == [step(*each).seen for each in zip(x, x, valid, strict=True)] == [1, 0, 0, 0]
