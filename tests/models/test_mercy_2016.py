import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mercygen
from mercygen.backends import make_backend
from mercygen.project.models import load_model
from mercygen.project.settings import Settings


def paper(x, y, omega=250, variances_only=False, cap=math.inf):
    """The paper's equations 1 to 7, sharing nothing with the model. The crossing comes from the
    coefficients of the quadratic, in extended precision."""
    mu, beta, pi = [0.55, 30.09], [1.13, 3792.20], [0.90, 0.10]

    def intersection(last):
        (m0, m1), (b0, b1), (p0, p1) = (map(np.longdouble, pair) for pair in (mu, beta, pi))
        a, b = 1 / b1 - 1 / b0, 2 * (m0 / b0 - m1 / b1)
        c = m1 * m1 / b1 - m0 * m0 / b0 + 2 * np.log(p0 / p1) + np.log(b1 / b0)
        if b * b < 4 * a * c:
            return last
        falling = (-b - np.sqrt(b * b - 4 * a * c)) / (2 * a)  # where the saccade density takes over
        return float(falling) if falling > m0 else last

    delta, labels, thresholds = intersection(None), [], []
    for i in range(len(x)):
        v = math.hypot(x[i] - x[i - 1], y[i] - y[i - 1]) if i else math.nan
        thresholds.append(delta)
        k = int(v >= delta)
        labels.append(0 if math.isnan(v) else k + 1)
        if not math.isnan(v):
            if not variances_only:
                mu[k] = (omega * mu[k] + v) / (omega + 1)
                pi[:] = [(omega * pi[j] + (j == k)) / (omega + 1) for j in (0, 1)]
            beta[k] = min(((omega - 1) * beta[k] + (v - mu[k]) ** 2) / omega, cap)
            delta = intersection(delta)
    return labels, thresholds


def assert_as_paper(x, y, expected, **settings):
    result = mercygen.classify(x, y, algorithm="mercy-2016", dtype="float64", **settings)
    np.testing.assert_array_equal(result.label, expected[0])
    np.testing.assert_allclose(result.threshold, expected[1], rtol=1e-9, atol=0)
    np.testing.assert_allclose(result.threshold, expected[1], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"parameters": {"window": 2.0}, "rate": 30.0}, {"omega": 60}),
        ({"options": {"variances_only": True}}, {"variances_only": True}),
        ({"parameters": {"variance_cap": 4000}}, {"cap": 4000}),
    ],
)
def test_equals_the_paper_on_a_simulated_drive(ours, theirs):
    drive = mercygen.simulate_drive(300)
    assert_as_paper(drive.x, drive.y, paper(drive.x.tolist(), drive.y.tolist(), **theirs), **ours)


def test_equals_the_paper_on_every_real_recording(shared):
    paths = sorted(shared.glob("gaze/*/*.csv"))
    assert len(paths) > 100
    for trace in map(mercygen.read_log, paths):
        assert_as_paper(trace.x, trace.y, paper(trace.x.tolist(), trace.y.tolist()))


def test_starts_at_the_papers_threshold_and_calls_a_tie_a_saccade():
    threshold = mercygen.classify([0], [0], algorithm="mercy-2016").threshold[0]
    assert threshold == pytest.approx(4.336456, abs=1e-6)
    for move, label in ((threshold, 2), (np.nextafter(threshold, np.float32(0)), 1)):
        assert mercygen.classify([0, move], [0, 0], algorithm="mercy-2016").label[1] == label


def test_the_active_parameters_wait_until_the_estimates_have_moved_far_enough():
    drive = mercygen.simulate_drive(300)
    result = mercygen.classify(
        drive.x, drive.y, algorithm="mercy-2016", parameters={"min_change": 0.25}, details=True
    )
    jumps = np.diff(result.threshold)
    assert 3 < np.count_nonzero(jumps) < 200
    assert np.abs(jumps[jumps != 0]).min() >= 0.25
    np.testing.assert_array_equal(np.diff(result.columns["fixation_weight"])[:-1] != 0, jumps[1:] != 0)


def assert_finite_normal_and_in_range(backend):
    for field in backend.unit.state.fields:
        value = backend.state[field.name]
        assert np.all(field.allows(value)), field.name
        if field.type.is_real:
            assert np.all((value == 0) | (abs(value) >= np.finfo(value.dtype).smallest_normal)), field.name


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(
    st.lists(st.tuples(st.floats() | st.floats(width=32) | st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))),
    st.sampled_from([0.08, 10.0]),
)
def test_state_stays_finite_and_normal_for_any_input(dtype, samples, window):
    backend = make_backend(
        load_model(Settings(algorithm="mercy-2016", dtype=dtype, parameters={"window": window}))
    )
    for x, y in samples:
        backend.step(x, y, True)
        assert_finite_normal_and_in_range(backend)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("jump", [0.0, 1e9])
def test_state_stays_finite_and_normal_through_hours_of_one_class(dtype, jump):
    backend = make_backend(load_model(Settings(algorithm="mercy-2016", dtype=dtype)))
    x = np.resize([jump, -jump], 500_000)
    backend.run([x, x, np.isfinite(x)], backend.unit.output.fields)
    assert_finite_normal_and_in_range(backend)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_is_within_three_units_in_the_last_place(dtype):
    log = load_model(Settings(algorithm="mercy-2016", dtype=dtype)).program.main.module.log
    random = np.random.default_rng(0)
    values = np.concatenate([random.uniform(0.5, 2, 20_000), np.exp(random.uniform(-87, 88, 5000))]).astype(
        dtype
    )
    exact = np.log(values.astype(np.longdouble))
    errors = np.abs([log(value) for value in values] - exact) / np.spacing(np.abs(exact).astype(dtype))
    assert errors.max() < 3
