import numpy as np
import pytest
from cameras import LINKS, arrive, log_of
from hypothesis import given
from hypothesis import strategies as st

from mercygen.errors import InputError
from mercygen.logs import load_recordings, read_log, resample
from mercygen.logs.resampling import run_stage
from mercygen.models.labels import FIXATION, SACCADE
from mercygen.project.settings import Settings


def steps_of(t, x=None, rate=25, **options):
    """Unless given, gaze moves at one unit a second, so each step's x should be its time."""
    x = np.array(t if x is None else x, float)
    return resample(read_log({"t": t, "x": x, "y": x}, **{"time_unit": "s"} | options), rate)


@given(
    seed=st.integers(0, 999),
    jitter=st.sampled_from([0, 0.002, 0.008, 0.015]),
    clock=st.sampled_from([1, 0.998, 1.002]),
)
def test_a_log_at_the_models_rate_keeps_its_values(seed, jitter, clock):
    random = np.random.default_rng(seed)
    x = random.normal(size=2000)
    x[[0, 1, 700, -1]] = np.nan
    t = (
        5
        + clock * np.arange(2000) / 25
        + random.uniform(-jitter, jitter, 2000) * (clock == 1 or jitter < 0.01)
    )
    (steps,) = steps_of(t, x)
    np.testing.assert_array_equal(steps.x, x)
    np.testing.assert_allclose(np.diff(steps.t), 0.04, rtol=0.011)
    assert np.abs(steps.t - t).max() < 0.06


def test_missing_rows_become_lost_steps():
    index = np.delete(np.arange(200), [10, 50, 51, 52])
    (steps,) = steps_of(index / 25 + 0.003 * np.sin(index), index)
    np.testing.assert_array_equal(steps.x, np.where(np.isin(np.arange(200), index), np.arange(200), np.nan))


def test_many_missing_rows_do_not_change_the_rate():
    index = np.flatnonzero(np.random.default_rng(0).random(2000) > 0.3)
    (steps,) = steps_of(index / 25, index)
    np.testing.assert_array_equal(steps.x[~np.isnan(steps.x)], index)


@pytest.mark.parametrize("rate", [10, 20, 24, 26, 30, 60, 250, 1000, 2000])
def test_steady_motion_keeps_a_steady_speed(rate):
    taken = np.arange(8 * rate) / rate
    (steps,) = steps_of(taken + np.random.default_rng(rate).uniform(0, 0.5, 8 * rate) / rate, taken)
    assert len(steps.x) == int(taken[-1] * 25) + 1
    np.testing.assert_allclose(np.diff(steps.x), 0.04, atol=2e-6)


@pytest.mark.parametrize("rate", [60, 250])
def test_one_bad_row_costs_nothing(rate):
    t = np.arange(rate * 4) / rate
    (steps,) = steps_of(t, np.where(np.arange(len(t)) % 7 == 3, np.nan, t))
    np.testing.assert_allclose(steps.x, steps.t, atol=1e-6)


@given(rate=st.sampled_from([15, 30, 60, 250]), start=st.floats(1, 2), rows_kept=st.booleans())
def test_a_blink_is_never_bridged(rate, start, rows_kept):
    t = np.arange(rate * 4) / rate
    blink = (t >= start) & (t < start + 0.07)
    x = np.where(blink, np.nan, t >= start)
    (steps,) = steps_of(t, x) if rows_kept else steps_of(t[~blink], x[~blink])
    assert np.isnan(steps.x).any()
    assert set(np.diff(steps.x)[~np.isnan(np.diff(steps.x))]) == {0}


def test_the_tolerance_can_be_set():
    t = np.delete(np.arange(400), range(100, 110)) / 100
    assert np.isnan(steps_of(t)[0].x).sum() == 2
    assert not np.isnan(steps_of(t, tolerance=0.06)[0].x).any()


def test_repeated_and_reversed_times():
    t = np.arange(400) / 100
    order = np.r_[0:100, 101, 100, 102:200, 199:400]
    x = t[order]
    x[199] = np.nan
    trace = read_log({"t": t[order], "x": x, "y": x})
    np.testing.assert_array_equal(trace.x, t)
    assert trace.dropped == {"with a repeated time": 1}


