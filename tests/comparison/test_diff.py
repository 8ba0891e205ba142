import hashlib
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.comparison import Budget, diff
from mercygen.logs import load_recordings
from mercygen.project.settings import Settings

SAMPLE_MODELS = Path(__file__).parents[1] / "sample_models"
TUNED = Settings(parameters={"spread_factor": 3.0})


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    drive = mercygen.simulate_drive(120)
    pl.DataFrame({"t": drive.t, "x": drive.x, "y": drive.y}, nan_to_null=True).write_csv(folder / "drive.csv")
    mercygen.generate(folder / "old")
    mercygen.generate(folder / "new", TUNED)
    return folder


@pytest.fixture
def run(cli, made):
    shutil.copytree(made, Path.cwd(), dirs_exist_ok=True)

    def run(old, new, *more, log="drive.csv"):
        outcome = cli("diff", old, new, "--log", log, "--json", "diff.json", *more)
        return outcome, json.loads(Path("diff.json").read_text())

    return run


def test_the_counts_are_those_of_the_python_models(run):
    outcome, result = run("old", "new", "--junit", "diff.xml", "--html", "diff.html")
    (recording,) = load_recordings("drive.csv", Settings())[1]
    labels, events = [], []
    for settings in (Settings(), TUNED):
        classifier = mercygen.Classifier(settings, "python")
        labels.append(classifier.classify(recording.x, recording.y).label)
        found = classifier.events(recording.x, recording.y, labels[-1])
        events.append(set(zip(*found.values(), strict=True)))
    changed = np.flatnonzero(labels[0] != labels[1])
    assert (outcome.status, result["passed"], result["steps"]) == (1, False, len(recording.t))
    assert result["changed_labels"] == len(changed) > 0
    assert result["logs"][0]["first_changed_label"]["step"] == changed[0]
    assert result["logs"][0]["events"] == {
        "old": len(events[0]),
        "new": len(events[1]),
        "gone": len(events[0] - events[1]),
        "added": len(events[1] - events[0]),
    }
    assert result["differing_settings"] == {"parameters.spread_factor": {"old": 1.3, "new": 3.0}}
    sha256 = hashlib.sha256(Path("drive.csv").read_bytes()).hexdigest()
    assert result["provenance"]["logs"] == {"drive.csv": sha256}
    assert "label" in ElementTree.parse("diff.xml").find(".//failure").text
    page = Path("diff.html").read_text("utf-8")
    assert page.count("<img") == 1 and sha256 in page and "spread_factor" in page


def test_the_same_code_passes(run):
    outcome, result = run("old", "old")
    assert (outcome.status, result["passed"], result["changed_labels"]) == (0, True, 0)


def test_a_budget_holds_to_the_step_and_says_what_it_leaves_out(run):
    _, result = run("old", "new")
    exact, under = (100 * (result["changed_labels"] - fewer) / result["steps"] for fewer in (0, 0.5))
    outcome, result = run("old", "new", "--budget", exact)
    assert outcome.status == 0 and set(result["not_checked"]) == {"threshold", "events"}
    assert run("old", "new", "--budget", under)[0].status == 1
    assert run("old", "new", "--budget", exact, "--budget", "events=0")[0].status == 1
    assert run("old", "new", "--budget", exact, "--tolerance", "threshold=0")[0].status == 1


@pytest.mark.slow
def test_a_long_quiet_log_does_not_dilute_a_bad_one(run):
    _, result = run("old", "new")
    Path("still.csv").write_text("t,x,y\n" + "".join(f"{i / 25},{i % 2},0\n" for i in range(30_000)))
    outcome, result = run(
        "old", "new", "--log", "still.csv", "--budget", 50 * result["changed_labels"] / result["steps"]
    )
    assert outcome.status == 1 and {log["log"]: log["passed"] for log in result["logs"]} == {
        "drive.csv": False,
        "still.csv": True,
    }


def test_a_change_of_the_events_alone_fails(run):
    mercygen.generate("later", Settings(events={"min_fixation": 0.3}))
    outcome, result = run("old", "later")
    assert outcome.status == 1 and result["changed_labels"] == 0 < result["changed_events"]


def test_it_runs_the_c_as_it_stands(run):
    shutil.copytree("old", "edited")
    source = Path("edited/mercy.c")
    source.write_text(source.read_text().replace("spread_factor = 1.3f", "spread_factor = 3.0f"))
    _, result = run("old", "edited")
    assert result["new"]["edited"] == ["mercy.c"] and result["changed_labels"] > 0
    assert run("new", "edited")[0].status == 0


@pytest.mark.slow
def test_c_that_crashes_is_an_error_with_a_failed_report(run):
    source = Path("new/mercy.c")
    source.write_text(
        source.read_text().replace("spread_factor = 3.0f", "spread_factor = *(volatile float *)8")
    )
    outcome, result = run("old", "new")
    assert outcome.status == 2 and "mercy.c stopped" in result["error"]


def test_a_log_without_gaze_in_it_is_no_pass(run):
    Path("lost.csv").write_text("t,x,y\n" + "".join(f"{i / 25},{i if i % 2 else ''},1\n" for i in range(100)))
    assert run("old", "new", log="lost.csv")[0].status != 0


