"""The stage itself, call by call."""

import numpy as np
import pytest
from cameras import arrive

from mercygen import classify
from mercygen.backends import make_backend
from mercygen.errors import InputError
from mercygen.logs.resampling import run_stage
from mercygen.models.camera import STATUSES
from mercygen.project.models import load_camera, load_model
from mercygen.project.settings import Settings


class Stage:
    def __init__(self, **camera):
        self.backend = make_backend(load_camera(Settings(camera=camera)))
        self.names = [field.name for field in self.backend.unit.output.fields]

    def call(self, ms, gaze=None, confidence=1.0):
        values = self.backend.step(
            round(ms * 1000) % 2**32, gaze is not None, *(gaze or (0, 0, 0)), confidence
        )
        return dict(zip(self.names, values, strict=True))

    def feed(self, ms, gaze=None, confidence=1.0):
        """The steps that come out, with None for a lost one."""
        calls = [self.call(ms, gaze, confidence)]
        while calls[-1]["again"]:
            calls.append(self.call(ms))
        self.status = STATUSES[calls[-1]["status"]]
        return [(out["gaze_x"], out["gaze_y"]) if out["valid"] else None for out in calls if out["ready"]]


def steady(frames=100, **camera):
    stage = Stage(**camera)
    for frame in range(-frames, 1):
        assert stage.feed(40 * frame, (frame, 0, 0)) == [(frame, 0)]
    return stage


def test_a_late_frame_is_shown_by_the_next():
    stage = steady()
    assert stage.feed(85, (1, 0, 0)) == []
    assert stage.feed(86, (2, 0, 0)) == [(1, 0), (2, 0)]


def test_a_missing_frame_is_settled_within_a_period():
    stage = steady()
    assert stage.feed(80, (2, 0, 0)) == stage.feed(119) == []
    assert stage.feed(120) == [None, (2, 0)]


def test_a_camera_that_never_starts_is_lost():
    stage = Stage()
    assert stage.feed(1000) == stage.feed(1200) == []
    assert (stage.feed(1240), stage.status) == ([None] * 6, "STATUS_SILENT")
    assert (stage.feed(1241, (1, 2, 0)), stage.status) == ([(1, 2)], "STATUS_OK")


def test_a_silence_outlasts_the_timer():
    stage = steady()
    lost = sum(len(stage.feed(ms)) for ms in range(1000, 4_400_001, 1000))
    assert (lost, stage.status) == (4400 * 25 - 1, "STATUS_SILENT")


@pytest.mark.parametrize("jump", [-600_000, -5_000, 600_000])
def test_a_timer_that_is_set_costs_one_step(jump):
    stage = steady()
    assert stage.feed(jump, (1, 0, 0)) == [None, (1, 0)]
    assert stage.feed(jump + 40, (2, 0, 0)) == [(2, 0)]


@pytest.mark.parametrize(
    ("gaze", "confidence", "valid"),
    [
        ((1, 2, np.nan), 30, True),
        ((1, 2, 0), 29.9, False),
        ((1, 2, 0), np.nan, False),
        ((np.nan, 2, 0), 99, False),
        ((1, np.inf, 0), 99, False),
    ],
)
def test_confidence_and_values_that_are_no_gaze(gaze, confidence, valid):
    assert Stage(min_confidence=30).feed(0, gaze, confidence) == [(1, 2) if valid else None]


@pytest.mark.parametrize("radians", [False, True])
def test_a_direction_becomes_yaw_and_pitch(radians):
    stage = Stage(direction=True, radians=radians)
    for frame, (side, up, ahead) in enumerate(np.random.default_rng(0).normal(size=(200, 3)).tolist()):
        angles = np.arctan2([side, up], [ahead, np.hypot(side, ahead)])
        (step,) = stage.feed(40 * frame, (side, up, ahead))
        np.testing.assert_allclose(step if radians else np.radians(step), angles, atol=1e-6)
    assert stage.feed(8000, (0, 0, 0)) == stage.feed(8040, (0, 0, np.nan)) == [None]


def test_ignoring_again_ends_in_an_overrun():
    stage = Stage(rate=10)
    statuses = [STATUSES[stage.call(100 * frame, (1, 1, 0))["status"]] for frame in range(60)]
    assert (set(statuses[:16]), "STATUS_OVERRUN" in statuses) == ({"STATUS_OK"}, True)


