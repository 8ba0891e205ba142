"""Which of a user's files a piece of Python read, and what they held."""

import hashlib
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def file_sha256(path: Path) -> str | None:
    """None for what is missing, and for a pipe, which cannot be read twice."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def watching_reads() -> Iterator[dict[Path, str | None]]:
    """Once the block ends, the dict has the SHA-256 of each file that it read, installed packages aside.

    A user's module that the block imported is forgotten, so that the next block reads it again.
    """
    _install_hook()
    reads: dict[Path, str | None] = {}
    names: set[str] = set()
    imported = set(sys.modules)
    token = _opened.set(names)
    try:
        yield reads
    finally:
        _opened.reset(token)
    for name in sorted(names):
        is_cached = Path(name).parent.name == "__pycache__" and name.endswith(".pyc")
        path = Path(source_from_cache(name) if is_cached else name).resolve()
        if path.is_file() and not any(map(path.is_relative_to, _installed())):
            reads[path] = file_sha256(path)
    for name in sys.modules.keys() - imported:
        file = getattr(sys.modules[name], "__file__", None)
        if file and Path(file).resolve() in reads:
            del sys.modules[name]


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (names := _opened.get()) is not None:
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & os.O_WRONLY:
                names.add(os.fsdecode(name))

    sys.addaudithook(note)


@cache
def _installed() -> list[Path]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), "/proc", "/sys"]
    return [each.resolve() for each in (*map(Path, folders), Path(os.__file__).parent, Path(__file__).parent)]
