from itertools import groupby

import numpy as np
import pytest

import mercygen


def events(x, y, label, **settings):
    return mercygen.Classifier(mercygen.load_settings(**settings)).events(x, y, label)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_equal_the_runs_of_labels_worked_out_offline(dtype, tolerance):
    drive = mercygen.simulate_drive(3000)  # more than one chunk
    expected, at = [], 0
    for kind, run in groupby(drive.label):
        moves = len(list(run))
        points = np.column_stack([drive.x[at - 1 : at + moves], drive.y[at - 1 : at + moves]])
        if kind:
            spread, amplitude = np.sqrt(points.var(axis=0).sum()), np.hypot(*(points[-1] - points[0]))
            expected.append([kind, at - 1, moves / 25, *points.mean(axis=0), spread, amplitude])
        at += moves
    found = events(drive.x, drive.y, drive.label, dtype=dtype)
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
