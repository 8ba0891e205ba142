"""What `mercy` promises, on the simulator and, where they are present, on the labelled recordings."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mercygen import Classifier, Stream, classify, load_settings, read_log, simulate_drive
from mercygen.analysis.bmm.mixture import Mixture, speeds
from mercygen.analysis.scoring import score
from mercygen.logs import resample
from mercygen.models.labels import (
    FIXATION,
    NO_DECISION,
    SACCADE,
    STATUS_FROZEN,
    STATUS_LOST,
    STATUS_OK,
    STATUS_WARMING_UP,
)

trials = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "trials.py"))

MERCY = Classifier(load_settings(algorithm="mercy"))
DRIVE = simulate_drive(120, seed=5)
FINE = np.array([DRIVE.x, DRIVE.y])[:, np.isfinite(DRIVE.x)]
COARSE = np.round(FINE / 5)  # most speeds are 0


def simulated(rate=25.0):
    drives = [simulate_drive(120, rate, seed) for seed in range(4)]
    return trials.GazeSet("simulated", [(drive.x, drive.y, drive.label) for drive in drives], rate)


@pytest.fixture(params=["simulated", "simulated, coarse", "simulated, noisy", *trials.MAIN])
def gaze(request):
    if request.param in trials.MAIN:
        request.getfixturevalue("shared")
        return trials.load(request.param)
    change = {"simulated, coarse": trials.steps(4), "simulated, noisy": trials.noise(2)}.get(request.param)
    return simulated().changed("", change) if change else simulated()


def held(positions, seconds):
    return np.pad(positions, ((0, 0), (0, round(25 * seconds))), "edge")


def test_is_the_default():
    assert load_settings().algorithm == "mercy"


@pytest.mark.parametrize("name", trials.MAIN)
def test_beats_the_best_fixed_threshold(shared, name):
    gaze = trials.load(name)
    assert score(gaze.recordings, MERCY).f1 >= gaze.hindsight


def test_is_close_to_the_best_fixed_threshold_of_other_trackers(shared):
    margins = [score(gaze.recordings, MERCY).f1 - gaze.hindsight for gaze in trials.other_trackers()]
    assert np.mean(margins) > 0 and min(margins) > -0.03


@pytest.mark.parametrize("rate", [25.0, 30.0, 50.0, 60.0])
@pytest.mark.parametrize("source", ["simulated", "lund_native"])
def test_matches_the_best_fixed_threshold_at_each_rate(request, source, rate):
    if source != "simulated":
        request.getfixturevalue("shared")
    gaze = simulated(rate) if source == "simulated" else trials.load(source, rate)
    assert score(gaze.recordings, Classifier(load_settings(rate=rate))).f1 >= gaze.hindsight - 0.02


def test_the_unit_does_not_matter(gaze):
    x, y, _ = (np.concatenate(column) for column in zip(*gaze.recordings, strict=True))
    plain = classify(x, y).label
    for factor in (1e-4, 0.037, 3.0, 1e4):
        assert np.mean(classify(x * factor, y * factor).label != plain) <= 0.001


def test_recovers_from_each_disturbance(gaze):
    # In a minute with few saccades, a handful of labels is worth 0.05, so one place in twelve may miss.
    for name, changes in trials.recovery(gaze, MERCY, places=12).items():
        assert abs(changes.mean()) < 0.025 and np.sum(changes < -0.05) <= 1, name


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


@pytest.mark.parametrize(("repeats", "label"), [(0, FIXATION), (1, SACCADE)])
def test_starts_with_a_wide_margin_unless_a_repeat_shows_a_coarse_tracker(repeats, label):
    x = np.array([0.0, 1.0, *[1.0] * repeats, 4.0])
    assert classify(x, 0 * x).label[-1] == label


def test_a_very_still_start_does_not_turn_a_real_recording_into_saccades(shared):
    (part,) = resample(read_log(shared / "logs" / "tobii_glasses2_livedata.json.gz"), 25)
    assert np.mean(classify(part.x, part.y).label == SACCADE) < 0.25


def test_warms_up_again_when_the_signal_no_longer_fits():
    status = classify(*np.hstack([FINE / 1000, FINE])).status[FINE.shape[1] :]
    assert STATUS_WARMING_UP in status[:125] and (status[250:] == STATUS_OK).all()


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


def test_no_working_tracker_is_called_frozen(gaze):
    assert not any(STATUS_FROZEN in classify(x, y).status for x, y, _ in gaze.recordings)


@pytest.mark.parametrize("rate", [25.0, 60.0])
def test_frozen_after_is_in_seconds(rate):
    stuck = np.pad(FINE, ((0, 0), (0, 600)), "edge")
    status = classify(*stuck, rate=rate, parameters={"frozen_after": 2.0}).status
    assert np.sum(status[-600:] != STATUS_FROZEN) == pytest.approx(2.0 * rate, abs=1)


def test_forgets_its_past_completely():
    """So an endless run cannot drift, and pieces of one can be run side by side."""
    drive = np.tile(FINE, 4)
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
    positions = np.hstack([held(FINE[:, :500], 2), wild, held(COARSE[:, :500], 10)])
    reference, compiled = (
        classify(*positions, dtype=dtype, backend=backend, details=True) for backend in ("python", "auto")
    )
    assert set(reference.status) == {STATUS_OK, STATUS_WARMING_UP, STATUS_LOST, STATUS_FROZEN}
    for name, values in reference.columns.items():
        assert np.isfinite(values).all() and values.tobytes() == compiled.columns[name].tobytes(), name
