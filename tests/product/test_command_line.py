"""What typer does for us. Some of its versions fail at this with a later click."""

import re
from pathlib import Path

import pytest

from mercygen.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    listed, own = cli("--help"), cli(command, "--help")
    assert (listed.status, own.status) == (0, 0)
    assert command in listed.out and f"mercygen {command}" in own.out
    assert max(map(len, (listed.out + own.out).splitlines())) <= 80
    assert not re.search(r"\w\.\.\.$", listed.out, re.M), "a summary is cut off"
    assert not re.search(r"<[a-z]|\b(TEXT|INTEGER|FLOAT)\b", own.out), (
        "an option has no placeholder of its own"
    )


def test_help_explains_an_argument_and_groups_the_options(cli):
    text = cli("diff", "--help").out
    assert re.search(r"OLD +Folder of generated code.* \[required]", text)
    assert re.search(r"\nReports:\n +--json FILE", text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["diff", "--log", "drive.csv"], "Missing argument"), (["verify", "--no-such"], "No such option")],
)
def test_a_wrong_command_line_is_bad_input(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2 and message in outcome.err


def test_a_folder_in_the_wrong_place_gets_the_way_to_the_right_one(cli):
    assert cli("generate", "-o", "project/gen").status == 0
    mistakes = {
        ("verify", "project"): f"Did you mean {Path('project/gen')}?",
        ("verify", "project/gen/mercy.c"): "Name the folder",
        ("verify", "elsewhere"): "Run: mercygen generate -o elsewhere",
        ("replay", "project/gen"): "takes code with --code",
    }
    for arguments, advice in mistakes.items():
        outcome = cli(*arguments)
        assert outcome.status == 2 and advice in outcome.err