@pytest.mark.parametrize("row", [0, 50, 99])
@pytest.mark.parametrize("wild", [1e15, -1e9, 1e300, 0])
def test_one_wild_time_costs_one_row(row, wild):
    t = 100 + np.arange(100) / 25
    good = np.delete(t, row)
    t[row] = wild
    (steps,) = steps_of(t)
    np.testing.assert_array_equal(steps.x[~np.isnan(steps.x)], good)
    assert len(steps.t) <= 100


def test_long_gaps_and_restarts_split_and_are_not_filled():
    t = np.arange(100) / 25
    parts = steps_of(np.r_[t, t + 86_400, t])
    assert [(part.name, len(part.t), part.t[0]) for part in parts] == [
        ("data", 100, 0),
        ("data (2)", 100, 86_400),
        ("data (3)", 100, 0),
    ]


def test_trials_of_under_a_second_are_all_kept():
    assert [len(part.t) for part in steps_of(np.tile(np.arange(20) / 25, 3))] == [20, 20, 20]


def test_a_wild_zero_in_the_first_second_is_no_new_trial():
    t = np.arange(100) / 25
    t[15] = 0
    assert [len(part.t) for part in steps_of(t)] == [100]


def test_rows_stamped_in_bursts_keep_their_unit_and_lose_nothing(tmp_path):
    rows = (f"{i // 3 / 20 + i % 3 * 1e-4:.4f},{i},1\n" for i in range(600))
    (tmp_path / "a.csv").write_text("t,x,y\n" + "".join(rows))
    trace, (steps,) = load_recordings(tmp_path / "a.csv", Settings())
    assert trace.rate == pytest.approx(60, rel=0.001)
    np.testing.assert_allclose(steps.x, np.arange(250) * 2.4, rtol=1e-6)


@pytest.mark.parametrize("rate", [20, 25, 30, 60, 120, 500])
@pytest.mark.parametrize("link", LINKS)
def test_a_clock_changes_next_to_nothing(link, rate):
    taken = np.arange(60 * rate) / rate
    trace = log_of(arrive(link, taken * 1.0002, rate, seed=7), taken)
    (steps,) = resample(trace, 25)
    assert trace.rate == pytest.approx(rate, rel=0.002)
    assert np.mean(np.abs(np.diff(steps.x) - 0.04) < 1e-4) > 0.99
    assert (np.diff(steps.t) > 0).all()


@pytest.mark.parametrize("link", ["perfect", "half a period"])
@pytest.mark.parametrize("rate", [25, 30, 60])
def test_missing_rows_are_found_under_jitter(link, rate):
    taken = np.flatnonzero(np.random.default_rng(1).random(60 * rate) > 0.03) / rate
    (steps,) = resample(log_of(arrive(link, taken, rate), taken), 25)
    assert np.mean(np.abs(steps.x - np.arange(len(steps.x)) / 25 - taken[0]) > 0.0101) < 0.01
    assert np.isnan(steps.x).mean() < 0.06


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("25hz_delay10ms", "25hz_clean"),
        ("25hz_uniform39ms", "25hz_clean"),
        ("60hz_batches50ms", "60hz_clean"),
    ],
)
def test_logs_stamped_on_arrival_give_the_steps_of_their_clean_twins(shared, name, twin):
    (ours,), (clean,) = (
        load_recordings(shared / f"cases/clocks/{each}.csv", Settings())[1] for each in (name, twin)
    )
    for column in ("x", "y"):
        np.testing.assert_array_equal(getattr(ours, column)[: len(clean.t)], getattr(clean, column))
    assert len(ours.t) - len(clean.t) <= 1
    np.testing.assert_array_equal(ours.label, clean.label)


def test_a_webcams_bursts_give_the_steps_of_evenly_spaced_rows(shared):
    path = shared / "cases/clocks/bursts.csv"
    (ours,), (clean,) = (resample(read_log(path, **options), 25) for options in ({}, {"log_rate": 30}))
    np.testing.assert_array_equal(ours.x, clean.x)


