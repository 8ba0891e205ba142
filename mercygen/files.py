"""Writing files so that a reader, or a crash, never sees half of one."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mercygen.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path of the same name, which replaces `path` if the block ends without error.

    The scratch file lies in a private folder, and takes over the mode and owner of what it replaces.
    """
    target = Path(os.path.realpath(path))  # a link stays one
    try:
        _open_for_writing(path)
        parent = Path(tempfile.gettempdir()) if is_stream(path) else target.parent
        parent.mkdir(parents=True, exist_ok=True)
        folder = private_folder(parent)
    except OSError as error:
        raise _unwritable(path, error) from None
    scratch = folder / path.name
    try:
        yield scratch
        if is_stream(path):
            path.write_bytes(scratch.read_bytes())
        else:
            _keep_access(target, scratch)
            scratch.replace(target)
    except OSError as error:
        # A full disk names no file. What names another file, or a connection, is the block's own.
        if str(folder) in str(error.filename) or (error.filename is None and type(error) is OSError):
            raise _unwritable(path, error, str(scratch)) from None
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def private_folder(parent: Path) -> Path:
    """A new, empty folder. Where Windows denies access, `tempfile` would try two billion names."""
    folder = parent / f".mercygen-{secrets.token_hex(6)}"
    folder.mkdir(mode=0o700)
    return folder


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


def _open_for_writing(path: Path) -> None:
    """Fails for a read-only file, and on Windows for one that another program holds."""
    if path.is_file():
        os.close(os.open(path, os.O_WRONLY))


def _keep_access(target: Path, scratch: Path) -> None:
    if target.exists():
        if sys.platform != "win32":
            status = target.stat()
            with suppress(PermissionError):  # a user can give a file only to a group of their own
                os.chown(scratch, -1, status.st_gid)
                os.chown(scratch, status.st_uid, -1)
        shutil.copymode(target, scratch)


def _unwritable(path: Path, error: OSError, scratch: str | None = None) -> InputError:
    why = error.strerror or str(error).replace(scratch or str(path), str(path))
    if isinstance(error, FileExistsError | NotADirectoryError):
        why = "A part of its path is a file, not a folder"
    elif isinstance(error, PermissionError):
        why += ". It or its folder is read-only, or it is open in another program"
    return InputError(f"Cannot write {path}: {why}.")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path`. Text is UTF-8 with the same line ends on every platform."""
    with replacing(path) as scratch:
        scratch.write_bytes(as_bytes(content))


def write_scratch_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Fill a folder that nobody else reads, such as a build's."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, results that are locked or would replace an input or each other."""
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
        try:
            _open_for_writing(path)
        except OSError as error:
            raise _unwritable(path, error) from None


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same for every spelling of one file, links and letter case included."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
