"""Leaving nothing misleading behind when a command is stopped, or never starts."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKS = ("verify", "replay", "diff")

_ENDING = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]
_KILLED_BY = 128  # plus the signal's number, as shells report it


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """A CI runner's SIGTERM, or a closed terminal, unwinds: scratch files go, and reports are written."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        # A replay has its own handler for Ctrl-C, so that it stops between two steps.
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)

    wanted = [number for number in _ENDING if signal.getsignal(number) == signal.SIG_DFL]  # nohup stays
    for number in wanted:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in wanted:
            signal.signal(number, signal.SIG_DFL)
        if received:
            sys.exit(_KILLED_BY + received[0])


def fail_reports_of(arguments: list[str], why: str) -> None:
    """A check whose options are wrong never runs, and must not leave its last pass standing either."""
    if not arguments or arguments[0] not in CHECKS:
        return
    from mercygen.report.failure import write_failure

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--json", "--junit", "--html"):
        parser.add_argument(flag, type=Path, nargs="?")
    reports, _ = parser.parse_known_args(arguments)
    write_failure(arguments[0], why, reports.json, reports.junit, reports.html)
