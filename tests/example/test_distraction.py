import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from mercygen.backends import make_backend
from mercygen.hil_harness.requirements.judge import RequirementsJudge
from mercygen.project.models import load_model
from mercygen.project.settings import load_settings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/distraction"
README = (EXAMPLE / "README.md").read_text("utf-8")
SCENARIOS = runpy.run_path(str(EXAMPLE / "scenarios.py"))
ROAD, SCREEN, LAP, LOST = (SCENARIOS[name] for name in ("ROAD", "SCREEN", "LAP", "LOST"))


def blocks(language, text=README):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def cases(path):
    """Whether each passed."""
    found = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): all(each.tag == "system-out" for each in case) for case in found}


@pytest.fixture
def folder(cli, tmp_path):
    for name in ("distraction.py", "scenarios.py", "mercy.toml", "car.dbc"):
        shutil.copy(EXAMPLE / name, tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def model():
    return load_model(load_settings(EXAMPLE / "mercy.toml"))


def drive(model, looks, speed=100.0):
    """The outputs at each step, and the model afterwards."""
    backend = make_backend(model, "python")
    gaze = SCENARIOS["gaze"](looks, np.random.default_rng(1))[::2]
    rows = [tuple(backend.step(x, y, not np.isnan(x), speed)) for x, y in gaze]
    return np.array(rows, model.unit.output.dtype)


def test_the_model_is_short_and_the_tutorial_quotes_it():
    source = (EXAMPLE / "distraction.py").read_text("utf-8")
    assert source.count("\n") < 200 and len(blocks("python")) > 5
    for quote in blocks("python"):
        assert textwrap.indent(quote, "    ") in source
    assert blocks("toml")[0] in (EXAMPLE / "mercy.toml").read_text("utf-8")
    for link in re.findall(r"\]\(([^)#]+)", README):
        assert (EXAMPLE / link).is_file(), link


def test_the_manuals_requirements_suit_the_model(model, tmp_path):
    (tmp_path / "mercy.toml").write_text(
        blocks("toml", (ROOT / "docs/requirements.md").read_text("utf-8"))[0]
    )
    judge = RequirementsJudge(load_settings(tmp_path / "mercy.toml").requirements, model.unit)
    assert [each.failure for each in judge.judge("", None, [], True)] == ["Never triggered."] * 2


def test_the_sum_is_that_of_the_last_30_s_since_2_s_on_the_road(model):
    glances = [(SCREEN, 0.6), (ROAD, 1.6)]
    out = drive(model, [(ROAD, 2), *glances * 16, (ROAD, 1), *glances * 2])
    away, expected, start = out["zone"] >= 2, [], 0
    for step in range(len(out)):
        if step >= 49 and (out["zone"][step - 49 : step + 1] == 1).all():
            start = step + 1
        expected.append(away[max(start, step - 749) : step + 1].sum())
    assert np.rint(out["total_time"] * 25).tolist() == expected
    assert 190 < max(expected) < away[: 37 * 25].sum() and expected[-1] < 40


def test_a_long_loss_ends_the_glance_and_an_unknown_speed_still_warns(model):
    out = drive(model, [(ROAD, 2), (LAP, 2), (LOST, 1), (LAP, 4)], speed=np.nan)
    assert out["zone"][124] == 0 and not out["warning"][:195].any() and out["warning"][-1] == 3


def test_the_road_moves_to_where_the_driver_looks(model):
    edge = [((23.0, 0.0), 2)]
    unlearnt, learnt = (drive(model, [((yaw, 0.0), 30), *edge])["zone"][-40:] for yaw in (0.0, 17.0))
    assert np.mean(unlearnt == 2) > 0.8 and np.mean(learnt == 1) > 0.8


@pytest.mark.slow
def test_the_tutorials_commands_take_the_model_to_its_requirements(cli, folder):
    said = ""
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
            continue
        if arguments[0] == "verify":
            arguments += ["--junit", f"verify-{arguments[1]}.xml"]
        outcome = cli(*arguments)
        assert outcome.status == int(line.endswith("# fails")), (line, outcome)
        said += outcome.out
    assert all(each in said for each in blocks("text")) and "loopback-bus" in Path("replay.xml").read_text()
    assert any("cortex-m4f" in name and passed for name, passed in cases("verify-gen.xml").items())
    assert len(cases("replay.xml")) == 17 and all(cases("replay.xml").values())
    assert [name for name, passed in cases("late.xml").items() if not passed] == [
        "Requirement: Eyes down, fast",
        "Requirement: Eyes down, through a loss",
    ]
    assert Path("late.html").read_text("utf-8").count("the response is overdue in the shade") >= 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        ("one_glance=3.5", "Long glance"),
        ("one_glance=2.6", "Not too early"),
        ("down_slow=6.5", "Eyes down, slow"),
        ("all_glances=10.5", "10 s in 30 s"),
        ("recovery=4", "Quiet when attentive"),
        ("recovery=2.5", "Quiet on the road"),
        ("max_gap=0.2", "Eyes down, through a loss"),
        ("slow=0", "Quiet when parking"),
        ("road_yaw=60", "Sees a glance"),
    ],
)
def test_each_requirement_catches_a_fault_that_the_bits_do_not_show(cli, folder, fault, caught_by):
    SCENARIOS["write_scenarios"](folder / "scenarios")
    cli("replay", "scenarios", "--target", "in-process", "--speed", 0, "--set", fault, "--json", "r.json")
    result = json.loads(Path("r.json").read_text())
    assert result["mismatches"] == 0 and not result["passed"]
    assert caught_by in [each["name"] for each in result["requirements"] if each["violations"]]
