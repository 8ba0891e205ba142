"""Built files that are kept between runs.

A file is named by the hash of its content and appears by an atomic rename, so processes need no
lock, and a damaged file is recognised and built again.
"""

import atexit
import hashlib
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import platformdirs

KEPT_SECONDS = 24 * 3600  # of a file that is built afresh each time; another process may still be using it


def cache_folder() -> Path:
    return _writable(
        os.environ.get("MERCYGEN_CACHE") or platformdirs.user_cache_dir("mercygen", appauthor=False)
    )


@cache
def _writable(wanted: str) -> Path:
    """The folder wanted or, under a read-only home, one that lasts as long as this process."""
    try:
        Path(wanted).mkdir(parents=True, exist_ok=True)
        trial = Path(wanted, secrets.token_hex(8))  # where Windows denies access, tempfile never gives up
        trial.touch()
        trial.unlink()
    except OSError:
        wanted = tempfile.mkdtemp(prefix="mercygen-")
        atexit.register(shutil.rmtree, wanted, ignore_errors=True)
    return Path(wanted).absolute()


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


@cache
def package_digest() -> str:
    """Of every file of mercygen, wherever it lies, for the key of anything that our code computes."""
    package = Path(str(files("mercygen")))
    # In a checkout, these two lie beside the package.
    roots = {package, *(Path(str(files(f"mercygen.{name}"))) for name in ("templates", "c_runtime"))}
    contents = {
        hashlib.sha256(name.encode() + Path(folder, name).read_bytes()).digest()
        for root in roots
        for folder, _, names in os.walk(root)
        if "__pycache__" not in folder
        for name in names
    }
    return digest(sorted(contents))


def cached(key: Iterable[object], suffix: str, build: Callable[[Path], None], afresh: bool = False) -> Path:
    """The file for this key. If there is none, `build` writes it to a path in an empty scratch folder.

    `afresh` is for a key that may not cover all that `build` reads. It is then always run.
    """
    entry = cache_folder() / digest(key)
    for path in entry.glob(f"*{suffix}"):
        with suppress(OSError):
            if not afresh and path.stem == _content_name(path):
                return path
            if not afresh or path.stat().st_mtime < time.time() - KEPT_SECONDS:
                path.unlink()
    entry.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry) as scratch:
        built = Path(scratch, f"built{suffix}")
        build(built)
        path = entry / f"{_content_name(built)}{suffix}"
        if not path.exists() or path.stem != _content_name(path):
            built.replace(path)
    return path


def cached_text(key: Iterable[object], suffix: str, write: Callable[[], str]) -> Path:
    """A file of the text that `write` gives. Equal texts share a path, and so what is compiled beside it."""

    def store(text: bytes, path: Path) -> None:
        path.write_bytes(text)

    text = cached(key, suffix, lambda path: store(write().encode(), path)).read_bytes()
    return cached([text], suffix, partial(store, text))


def _content_name(path: Path) -> str:
    return "f" + hashlib.sha256(path.read_bytes()).hexdigest()[:32]
