"""The reports of a run that did not reach its verdict. An earlier pass must never stand in for them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

import msgspec
from typer import Exit

from mercygen.errors import MercygenError, message_of
from mercygen.project.manifest import FILE_NAME as MANIFEST
from mercygen.report.machine import Case, write_json, write_junit
from mercygen.report.page import Page, write_html

UNFINISHED = "The run did not finish. It is still going, or it was killed."

# Loose, since a CI step may have reformatted a report or merged it with others.
_JUNIT_OR_OUR_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<testsuite|\s*<.*<footer>mercygen ", re.DOTALL)


class _JsonVerdict(msgspec.Struct):
    passed: bool


@contextmanager
def reporting(
    command: str, json: Path | None = None, junit: Path | None = None, html: Path | None = None
) -> Iterator[None]:
    """Around all of a check, which writes these reports itself. Until it has, they say that it failed."""
    write_failure(
        command, UNFINISHED, *(path if path and path.exists() else None for path in (json, junit, html))
    )
    try:
        yield
    except Exit:  # a verdict
        raise
    except BaseException as error:
        write_failure(command, _reason(error), json, junit, html)
        raise


def write_failure(command: str, why: str, json: Path | None, junit: Path | None, html: Path | None) -> None:
    """A mistyped name may be a log or a model, so this replaces nothing but reports."""
    writers: tuple[tuple[Path | None, Callable[[Path], None]], ...] = (
        (json, lambda path: write_json(path, {"passed": False, "error": why})),
        (junit, lambda path: write_junit(path, f"mercygen.{command}", [Case(command, failure=why)])),
        (html, lambda path: write_html(path, Page(f"mercygen {command}", why, False, []))),
    )
    for path, write in writers:
        with suppress(MercygenError, OSError):  # the run's own error matters more, and may be this one
            if path and (not path.exists() or is_a_report(path)):
                write(path)


def is_a_report(path: Path) -> bool:
    """An empty file, as `mktemp` makes, counts as one."""
    if not path.is_file() or path.name == MANIFEST:
        return False
    if not path.stat().st_size:
        return True
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(content, type=_JsonVerdict)
            return True
        return bool(_JUNIT_OR_OUR_PAGE.match(content))


def _reason(error: BaseException) -> str:
    if isinstance(error, MercygenError | OSError):
        return message_of(error)
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    return f"The run stopped with {type(error).__name__}: {error}"
