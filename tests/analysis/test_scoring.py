import json
from math import isnan
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching

from mercygen import InputError, classify, simulate_drive
from mercygen.analysis.scoring import Score, best_fixed_threshold, compare
from mercygen.models import ivt

SAMPLES = Path(__file__).parents[1] / "sample_models"
WORDS = np.array(["", "fixation", "saccade"])


def labels(text):
    return np.array([".fS".index(letter) for letter in text], np.uint8)


def runs(label):
    edges = np.flatnonzero(np.diff(np.r_[0, label == 2, 0]))
    return [set(range(*span)) for span in edges.reshape(-1, 2)]


@pytest.fixture
def write_drive(write_log):
    def write(name, seed=0):
        drive = simulate_drive(40, seed=seed)
        write_log(name, drive.x, drive.y, label=WORDS[drive.label])
        return compare(drive.label, classify(drive.x, drive.y).label)

    return write


def test_measures_of_a_case_worked_by_hand():
    found = compare(labels("ffSSfffSff.."), labels("fSS.ffffSfSf"))
    assert found == Score(1, 2, 2, 5, true_events=2, found_events=2, matched_events=1)
    assert (found.precision, found.recall, found.f1, found.event_f1) == (1 / 3, 1 / 3, 1 / 3, 0.5)
    chance = 0.3 * 0.3 + 0.7 * 0.7
    assert found.kappa == pytest.approx((0.6 - chance) / (1 - chance))


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 2, 2])), min_size=1, max_size=60))
def test_events_are_matched_one_to_one_and_as_many_as_can_be(pairs):
    truth, label = np.array(pairs).T
    true, found = runs(truth), [run for run in runs(label) if truth[list(run)].any()]
    overlaps = np.array([[bool(a & b) for b in found] for a in true]).reshape(len(true), len(found))
    matched = (maximum_bipartite_matching(csr_matrix(overlaps)) >= 0).sum()
    result = compare(truth, label)
    assert (result.true_events, result.found_events, result.matched_events) == (
        len(true),
        len(found),
        matched,
    )


def test_a_measure_with_nothing_to_count_is_not_a_number():
    found = compare(labels("fff"), labels("fff"))
    assert all(map(isnan, (found.precision, found.recall, found.f1, found.kappa, found.event_f1)))
    assert compare([], []) == Score()


def test_refuses_labels_of_another_length():
    with pytest.raises(InputError, match="3 true labels but 2"):
        compare(labels("fff"), labels("ff"))


def test_no_threshold_beats_the_best_fixed_one():
    drive = simulate_drive(60)
    x, y = np.round(drive.x), np.round(drive.y)
    speed = np.hypot(np.diff(x, prepend=np.nan), np.diff(y, prepend=np.nan))
    each = {at: compare(drive.label, 1 + (speed >= at)).f1 for at in np.unique(speed[speed >= 0])}
    f1, threshold = best_fixed_threshold([(x, y, drive.label)])
    assert f1 == max(each.values()) == each[threshold]


