import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import trim_mean

from mercygen import Classifier, classify, load_settings, simulate_drive
from mercygen.analysis.statistics import compare_groups, hedges_g, normality
from mercygen.analysis.study_table import read_drives
from mercygen.simulate import TASKS

HEADER = "log,subject,group,task,start,end\n"


@pytest.fixture
def drives(write_log, tmp_path):
    """Ten drives on a clock that does not start at 0. The last five are three times as large."""
    made = [simulate_drive(60, seed=seed, scale=10 if seed < 5 else 30) for seed in range(10)]
    rows = []
    for number, drive in enumerate(made):
        write_log(f"{number}.csv", drive.x, drive.y, start=500.0)
        group = "idle" if number < 5 else "<b>$busy$"
        rows += [f"{number}.csv,S{number},{group},{task}\n" for task in ("read,0,20", "mail,30,60")]
    (tmp_path / "study.csv").write_text(HEADER + "".join(rows))
    return made


def run(cli, *arguments):
    outcome = cli("study", "study.csv", "--json", "study.json", *arguments)
    assert outcome.status == 0, outcome.err
    return json.loads(Path("study.json").read_bytes()), outcome.out


def test_finds_a_planted_difference_with_the_subject_as_the_unit(cli, drives):
    found, shown = run(cli, "--html", "study.html")
    assert found["comparisons"][0]["p"] == pytest.approx(2 / 252)  # five against five, fully apart
    assert "higher in '<b>$busy$' than in 'idle'" in shown
    page = Path("study.html").read_text(encoding="utf-8")
    assert page.count("image/png") == 8
    assert "<b>" not in page


def test_figures_are_those_of_the_classifier(cli, drives):
    result = classify(drives[0].x, drives[0].y, algorithm="mercy-2016", details=True)
    mail = (drives[0].t >= 30) & (result.label > 0)
    cut = int(0.025 * mail.sum())
    expected = np.sort(result.threshold[mail].astype(float))[cut:-cut].mean()
    assert run(cli, "--algorithm", "mercy-2016")[0]["tasks"]["mail"][0] == pytest.approx(expected)

    subject = run(cli, "--algorithm", "mercy-2016", "--task", "MAIL")[0]["subjects"][0]
    assert subject["threshold"] == pytest.approx(expected)
    assert subject["parameters"]["saccade_mean"]["median"] == pytest.approx(
        np.median(result.columns["saccade_mean"][mail])
    )


def test_finds_a_planted_difference_in_the_events_and_no_other(cli, write_log):
    rows = []
    for number in range(16):
        tasks = [replace(TASKS[0], fixation=0.3 if number % 2 else 0.6)]
        drive = simulate_drive(90, seed=number, tasks=tasks)
        write_log(f"{number}.csv", drive.x, drive.y)
        rows.append(f"{number}.csv,S{number},{'quick' if number % 2 else 'calm'}\n")
    Path("study.csv").write_text("log,subject,group\n" + "".join(rows))
    found, shown = run(cli)
    assert "fixation duration is higher in 'calm'" in shown and "fixation rate is higher in 'quick'" in shown
    assert "saccade amplitude is" not in shown and "gaze dispersion is" not in shown
    (pair,) = found["measures"]["fixation_rate"]["comparisons"]
    assert pair["adjusted_p"] > pair["p"]
    assert len(found["provenance"]["logs"]) == 17


@pytest.mark.parametrize("algorithm", ["mercy", "mercy-events"])
def test_a_tasks_measures_are_those_of_the_events_that_begin_in_it(cli, drives, algorithm):
    result = classify(drives[0].x, drives[0].y)
    events = Classifier(load_settings()).events(drives[0].x, drives[0].y, result.label)
    mail = events["onset"] + 1 >= 750
    measures = run(cli, "--algorithm", algorithm)[0]["subjects"][0]["task_measures"]["mail"]
    fixations = mail & (events["kind"] == 1)
    assert measures["fixation_rate"] == pytest.approx(25 * fixations.sum() / np.sum(result.status[750:] == 0))
    assert measures["fixation_duration"] == pytest.approx(trim_mean(events["duration"][fixations], 0.025))
    assert measures["saccade_amplitude"] == pytest.approx(
        trim_mean(events["amplitude"][mail & ~fixations], 0.025)
    )


def test_a_subjects_drives_count_once(cli, drives):
    rows = "".join(f"{number}.csv,S{number % 4},{'ab'[number % 2]}\n" for number in range(10))
    Path("study.csv").write_text("log,subject,group\n" + rows)
    found, shown = run(cli, "--algorithm", "bmm")
    assert [len(group["thresholds"]) for group in found["groups"]] == [2, 2]
    assert "too few subjects" in shown