def test_true_labels_stay_with_their_samples():
    frames = np.delete(np.arange(3000), np.r_[700:704, 1500:1560])
    x = np.cumsum(np.arange(3000) % 50 == 20)[frames]
    label = np.where(frames % 50 == 20, "saccade", "fixation")
    for rate in (25, 60):
        (steps,) = resample(log_of(arrive("gateway", frames / rate, rate), x, label=label), 25)
        moved = np.diff(steps.x, prepend=np.nan)
        assert (steps.label == SACCADE).sum() > 45
        assert not (moved[steps.label == SACCADE] < 0.5).any()
        assert not (moved[steps.label == FIXATION] > 0).any()


def test_a_clock_that_drifts_takes_the_steps_times_along():
    t = np.arange(60 * 300) / 60 * 1.001
    (steps,) = steps_of(t)
    np.testing.assert_allclose(steps.t, steps.x, atol=1e-4)


def test_a_log_whose_rate_changes_is_followed_by_its_stamps():
    (steps,) = steps_of(np.r_[np.arange(3600) / 60, 60 + np.arange(2700) / 90])
    np.testing.assert_allclose(np.diff(steps.x[-600:]), 0.04, rtol=0.001)


def test_a_backlog_at_a_high_model_rate_loses_nothing():
    t = np.delete(np.arange(4000), range(1000, 1300)) / 2000
    (steps,) = steps_of(t, rate=2000)
    np.testing.assert_array_equal(steps.x[~np.isnan(steps.x)], t)
    assert len(steps.x) == 4000


def test_a_long_burst_with_one_stamp_loses_nothing():
    t = np.repeat(np.arange(10) * 1.9, 19)
    steps = run_stage(t, np.arange(190.0), t, Settings(camera={"silence": 2.0}), 10)
    np.testing.assert_allclose(steps.x, np.arange(473) * 0.4, atol=1e-4)


def test_the_stages_timer_wraps_in_a_long_log():
    (steps,) = steps_of(np.arange(45_000) / 10)
    np.testing.assert_allclose(steps.x, np.arange(112_498) / 25, atol=1e-3)
    np.testing.assert_allclose(steps.t, steps.x, atol=1e-3)


def test_the_configured_rate_serves_its_own_camera_only(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y\n" + "".join(f"{i / 60.2},{i},1\n" for i in range(1200)))
    for rate, stride, noted in ((60, 2.4, False), (30, 2.408, True)):
        trace, (steps,) = load_recordings(tmp_path / "a.csv", Settings(camera={"rate": rate}))
        np.testing.assert_allclose(np.diff(steps.x), stride, atol=1e-3)
        assert ("not the 30 Hz of [camera]" in trace.describe()) == noted


def test_interleaved_recordings_are_separated():
    trace = read_log(
        {"t": np.arange(100) // 2 / 25, "x": [1, 2] * 50, "y": [0] * 100, "Subject": ["b", "a"] * 50}
    )
    assert [(part.name, set(part.x)) for part in resample(trace, 25)] == [("b", {1}), ("a", {2})]


def test_too_long_a_span_is_refused():
    with pytest.raises(InputError, match="over the limit of 50,000,000 steps"):
        steps_of(np.arange(30_000.0), rate=2000)


def test_native_recordings_resample_to_the_published_ones(shared):
    for path in (shared / "gaze/lund_native").iterdir():
        (ours,), (theirs,) = (resample(read_log(log), 25) for log in (path, shared / "gaze/lund" / path.name))
        np.testing.assert_array_equal(ours.label, theirs.label)
        both = ~np.isnan(theirs.x)
        np.testing.assert_array_equal(ours.x[both], theirs.x[both])


@pytest.mark.parametrize(
    ("rate", "camera", "needed"), [(60, {}, True), (60, {"rate": 60}, False), (25, {}, False)]
)
def test_a_log_names_the_rate_that_a_unit_needs(tmp_path, rate, camera, needed):
    (tmp_path / "a.csv").write_text("t,x,y\n" + "".join(f"{i / rate},{i},1\n" for i in range(200)))
    trace, _ = load_recordings(tmp_path / "a.csv", Settings(camera=camera))
    assert (f"a unit needs [camera] rate = {rate} " in trace.describe()) == needed
