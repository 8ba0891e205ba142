"""`mercygen replay`, and the examples that users copy."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from models_in_docs import USER_MODEL

from mercygen import load_settings
from mercygen.errors import InputError
from mercygen.hil_harness import replay
from mercygen.hil_harness.node import playback
from mercygen.hil_harness.options import replay_options
from mercygen.project.tables.replay import Budgets, Fault, ReplayOptions, TimedChange

DOCS = Path(__file__).parents[2] / "docs"
CAPITALS = """
from mercygen.subset import UInt8, field, struct

@struct
class Params:
    pass

@struct
class State:
    last: UInt8 = field("The previous speed.")

@struct
class Output:
    isFast: bool = field("Over 4.")
    # isSlow: bool = field("Under 2.")

def init(state: State, params: Params) -> None:
    state.last = UInt8(0)

def step(state: State, params: Params, vehSpeed: UInt8, out: Output) -> None:
    state.last = vehSpeed
    out.isFast = vehSpeed > 4
    # out.isSlow = vehSpeed < 2
"""


def read_json(name):
    return json.loads(Path(name).read_text("utf-8"))


def failures_by_case(name):
    cases = ElementTree.parse(name).iter("testcase")
    return {Path(case.get("name")).name: case.findtext("failure") for case in cases}


@pytest.fixture
def logs(log, tmp_path):
    (tmp_path / "logs").mkdir()
    for name in ("day.csv", "night.csv"):
        shutil.copy(log, tmp_path / "logs" / name)
    return Path("logs")


def test_a_replay_is_paced_and_writes_every_report(cli, log):
    outcome = cli(
        "replay",
        log,
        "--duration",
        0.6,
        "--slow-percent",
        100,
        "--json",
        "r.json",
        "--junit",
        "r.xml",
        "--html",
        "r.html",
    )
    assert outcome.status == 0 and "PASSED: 15 steps" in outcome.out
    result = read_json("r.json")
    assert (result["passed"], result["steps"], result["mismatches"]) == (True, 15, 0)
    assert result["logs"][0]["seconds"] >= 14 / 25
    assert set(result["logs"][0]["lateness"]) == {"median_ms", "p99_ms", "max_ms"}
    assert failures_by_case("r.xml") == {"drive.csv": None}
    assert Path("r.html").read_text("utf-8").count("<img") >= 2


def test_the_files_are_run_as_they_stand(cli, log, edited):
    outcome = cli("replay", log, "--speed", 0, "--code", edited("if (calls == 8) out->threshold *= 2.0f;"))
    assert outcome.status == 1
    assert "Changed since generation: mercy.c" in outcome.out
    assert "first at step 7. Its threshold is" in outcome.out


def test_a_header_beside_the_code_is_found_and_read_again(cli, log, edited):
    folder = edited('\n#include "board.h"\n')
    for text, status in (("", 0), ("out->threshold *= 2.0f;", 1)):
        Path(folder, "board.h").write_text(text)
        assert cli("replay", log, "--speed", 0, "--duration", 1, "--code", folder).status == status


@pytest.mark.parametrize(
    "overrun",
    [
        "for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {}",
        pytest.param(
            "nanosleep(&(struct timespec){0, 60000000}, NULL);",
            marks=pytest.mark.skipif(os.name == "nt", reason="POSIX"),
        ),
    ],
)
def test_an_overrun_fails_with_no_budget_set(cli, log, edited, overrun):
    folder = edited(f"if (calls == 3) {overrun}")
    options = ("--duration", 0.4, "--target", "in-process", "--json", "r.json")
    assert cli("replay", log, "--code", folder, *options).status == 1
    result = read_json("r.json")
    assert (result["overruns"], result["mismatches"]) == (1, 0)
    assert result["deadline_misses"] >= 1


@pytest.mark.parametrize(
    "fault", ["abort();", pytest.param("for (volatile int i = 0; i == 0;) {}", marks=pytest.mark.slow)]
)
def test_edited_code_that_crashes_or_hangs_still_gets_its_report(cli, log, edited, fault):
    Path("mercy.toml").write_text("[replay]\ntimeout = 1.0\n", "utf-8")
    folder = edited(f"if (calls == 5) {fault}")
    outcome = cli("replay", log, "--speed", 0, "--code", folder, "--json", "r.json")
    assert outcome.status == 1 and "stopped answering after 4 steps" in outcome.out
    assert read_json("r.json")["logs"][0]["compared"] == 4


def test_a_report_that_cannot_be_written_does_not_hide_the_verdict(cli, code, log):
    Path("file").touch()
    outcome = cli("replay", log, "--speed", 0, "--code", code.folder, "--json", "file/r.json")
    assert outcome.status == 2 and "PASSED" in outcome.out


def test_no_result_replaces_a_file_that_the_model_imports(cli, log):
    Path("beside.py").write_text("GAIN = 2\n", "utf-8")
    Path("mine.py").write_text(USER_MODEL + "from beside import GAIN\n", "utf-8")
    assert cli("generate", "--model", "mine.py").status == 0
    for source in (("--model", "mine.py"), ("--code", "gen")):
        assert "is an input" in cli("replay", log, *source, "--json", "beside.py").err


def test_a_long_replay_is_checked_against_numba(code, drive, monkeypatch):
    monkeypatch.setattr(playback, "_PYTHON_STEPS", 100)
    result = replay(drive, code, speed=0)
    assert (result.reference, result.passed, result.compared) == ("numba", True, 200)


@pytest.mark.slow
def test_a_reference_too_slow_for_the_pace_gives_way_to_numba(bench, monkeypatch):
    for step_ms, reference in ((0.1, "python"), (5, "numba")):
        monkeypatch.setattr(playback.time, "thread_time_ns", iter([0, 8e6 * step_ms]).__next__)
        result = bench(duration=1)
        assert (result.reference, result.passed) == (reference, True)


@pytest.mark.slow
def test_nothing_is_imported_between_two_steps(code, log, tmp_path):
    """An import takes as long as a step or two."""
    program = f"""