@pytest.mark.parametrize(
    "text",
    [
        "Study 4\n\nFile;Subject ID;GROUP;Task;Start (s);End (s);Notes\n0.csv;S0;a;read;1,5;90;x\n;;;;;;\n",
        "start_ms\tend_ms\ttask\tlog\tparticipant\tgroup\r\n1500\t90000\tread \t.\\0.csv\tS0\ta",
        HEADER + '# first day\n"0.csv", S0, a, read, 0:01.5, 0:01:30\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_the_table_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "0.csv").touch()
    (tmp_path / "study.csv").write_bytes(text.encode(encoding))
    (drive,) = read_drives(tmp_path / "study.csv")
    assert (drive.log.name, drive.subject, drive.group, drive.intervals) == (
        "0.csv",
        "S0",
        "a",
        [(1.5, 90, "read")],
    )


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ("0.csv,A,g,read,0,30\n0.csv,A,g,mail,29,40", [], "overlap: 'read' from 0 to 30 s and 'mail'"),
        ("0.csv,A,g,read,0,30", ["--task", "raed"], "Unknown task 'raed'. Did you mean 'read'?"),
        ("0.csv,A,g,read,0,5", ["--task", "read"], "Too little data: subject 'A'"),
        (
            "0.csv,A,g\n1.csv,B,g\n2.csv,C,h",
            [],
            "Too little data: each group needs 2 subjects, and 'h' has 1",
        ),
        ("still.csv,A,g", [], "constant"),
        ("0.csv,A,g\n1.csv,a,h", [], "is in both 'g' and 'h'"),
        ("0.csv,A,g\n./0.csv,B,g", [], "given to both"),
        ("0.csv,A,g,read,500,530", [], "from its first sample"),
        ("0.csv,A,g,read,30,20", [], "Line 2: the start must be"),
        ("0.csv,A,g,,0,20", [], "Line 2 has no task"),
        ("0.csv,A,g,read,soon,20", [], "'soon' is not seconds"),
        ("0.csv,A,g,read,0,5,20,5", [], "decimal comma"),
        ('0.csv,A,"g\n1.csv,B,g', [], "quotation marks"),
        ("none.csv,A,g", [], "no log"),
        ("0.csv,A,g", ["--algorithm", "ivt"], "has none"),
        ("0.csv,A,g", ["--html", "0.csv"], "is an input"),
        ("0.csv,A,g", ["--alpha", "5"], "between 0 and 1"),
    ],
)
def test_says_why_it_cannot(cli, drives, write_log, rows, arguments, message):
    write_log("still.csv", np.ones(1000), np.ones(1000))
    Path("study.csv").write_text(HEADER + rows)
    outcome = cli("study", "study.csv", *arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_hedges_g_is_unbiased_and_its_interval_covers():
    samples = np.random.default_rng(0).normal(size=(20_000, 2, 4))
    g, intervals = zip(*(hedges_g(first + 1.0, second) for first, second in samples), strict=True)
    assert np.mean(g) == pytest.approx(1.0, abs=0.02)  # Cohen's d would give 1.15
    assert np.mean([low < 1.0 < high for low, high in intervals]) > 0.94


@pytest.mark.parametrize("size", [3, 5])
def test_equal_groups_differ_no_more_often_than_the_level_allows(size):
    """Between equal groups every division of the ranks is equally likely, so all are tried."""
    ranks = np.arange(10.0)
    divisions = [{"a": np.array(part), "b": np.setdiff1d(ranks, part)} for part in combinations(ranks, size)]
    assert 0.03 < np.mean([compare_groups(groups)[0].adjusted_p < 0.05 for groups in divisions]) <= 0.05


def test_holms_adjustment():
    groups = {"a": np.arange(5.0), "b": np.arange(5.0) + 10, "c": np.arange(5.0) + 10.5}
    first, second, third = compare_groups(groups)
    assert first.adjusted_p == second.adjusted_p == pytest.approx(3 * 2 / 252)
    assert third.adjusted_p == third.p > 0.5


def test_normality_allows_for_the_fit():
    random = np.random.default_rng(0)
    assert normality(random.normal(size=50))[1] > 0.05
    # Lilliefors' 5% point is 0.886 / sqrt(n), where that of the plain test is 1.36 / sqrt(n).
    statistic, p = normality(np.linspace(0.01, 1, 50) ** 2.5)
    assert 0.886 < statistic * 50**0.5 < 1.36
    assert p < 0.05
