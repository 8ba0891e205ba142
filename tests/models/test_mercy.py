"""What `mercy` promises, on the simulator and, where they are present, on the labelled recordings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from mercygen import Classifier, Stream, classify, load_settings, read_log, simulate_drive
from mercygen.analysis import robustness
from mercygen.analysis.bmm.mixture import Mixture, speeds
from mercygen.analysis.fitting.sets import SETS, load_set, simulated_set
from mercygen.analysis.scoring import compare, load_labelled, score
from mercygen.logs import resample
from mercygen.models.labels import (
    FIXATION,
    NO_DECISION,
    SACCADE,
    STATUS_FROZEN,
    STATUS_IMPLAUSIBLE,
    STATUS_LOST,
    STATUS_OK,
    STATUS_WARMING_UP,
)

DRIVE = simulate_drive(120, seed=5)
FINE = np.array([DRIVE.x, DRIVE.y])[:, np.isfinite(DRIVE.x)]
COARSE = np.round(FINE / 5)  # most speeds are 0


loaded = cache(load_set)


def real(shared, name):
    return loaded(shared / "gaze" / name, SETS[name][0])


def mercy(gaze):
    return Classifier(load_settings(rate=gaze.rate))


@pytest.fixture(params=["simulated", "simulated, coarse", "driving", "ibdt", "lund"])
def gaze(request):
    if request.param in SETS:
        return real(request.getfixturevalue("shared"), request.param)
    made = simulated_set(25.0, 0)
    rounded = [(np.round(x / 4), np.round(y / 4), truth) for x, y, truth in made.recordings]
    return made if request.param == "simulated" else replace(made, recordings=rounded)


def held(positions, seconds):
    return np.pad(positions, ((0, 0), (0, round(25 * seconds))), "edge")


def test_is_the_default():
    assert load_settings().algorithm == "mercy"


def test_beats_the_best_fixed_threshold(shared):
    sets = [real(shared, name) for name in SETS]
    margins = [score(gaze.recordings, mercy(gaze)).f1 - gaze.fixed[0] for gaze in sets]
    assert min(margins) >= 0 and np.mean(margins) >= 0.02


@pytest.mark.parametrize("name", [name for name in SETS if name != "hmr"])  # which leaves small saccades out
def test_counts_about_as_many_events_as_the_labels(shared, name):
    def runs(label, kind):
        return np.count_nonzero(np.diff(np.r_[0, label == kind]) == 1)

    gaze = real(shared, name)
    classifier, true, found = mercy(gaze), np.zeros(3), np.zeros(3)
    for x, y, truth in gaze.recordings:
        label = classifier.classify(x, y).label
        kinds = classifier.events(x, y, label)["kind"]
        true += runs(truth, FIXATION), runs(truth, SACCADE), runs(truth, SACCADE)
        found += np.sum(kinds == FIXATION), np.sum(kinds == SACCADE), runs(label, SACCADE)
    assert found == pytest.approx(true, rel=0.15)


def test_excursions_off_the_image_do_not_lift_the_threshold(shared):
    ((x, y, truth),) = load_labelled([shared / "cases" / "excursions.csv"], load_settings())
    assert compare(truth, classify(x, y).label).f1 > 0.9


@pytest.mark.parametrize("rate", [25.0, 30.0, pytest.param(50.0, marks=pytest.mark.slow), 60.0])
@pytest.mark.parametrize("source", ["simulated", "lund_native"])
def test_matches_the_best_fixed_threshold_at_each_rate(request, source, rate):
    if source == "simulated":
        gaze = simulated_set(rate, 0)
    else:
        gaze = load_set(request.getfixturevalue("shared") / "gaze" / source, rate)
    assert score(gaze.recordings, mercy(gaze)).f1 >= gaze.fixed[0] - 0.02


def test_the_unit_does_not_matter(gaze):
    x, y, _ = (np.concatenate(column)[:50_000] for column in zip(*gaze.recordings, strict=True))
    plain = classify(x, y).label
    for factor in (1e-4, 0.037, 3.0, 1e4):
        assert np.mean(classify(x * factor, y * factor).label != plain) <= 0.001


def test_recovers_from_each_disturbance(gaze):
    # In a minute with few saccades, a handful of labels is worth 0.05, so one place in twelve may miss.
    for name, changes in robustness.recovery(gaze, mercy(gaze), places=12, seconds=60).items():
        assert abs(changes.mean()) < 0.025 and np.sum(changes < -0.05) <= 1, name


def test_what_is_no_eye_loses_the_status_ok_within_15_seconds(gaze):
    for name, seconds in robustness.seconds_ok(gaze, mercy(gaze), places=4).items():
        assert seconds.max() < 15, name


@pytest.mark.parametrize("rate", [25.0, 60.0])
@pytest.mark.parametrize("before", [FINE, FINE[:, :0]], ids=["after gaze", "from the start"])
@pytest.mark.parametrize("signal", ["noise", "one axis", "pixel dither", "with dropouts"])
def test_learns_nothing_from_an_implausible_signal(signal, before, rate):
    random, count = np.random.default_rng(1), round(120 * rate)
    offsets = {
        "noise": random.uniform(-300, 300, (2, count)),
        "one axis": random.normal(0, 1e-3, (2, count)) * [[1], [0]],
        "pixel dither": random.choice([-1, 0, 0, 0, 1], (2, count)),
        "with dropouts": np.where(random.random(count) < 0.1, np.nan, random.normal(0, 50, (2, count))),
    }[signal]
    found = classify(*np.hstack([before, FINE[:, -1:] + offsets, FINE]), rate=rate, details=True)
    bad = slice(before.shape[1] + round(15 * rate), before.shape[1] + count)
    assert STATUS_OK not in found.status[bad] and STATUS_IMPLAUSIBLE in found.status[bad]
    assert not found.label[bad].any()
    assert all(np.ptp(found.columns[name][bad]) == 0 for name in Mixture._fields)
    assert (found.status[bad.stop + round(10 * rate) :] == STATUS_OK).all()


def test_the_threshold_is_proportional_to_the_spread_factor_and_blind_to_the_speed():
    plain = classify(*FINE).threshold
    assert classify(*FINE, parameters={"spread_factor": 2.6}).threshold[2:] == pytest.approx(2 * plain[2:])
    further = FINE[:, :500].copy()
    further[:, -1] += 30 * (further[:, -1] - further[:, -2])
    assert classify(*further).threshold[-1] == pytest.approx(plain[499], rel=1e-3)


@pytest.mark.parametrize("positions", [FINE, COARSE, FINE * 1e-4], ids=["fine", "coarse", "small"])
def test_a_label_is_the_speed_against_the_threshold(positions):
    positions = positions.copy()
    positions[0, 700::211] = 1e7
    found = classify(*positions, details=True).columns
    assert found["speed"][1:] == pytest.approx(speeds(*positions)[1:], rel=0.01, abs=1e-7)
    assert (found["label"][1:] == np.where(found["speed"] >= found["threshold"], SACCADE, FIXATION)[1:]).all()


def test_does_not_look_ahead():
    assert (classify(*FINE[:, :900]).threshold == classify(*FINE).threshold[:900]).all()


def test_the_mixture_is_in_the_units_of_the_input():
    found = classify(*FINE, details=True).columns
    mixture = Mixture(*(np.median(found[name]) for name in Mixture._fields))
    fixations, saccades = (found["speed"][found["label"] == kind] for kind in (FIXATION, SACCADE))
    assert mixture.fixation_mean == pytest.approx(np.median(fixations), rel=0.3)
    assert mixture.fixation_variance**0.5 == pytest.approx(fixations.std(), rel=0.6)
    assert mixture.saccade_mean == pytest.approx(saccades.mean(), rel=0.4)
    assert mixture.saccade_variance**0.5 == pytest.approx(saccades.std(), rel=0.6)
    assert mixture.saccade_weight == pytest.approx(len(saccades) / FINE.shape[1], rel=0.2)
    assert found["fixation_weight"] + found["saccade_weight"] == pytest.approx(1.0)


def test_labels_from_the_first_speed_while_it_warms_up():
    found = classify(*FINE)
    assert (found.label[1:] != NO_DECISION).all()
    assert found.status[0] == STATUS_LOST
    assert (found.status[1:25] == STATUS_WARMING_UP).all() and (found.status[100:] == STATUS_OK).all()


def test_a_very_still_start_does_not_turn_a_real_recording_into_saccades(shared):
    (part,) = resample(read_log(shared / "logs" / "tobii_glasses2_livedata.json.gz"), 25)
    # Two still seconds, then three of wide looks around, whose usual move is over ten times as long.
    assert np.mean(classify(part.x, part.y).label == SACCADE) < 1 / 3


def test_warms_up_again_when_the_signal_no_longer_fits():
    status = classify(*np.hstack([FINE / 1000, FINE])).status[FINE.shape[1] :]
    assert STATUS_WARMING_UP in status[:150] and (status[250:] == STATUS_OK).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
def test_a_lost_sample_and_the_next_get_no_decision(bad):
    positions = FINE.copy()
    positions[1, 500:510] = bad
    found = classify(*positions)
    assert np.flatnonzero(found.status == STATUS_LOST).tolist() == [0, *range(500, 511)]
    assert ((found.label == NO_DECISION) == (found.status == STATUS_LOST)).all()


@pytest.mark.parametrize(
    ("before", "seconds"),
    [(FINE, 0.6), (COARSE, 8.5), (FINE[:, :1], 5.0)],
    ids=["fine", "coarse", "from the start"],
)
def test_a_frozen_tracker_is_no_fixation(before, seconds):
    stuck = held(before, 600)
    found = classify(*np.hstack([stuck, FINE]))
    recognised = slice(before.shape[1] + round(25 * seconds), stuck.shape[1])
    assert (found.status[recognised] == STATUS_FROZEN).all() and (
        found.label[recognised] == NO_DECISION
    ).all()
    assert STATUS_FROZEN not in found.status[stuck.shape[1] + 1 :]


def test_dropouts_do_not_hide_a_frozen_tracker():
    stuck = held(FINE, 20)
    stuck[:, -500::8] = np.nan
    assert set(classify(*stuck).status[-450:]) == {STATUS_FROZEN, STATUS_LOST}


def test_a_steady_eye_on_a_coarse_tracker_is_not_frozen():
    found = classify(*held(COARSE, 4))
    assert np.mean(speeds(*COARSE) == 0) > 0.5
    assert STATUS_FROZEN not in found.status and (found.label[-100:] == FIXATION).all()


def test_no_working_tracker_is_called_frozen_or_implausible(gaze):
    status = np.concatenate([mercy(gaze).classify(x, y).status for x, y, _ in gaze.recordings])
    assert np.mean(np.isin(status, (STATUS_FROZEN, STATUS_IMPLAUSIBLE))) < 0.001


@pytest.mark.parametrize("rate", [25.0, 60.0])
def test_frozen_after_is_in_seconds(rate):
    stuck = np.pad(FINE, ((0, 0), (0, 600)), "edge")
    status = classify(*stuck, rate=rate, parameters={"frozen_after": 2.0}).status
    assert np.sum(status[-600:] != STATUS_FROZEN) == pytest.approx(2.0 * rate, abs=1)


def test_forgets_its_past_completely():
    """So an endless run cannot drift, and pieces of one can be run side by side."""
    drive = np.tile(FINE, 8)
    young, old = Stream(), Stream()
    for x, y in np.hstack([held(COARSE * 1e3, 60), FINE / 1e3]).T:
        old.step(x, y)
    for x, y in drive.T:
        young.step(x, y)
        old.step(x, y)
    assert young.state == old.state


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_compiled_code_gives_the_bits_of_the_reference(dtype):
    wild = FINE[:, :200] * 10.0 ** np.random.default_rng(0).integers(-20, 12, 200)
    positions = np.hstack(
        [held(FINE[:, :500], 2), wild, held(COARSE[:, :500], 10), np.tile([[0, 1]], (2, 300))]
    )
    reference, compiled = (
        classify(*positions, dtype=dtype, backend=backend, details=True) for backend in ("python", "auto")
    )
    assert set(reference.status) == {
        STATUS_OK,
        STATUS_WARMING_UP,
        STATUS_LOST,
        STATUS_FROZEN,
        STATUS_IMPLAUSIBLE,
    }
    for name, values in reference.columns.items():
        assert np.isfinite(values).all() and values.tobytes() == compiled.columns[name].tobytes(), name