import sys
from mercygen import load_settings
from mercygen.hil_harness import replay
from mercygen.hil_harness.node.loop import Loop

def play(*arguments, play=Loop.play):
    before = set(sys.modules)
    play(*arguments)
    print(sorted(set(sys.modules) - before))

Loop.play = play
settings = load_settings(faults=[dict(kind="freeze", at=0.1)])
replay({str(log)!r}, {str(code.folder)!r}, settings, duration=0.5, record={str(tmp_path / "r.csv")!r})
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_a_suite_has_a_case_and_budgets_for_each_log(cli, code, logs):
    Path("mercy.toml").write_text('[replay.per_log."night*"]\nround_trip_ms = 0\n', "utf-8")
    outcome = cli("replay", logs, "--code", code.folder, "--speed", 0, "--junit", "r.xml", "--record", "kept")
    assert outcome.status == 1 and "1 of 2 logs failed" in outcome.out
    cases = failures_by_case("r.xml")
    assert cases["day.csv"] is None and "Late answers: 200" in cases["night.csv"]
    Path("mercy.toml").unlink()
    assert "All 2 logs passed" in cli("replay", "kept", "--code", code.folder, "--speed", 0).out


def test_a_pattern_that_matches_no_log_is_refused(cli, code, logs):
    Path("mercy.toml").write_text('[replay.per_log."nihgt*"]\nround_trip_ms = 0\n', "utf-8")
    outcome = cli("replay", logs / "night.csv", "--code", code.folder, "--speed", 0)
    assert outcome.status == 2 and "No log matches 'nihgt*'" in outcome.err
    with pytest.raises(InputError, match="No log matches"):
        replay(logs / "night.csv", code, load_settings("mercy.toml"), speed=0)
    # A test that takes a folder's logs one by one has patterns for the others.
    assert replay(logs / "day.csv", code, load_settings(replay={"per_log": {"night*": {}}}), speed=0).passed