@pytest.mark.parametrize("rate", [20, 24, 30, 60, 120])
def test_a_camera_at_another_rate_is_followed_at_its_own(rate):
    t = np.arange(60 * rate) / rate
    steps = run_stage(t, t, t, Settings(), 25)
    assert steps.off_rate
    np.testing.assert_allclose(np.diff(steps.x[-1000:]), 0.04, rtol=0.01)


@pytest.mark.parametrize("link", ["perfect", "half a period each way", "bursts"])
@pytest.mark.parametrize(("stated", "rate"), [(25, 10), (25, 15), (25, 20), (25, 30), (25, 60), (60, 30)])
def test_a_wrong_rate_is_reported_and_loses_no_steps_for_long(stated, rate, link):
    taken = np.arange(30 * rate) / rate
    steps = run_stage(np.maximum.accumulate(arrive(link, taken, rate)), taken, taken, Settings(), stated)
    assert steps.off_rate and len(steps.x) == pytest.approx(750, abs=20)
    np.testing.assert_allclose(np.diff(steps.x[-500:]), 0.04, rtol=0.3)


def test_a_blink_of_an_off_rate_camera_is_not_bridged():
    t = np.arange(400) / 20
    x = np.where((t > 15) & (t < 15.12), np.nan, t)
    for kept in (t >= 0, ~np.isnan(x)):
        assert np.isnan(run_stage(t[kept], x[kept], x[kept], Settings(), 25).x[-200:]).any()


def test_frames_are_counted_again_once_the_rate_holds():
    t = np.r_[np.arange(300) / 30, 10 + np.arange(1500) / 25]
    steps = run_stage(t, np.arange(1800.0), t, Settings(), 25)
    assert steps.off_rate
    np.testing.assert_array_equal(steps.x[-500:], np.arange(1300, 1800))


def test_exact_stamps_serve_a_camera_with_no_rate():
    t = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.03, 500))
    steps = run_stage(t, t, t, Settings(camera={"exact_stamps": True}), 60)
    np.testing.assert_allclose(np.diff(steps.x), 0.04, rtol=1e-3)


@pytest.mark.parametrize("camera", [{"rate": 0}, {"rate": "fast"}, {"rat": 60}])
def test_a_bad_table_is_refused(camera):
    with pytest.raises(InputError, match="rat"):
        load_camera(Settings(camera=camera))


COMPOSED = '''"""The stage and the classifier as one model."""

from mercygen.models import camera, mercy
from mercygen.models.labels import LABELS, NO_DECISION
from mercygen.subset import Real, UInt8, UInt32, field, struct


@struct
class Params:
    stage: camera.Params = field("The camera.", default={"rate": 60.0})
    classifier: mercy.Params = field("The classifier.")


@struct
class State:
    stage: camera.State = field("The stage.")
    classifier: mercy.State = field("The classifier.")


@struct
class Output:
    made: camera.Output = field("The step.")
    kind: UInt8 = field("Its label.", choices=LABELS)


def init(state: State, params: Params) -> None:
    camera.init(state.stage, params.stage)
    mercy.init(state.classifier, params.classifier)


def step(state: State, params: Params, stamp: UInt32, fresh: bool, yaw: Real, out: Output) -> None:
    camera.step(state.stage, params.stage, stamp, fresh, yaw, yaw, Real(0.0), Real(1.0), out.made)
    out.kind = NO_DECISION
    if out.made.ready:
        gaze = mercy.Output()
        x = out.made.gaze_x
        mercy.step(state.classifier, params.classifier, x, out.made.gaze_y, out.made.valid, gaze)
        out.kind = gaze.label
'''


@pytest.mark.parametrize("backend", ["python", "c"])
def test_a_users_model_can_hold_the_stage(tmp_path, backend):
    (tmp_path / "whole.py").write_text(COMPOSED)
    model = load_model(Settings(model=str(tmp_path / "whole.py")))
    t = np.arange(600) / 60
    yaw = np.random.default_rng(0).normal(size=600) + 50 * (np.arange(600) // 40)
    inputs = [np.rint(t * 1e6).astype(np.uint32), np.ones(600, bool), yaw]
    out = make_backend(model, backend).run(inputs, model.unit.output.fields)
    steps = run_stage(t, yaw, yaw, Settings(), 60)
    np.testing.assert_array_equal(out["kind"][out["made.ready"]], classify(steps.x, steps.y).label)
