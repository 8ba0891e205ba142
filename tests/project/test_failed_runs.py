"""A run that stops must not leave the reports of an earlier pass."""

import errno
import json
import os
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mercygen.errors import InputError
from mercygen.files import check_outputs, replacing, write_atomically
from mercygen.report.failure import reporting
from mercygen.report.machine import Case, write_json, write_junit
from mercygen.report.page import Page, write_html

REPORTS = Path("r.json"), Path("r.xml"), Path("r.html")
OPTIONS = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
COMMANDS = {
    "verify": ["verify", "gen"],
    "replay": ["replay", "drive.csv", "--code", "gen", "--speed", "0"],
    "diff": ["diff", "gen", "gen", "--log", "drive.csv"],
}
posix = pytest.mark.skipif(os.name == "nt", reason="POSIX")


def write_a_pass():
    write_json(REPORTS[0], {"passed": True})
    write_junit(
        REPORTS[1], "mercygen.verify", [Case("host"), Case.not_checked("mercy.a2l", "It was edited.")]
    )
    write_html(REPORTS[2], Page("Title", "All is well.", True, []))


def assert_all_failed(why):
    result = json.loads(REPORTS[0].read_text())
    assert result["passed"] is False and why in result["error"]
    assert why in ElementTree.parse(REPORTS[1]).find(".//failure").text
    assert 'class="failed"' in REPORTS[2].read_text("utf-8") and why in REPORTS[2].read_text("utf-8")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_broken_build_replaces_the_passing_reports(cli, command):
    cli("generate", "--algorithm", "ivt")
    Path("drive.csv").write_text("t,x,y\n" + "".join(f"{i / 25},{i % 7},1\n" for i in range(60)))
    write_a_pass()
    Path("gen/mercy.c").write_text("#error broken on purpose\n")
    assert cli(*COMMANDS[command], *OPTIONS).status == 2
    assert_all_failed("broken on purpose")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("more", "why"), [(["--no-such-option"], "No such option"), ([], "not generated code")]
)
def test_a_check_that_never_starts_replaces_them_too(cli, command, more, why):
    write_a_pass()
    assert cli(*COMMANDS[command], *more, *OPTIONS).status == 2
    assert_all_failed(why)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ImportError])
def test_so_does_one_that_stops_while_its_libraries_load(cli, monkeypatch, error):
    def stop(*arguments):
        raise error

    write_a_pass()
    monkeypatch.setattr("mercygen.report.failure.reporting", stop)
    with suppress(ImportError):
        cli(*COMMANDS["diff"], *OPTIONS)
    assert_all_failed("did not start")


def test_reports_that_another_tool_has_reformatted_are_replaced_too(cli):
    write_a_pass()
    REPORTS[0].write_text(json.dumps(json.loads(REPORTS[0].read_text()) | {"build": 7}, sort_keys=True))
    REPORTS[1].write_text('<testsuites tests="1"><testsuite name="all"><testcase/></testsuite></testsuites>')
    assert cli("verify", "gen", *OPTIONS).status == 2
    assert_all_failed("not generated code")


def test_data_that_is_no_report_is_kept(cli):
    Path("weights.json").write_text('{"weights": [1, 2]}')
    assert cli("verify", "gen", "--json", "weights.json").status == 2
    assert Path("weights.json").read_text() == '{"weights": [1, 2]}'


def test_asking_for_help_leaves_them(cli):
    write_a_pass()
    assert cli("verify", "gen", *OPTIONS, "--help").status == 0
    assert json.loads(REPORTS[0].read_text())["passed"]
    assert ElementTree.parse(REPORTS[1]).find(".//skipped").text == "Not checked: It was edited."


def test_they_say_failed_while_the_run_is_going_and_if_it_fails_after_writing_one(cli):
    write_a_pass()
    with pytest.raises(ZeroDivisionError), reporting("verify", *REPORTS):
        assert_all_failed("did not finish")
        write_json(REPORTS[0], {"passed": True})
        raise ZeroDivisionError
    assert_all_failed("ZeroDivisionError")


@pytest.mark.parametrize("name", ["gen/manifest.json", "gen/mercy.c", "drive.csv"])
def test_a_mistyped_report_name_costs_no_input(cli, name):
    cli("generate", "--algorithm", "ivt")
    Path("drive.csv").write_text("t,x,y\n0,1,1\n0.04,1,2\n")
    before = Path(name).read_bytes()
    assert cli("verify", "gen", "--log", "drive.csv", "--json", name).status == 2
    assert Path(name).read_bytes() == before


@posix
@pytest.mark.parametrize("number", ["SIGTERM", pytest.param("SIGHUP", marks=pytest.mark.slow)])
def test_a_signal_leaves_failed_reports_and_no_scratch_file(cli, number):
    write_a_pass()
    program = f"""if True:
        import signal
        from pathlib import Path
        from mercygen import cli, files
        from mercygen.report.failure import reporting

        @cli.app.command()
        def stopped():
            with reporting("verify", Path("r.json"), Path("r.xml"), Path("r.html")):
                with files.replacing(Path("labels.csv")) as scratch:
                    scratch.write_text("half")
                    signal.raise_signal(signal.{number})

        signal.signal(signal.{number}, signal.SIG_DFL)
        cli.main(["stopped"])
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 128 + signal.Signals[number]
    assert sorted(Path().iterdir()) == sorted(REPORTS)
    assert_all_failed("interrupted")


@posix
def test_a_private_file_stays_private_while_and_after_it_is_replaced(tmp_path):
    path = tmp_path / "labels.csv"
    path.touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert stat.S_IMODE(scratch.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("call", ["os.replace", "os.open", "os.mkdir"])
def test_a_locked_output_is_named_and_kept(tmp_path, monkeypatch, call):
    path = tmp_path / "open in Excel.csv"
    path.write_text("old")
    real = getattr(os, call[3:])

    def refuse(name, *others, **keywords):
        if Path(name).name == path.name or call == "os.mkdir":
            raise PermissionError(errno.EACCES, "Permission denied", str(name))
        return real(name, *others, **keywords)

    with monkeypatch.context() as patch, pytest.raises(InputError) as error:
        patch.setattr(call, refuse)
        check_outputs([path], [])
        write_atomically(path, "new")
    assert str(error.value).startswith(f"Cannot write {path}: ") and ".mercygen-" not in str(error.value)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_full_disk_names_the_output_and_another_files_error_stays_its_own(tmp_path):
    with pytest.raises(InputError, match=r"out\.csv: No space"), replacing(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(FileNotFoundError), replacing(tmp_path / "out.csv"):
        (tmp_path / "log.csv").read_text()
