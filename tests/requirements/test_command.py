import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mercygen.configuration import config_text
from mercygen.hil_harness import replay
from mercygen.project.settings import load_settings

ROOT = Path(__file__).parents[2]
CONFIG = f"""
model = '{ROOT / "tests/sample_models/controller.py"}'
[replay]
speed = 0
[[requirements]]
name = "Brakes <win>"
when = "held(braking, 0.2)"
then = "not active"
within = 0.1
"""
NO_SPORT = '[[requirements]]\nname = "No sport"\nnever = "active and mode == SPORT"\n'


@pytest.fixture
def run(cli, tmp_path):
    """Replay some of three logs. Gives the outcome, the JSON, and what each JUnit case holds."""
    (tmp_path / "logs").mkdir()
    for name, braking, mode in (("braking", range(20, 40), 1), ("cruising", (), 1), ("sport", (), 2)):
        rows = (f"{step / 25},90,80,0,{int(step in braking)},{mode},3,2000,{step}\n" for step in range(60))
        header = "t,wanted,measured,slope,braking,mode,gear,engine_speed,stamp\n"
        (tmp_path / "logs" / f"{name}.csv").write_text(header + "".join(rows))

    def run(*arguments, more=""):
        (tmp_path / "mercy.toml").write_text(CONFIG + more)
        outcome = cli("replay", *arguments, "--json", "r.json", "--junit", "r.xml")
        cases = {
            case.get("name").replace(os.sep, "/"): next(
                (each.tag for each in case if each.tag != "system-out"), "passed"
            )
            for case in ElementTree.parse("r.xml").iter("testcase")
        }
        return outcome, json.loads(Path("r.json").read_text()), cases

    return run


@pytest.mark.parametrize("target", ["in-process", "loopback-udp"])
def test_a_requirement_is_a_case_of_its_own(run, target):
    outcome, result, cases = run("logs/braking.csv", "--target", target)
    assert outcome.status == 0 and "Requirements met: 1." in outcome.out
    assert cases == {"logs/braking.csv": "passed", "Requirement: Brakes <win>": "passed"}
    assert [(each["passed"], each["triggers"], each["met"]) for each in result["requirements"]] == [
        (True, 1, 1)
    ]


def test_one_log_of_a_suite_is_enough_to_trigger_it(run):
    outcome, result, cases = run("logs")
    assert outcome.status == 0 and result["passed"] and set(cases.values()) == {"passed"}
    assert result["provenance"]["date"]
    assert [each["passed"] for each in result["logs"]] == [True] * 3


@pytest.mark.parametrize("logs", [["logs/cruising.csv"], ["logs/cruising.csv", "logs/sport.csv"]])
def test_one_that_no_log_triggers_fails(run, logs):
    outcome, result, cases = run(*logs)
    assert outcome.status == 1 and "Never triggered" in outcome.out and not result["passed"]
    assert cases == dict.fromkeys(logs, "passed") | {"Requirement: Brakes <win>": "failure"}
    assert not replay(logs[0], settings=load_settings("mercy.toml")).passed


def test_a_violation_names_its_log_and_is_plotted(run):
    outcome, result, cases = run("logs", "--html", "r.html", more=NO_SPORT)
    assert outcome.status == 1 and "Requirements met: 1 of 2" in outcome.out and result["mismatches"] == 0
    assert [name for name, state in cases.items() if state != "passed"] == ["Requirement: No sport"]
    (violation,) = result["requirements"][1]["first_violations"]
    log = str(Path("logs/sport.csv"))
    assert violation == {"log": log, "step": 0, "steps": 60, "at_s": 0.0}
    page = Path("r.html").read_text("utf-8")
    assert f"violated at 0.00 s of {log}" in page and "Brakes &lt;win&gt;" in page


def test_a_pattern_picks_the_logs_and_must_match_one(run):
    assert run("logs", more=NO_SPORT + 'logs = "cruis*.csv"')[0].status == 0
    assert run("logs", more=NO_SPORT + 'logs = "logs/s*.csv"')[0].status == 1
    outcome, _, cases = run("logs/braking.csv", more=NO_SPORT + 'logs = "sport.csv"')
    assert outcome.status == 0 and cases["Requirement: No sport"] == "skipped"
    outcome, _, cases = run("logs", more=NO_SPORT + 'logs = "spotr.csv"')
    assert outcome.status == 1 and "No log matches 'spotr.csv'" in outcome.out


def test_a_log_that_cannot_be_read_leaves_it_unshown(run):
    Path("logs/sport.csv").write_text("t,wanted\n0,1\n0.04,1\n")
    outcome, _, cases = run("logs")
    assert outcome.status == 2 and cases["Requirement: Brakes <win>"] == "failure"


def test_a_lost_answer_is_unknown_even_if_it_was_injected(run):
    fault = '[[faults]]\nkind = "loss"\nat = 0.4\n'
    outcome, result, _ = run(
        "logs/braking.csv", more=NO_SPORT.replace(" and mode == SPORT", " and torque < 0") + fault
    )
    assert outcome.status == 1 and result["requirements"][1]["unknown_steps"] == 1


def test_a_bad_requirement_is_bad_input(run):
    outcome, result, _ = run("logs", more=NO_SPORT.replace("active", "actve"))
    assert outcome.status == 2 and "Did you mean 'active'?" in outcome.err and not result["passed"]


def test_a_written_configuration_keeps_them(tmp_path):
    path = tmp_path / "mercy.toml"
    path.write_text(CONFIG + NO_SPORT)
    settings = load_settings(path)
    path.write_text(config_text(settings, tmp_path), "utf-8")
    assert len(settings.requirements) == 2 and load_settings(path).requirements == settings.requirements
