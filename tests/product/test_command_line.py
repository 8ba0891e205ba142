"""What typer does for us. Some of its versions fail at this with a later click."""

import pytest

from mercygen.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(cli, command):
    listed, own = cli("--help"), cli(command, "--help")
    assert (listed.status, own.status) == (0, 0)
    assert command in listed.out and f"mercygen {command}" in own.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["diff", "--log", "drive.csv"], "Missing argument"), (["verify", "--no-such"], "No such option")],
)
def test_a_wrong_command_line_is_bad_input(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2 and message in outcome.err
