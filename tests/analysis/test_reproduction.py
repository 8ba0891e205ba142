import json
from pathlib import Path

import numpy as np
import pytest

from mercygen import Classifier, classify, load_settings, simulate_drive
from mercygen.analysis import experiments
from mercygen.analysis.reproduction import ranking_claim
from mercygen.analysis.scoring import load_labelled, score
from mercygen.analysis.table_2 import Row, offline_labels, table_2


@pytest.mark.parametrize(
    ("reading", "thresholds"),
    [("standard deviation", [1.44, 1.41, 1.58, 2.43, 1.79]), ("variance", [4.27, 4.53, 4.99, 7.06, 9.72])],
)
def test_mercy_follows_table_1_where_the_bmm_falls_behind(reading, thresholds):
    tracking = experiments.figure_3(reading, seed=0)
    np.testing.assert_allclose(tracking.truth[[0, 5000, 10_000, 15_000, -1]], thresholds, atol=0.005)
    errors = experiments.interval_errors(tracking)
    assert errors["bmm"][0] < 0.05 * thresholds[0]  # a fair baseline: right while nothing changes
    assert errors["mercy-2016"][3] < errors["bmm"][3] / 3
    assert tracking.wrong_labels["mercy-2016"] < 0.01


def test_offline_idt_gives_fixations_their_first_moves():
    x = np.repeat([0.0, 50.0, 100.0], [6, 6, 3])
    result = classify(x, x, algorithm="idt", parameters={"min_duration": 0.2}, details=True)
    assert offline_labels(result).tolist() == [0, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 2, 2, 2]


def test_a_claim_can_differ():
    def holds(*scores):
        rows = [Row("", name, 0, 0, f1) for name, f1 in zip(("I-DT", "BMM", "MERCY"), scores, strict=True)]
        return ranking_claim("set", rows).holds

    assert holds(0.1, 0.2, 0.3)
    assert not holds(0.25, 0.2, 0.3)


@pytest.mark.parametrize("labelled", [True, False])
def test_writes_one_page(cli, write_log, labelled):
    drive = simulate_drive(120)
    logs = [write_log("a.csv", drive.x, drive.y, label=drive.label)] if labelled else []
    assert cli("reproduce", *logs, "-o", "out", "--json", "out.json").status == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("image/png") == 2
    assert "not public" in page
    assert ("mercy-2016, calibrated" in page) == labelled
    found = json.loads(Path("out.json").read_bytes())
    assert {sum(counts) for counts in found["figure_4"]["variance"].values()} == {490_000}
    assert page.count("DIFFERS") >= sum(not claim["holds"] for claim in found["claims"]) > 0


def test_says_what_the_logs_lack(cli, write_log):
    drive = simulate_drive(8)
    assert "no labels" in cli("reproduce", write_log("a.csv", drive.x, drive.y)).err
    assert "Too little data" in cli("reproduce", write_log("a.csv", drive.x, drive.y, label=drive.label)).err


@pytest.mark.parametrize(("name", "best_scale"), [("lund", 0.867), ("irf", 0.935)])
def test_calibration_comes_close_to_the_best_scale(shared, name, best_scale):
    rows = table_2(load_labelled(sorted((shared / "gaze" / name).iterdir()), load_settings()))
    assert next(row.f1 for row in rows if row.paper == "MERCY") >= best_scale - 0.03


def test_bmm_finds_the_saccades_of_long_recordings(shared):
    settings = load_settings(algorithm="bmm")
    recordings = load_labelled((shared / "gaze" / "lund").iterdir(), settings)
    assert score([each for each in recordings if len(each[0]) > 1000], Classifier(settings)).f1 >= 0.6
