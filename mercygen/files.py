"""Writing files so that a reader, or a crash, never sees half of one."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mercygen.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path with the same suffix, which replaces `path` if the block ends without error."""
    name = f".{secrets.token_hex(6)}{path.suffix}"
    is_stream = path.is_char_device() or path.is_fifo()  # such as /dev/stdout, which has to stay what it is
    target = Path(os.path.realpath(path))  # and so does a link
    scratch = Path(tempfile.gettempdir() if is_stream else target.parent, name)
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
        if is_stream:
            path.write_bytes(scratch.read_bytes())
        else:
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path`. Text is UTF-8 with the same line ends on every platform."""
    with replacing(path) as scratch:
        scratch.write_bytes(_as_bytes(content))


def write_scratch_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Fill a folder that nobody else reads, such as a build's."""
    for name, content in files.items():
        (folder / name).write_bytes(_as_bytes(content))


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, result files that would replace an input or each other."""
    read = {_identity(path) for path in inputs if path is not None}
    written = set()
    for path in filter(None, outputs):
        identity = _identity(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        if identity in read:
            raise InputError(f"{path} is an input, and would be overwritten. Choose another name.")
        if identity in written:
            raise InputError(f"Two results would both be written to {path}. Give each its own name.")
        written.add(identity)


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same for every spelling of one file, links and letter case included."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
