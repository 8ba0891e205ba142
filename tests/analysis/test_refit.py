import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mercygen import Classifier, Stream, load_settings
from mercygen.analysis.fitting import refit
from mercygen.analysis.fitting.network import IN_USE
from mercygen.analysis.fitting.sets import SETS, simulated_set
from mercygen.analysis.fitting.trackers import other_trackers
from mercygen.analysis.scoring import Score, score
from mercygen.models import mercy_weights


@pytest.mark.parametrize("rate", [25.0, 60.0])
def test_the_network_over_arrays_is_that_of_the_model(rate):
    gaze = simulated_set(rate, 0)
    observed = list(refit.observe([gaze]))
    classifier = Classifier(load_settings(rate=rate))
    assert sum((each.score(IN_USE) for each in observed), Score()) == score(gaze.recordings, classifier)

    # The boundary that the fit infers from the threshold is the classes' own, times spread_factor.
    stream, (x, y, _) = Stream(rate), gaze.recordings[0]
    for sample in zip(x[:100], y[:100], strict=True):
        stream.step(*sample)
    boundary = 1.3 * np.sqrt(stream.state["fixation_mean"] * stream.state["saccade_level"])
    assert observed[0].ratio[100] > 0
    assert observed[0].ratio[100] == pytest.approx(stream.step(x[100], y[100]).speed / boundary, rel=1e-4)


def test_a_fit_is_seeded_learns_the_labels_and_is_written_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "EXAMPLES", 20_000)
    observed = [
        replace(each, truth=np.where(each.ratio > 3, 2, 1).astype(np.uint8))
        for each in refit.observe([simulated_set(25.0, 0)])
    ]
    first, again, other = (refit.fit(observed[1:], np.random.default_rng(seed), 200) for seed in (0, 0, 1))
    assert first.source(0) == again.source(0) != other.source(0)
    assert observed[0].score(first).f1 > 0.98 > observed[0].score(IN_USE).f1

    (tmp_path / "weights.py").write_text(first.source(0))
    written = runpy.run_path(tmp_path / "weights.py")
    assert (
        np.column_stack([written[name] for name in ("BIASES", "FAST_BIASES", "HIDDEN")]) == first.hidden
    ).all()
    assert (written["OUTPUT"], written["BASE"]) == (first.output.tolist(), np.float32(first.base))


def test_a_person_is_left_out_of_every_set_made_from_them():
    gaze = simulated_set(25.0, 0)
    sets = [gaze, *other_trackers(gaze, np.random.default_rng(0))]
    people = [person for each in sets for person in each.people]
    folds = {(person, each.fold) for person, each in zip(people, refit.observe(sets), strict=True)}
    assert len(folds) == len({fold for _, fold in folds}) == 4


def test_says_which_set_is_missing_and_replaces_only_weights(cli, tmp_path):
    assert "no recordings in" in cli("refit", tmp_path).err
    for name in (*SETS, "lund_native"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.csv").touch()
    Path("mine.py").write_text("# mine")
    assert "holds no weights" in cli("refit", tmp_path, "-o", "mine.py").err


@pytest.mark.slow
def test_the_command_gives_weights_that_carry_over_to_other_people(cli, shared):
    seed = mercy_weights.__doc__.partition("--seed ")[2].partition("`")[0]
    assert cli("refit", shared / "gaze", "--seed", seed, "--json", "fit.json").status == 0
    sets = json.loads(Path("fit.json").read_bytes())["sets"]
    margins = [sets[name]["people_left_out"]["f1"] - sets[name]["best_fixed"]["f1"] for name in SETS]
    assert min(margins) > -0.01 and np.mean(margins) > 0.015
    # Another processor rounds the training differently, so the scores agree, not the digits.
    for gaze in refit.real_sets(shared / "gaze"):
        in_use = score(gaze.recordings, Classifier(load_settings(rate=gaze.rate))).f1
        assert sets[gaze.name]["fitted"]["f1"] == pytest.approx(in_use, abs=0.025)
