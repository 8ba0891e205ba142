"""I-VT, I-DT and the BMM against independent implementations."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from mercygen import Classifier, InputError, classify, load_settings, simulate_drive
from mercygen.analysis.bmm import message_passing, online
from mercygen.analysis.bmm.mixture import Mixture, speeds

DRIVE = simulate_drive(60, seed=3)
UNBROKEN = [axis[np.isfinite(DRIVE.x)] for axis in (DRIVE.x, DRIVE.y)]


@pytest.fixture(scope="module")
def detectors():
    return pytest.importorskip("pymovements").events


@pytest.mark.parametrize("algorithm", ["ivt", "idt"])
def test_compiled_code_gives_the_bits_of_the_reference(algorithm):
    reference, compiled = (
        classify(DRIVE.x, DRIVE.y, algorithm=algorithm, backend=backend, details=True)
        for backend in ("python", "auto")
    )
    assert set(reference.label) == {0, 1, 2}
    for name, values in reference.columns.items():
        assert values.tobytes() == compiled.columns[name].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ivt", "idt"])
def test_generates_and_verifies_like_any_model(cli, algorithm):
    assert cli("generate", "--algorithm", algorithm, "-o", "gen").status == 0
    assert cli("verify", "gen").status == 0


def test_ivt_finds_the_fixation_samples_of_pymovements(detectors):
    velocity = 25 * np.diff(np.column_stack([DRIVE.x, DRIVE.y]), axis=0, prepend=np.nan)
    # Each velocity is given twice, since pymovements keeps no event of a single sample.
    events = detectors.ivt(np.repeat(velocity, 2, axis=0), minimum_duration=1, velocity_threshold=100.0).frame
    expected = np.zeros(len(velocity), bool)
    for onset, offset in events.select("onset", "offset").iter_rows():
        expected[onset // 2 : offset // 2 + 1] = True
    assert np.array_equal(classify(DRIVE.x, DRIVE.y, algorithm="ivt", dtype="float64").label == 1, expected)


@pytest.mark.parametrize(("duration", "samples"), [(0.1, 3), (0.12, 3), (0.2, 5), (0.0, 2)])
def test_idt_finds_the_fixations_of_pymovements(detectors, duration, samples):
    x, y = (axis[:500] for axis in UNBROKEN)
    result = classify(x, y, algorithm="idt", parameters={"min_duration": duration}, details=True)
    edges = np.diff(np.r_[0, result.label == 1, 0])
    opened, broken = np.flatnonzero(edges == 1), np.flatnonzero(edges == -1)
    assert len(opened) > 20
    assert set(result.columns["backdated"][opened]) == {samples - 2}
    # pymovements counts the sample that breaks a fixation into it. Ours offers that sample to the next
    # fixation, so pymovements is started afresh there.
    for start, opening, end in zip([0, *broken], opened, broken[:-1], strict=False):
        positions = np.column_stack([x, y])[start : end + 2]
        first = detectors.idt(positions, minimum_duration=samples, dispersion_threshold=15.0).frame[0]
        assert (start + first["onset"].item(), start + first["offset"].item()) == (opening - samples + 1, end)


def test_idt_sees_a_saccade_at_once_and_a_fixation_one_step_late():
    x = np.array([0, 1, 0, 1, 50, 51, 50, 51, np.nan, 50, 51, 50, np.nan, 0, 90])
    assert classify(x, 0 * x, algorithm="idt").label.tolist() == [0, 0, 1, 1, 2, 2, 1, 1, 0, 0, 0, 1, 0, 0, 2]


def bayespy_posterior(data, prior, start):
    """Variational message passing by BayesPy, from our prior and in our layout."""
    nodes = pytest.importorskip("bayespy.nodes")
    from bayespy.inference import VB

    mean = nodes.GaussianARD(prior[:, 0], prior[:, 1], shape=(), plates=(2,))
    precision = nodes.Gamma(prior[:, 2], prior[:, 3], plates=(2,))
    weights = nodes.Dirichlet(prior[:, 4])
    classes = nodes.Categorical(weights, plates=(len(data),))
    observed = nodes.Mixture(classes, nodes.GaussianARD, mean, precision)
    observed.observe(data)
    if start is None:
        classes.update()
    else:
        classes.initialize_from_value(start)
        precision.initialize_from_value(np.ones(2))
    inference = VB(observed, mean, precision, weights, classes)
    inference.ignore_bound_checks = True
    inference.update(mean, precision, weights, classes, repeat=15 if start is None else 80, verbose=False)
    mean_precision = -2 * mean.phi[1]
    return np.column_stack([mean.u[0], mean_precision, precision.phi[1], -precision.phi[0], weights.phi[0]])


def test_bmm_has_the_posteriors_of_bayespy_after_training_and_online():
    speed = speeds(*UNBROKEN)[1:213]
    centre, scale = speed[:200].mean(), speed[:200].std()
    data = (speed - centre) / scale
    expected = bayespy_posterior(data[:200], online.VAGUE_PRIOR, (data[:200] > 0).astype(int))
    np.testing.assert_allclose(online.train(data[:200]), expected, rtol=1e-6)

    result = classify(*UNBROKEN, algorithm="bmm", details=True)
    assert set(result.label[201:213]) == {1, 2}
    for index in range(200, 212):
        expected = bayespy_posterior(data[index : index + 1], expected, None)
        mean, _, shape, rate, count = expected.T
        mixture = np.column_stack([centre + scale * mean, scale**2 * rate / shape, count / count.sum()])
        np.testing.assert_allclose(
            [result.columns[name][index + 1] for name in Mixture._fields], mixture.ravel(), rtol=1e-6
        )


def test_digamma_is_that_of_scipy():
    from scipy.special import digamma

    values = np.geomspace(1e-3, 1e7, 50)
    np.testing.assert_allclose(
        [message_passing.digamma(value) for value in values], digamma(values), atol=1e-11
    )


def test_the_crossing_is_where_the_densities_are_equal():
    def difference(speed):
        return 0.9 * norm.pdf(speed, 0.55, 1.13**0.5) - 0.1 * norm.pdf(speed, 30.09, 3792.2**0.5)

    assert Mixture(0.55, 1.13, 0.9, 30.09, 3792.2, 0.1).crossing() == pytest.approx(brentq(difference, 1, 9))
    assert np.isnan(Mixture(1.0, 1.0, 0.001, 1.5, 4.0, 0.999).crossing())


def test_bmm_trains_then_labels_without_look_ahead_in_any_unit():
    result = classify(DRIVE.x, DRIVE.y, algorithm="bmm", parameters={"training_samples": 300})
    seen = np.flatnonzero(np.isfinite(speeds(DRIVE.x, DRIVE.y)))
    assert np.array_equal(np.flatnonzero(result.label), seen[300:])
    assert set(result.status[seen[:300]]) == {1}
    scored = (result.label > 0) & (DRIVE.label > 0)
    assert np.mean(result.label[scored] == DRIVE.label[scored]) > 0.9

    part = classify(
        DRIVE.x[:900] / 4096, DRIVE.y[:900] / 4096, algorithm="bmm", parameters={"training_samples": 300}
    )
    assert np.array_equal(part.threshold * 4096, result.threshold[:900], equal_nan=True)


@pytest.mark.parametrize(
    "x", [[], [1.0], np.ones(1000), np.arange(1000) * 0.1, np.full(300, np.nan), [1e300] * 9]
)
def test_bmm_decides_nothing_without_varied_training_data(x):
    assert not classify(x, x, algorithm="bmm", details=True).label.any()


def test_bmm_trains_again_after_a_frozen_start():
    x, y = (np.r_[np.full(400, axis[0]), axis] for axis in UNBROKEN)
    assert np.array_equal(
        classify(x, y, algorithm="bmm").label[400:], classify(*UNBROKEN, algorithm="bmm").label
    )


def test_bmm_gives_fixation_clusters():
    random = np.random.default_rng(0)
    centres = random.uniform(0, 500, (2, 60))
    x, y = np.repeat(centres, 10, axis=1) + random.normal(0, 0.3, (2, 600))
    classifier = Classifier(load_settings(algorithm="bmm"))
    events = classifier.events(x, y, classifier.classify(x, y).label)
    np.testing.assert_allclose(events["x"][events["kind"] == 1], centres[0, 20:], atol=0.5)


def test_bmm_refuses_generation_and_bad_parameters(cli):
    outcome = cli("generate", "--algorithm", "bmm")
    assert outcome.status == 2
    assert "no bound" in outcome.err
    for parameters in ({"window": 5}, {"training_samples": 1}):
        with pytest.raises(InputError, match=next(iter(parameters))):
            classify([0.0], [0.0], algorithm="bmm", parameters=parameters)
