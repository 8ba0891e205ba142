from itertools import groupby

import numpy as np
import pytest

import mercygen
from mercygen.backends import make_backend
from mercygen.project.models import load_events

RAW = {"brief_fixation": 0, "max_spike": 0, "drop_blinks": False}


def events(x, y, label, **settings):
    return mercygen.Classifier(mercygen.load_settings(**settings)).events(x, y, label)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_with_no_cleaning_they_equal_the_runs_of_labels_worked_out_offline(dtype, tolerance):
    drive = mercygen.simulate_drive(3000)  # more than one chunk
    expected, at = [], 0
    for kind, run in groupby(drive.label):
        moves = len(list(run))
        points = np.column_stack([drive.x[at - 1 : at + moves], drive.y[at - 1 : at + moves]])
        if kind:
            spread, amplitude = np.sqrt(points.var(axis=0).sum()), np.hypot(*(points[-1] - points[0]))
            expected.append([kind, at - 1, moves / 25, *points.mean(axis=0), spread, amplitude])
        at += moves
    found = events(drive.x, drive.y, drive.label, dtype=dtype, events=RAW)
    assert list(found) == ["kind", "onset", "duration", "x", "y", "spread", "amplitude"]
    np.testing.assert_allclose(np.column_stack(list(found.values())), expected, rtol=0, atol=tolerance)


def test_the_last_open_event_is_delivered_and_a_blink_ends_one():
    x = [0, 0, np.nan, 5, 5, 5]
    found = events(x, x, [0, 1, 1, 1, 1, 1])
    assert found["onset"].tolist() == [0, 3]
    assert found["duration"] == pytest.approx([0.04, 0.08])


def test_short_fixations_can_be_left_out():
    x = [0, 0, 9, 9, 9, 9]
    assert events(x, x, [0, 1, 2, 1, 1, 1], events={"min_fixation": 0.1})["kind"].tolist() == [2, 1]


def test_no_samples_give_no_events():
    assert len(events([], [], [])["kind"]) == 0


def told(x, text, **settings):
    """The kind, onset and moves of each event, for labels in letters."""
    found = events(x, np.zeros(len(x)), [".fS".index(letter) for letter in text], events=settings)
    columns = found["kind"], found["onset"], np.rint(25 * found["duration"])
    return " ".join(f"{'.fS'[kind]}{onset}+{moves:.0f}" for kind, onset, moves in zip(*columns, strict=True))


def test_a_fixation_goes_on_through_a_spike_that_stays_out_of_its_centroid():
    x, text = [1, 1, 1, 1, 90, 1, 1, 1, 1], ".fffSSfff"
    assert told(x, text) == "f0+8"
    assert told(x, text, max_spike=0) == "f0+3 S3+2 f5+3"
    found = events(x, x, [".fS".index(letter) for letter in text])
    assert found["x"] == 1 and found["spread"] < 1e-9


def test_a_saccade_that_stays_away_or_takes_long_is_no_spike():
    assert told([0, 0, 0, 0, 90, 70, 70, 70, 70], ".fffSSfff") == "f0+3 S3+2 f5+3"
    assert told([0, 0, 0, 0, 50, 90, 0, 0, 0, 0], ".fffSSSfff") == "f0+3 S3+3 f6+3"


@pytest.mark.parametrize(
    ("x", "text", "clean", "raw"),
    [
        ([0, 0, 0, 0, 40, 90], ".fffSS", "f0+3", "f0+3 S3+2"),
        ([90, 40, 0, 0, 0, 0], ".SSfff", "f2+3", "S0+2 f2+3"),
        ([0, 0, 0, 0, 40, 70, 0, 0], ".fffSf..", "f0+3", "f0+3 S3+1 f4+1"),
        ([0, 0, 0, 0, 40, 0, 0, 0, 0], ".fffS.fff", "f0+3 f5+3", "f0+3 S3+1 f5+3"),
    ],
)
def test_the_lid_makes_no_saccades(x, text, clean, raw):
    assert (told(x, text), told(x, text, **RAW)) == (clean, raw)


@pytest.mark.parametrize(("wobble", "middle"), [(1, "f4+2 "), (20, "")])
def test_a_brief_fixation_counts_only_if_it_is_steady(wobble, middle):
    x = [0, 0, 0, 0, 100, 100 + wobble, 100, 200, 200, 200, 200]
    assert told(x, ".fffSffSfff") == f"f0+3 S3+1 {middle}S6+1 f7+3"


def test_a_label_that_is_unknown_is_no_decision():
    assert len(events([0] * 9, [0] * 9, [0, 3, 4, 5, 7, 8, 254, 255, 4], events=RAW)["kind"]) == 0


def test_one_closing_step_delivers_all_and_events_never_overlap():
    random = np.random.default_rng(0)
    detector = make_backend(load_events(mercygen.load_settings()))
    for _ in range(200):
        x = np.r_[random.choice([0.0, 0.1, 9.0], 20), 0, 0]
        label = np.r_[random.choice([0, 1, 1, 1, 2, 2], 20), 0, 0].astype(np.uint8)
        detector.reset()
        found = detector.run([x, x, label], detector.unit.output.fields)
        onset, duration = (found[name][found["kind"] > 0] for name in ("onset", "duration"))
        assert found["kind"][-1] == 0 and (onset[1:] >= (onset + np.rint(25 * duration))[:-1]).all()


def test_mercy_events_is_the_two_models_in_one():
    drive = mercygen.simulate_drive(120)
    x, y = np.r_[drive.x, np.nan], np.r_[drive.y, np.nan]
    label = mercygen.classify(x, y).label
    whole = mercygen.classify(x, y, algorithm="mercy-events")
    assert (whole.label == label).all()
    for name, values in events(x, y, label).items():
        assert (whole.columns[f"event.{name}"][whole.columns["event.kind"] > 0] == values).all() and len(
            values
        )
