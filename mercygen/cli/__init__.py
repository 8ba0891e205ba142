"""The command line: argument parsing and printing only.

Each command is the function `command` in the module of its name. Those modules import
numerical libraries inside the function, so that `--help` is quick.
"""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from mercygen import __version__
from mercygen.errors import MercygenError

COMMANDS = (
    *("demo", "init", "generate", "verify", "replay", "classify"),
    *("score", "calibrate", "study", "reproduce"),
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command(_name)(import_module(f"{__name__}.{_name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"mercygen {__version__}")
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
    try:
        app(args=arguments, prog_name="mercygen")
    except (MercygenError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2)
