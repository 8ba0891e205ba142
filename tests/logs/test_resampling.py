import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mercygen.errors import InputError
from mercygen.logs import load_recordings, read_log, resample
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
    np.testing.assert_allclose(np.diff(steps.t), 0.04, rtol=0.003)
    assert np.abs(steps.t - t).max() < 0.06


def test_missing_rows_become_lost_steps():
    index = np.delete(np.arange(200), [10, 50, 51, 52])
    (steps,) = steps_of(index / 25 + 0.003 * np.sin(index), index)
    np.testing.assert_array_equal(steps.x, np.where(np.isin(np.arange(200), index), np.arange(200), np.nan))


def test_many_missing_rows_do_not_change_the_rate():
    index = np.flatnonzero(np.random.default_rng(0).random(2000) > 0.3)
    (steps,) = steps_of(index / 25, index)
    np.testing.assert_array_equal(steps.x[~np.isnan(steps.x)], index)


@pytest.mark.parametrize("rate", [10, 20, 24, 26, 30, 60, 250, 1000])
def test_steady_motion_keeps_a_steady_speed(rate):
    t = (np.arange(8 * rate) + np.random.default_rng(rate).uniform(-0.2, 0.2, 8 * rate)) / rate
    (steps,) = steps_of(t)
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


def test_rows_stamped_in_bursts_keep_their_unit_and_say_what_they_lose(tmp_path):
    rows = (f"{i // 3 / 20 + i % 3 * 1e-4:.4f},{i},1\n" for i in range(600))
    (tmp_path / "a.csv").write_text("t,x,y\n" + "".join(rows))
    trace, _ = load_recordings(tmp_path / "a.csv", Settings())
    assert trace.rate == pytest.approx(60, rel=0.01)
    assert "--log-rate spaces rows evenly" in trace.describe()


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
