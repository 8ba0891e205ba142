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


@pytest.mark.slow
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
    ("pattern", "replacement"),
    [(r"0\.3f", "0.30000004f"), ("level > 1.0f", "level > 1.0000001f"), ("= 50.0f", "= 50.000004f")],
    ids=["constant", "tie", "default"],
)
def test_an_edit_fails_with_the_step_the_field_both_values_and_the_cause(
    edit, cli, gen, pattern, replacement
):
    edit(gen / "mercy.c", pattern, replacement)
    outcome = cli("verify", gen, "--json", "r.json", "--junit", "r.xml")
    assert outcome.status == 1
    assert re.search(r"step \d+: (out|state|params)\.\w+ is \S+.*, and Python has \S+", outcome.out)
    assert re.search(r"mercy.c was edited .* line \d+", outcome.out)
    numba, host = json.loads(Path("r.json").read_text())["targets"]
    assert numba["mismatches"] == 0 < host["mismatches"]
    assert ElementTree.parse("r.xml").find(".//failure") is not None


@pytest.mark.slow
def test_forced_fused_multiply_add_fails(cli, gen):
    if not processor_flags():
        pytest.skip("needs an x86 processor with fused multiply-add")
    outcome = cli("verify", gen, "--cc", "zig", "--cflags", "-mfma -ffp-contract=fast")
    assert outcome.status == 1 and "fused a multiply" in outcome.out


def test_code_that_crashes_is_a_failed_check(edit, cli, gen):
    edit(gen / "mercy.c", "state->last = kept;", "__builtin_trap();")
    outcome = cli("verify", gen)
    assert outcome.status == 1 and "stopped" in outcome.out


@pytest.mark.parametrize(
    ("spoil", "arguments", "message"),
    [
        (lambda edit, gen: (gen / "mercy.h").unlink(), [], "mercy.h is missing"),
        (lambda edit, gen: (gen / "manifest.json").unlink(), [], "not generated code"),
        (lambda edit, gen: (gen / "manifest.json").write_bytes(b"\xff"), [], "damaged"),
        (
            lambda edit, gen: edit(gen / "manifest.json", '"version": 2', '"version": 9'),
            [],
            "format version 9",
        ),
        (lambda edit, gen: edit(gen / "mercy.c", ";", ""), [], "failed"),
        (lambda edit, gen: None, ["--cc", "no-such-compiler"], "not found"),
        (lambda edit, gen: None, ["--log", "absent.csv"], "absent.csv"),
        (lambda edit, gen: None, ["--json", "gen/mercy.c"], "would be overwritten"),
    ],
)
def test_bad_input_exits_with_2(edit, cli, gen, spoil, arguments, message):
    spoil(edit, gen)
    outcome = cli("verify", gen, *arguments)
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.slow
def test_a_users_model_verifies_after_a_move_and_fails_after_a_change(edit, cli):
    Path("project").mkdir()
    Path("project/mine.py").write_text(USER_MODEL)
    cli("generate", "-o", "project/gen", "--model", "project/mine.py", "--prefix", "Own")
    shutil.move("project", "moved")
    assert cli("verify", "moved/gen").status == 0
    edit(Path("moved/mine.py"), "< out.threshold", "> out.threshold")
    outcome = cli("verify", "moved/gen")
    assert outcome.status == 2 and "mine.py has changed" in outcome.err


def test_a_model_that_leaves_its_range_fails(edit, cli, gen):
    edit("own.py", "state.last = kept", "state.last = kept - 0.5")
    cli("generate", "-o", "gen")
    outcome = cli("verify", "gen")
    assert outcome.status == 1 and "state.last is 0.5, outside its range" in outcome.out


def test_the_tables_fit_80_columns_with_a_compilers_name_on_one_line(cli, gen, require, monkeypatch):
    require(shutil.which("arm-none-eabi-gcc"), "arm-none-eabi-gcc")
    monkeypatch.setenv("COLUMNS", "80")
    outcome = cli("verify", gen, "--target", "cortex-m4f-gcc")
    assert re.search(
        r"^cortex-m4f-gcc +[\d,]+ +exact +unicorn +arm-none-eabi-gcc [\d.]+ *$", outcome.out, re.M
    )
    assert re.search(r"^cortex-m4f-gcc( +[\d,]+){6} *$", outcome.out, re.M)


@pytest.mark.slow
def test_a_long_log_is_compared_in_parts_that_carry_the_state_on(edit, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "BATCH_STEPS", 3000)
    code = mercygen.generate(tmp_path, Settings(algorithm="ivt"))
    edit(tmp_path / "mercy_events.c", r"state->now \+ 1u;", "state->now + ((state->now == 7000u) ? 2u : 1u);")
    drive = mercygen.simulate_drive(300)
    result = verify(code, [Recording("long", drive.t, drive.x, drive.y)])
    check = result.results[1].checks["mercy_events", "log long"]
    assert (check.steps, check.first.step, check.first.field) == (7500, 7000, "state.now")
    assert "camera on the logs" in result.not_checked


@pytest.mark.slow
def test_the_camera_stage_runs_on_a_logs_own_samples(edit, tmp_path):
    code = mercygen.generate(tmp_path, Settings(algorithm="ivt", camera={"rate": 60}))
    edit(tmp_path / "mercy_camera.c", r"gaze_x = x;", "gaze_x = (x == 123.25f) ? y : x;")
    recordings = []
    for rate, x in ((60, 123.25), (30, 0.0)):
        columns = {"t": [k / rate for k in range(90)], "x": [1.0] * 50 + [x] * 40, "y": [2.0] * 90}
        recordings += mercygen.logs.resample(mercygen.read_log(columns), 25)
    result = verify(code, recordings)
    failed = [key for key, check in result.results[1].checks.items() if check.first]
    assert failed == [("mercy_camera", "log data")]
    assert "set rate = 30 in [camera]" in result.not_checked["camera at the logs' rate"]


@pytest.mark.slow
def test_no_bit_differs_on_any_real_recording_with_gcc_and_zig(shared, tmp_path, require):
    from mercygen.toolchain.compiler import host_compiler
    from mercygen.verify.targets.host import HostTarget

    require(shutil.which("gcc"), "gcc")
    settings = Settings()
    paths = find_logs([folder for folder in (shared / "gaze").iterdir() if any(folder.glob("*.csv"))])
    recordings = [recording for path in paths for recording in load_recordings(path, settings)[1]]
    targets = [HostTarget(host_compiler(name), [level]) for name, level in (("gcc", "-O0"), ("zig", "-O3"))]
    result = verify(mercygen.generate(tmp_path, settings), recordings, targets=targets)
    assert result.passed
    assert [each.steps > 2 * 237_000 for each in result.results] == [True] * 4
