"""The command line: argument parsing and printing only.

Each command is the function `command` in the module of its name. Those modules import
numerical libraries inside the function, so that `--help` is quick.
"""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from mercygen import __version__
from mercygen.cli import (
    calibrate,
    classify,
    demo,
    diff,
    generate,
    init,
    refit,
    replay,
    reproduce,
    score,
    study,
    verify,
)
from mercygen.cli.groups import CommandWithHeadings
from mercygen.cli.stopping import failing_untouched_reports, stopping_like_ctrl_c
from mercygen.errors import MercygenError, message_of
from mercygen.report.prose import complain, say

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.command,
    "init": init.command,
    "generate": generate.command,
    "verify": verify.command,
    "replay": replay.command,
    "diff": diff.command,
    "classify": classify.command,
    "score": score.command,
    "calibrate": calibrate.command,
    "study": study.command,
    "reproduce": reproduce.command,
    "refit": refit.command,
}
BAD_INPUT = 2

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _name, _command in COMMANDS.items():
    _summary = str(_command.__doc__).partition("\n")[0]  # typer would cut it to one line of the list
    app.command(_name, cls=CommandWithHeadings, short_help=_summary)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"mercygen {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tell fixations from saccades in the vehicle: generate C, prove it bit-exact, replay recordings.

    Exit status: 0 passed, 1 a check failed, 2 bad input or a missing tool.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. What the user can mend is one message, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows pipe cannot take every name in a log
    arguments = sys.argv[1:] if arguments is None else arguments
    with stopping_like_ctrl_c(), failing_untouched_reports(arguments):
        try:
            app(args=arguments, prog_name="mercygen")
        except (MercygenError, OSError) as error:
            complain(f"error: {message_of(error)}")
            sys.exit(BAD_INPUT)
