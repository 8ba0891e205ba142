"""Finding logs, and choosing the reader for each by its content."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs import arrays, text, vehicle
from mercygen.logs.formats import Formats
from mercygen.logs.options import MAX_BYTES, check_unpacked
from mercygen.logs.resampling import resample
from mercygen.logs.samples import Rows, to_trace
from mercygen.logs.trace import Recording, Trace, printable
from mercygen.project.settings import Settings
from mercygen.project.tables.base import changed
from mercygen.project.tables.logs import LogOptions

RESULTS_MARK = ".mercygen-results"  # in a folder of results that lies among logs

_SUFFIXES = re.compile(r"\.(csv|tsv|txt|asc|gz|jsonl|parquet|npy|npz|mf4|mdf|blf)", re.IGNORECASE)
_PIPE_BYTES = 256 << 20
_NAMES = {"gazedata", "livedata.json"}
_BINARY_READERS = {
    b"PAR1": arrays.read_parquet,
    b"\x93NUMPY": arrays.read_numpy,
    b"PK\x03\x04": arrays.read_numpy,
    b"MDF     ": vehicle.read_mdf,
    b"UnFinMF ": vehicle.read_mdf,
    b"LOGG\x90": vehicle.read_can,
}
_CAN_ASC = re.compile(rb"^\s*base\s+(hex|dec)\b", re.MULTILINE)


def read_log(source: object, settings: Settings | None = None, **options: object) -> Trace:
    """Read gaze from a file, a pandas or polars frame, a mapping of columns, or an array.

    `options` are the keys of the `[logs]` table, such as `x="Gaze X"`, and override those of `settings`.
    """
    formats = log_formats(settings or Settings(), **options)
    path = Path(source) if isinstance(source, str | PathLike) else None
    try:
        if path is None:
            return to_trace(arrays.read_frame(source, formats), formats.options, "data", "data")
        return to_trace(_read_file(path, formats), formats.options, path.name, log_stem(path))
    except OSError as error:
        problem = f"Cannot read it: {error.strerror or error}."
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = f"It is damaged or cut off: {str(error).partition(chr(10))[0][:200]}"
    except InputError as error:
        problem = str(error)
    raise InputError(printable(f"{path or 'The data'}: {problem}"))


def log_formats(settings: Settings, **options: object) -> Formats:
    """Check the `[logs]` and `[formats]` tables."""
    given = {key: str(value) if isinstance(value, PathLike) else value for key, value in options.items()}
    checked = changed(settings.logs, "Bad log option", **given)
    return Formats(checked, settings.formats) if settings.formats else _built_in_formats(checked)


@lru_cache(maxsize=4)
def _built_in_formats(options: LogOptions) -> Formats:
    return Formats(options, {})


def load_recordings(path: Path | str, settings: Settings) -> tuple[Trace, list[Recording]]:
    """A log as it was read, and its recordings at the model's rate."""
    trace = read_log(path, settings)
    recordings, notes = resample(trace, settings.rate), list(trace.notes)
    if trace.rate < 0.9 * settings.rate:
        notes.append(
            f"slower than the model, so steps are interpolated (--rate {trace.rate:.3g} avoids that)"
        )
    if (steps := sum(len(each.t) for each in recordings)) != len(trace.t):
        lost = sum(np.isnan(each.x).sum() for each in recordings) / steps
        if lost > 0.2 + 2 * trace.lost / len(trace.t):
            notes.append(f"holes between its times lose {lost:.0%} of steps (--log-rate spaces rows evenly)")
    return replace(trace, notes=tuple(notes)), recordings


def find_logs(paths: Iterable[Path | str]) -> list[Path]:
    """The files named, and the logs in and below the folders named, each once."""
    logs: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if _is_log(file, path))
            if not found:
                raise InputError(f"{path} holds no logs. Name a file itself if it has an unusual suffix.")
        for file in found:
            logs.setdefault(file.resolve(), file)
    return list(logs.values())


def log_stem(path: Path) -> str:
    """A log's name without its suffixes."""
    return printable(Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem)


def _is_log(file: Path, folder: Path) -> bool:
    below = file.relative_to(folder)
    hidden = any(part.startswith((".", "~$")) for part in below.parts)
    hidden |= any((folder / parent / RESULTS_MARK).exists() for parent in below.parents[:-1])
    if hidden or not (_SUFFIXES.fullmatch(file.suffix) or file.name in _NAMES) or not file.is_file():
        return False
    if file.suffix.lower() != ".txt":
        return True
    try:
        with file.open("rb") as stream:
            head = stream.read(text.HEAD_BYTES)
    except OSError:
        return True  # reading it will say why
    # Notes and licences have few digits.
    return sum(map(head.count, b"0123456789")) >= 0.03 * len(head)


def _read_file(path: Path, formats: Formats) -> Rows:
    if path.is_dir():
        raise InputError("It is a folder. Name a log in it.")
    with path.open("rb") as stream:
        size = path.stat().st_size
        data = b"" if size > MAX_BYTES else stream.read(size or _PIPE_BYTES)  # a pipe has no size
        if size > MAX_BYTES or (not size and stream.read(1)):
            raise InputError(
                f"It is over the limit of {(MAX_BYTES if size else _PIPE_BYTES) >> 20:,} MiB. Split it."
            )
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    for signature, reader in _BINARY_READERS.items():
        if data.startswith(signature):
            return reader(data, formats)
    data = text.decode(data)
    return (vehicle.read_can if _CAN_ASC.search(data[:1024]) else text.read_text)(data, formats)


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
