"""Ways in which `verify` might pass what it has not examined."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mercygen.codegen.lanes import printer
from mercygen.errors import StaleError
from mercygen.project.manifest import open_code
from mercygen.toolchain.compiler import host_compiler
from mercygen.verify.stimuli import search
from mercygen.verify.verification import verify

REPORTS = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html")


def skipped():
    return {case.get("name") for case in ElementTree.parse("r.xml").iterfind(".//testcase[skipped]")}


@pytest.mark.parametrize(
    ("header", "included", "arguments"),
    [
        ("tuning.h", False, ["--cflags", "-include tuning.h"]),
        ("gen/tuning.h", True, []),
        pytest.param("tuning.h", True, ["--cflags", "-I.", "--target", "cortex-m4f"], marks=pytest.mark.slow),
    ],
)
def test_a_changed_header_fails(edit, cli, gen, header, included, arguments):
    if included:
        edit(gen / "mercy.c", "#include <float.h>", '#include <float.h>\n#include "tuning.h"')
    Path(header).write_text("/* nothing yet */\n")
    assert cli("verify", gen, *arguments).status == 0
    Path(header).write_text("#define MERCY_SQRT(value) (value)\n")
    assert cli("verify", gen, *arguments, "--json", "r.json").status == 1
    assert all(each["mismatches"] for each in json.loads(Path("r.json").read_text())["targets"][1:])


@pytest.mark.parametrize(("change", "named"), [("rate = 30", "rate"), ("parameters.limit = 80", "80")])
def test_a_changed_configuration_fails_and_is_named(cli, gen, change, named):
    Path("mercy.toml").write_text(f'model = "own.py"\n{change}')
    outcome = cli("verify", gen)
    assert outcome.status == 2 and "stale" in outcome.err and named in outcome.err


def test_a_model_that_changed_after_a_program_loaded_it_fails(edit, gen):
    code = open_code(gen)
    assert code.models
    edit("own.py", "default=50.0", "default=60.0")
    with pytest.raises(StaleError, match="limit"):
        verify(code)


def test_a_broken_build_turns_the_earlier_reports_into_failed_ones(edit, cli, gen):
    assert cli("verify", gen, *REPORTS).status == 0
    made = json.loads(Path("r.json").read_text())["provenance"]
    assert made["settings"]["parameters"] == {"limit": 50} and made["date"] in Path("r.html").read_text(
        "utf-8"
    )
    edit(gen / "mercy.c", "#include <float.h>", "#error broken")
    assert cli("verify", gen, *REPORTS).status == 2
    assert json.loads(Path("r.json").read_text())["passed"] is False
    assert "broken" in ElementTree.parse("r.xml").find(".//failure").text
    assert "broken" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "message"),
    [
        ("mercy_self_test.c", r"return hash == \w+;", "return 1;", "mercy_self_test.c"),
        ("mercy.h", r"MERCY_RATE 25\.0f", "MERCY_RATE 50.0f", "differs from Python"),
        ("mercy.h", r"MERCY_MODEL_HASH \w+", "MERCY_MODEL_HASH 0x1u", "MERCY_MODEL_HASH is 1"),
        ("mercy.c", r"state->last = kept;", "{ extern void exit(int); exit(0); }", "stopped early"),
    ],
)
def test_an_edit_that_no_step_shows_fails(edit, cli, gen, file, pattern, replacement, message):
    edit(gen / file, pattern, replacement)
    outcome = cli("verify", gen)
    assert outcome.status == 1 and message in outcome.out


def test_flags_that_build_nothing_are_an_error(cli, gen):
    outcome = cli("verify", gen, "--cflags", "-fsyntax-only")
    said = "zig failed" if host_compiler().is_zig else "built nothing"  # zig misses its own object files
    assert outcome.status == 2 and said in outcome.err


def test_a_broken_or_missing_export_fails_and_an_edited_description_is_named(edit, cli, gen):
    cli("generate", "-o", gen, "--export", "a2l", "--export", "dbc")
    edit(gen / "mercy.a2l", "$", "/* addresses */")
    outcome = cli("verify", gen, *REPORTS)
    assert outcome.status == 0 and "Not checked: mercy.a2l" in outcome.out and "mercy.a2l" in skipped()
    edit(gen / "mercy_can.c", ";", "")
    (gen / "mercy.dbc").unlink()
    assert cli("verify", gen, *REPORTS).status == 1
    failed = [case.get("name") for case in ElementTree.parse("r.xml").iterfind(".//testcase[failure]")]
    assert "mercy.dbc" in failed and any("mercy_can.c" in name for name in failed)


@pytest.mark.parametrize(("lines", "value"), [("side_by_side_lines", "0.4"), ("ahead_lines", "0.5")])
def test_a_fault_in_the_lanes_alone_fails(edit, cli, gen, monkeypatch, tmp_path, lines, value):
    monkeypatch.setenv("MERCYGEN_CACHE", str(tmp_path / "cache"))
    right = getattr(printer, lines)
    monkeypatch.setattr(printer, lines, lambda *given: (line.replace(" - ", " + ") for line in right(*given)))
    edit("own.py", "0.3", value)  # a model that this process has not loaded yet
    cli("generate", "-o", "gen")
    outcome = cli("verify", "gen", *REPORTS)
    assert outcome.status == 1 and "SIMD lanes differs from Python" in outcome.out
    assert not any(each["mismatches"] for each in json.loads(Path("r.json").read_text())["targets"])


@pytest.mark.slow
def test_a_model_that_the_lanes_decline_and_a_search_cut_short_are_named(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "MAX_WORK", 0)
    source = (Path(__file__).parents[1] / "sample_models/controller.py").read_text()
    Path("own.py").write_text(f"{source}\n# Searched with no budget.\n")
    cli("generate", "-o", "gen", "--model", "own.py")
    for _ in ("made", "from the cache"):
        outcome = cli("verify", "gen", *REPORTS)
        assert (
            outcome.status == 0 and "lanes decline" in outcome.out and "stopped after 0 of 12" in outcome.out
        )
        assert skipped() == {"SIMD lanes", "The whole search for ties in own"}


@pytest.mark.parametrize("name", ["gen", "gen-2016"])
def test_a_folder_of_the_first_release_must_be_generated_again(cli, shared, name):
    shutil.copytree(shared / "released/0.1.0" / name, "old")
    outcome = cli("verify", "old")
    assert outcome.status == 2 and "Generate it again" in outcome.err
