import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.backends.native import processor_flags
from mercygen.logs import Recording, find_logs, load_recordings
from mercygen.project.settings import Settings
from mercygen.verify import recordings as logs
from mercygen.verify.verification import verify


@pytest.fixture
def gen(cli):
    cli("generate", "-o", "gen", "--algorithm", "mercy-2016")
    return Path("gen")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)


def test_the_default_code_passes_with_a_log_and_writes_its_reports(cli):
    drive = mercygen.simulate_drive(20)
    np.savetxt(
        "a&b.csv", np.column_stack([drive.t, drive.x, drive.y]), delimiter=",", header="t,x,y", comments=""
    )
    cli("generate", "-o", "gen")
    outcome = cli(
        "verify", "gen", "--log", "a&b.csv", "--json", "r.json", "--junit", "r.xml", "--html", "r.html"
    )
    assert outcome.status == 0 and "PASSED" in outcome.out
    report = json.loads(Path("r.json").read_text())
    assert report["passed"] is True
    assert [(target["name"], target["mismatches"]) for target in report["targets"]] == [
        ("numba", 0),
        ("host", 0),
    ]
    assert all(target["steps"] > 10_000 for target in report["targets"])
    suite = ElementTree.parse("r.xml").getroot()[0]
    assert suite.get("failures") == "0"
    assert any("a&b" in case.get("name") for case in suite)
    page = Path("r.html").read_text("utf-8")
    assert "a&amp;b" in page and "scan path" in page


@pytest.mark.parametrize(
    ("file", "pattern", "replacement"),
    [
        ("mercy.c", r"0\.6931472f", "0.6931473f"),
        ("mercy.c", r"speed < state->threshold", "speed <= state->threshold"),
        ("mercy.c", r"params->window = 10\.0f", "params->window = 10.000001f"),
        ("mercy_events.c", r"state->start_x \+ state->mean_dx", "state->start_x - state->mean_dx"),
    ],
    ids=["constant", "operator", "default", "events"],
)
def test_an_edit_fails_with_the_step_the_field_both_values_and_the_cause(
    cli, gen, file, pattern, replacement
):
    edit(gen / file, pattern, replacement)
    outcome = cli("verify", gen, "--json", "r.json", "--junit", "r.xml")
    assert outcome.status == 1
    assert re.search(r"step \d+: (out|state|params)\.\w+ is \S+.*, and Python has \S+", outcome.out)
    assert re.search(rf"{file} was edited .* line \d+", outcome.out)
    numba, host = json.loads(Path("r.json").read_text())["targets"]
    assert numba["mismatches"] == 0 < host["mismatches"]
    assert ElementTree.parse("r.xml").find(".//failure") is not None


def test_forced_fused_multiply_add_fails(cli, gen):
    if not processor_flags():
        pytest.skip("needs an x86 processor with fused multiply-add")
    outcome = cli("verify", gen, "--cc", "zig", "--cflags", "-mfma -ffp-contract=fast")
    assert outcome.status == 1 and "fused a multiply" in outcome.out


def test_code_that_crashes_is_a_failed_check(cli, gen):
    edit(gen / "mercy.c", r"state->has_last = MERCY_TRUE;", "__builtin_trap();")
    outcome = cli("verify", gen)
    assert outcome.status == 1 and "stopped" in outcome.out


@pytest.mark.parametrize(
    ("spoil", "arguments", "message"),
    [
        (lambda gen: (gen / "mercy.h").unlink(), [], "mercy.h is missing"),
        (lambda gen: (gen / "manifest.json").unlink(), [], "not generated code"),
        (lambda gen: (gen / "manifest.json").write_bytes(b"\xff"), [], "damaged"),
        (lambda gen: edit(gen / "manifest.json", '"version": 2', '"version": 9'), [], "format version 9"),
        (lambda gen: edit(gen / "mercy.c", ";", ""), [], "failed"),
        (lambda gen: None, ["--cc", "no-such-compiler"], "not found"),
        (lambda gen: None, ["--log", "absent.csv"], "absent.csv"),
        (lambda gen: None, ["--json", "gen/mercy.c"], "would be overwritten"),
    ],
)
def test_bad_input_exits_with_2(cli, gen, spoil, arguments, message):
    spoil(gen)
    outcome = cli("verify", gen, *arguments)
    assert outcome.status == 2 and message in outcome.err


def test_a_users_model_verifies_after_a_move_and_fails_after_a_change(cli):
    Path("project").mkdir()
    Path("project/mine.py").write_text(USER_MODEL)
    cli("generate", "-o", "project/gen", "--model", "project/mine.py", "--prefix", "Own")
    shutil.move("project", "moved")
    assert cli("verify", "moved/gen").status == 0
    edit(Path("moved/mine.py"), "< out.threshold", "> out.threshold")
    outcome = cli("verify", "moved/gen")
    assert outcome.status == 2 and "mine.py has changed" in outcome.err


def test_a_model_that_leaves_its_range_fails(cli):
    Path("mine.py").write_text(USER_MODEL.replace("usable(x, y, valid)", "valid"))
    cli("generate", "-o", "gen", "--model", "mine.py")
    outcome = cli("verify", "gen")
    assert outcome.status == 1 and "state.last_x" in outcome.out


def test_a_long_log_is_compared_in_parts_that_carry_the_state_on(gen, monkeypatch):
    monkeypatch.setattr(logs, "BATCH_STEPS", 3000)
    edit(
        gen / "mercy_events.c",
        r"state->now = state->now \+ 1u;",
        "state->now += (state->now == 7000u) ? 2u : 1u;",
    )
    drive = mercygen.simulate_drive(300)
    host = verify(gen, [Recording("long", drive.t, drive.x, drive.y)]).results[1]
    check = host.checks["mercy_events", "log long"]
    assert (check.steps, check.first.step, check.first.field) == (7500, 7000, "state.now")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("algorithm", ["mercy", "mercy-2016"])
def test_no_bit_differs_on_any_real_recording_with_gcc_and_zig(shared, tmp_path, require, algorithm, dtype):
    from mercygen.toolchain.compiler import host_compiler
    from mercygen.verify.targets.host import HostTarget

    require(shutil.which("gcc"), "gcc")
    settings = Settings(algorithm=algorithm, dtype=dtype)
    paths = find_logs([folder for folder in (shared / "gaze").iterdir() if any(folder.glob("*.csv"))])
    recordings = [recording for path in paths for recording in load_recordings(path, settings)[1]]
    targets = [
        HostTarget(host_compiler(name), [level]) for name in ("gcc", "zig") for level in ("-O0", "-O3")
    ]
    result = verify(mercygen.generate(tmp_path, settings), recordings, targets=targets)
    assert result.passed
    assert [each.steps > 2 * 237_000 for each in result.results] == [True] * 6
