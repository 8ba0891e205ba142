"""A log's bytes, within the limits and unpacked."""

import gzip
import io
import zlib
from pathlib import Path

from mercygen.errors import InputError
from mercygen.logs.options import MAX_BYTES, check_unpacked

_PIPE_BYTES = 256 << 20


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("It is a folder. Name a log in it.")
    with path.open("rb") as stream:
        size = path.stat().st_size
        data = b"" if size > MAX_BYTES else stream.read(size or _PIPE_BYTES)  # a pipe has no size
        if size > MAX_BYTES or (not size and stream.read(1)):
            raise InputError(
                f"It is over the limit of {(MAX_BYTES if size else _PIPE_BYTES) >> 20:,} MiB. Split it."
            )
    return _gunzip(data) if data.startswith(b"\x1f\x8b") else data


def _gunzip(packed: bytes) -> bytes:
    source, unpacked = io.BytesIO(packed), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=source) as stream:
            while unpacked.write(stream.read(1 << 20)):
                # Judging by the part read so far stops a bomb early. It allows for a start that packs well.
                check_unpacked(unpacked.tell(), min(len(packed), 3 * source.tell()))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"It is a gzip file that is damaged or cut off: {error}.") from None
    return unpacked.getvalue()