@pytest.mark.parametrize(("settings", "most"), [(Settings(dtype="float64"), 1), (Settings(rate=50), 25)])
@pytest.mark.slow
def test_another_precision_or_rate_is_compared_at_the_old_steps(run, settings, most):
    mercygen.generate("other", settings)
    exact = diff("old", "other", ["drive.csv"])
    assert not exact.passed and exact.steps == diff("old", "old", ["drive.csv"]).steps
    assert diff("old", "other", ["drive.csv"], budget=Budget(most)).passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "lots"], "PERCENT"),
        (["--budget", "nan"], "0 to 100"),
        (["--budget", "lable=1"], "Did you mean 'label'"),
        (["--tolerance", "label=1"], "numeric output"),
        (["--tolerance", "speed=inf"], "finite"),
    ],
)
def test_a_bad_budget_is_an_error(run, options, message):
    outcome, _ = run("old", "new", *options)
    assert outcome.status == 2 and message in outcome.err


def test_a_table_that_no_export_used_is_no_differing_setting(run):
    mercygen.generate("same", mercygen.load_settings(can={"base_id": 0x400}))
    assert run("old", "same")[1]["differing_settings"] == {}


def test_an_output_named_events_is_not_hidden_by_the_detectors(run):
    source = USER_MODEL.replace("class Output:", 'class Output:\n    events: UInt8 = field("A count.")')
    for count in (1, 2):
        Path(f"mine{count}.py").write_text(f"{source.rstrip()}\n    out.events = UInt8({count})\n")
        mercygen.generate(f"gen{count}", Settings(model=f"mine{count}.py"))
    outcome, result = run("gen1", "gen2")
    assert outcome.status == 1 and result["changed_events"] == 0
    assert result["logs"][0]["outputs"]["out.events"]["changed"] == 3000


def test_an_output_that_is_gone_needs_a_budget_for_every_step(run):
    mercygen.generate("plain", Settings(algorithm="ivt"))
    outcome, result = run("old", "plain", "--budget", "99")
    assert outcome.status == 1 and "no output status" in result["failures"][0]
    assert run("old", "plain", "--budget", "99", "--budget", "status=100")[0].status == 0


def test_a_change_that_was_not_generated_is_named(run):
    Path("mercy.toml").write_text("[parameters]\nwindow = 6")
    mercygen.generate("same", mercygen.load_settings("mercy.toml"))
    Path("mercy.toml").write_text("[parameters]\nwindow = 7")
    outcome, result = run("old", "same")
    assert "changes since same" in outcome.out
    assert "window was 6.0 and is now 7.0" in str(result["not_checked"])


def test_a_model_without_gaze_is_compared_without_its_source(run):
    shutil.copy(SAMPLE_MODELS / "controller.py", "mine.py")
    mercygen.generate("soft", Settings(model="mine.py"))
    mercygen.generate("firm", Settings(model="mine.py", parameters={"proportional": 12.5}))
    Path("mine.py").unlink()
    rows = "".join(f"{i / 25},100,{100 - i // 50},0,0,1,3,2000,{40 * i}\n" for i in range(150))
    Path("bench.csv").write_text("t,wanted,measured,slope,braking,mode,gear,engine_speed,stamp\n" + rows)

    def bench(*options):
        return run("soft", "firm", *options, log="bench.csv")

    outcome, result = bench("--html", "diff.html")
    (log,) = result["logs"]
    assert outcome.status == 1 and log["first_divergence"]["step"] == 50 and log["events"] is None
    assert log["outputs"]["torque"] == {"changed": 100, "total": 150, "largest": pytest.approx(1, abs=1e-4)}
    assert "Changes in 150 steps of 1 log: 100 of torque," in outcome.out
    assert bench("--budget", "5")[0].status == 1
    assert bench("--tolerance", "torque=0.9", "--tolerance", "request=1")[0].status == 1
    assert bench("--tolerance", "torque=1.1", "--tolerance", "request=1")[0].status == 0


@pytest.mark.slow
def test_a_classifier_is_found_again_inside_a_larger_model(run):
    mercygen.generate("larger", Settings(model=str(SAMPLE_MODELS / "glances.py")))
    pl.read_csv("drive.csv").with_columns(vehicle_speed=80.0).write_csv("car.csv")
    _, result = run("old", "larger", log="car.csv")
    assert result["steps"] == 3000 and result["changed_labels"] == 0 and result["not_checked"]
    assert run("larger", "old", log="car.csv")[0].status == 1


@pytest.mark.slow
def test_each_folders_camera_settings_bring_the_log_to_its_steps(run):
    drive = mercygen.simulate_drive(20, 60)
    pl.DataFrame({"t": drive.t, "x": drive.x, "y": drive.y}, nan_to_null=True).write_csv("fast.csv")
    mercygen.generate("stated", Settings(camera={"rate": 60}))
    outcome, result = run("old", "stated", log="fast.csv")
    assert outcome.status == 1 and "camera steps changed" in " ".join(outcome.out.split())
    assert result["changed_labels"] == 0 and not result["not_checked"]
    assert run("old", "stated", "--budget", "camera=100", log="fast.csv")[0].status == 0
    assert result["differing_settings"] == {"camera.rate": {"old": 25, "new": 60}}


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [("state->to_x + 1.0f;", 1), ("state->to_x; /* ours */", 0)])
def test_an_edited_camera_stage_is_run(run, ending, status):
    shutil.copytree("old", f"edited{status}")
    source = Path(f"edited{status}/mercy_camera.c")
    text = source.read_text("utf-8")
    assert "out->gaze_x = state->to_x;" in text
    source.write_text(text.replace("out->gaze_x = state->to_x;", f"out->gaze_x = {ending}"), "utf-8")
    outcome, result = run("old", f"edited{status}")
    assert (outcome.status, result["changed_labels"], result["not_checked"]) == (status, 0, {})
