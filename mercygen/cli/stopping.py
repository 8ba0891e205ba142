"""Leaving nothing misleading behind when a command is stopped, or never starts."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


@contextmanager
def failing_untouched_reports(arguments: list[str]) -> Iterator[None]:
    """A check can end before it has started: at a bad option, or at a signal while its libraries load."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--json", "--junit", "--html"):
        parser.add_argument(flag, type=Path, nargs="?")
    is_check = bool(arguments) and arguments[0] in CHECKS
    reports = list(vars(parser.parse_known_args(arguments if is_check else [])[0]).values())
    before = list(map(_stamp, reports))
    try:
        yield
    except BaseException as error:
        untouched = [path if _stamp(path) == was else None for path, was in zip(reports, before, strict=True)]
        if any(untouched) and not (isinstance(error, SystemExit) and not error.code):
            from mercygen.report.failure import write_failure

            cause = error.__context__ if isinstance(error, SystemExit) else error
            write_failure(arguments[0], f"The run did not start. {cause or ''}".strip(), *untouched)
        raise


def _stamp(path: Path | None) -> tuple[int, int] | None:
    """Changes when the file is replaced."""
    with suppress(OSError):
        if path and (status := path.stat()):
            return status.st_ino, status.st_mtime_ns
    return None
