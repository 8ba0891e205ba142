"""Each checker passes the generated code, and fires on a planted fault."""

import json
from pathlib import Path

import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.errors import ToolError
from mercygen.project.settings import Settings
from mercygen.toolchain.compiler import host_compiler
from mercygen.toolchain.tools import NotInstalled
from mercygen.verify.evidence import CHECKERS, coverage
from mercygen.verify.evidence.misra import check_misra
from mercygen.verify.evidence.proof import check_proof
from mercygen.verify.targets import stress
from mercygen.verify.targets.host import HostTarget
from mercygen.verify.verification import verify

SAMPLES = Path(__file__).parents[1] / "sample_models"
STAMP = "state->last_stamp = stamp;"
LAST = r"state->last_y = new_y;"


@pytest.fixture
def gcc_14(require):
    try:
        coverage.coverage_tools()
    except NotInstalled as error:
        require(False, error)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["mercy", "mercy-2016", "own", "controller", "glances"])
def test_the_generated_code_passes_every_checker(extra, program, gcc_14, tmp_path, source):
    program("frama-c")
    (tmp_path / "own.py").write_text(USER_MODEL)
    path = (tmp_path if source == "own" else SAMPLES) / f"{source}.py"
    code = mercygen.generate(
        tmp_path / "gen", Settings(model=str(path)) if path.exists() else Settings(algorithm=source)
    )
    # The companions are the same for every model.
    for model in code.models if source == "mercy" else [code.model]:
        found = {name: check(code, model) for name, check in CHECKERS.items()}
        assert [(each.failure, each.not_checked) for each in found.values()] == [(None, None)] * 3
        figures = found["Coverage"].figures
        assert figures["branches_covered"] == figures["branches"] > 10
        assert figures["conditions_covered"] == figures["conditions"] > 10


@pytest.mark.slow
def test_all_of_the_evidence_reaches_the_reports(cli, extra, program, gcc_14):
    program("frama-c")
    cli("generate", "-o", "gen", "--model", SAMPLES / "controller.py")
    outcome = cli("verify", "gen", "--evidence", "--strict", "--json", "r.json", "--html", "r.html")
    assert outcome.status == 0, outcome
    report = json.loads(Path("r.json").read_text())
    assert [each["name"] for each in report["targets"]] == ["numba", "host", "sanitizers", "flush-to-zero"]
    assert [each["passed"] for each in report["evidence"]] == [True] * 3
    assert report["deviations"]["19.2"] in Path("r.html").read_text("utf-8")


@pytest.mark.slow
def test_a_guard_that_is_never_taken_fails_in_a_users_part_and_is_named_in_ours(gcc_14, tmp_path):
    source = USER_MODEL.replace("usable(x, y, valid)", "valid and usable(x, y, valid)")
    (tmp_path / "own.py").write_text(source.replace("if state.has_last:", "if state.has_last and valid:"))
    code = mercygen.generate(tmp_path / "gen", Settings(model=str(tmp_path / "own.py")))
    found = coverage.check_coverage(code, code.model)
    assert (
        "own.py:" in found.failure and "maths.py:" not in found.failure and "maths.py:" in found.not_checked
    )


@pytest.mark.slow
def test_a_finding_fails_the_run_and_a_missing_tool_is_named(cli, extra, controller, plant, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv(coverage.SETTING, raising=False)
    plant(controller, f"({STAMP})", r"\1 if (braking) \1")
    outcome = cli("verify", controller.folder, "--evidence", "--cc", "zig", "--junit", "r.xml")
    assert outcome.status == 1 and "rule 15.6" in outcome.out and "rule 15.6" in Path("r.xml").read_text()
    assert "Not run: Proof. It needs frama-c" in outcome.out and "Not run: Coverage" in outcome.out


def test_misra_fails_code_that_cppcheck_cannot_read(extra, code, plant):
    plant(code, LAST, "\n#error stop\n")
    assert "preprocessorErrorDirective" in check_misra(code, code.model).failure


def test_misra_tells_a_name_from_a_number_with_a_small_l(extra, code, plant):
    plant(code, LAST, "{ const mercy_real all = new_y;\nstate->last_y = all + (mercy_real)0l; }")
    assert check_misra(code, code.model).failure.count("rule 7.3") == 1


def test_a_wrong_coverage_compiler_is_an_error(monkeypatch):
    monkeypatch.setenv(coverage.SETTING, "no-such-gcc")
    with pytest.raises(ToolError, match="not GCC 14"):
        coverage.coverage_tools()


@pytest.mark.slow
def test_coverage_finds_a_condition_that_never_decides(gcc_14, code, plant):
    plant(code, r"if \(state->has_last\)", "if (state->has_last && valid)")
    found = coverage.check_coverage(code, code.model)
    assert found.figures["conditions_covered"] == found.figures["conditions"] - 1
    assert "has_last && valid" in found.failure


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "fault", "message"),
    [
        (LAST, "state->last_y = 2.0f * new_y;", "state.last_y may be out of range"),
        (r"if \(seen\)", "if (seen || (valid && (x != x)))", "state.last_x may be out of range"),
        (LAST, "state->last_y = (1.0f / new_y > 0.0f) ? 1.0f : 0.0f;", "non-finite"),
        (LAST, "(&state->last_y)[5] = new_y;", "out of bounds"),
        (LAST, "{ extern void elsewhere(void); elsewhere(); }", "elsewhere"),
        (r"out->speed = 0.0f;", "", "uninitialized"),
        (r"state->last_x = 0.0f;", "state->last_x = 2e9f;", "After init, state.last_x"),
        (r"out->speed = 0.0f;", "for (;;) {}", "No path"),
    ],
)
def test_the_proof_fails_on_a_planted_fault(program, code, plant, pattern, fault, message):
    program("frama-c")
    plant(code, pattern, fault)
    assert message in check_proof(code, code.model).failure


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("{ static char few[8]; char *volatile at = few; *(volatile char *)(at + 8); }", "AddressSanitizer"),
        ("{ volatile int most = 2147483647; most = most + 1; }", "signed integer overflow"),
    ],
)
def test_the_sanitizers_find_what_changes_no_bit(program, controller, plant, fault, message):
    plant(controller, f"({STAMP})", rf"\1 {fault}")
    target = stress.sanitizers(HostTarget(host_compiler(program("gcc")), []))
    _, host, sanitized = verify(controller, targets=[target]).results
    assert not host.failure and message in sanitized.failure


@pytest.mark.slow
def test_flush_to_zero_fails_a_model_that_computes_with_subnormal_numbers(tmp_path):
    (tmp_path / "own.py").write_text(USER_MODEL.replace("state.last_x = x", "state.last_x = 0.5 * x"))
    code = mercygen.generate(tmp_path / "gen", Settings(model=str(tmp_path / "own.py")))
    _, host, flushing = verify(code, targets=[stress.flush_to_zero(HostTarget(host_compiler(), []))]).results
    assert not host.failure and "state.last_x" in flushing.failure and "subnormal" in flushing.failure