def test_an_option_wins_over_a_budget_for_one_log(cli, code, logs):
    Path("mercy.toml").write_text('[replay.per_log."logs/night*"]\nround_trip_ms = 9000\n', "utf-8")
    outcome = cli("replay", logs / "night.csv", "--code", code.folder, "--speed", 0, "--round-trip-ms", 0)
    assert outcome.status == 1 and "Late answers" in outcome.out


def test_stale_code_fails_and_the_reports_say_so(cli, log):
    Path("mercy.toml").write_text("[parameters]\nwindow = 7.0\n", "utf-8")
    assert cli("generate").status == 0
    command = ("replay", log, "--code", "gen", "--speed", 0, "--json", "r.json", "--junit", "r.xml")
    assert cli(*command).status == 0
    made = read_json("r.json")["provenance"]
    assert made["settings"]["parameters"]["window"] == 7.0
    assert made["logs"] == {str(log): hashlib.sha256(log.read_bytes()).hexdigest()}

    Path("mercy.toml").write_text("", "utf-8")
    outcome = cli(*command)
    assert outcome.status == 2 and "window" in outcome.err
    assert read_json("r.json")["passed"] is False and all(failures_by_case("r.xml").values())
    with pytest.raises(InputError, match="window"):
        replay(log, "gen", speed=0)


def test_a_file_of_the_node_that_is_missing_is_not_made_up(cli, log):
    assert cli("generate", "--export", "node").status == 0
    Path("gen/node/rig_node.c").unlink()
    outcome = cli("replay", log, "--code", "gen", "--speed", 0)
    assert outcome.status == 2 and "rig_node.c is missing" in outcome.err


def test_what_needs_the_node_is_refused_for_a_black_box(cli, code, log):
    assert cli("replay", log, "--code", code.folder, "--speed", 0, "--record", "run.csv").status == 0
    table = '[bus]\ndbc = "car.dbc"\n[bus.inputs]\nx = "A.B"\n[bus.outputs]\nlabel = "C.D"\n'
    Path("car.dbc").touch()
    for more, arguments in (
        ("", ["run.csv"]),
        ("", [log, "--record", "new.csv"]),
        ("", [log, "--set", "window=7.5"]),
        ('[[faults]]\nkind = "loss"\n', [log]),
    ):
        Path("bus.toml").write_text(table + more, "utf-8")
        outcome = cli("replay", *arguments, "--code", code.folder, "--config", "bus.toml")
        assert outcome.status == 2 and "needs the node" in outcome.err


def test_a_record_keeps_the_capitals_of_a_models_names_and_says_which_answers_it_lacks(cli):
    Path("mine.py").write_text(CAPITALS)
    Path("log.csv").write_text("t,vehSpeed\n" + "".join(f"{i / 25},{i}\n" for i in range(9)))
    options = "--model", "mine.py", "--speed", "0", "--json", "r.json"
    assert cli("replay", "log.csv", *options, "--record", "run.csv").status == 0
    Path("mine.py").write_text(CAPITALS.replace("# ", ""))
    assert cli("replay", "run.csv", *options).status == 0
    (result,) = read_json("r.json")["logs"]
    assert result["compared_with_record"] == 9 and list(result["not_checked"]) == [
        "isSlow against the record"
    ]


def test_a_log_is_resampled_as_the_folder_says_without_its_configuration_being_named(cli):
    rows = "".join(f"{i / 100},{'' if 40 <= i < 42 else i},1\n" for i in range(120))
    Path("log.csv").write_text(f"t,x,y\n{rows}")
    Path("truck.toml").write_text("[camera]\nbridge = 0")
    cli("generate", "--algorithm", "ivt", "--config", "truck.toml")
    cli("generate", "--algorithm", "ivt", "-o", "plain")
    unnamed, named, plain = (
        replay("log.csv", folder, settings, speed=0).observed[0].inputs["x"].tolist()
        for folder, settings in (("gen", None), ("gen", load_settings("truck.toml")), ("plain", None))
    )
    assert unnamed == named != plain
    with pytest.raises(InputError, match=r"bridge 0\.0, not 0\.1"):
        replay("log.csv", "gen", load_settings(camera={"bridge": 0.1}), speed=0)


