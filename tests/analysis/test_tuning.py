import json
from pathlib import Path

import numpy as np
import pytest

from mercygen import Classifier, classify, load_settings, simulate_drive
from mercygen.analysis.bmm.mixture import speeds
from mercygen.analysis.scoring import score
from mercygen.analysis.tuning import tune


def strict(seed, seconds=90):
    """A drive whose labels leave the small saccades out, as some raters do."""
    drive = simulate_drive(seconds, seed=seed)
    return drive.x, drive.y, np.where(speeds(drive.x, drive.y) < 30, np.minimum(drive.label, 1), drive.label)


def test_each_recording_is_scored_with_what_the_others_chose():
    recordings = [strict(seed) for seed in range(3)]
    tuned = tune(recordings, load_settings())
    assert tuned.gain > 0.02 and tuned.parameters["spread_factor"] > 1.3
    assert tuned.f1_before == score(recordings, Classifier(load_settings())).f1
    others = load_settings(parameters=tune(recordings[1:], load_settings()).parameters)
    assert tuned.parts[0].after == pytest.approx(score(recordings[:1], Classifier(others)).f1, abs=0.003)


def test_recordings_that_disagree_change_nothing():
    x, y, _ = strict(0)
    labels = (classify(x, y, parameters={"spread_factor": each}).label for each in (0.7, 3.0))
    tuned = tune([(x, y, label) for label in labels], load_settings())
    assert tuned.gain < 0 and tuned.settings == load_settings()


@pytest.mark.parametrize(("algorithm", "prefix"), [("mercy", ""), ("mercy-events", "classifier.")])
def test_labelled_logs_tune_mercy_and_keep_other_settings(cli, write_log, algorithm, prefix):
    x, y, label = strict(0, 300)
    Path("mercy.toml").write_text(f'algorithm = "{algorithm}"\n[parameters]\n{prefix}frozen_after = 2.0\n')
    outcome = cli("calibrate", write_log("a.csv", x, y, label=label), "--json", "a.json", "--html", "a.html")
    assert outcome.status == 0 and "Tuning raises F1" in outcome.out and "stretch 5" in outcome.out
    found, calibrated = json.loads(Path("a.json").read_bytes()), Classifier(load_settings("calibrated.toml"))
    assert score([(x, y, label)], calibrated).f1 > found["f1_before"] + 0.02
    assert calibrated.model.parameters[f"{prefix}frozen_after"] == 2.0
    assert found["provenance"]["model_hash"] == calibrated.model.hash


def test_mercy_2016_can_still_be_calibrated_on_labelled_logs(cli, write_log):
    x, y, label = strict(0)
    assert cli("calibrate", write_log("a.csv", x, y, label=label), "--algorithm", "mercy-2016").status == 0
    assert load_settings("calibrated.toml").algorithm == "mercy-2016"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv", "bare.csv"], "bare.csv has no labels"),
        (["bare.csv", "--algorithm", "mercy"], "bare.csv has no labels"),
        (["short.csv"], "steps are labelled saccade, and 50 are needed"),
        (["a.csv", "--algorithm", "ivt"], "algorithm to calibrate"),
    ],
)
def test_says_why_it_cannot(cli, write_log, arguments, message):
    x, y, label = strict(0)
    write_log("a.csv", x, y, label=label)
    write_log("bare.csv", x, y)
    write_log("short.csv", x[:100], y[:100], label=label[:100])
    outcome = cli("calibrate", *arguments)
    assert outcome.status == 2 and message in outcome.err
    assert not Path("calibrated.toml").exists()
