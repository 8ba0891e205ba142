"""Built files that are kept between runs.

A file is named by the hash of its content and appears by an atomic rename, so processes need no
lock, and a damaged file is recognised and built again.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return _writable(
        os.environ.get("MERCYGEN_CACHE") or platformdirs.user_cache_dir("mercygen", appauthor=False)
    )


@cache
def _writable(wanted: str) -> Path:
    """The folder wanted or, under a read-only home, one that lasts as long as this process."""
    try:
        Path(wanted).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError:
        wanted = tempfile.mkdtemp(prefix="mercygen-")
        atexit.register(shutil.rmtree, wanted, ignore_errors=True)
    return Path(wanted).absolute()


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


@cache
def generator_digest() -> str:
    """Of the code that turns a model into text, so that a cached build needs no rendering to be found."""
    templates = Path(str(files("mercygen.templates")))
    paths = [
        *Path(__file__).parents[1].glob("codegen/*.py"),
        *Path(__file__).parents[1].glob("language/*.py"),
        *templates.glob("c/*"),
        *templates.glob("host/*"),
    ]
    return digest(hashlib.sha256(path.read_bytes()).digest() for path in sorted(paths))


def cached(key: Iterable[object], suffix: str, build: Callable[[Path], None]) -> Path:
    """The file for this key. If there is none, `build` writes it to a path in an empty scratch folder."""
    entry = cache_folder() / digest(key)
    for path in entry.glob(f"*{suffix}"):
        with suppress(OSError):
            if path.stem == _content_name(path):
                return path
            path.unlink()
    entry.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry) as scratch:
        built = Path(scratch, f"built{suffix}")
        build(built)
        path = entry / f"{_content_name(built)}{suffix}"
        if not path.exists():
            built.replace(path)
    return path


def _content_name(path: Path) -> str:
    return "f" + hashlib.sha256(path.read_bytes()).hexdigest()[:32]