def test_each_folder_is_a_pooled_set(cli, write_drive, tmp_path):
    for folder in ("data/city", "data/[red]road"):
        (tmp_path / folder).mkdir(parents=True)
    city = write_drive("data/city/a.csv", 1) + write_drive("data/city/b.csv", 2)
    road, single = write_drive("data/[red]road/a.csv", 3), write_drive("one.csv", 4)

    outcome = cli("score", "data", "one.csv", "--json", "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())["scores"]
    assert outcome.status == 0
    assert {row["set"]: row["f1"] for row in scores} == {
        "city": city.f1,
        "[red]road": road.f1,
        "one.csv": single.f1,
    }
    assert "[red]road" in outcome.out and f"{city.kappa:.3f}" in outcome.out


def test_compares_algorithms_and_tunes_only_the_configured_one(cli, write_drive, tmp_path):
    write_drive("a.csv")
    (tmp_path / "slow.toml").write_text('algorithm = "ivt"\n[parameters]\nsaccade_speed = 1e6\n')
    arguments = "--config", "slow.toml", "--algorithm", "all", "--model", ivt.__file__, "--json", "s.json"
    assert cli("score", "a.csv", *arguments).status == 0
    recall = {
        row["algorithm"]: row["recall"] for row in json.loads((tmp_path / "s.json").read_text())["scores"]
    }
    assert list(recall) == ["mercy", "mercy-2016", "ivt", "idt", "bmm", ivt.__file__]
    assert recall["ivt"] == 0 and recall[ivt.__file__] > 0.5


def test_shows_the_best_fixed_threshold_and_says_how_the_result_was_made(cli, write_drive, tmp_path):
    write_drive("a.csv")
    drive = simulate_drive(40)
    f1, threshold = best_fixed_threshold([(drive.x, drive.y, drive.label)])
    outcome = cli("score", "a.csv", "--set", "window=5", "--json", "s.json")
    found = json.loads((tmp_path / "s.json").read_text())
    assert "best fixed" in outcome.out and f"{f1:.3f}" in outcome.out
    assert [(row["f1"], row["threshold"]) for row in found["best_fixed"]] == [(f1, pytest.approx(threshold))]
    assert found["provenance"]["settings"]["parameters"]["window"] == 5
    assert list(found["provenance"]["logs"]) == ["a.csv"]


@pytest.mark.parametrize("result", ["out.csv", "out.parquet"])
def test_our_own_labels_are_never_the_truth(cli, write_drive, tmp_path, result):
    (tmp_path / "data").mkdir()
    alone = write_drive("data/a.csv")
    assert cli("classify", "data/a.csv", "-o", f"data/{result}").status == 0
    assert cli("score", "data", "--json", "s.json").status == 0
    (row,) = json.loads((tmp_path / "s.json").read_text())["scores"]
    assert (row["recordings"], row["f1"]) == (1, alone.f1)
    for command in (["score"], ["score", "--label", "label"], ["calibrate", "--algorithm", "mercy"]):
        outcome = cli(*command, f"data/{result}")
        assert outcome.status == 2 and "mercygen" in outcome.err.partition(result)[2]


def test_a_composed_model_gets_its_further_inputs(cli, write_log, tmp_path):
    drive = simulate_drive(40)
    write_log("a.csv", drive.x, drive.y, label=WORDS[drive.label], vehicle_speed=np.full(1000, 50.0))
    outcome = cli(
        "score", "a.csv", "--algorithm", "mercy", "--model", SAMPLES / "glances.py", "--json", "s.json"
    )
    assert outcome.status == 0, outcome.err
    plain, composed = json.loads((tmp_path / "s.json").read_text())["scores"]
    assert plain["f1"] == composed["f1"] > 0.8


@pytest.mark.parametrize("arguments", [["score", "a.csv"], ["calibrate", "a.csv"], ["study", "study.csv"]])
def test_a_model_without_gaze_is_refused(cli, write_drive, tmp_path, arguments):
    write_drive("a.csv")
    (tmp_path / "study.csv").write_text("log,subject,group\na.csv,A,g\n")
    (tmp_path / "mercy.toml").write_text(f"model = '{SAMPLES / 'controller.py'}'")
    outcome = cli(*arguments)
    assert outcome.status == 2 and "takes no gaze" in outcome.err


def test_resamples_labels_along_with_the_gaze(cli, write_log, tmp_path):
    fast, slow = simulate_drive(60, rate=500.0), simulate_drive(60)
    write_log("a.csv", fast.x, fast.y, label=WORDS[np.maximum(fast.label, 1)])
    assert cli("score", "a.csv", "--log-rate", 500, "--json", "s.json").status == 0
    (row,) = json.loads((tmp_path / "s.json").read_text())["scores"]
    assert row["samples"] <= 1500
    assert row["f1"] == pytest.approx(compare(slow.label, classify(slow.x, slow.y).label).f1, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bare.csv"], "bare.csv has no labels"),
        (["a.csv", "--algorithm", "mercey"], "Did you mean 'mercy'"),
        (["a.csv", "--algorithm", "all", "--set", "window=5"], "--set tunes one algorithm"),
        (["a.csv", "--json", "a.csv"], "is an input"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_message(cli, write_drive, write_log, arguments, message):
    write_drive("a.csv")
    write_log("bare.csv", np.arange(50.0), np.arange(50.0))
    outcome = cli("score", *arguments)
    assert outcome.status == 2 and message in outcome.err


def test_gives_the_published_figures_of_the_shared_sets(cli, shared, tmp_path):
    folders = [shared / "gaze" / name for name in ("lund", "irf")]
    assert cli("score", *folders, "--algorithm", "mercy-2016", "--json", "s.json").status == 0
    scores = json.loads((tmp_path / "s.json").read_text())["scores"]
    assert [row["f1"] for row in scores] == pytest.approx([0.553, 0.812], abs=0.003)
