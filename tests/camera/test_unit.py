"""The generated stage in a task, as docs/camera.md builds it."""

import numpy as np
import pytest
from cameras import LINKS, Unit, arrive, film, log_of
from hypothesis import given
from hypothesis import strategies as st

import mercygen
from mercygen.logs import read_log, resample
from mercygen.logs.resampling import run_stage
from mercygen.models.labels import NO_DECISION, STATUS_LOST
from mercygen.project.settings import Settings

RATES = [20, 25, 30, 50, 60, 120]


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    return Unit(tmp_path_factory.mktemp("unit"))


def wandering(count, seed=0):
    random = np.random.default_rng(seed)
    return np.cumsum(
        random.normal(0, 0.1, count) + 9 * (random.random(count) < 0.02) * random.normal(size=count)
    )


def assert_same(got, x, y):
    desk = mercygen.classify(x, y)
    np.testing.assert_array_equal(got.label[: len(x)], desk.label)
    assert got.threshold[: len(x)].tobytes() == desk.threshold.tobytes()
    assert set(got.status[len(x) :]) == {STATUS_LOST}


def test_the_recipe_counts_at_the_configured_rate(unit):
    t, x = arrive("half a period", np.arange(600) / 60, 60), wandering(600)
    (steps,) = resample(log_of(t, x), 25)
    assert len(steps.t) == 250
    assert_same(unit.run(t, x, x), steps.x, steps.y)


@pytest.mark.parametrize("rate", RATES)
def test_a_task_gives_the_bits_of_classify_at_any_phase(unit, shared, rate):
    native = read_log(shared / "gaze/lund_native/TH50_video_TrafikEhuset.csv")
    for link, ppm in (("half a period", -200), ("half a period each way", 200)):
        taken, x, y = film(native, rate, ppm)
        t = arrive(link, taken, rate)
        (steps,), (perfect,) = (resample(log_of(times, x, y), 25) for times in (t, np.arange(len(t)) / rate))
        np.testing.assert_array_equal(steps.x, perfect.x)
        for phase in (0, 0.013, 0.039):
            got = unit.run(t, x, y, rate, phase, timer=2**32 - 30_000_000)
            assert_same(got, steps.x, steps.y)
            assert np.mean(got.label[: len(steps.t)] == NO_DECISION) < 0.01


@given(
    seed=st.integers(0, 9999),
    rate=st.sampled_from(RATES),
    link=st.sampled_from(list(LINKS)),
    pace=st.sampled_from([1, 1, 1.0002, 0.8, 1.2]),
    phase=st.floats(0, 0.04),
    task_us=st.sampled_from([1_000, 40_000, 40_008, 900_000]),
    timer=st.integers(2**32 - 20_000_000, 2**32 - 1),
)
def test_the_task_changes_nothing_through_losses_and_silence(
    unit, seed, rate, link, pace, phase, task_us, timer
):
    random, count = np.random.default_rng(seed), 20 * rate
    t, x = arrive(link, np.arange(count) / rate * pace, rate, seed), wandering(count, seed)
    x[random.random(count) < 0.05] = np.nan
    kept = random.random(count) > 0.03
    for start, seconds in zip(random.integers(1, count, 5), (0.1, 0.17, 0.2, 0.3, 3), strict=True):
        kept[start : start + int(seconds * rate)] = False
    t, x = np.maximum.accumulate(t[kept]), x[kept]
    steps = run_stage(t, x, x, Settings(), rate)
    assert_same(unit.run(t, x, x, rate, phase, timer, task_us), steps.x, steps.y)


@pytest.mark.parametrize("rate", RATES)
def test_delay_and_silence(unit, rate):
    taken, x = np.arange(10 * rate) / rate, wandering(10 * rate)
    t = arrive("half a period", taken, rate)
    for phase in np.linspace(0, 0.04, 9):
        got = unit.run(t, x, x, rate, phase)
        count = int(taken[-1] * 25 + 1e-6) + 1
        seen = np.arange(count) / 25
        own_delay = (t - taken)[np.searchsorted(taken, seen - 1e-9)]
        assert (got.t[:count] - seen - own_delay).max() <= 1 / rate + 0.04
        assert got.status[count - 1] != STATUS_LOST == got.status[count]
        assert got.t[count] - t[-1] <= 0.25
        # Lost steps keep the model's pace.
        assert len(got.t) == pytest.approx((got.t[-1] - t[0]) * 25, abs=1.5)