def test_a_passing_suite_says_what_it_left_out(cli, logs):
    Path("truck.toml").write_text("[parameters]\nsaccade_speed = 77")
    cli("generate", "--algorithm", "ivt", "--config", "truck.toml")
    Path("far").mkdir()
    outcome = cli("replay", logs, "--code", Path("gen").rename("far/gen"), "--speed", "0", "--duration", "1")
    assert outcome.status == 0 and "truck.toml" in outcome.out
    said = " ".join(outcome.out.split())
    assert said.endswith("It checked no timing but the step time. Not checked: Configuration.")


def test_a_suite_goes_on_after_an_unreadable_log(cli, code, logs):
    (logs / "broken.csv").write_text("no gaze here", "utf-8")
    outcome = cli("replay", logs, "--code", code.folder, "--speed", 0, "--junit", "r.xml")
    assert outcome.status == 2 and "broken.csv" in outcome.err
    assert [failure is None for failure in failures_by_case("r.xml").values()] == [False, True, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target loopback-upd", "Did you mean 'loopback-udp'"),
        ("--target udp://127.0.0.1", "udp://HOST:PORT"),
        ("--target udp://127.0.0.1:99999", "udp://HOST:PORT"),
        ("--target serial://absent?baud=fast", "baud=115200"),
        ("--target can://virtual", "INTERFACE/CHANNEL"),
        ("--target can://virtaul/0", "Did you mean 'virtual'"),
        ("--target=", "Unknown target"),
        ("--speed -1", "speed"),
        ("--speed nan", "speed"),
        ("--speed 1e-9", "at least"),
        ("--duration 0", "duration"),
        ("--step-ms -1", "step_ms"),
        ("--speed 0 --lateness-ms 1", "would go unchecked"),
        ("--model other.py", "generated from mercy, not from other.py"),
        ("--rate 50", "generated with rate 25"),
        ("--set window=-3", "outside"),
        ("--set windo=3", "Did you mean 'window'"),
        ("--record run.mf4", "run.csv"),
        ("--target recorded", "[bus]"),
        ("--json logs/day.csv", "is an input"),
        ("--record logs/day.csv", "is an input"),
    ],
)
def test_bad_input_gets_one_message(cli, code, logs, arguments, message):
    outcome = cli("replay", logs / "day.csv", "--code", code.folder, *arguments.split())
    assert outcome.status == 2 and message in outcome.err


def test_the_manual_names_every_setting_and_its_tables_are_valid(tmp_path):
    manual = (DOCS / "replay.md").read_text("utf-8")
    for table in (ReplayOptions, Budgets, Fault, TimedChange):
        assert [name for name in table.__struct_fields__ if not re.search(rf"[`.]{name}[`.\]]", manual)] == []
    (tmp_path / "manual.toml").write_text("\n".join(re.findall(r"```toml\n(.*?)```", manual, re.S)), "utf-8")
    assert replay_options(load_settings(tmp_path / "manual.toml"), Path("night_1.csv")).budgets.missing == 2


@pytest.mark.slow
def test_the_examples_run(cli, logs):
    import yaml

    for name in ("rig.toml", "test_rig.py"):
        shutil.copy(DOCS / "examples" / name, name)
    job = yaml.safe_load((DOCS / "examples/rig-workflow.yml").read_text("utf-8"))["jobs"]["replay"]
    lines = [step.get("run", "").replace("$RIG_TARGET", job["env"]["RIG_TARGET"]) for step in job["steps"]]
    outcomes = [cli(*shlex.split(line)[1:]) for line in lines if line.startswith("mercygen")]
    assert [outcome.status for outcome in outcomes] == [0, 0]
    assert failures_by_case("results/replay.xml") == {"day.csv": None, "night.csv": None}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_rig.py"], capture_output=True, text=True
    )
    assert "3 passed" in done.stdout, done.stdout
