"""The logs among the files of a folder."""

import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import polars as pl

from mercygen.errors import InputError, MercygenError
from mercygen.logs import bids, frames, text, workbook
from mercygen.logs.content import read_bytes
from mercygen.logs.libraries import open_mdf, parsing
from mercygen.logs.own_results import RECORDING, is_result_file
from mercygen.logs.reading import log_formats
from mercygen.project import manifest
from mercygen.project.settings import Settings

_SUFFIXES = re.compile(r"\.(csv|tsv|txt|asc|gz|jsonl|parquet|npy|npz|mf4|mdf|blf|trc|log|db|xlsx?|ods)")
_NAMES = {"gazedata", "livedata.json"}
_BIDS_TABLES = re.compile(r"(participants|sub-.*_(events|physioevents|scans|sessions|channels))\.tsv(\.gz)?")
_RESULTS_MARK = ".mercygen-results"  # in a folder of results that lies among logs


def find_logs(paths: Iterable[Path | str]) -> list[Path]:
    """The files named, and the logs in and below the folders named, each once."""
    logs: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = [path]
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if _is_candidate(file, path))
            # Where nothing looks like a log, reading the files will say why, or find that they are.
            found = [file for file in found if _is_log(file)] or found
            if not found and (path / manifest.FILE_NAME).is_file():
                raise InputError(f"{path} holds generated code, and no logs. replay takes code with --code.")
            if not found:
                raise InputError(f"{path} holds no logs. Name a file itself if it has an unusual suffix.")
        for file in found:
            logs.setdefault(file.resolve(), file)
    return list(logs.values())


def mark_as_results(folder: Path) -> None:
    """Make a folder that `find_logs` will not look into."""
    folder.mkdir(parents=True)
    (folder / _RESULTS_MARK).touch()


def _is_candidate(file: Path, folder: Path) -> bool:
    below = file.relative_to(folder)
    hidden = any(part.startswith((".", "~$")) for part in below.parts)
    hidden |= any((folder / parent / _RESULTS_MARK).exists() for parent in below.parents[:-1])
    is_named = _SUFFIXES.fullmatch(file.suffix.lower()) or file.name in _NAMES
    if hidden or not is_named or _BIDS_TABLES.fullmatch(file.name) or not file.is_file():
        return False
    if file.suffix.lower() != ".txt":
        return True
    # Notes and licences have few digits.
    head = _head(file, text.HEAD_BYTES)
    return sum(map(head.count, b"0123456789")) >= 0.03 * len(head)


def _is_log(file: Path) -> bool:
    """Our own results are not. Programs' logs, databases and workbooks are only if they show it."""
    suffix = file.suffix.lower()
    try:
        match suffix:
            case ".csv":
                return not is_result_file(_head(file, 8192).partition(b"\n")[0].decode().strip().split(","))
            case ".parquet":
                with parsing("Parquet file"), file.open("rb") as stream:
                    return not is_result_file(list(pl.read_parquet_schema(stream)))
            case ".mf4":
                return not _is_mdf_result(file)
            case ".db":
                return b"arbitration_id" in _head(file, text.HEAD_BYTES)
            case ".log":
                return _shows_a_log(_head(file, text.HEAD_BYTES))
            case ".xlsx" | ".xls" | ".ods":
                return any(_shows_a_log(sheet) for *_, sheet in workbook.sheets(read_bytes(file), rows=50))
        return not bids.is_recording(file) or "coordinate" in str(
            bids.sidecar(file).get("Columns", "coordinate")
        )
    except (MercygenError, OSError, UnicodeDecodeError):
        return True  # reading it will say why


def _shows_a_log(head: bytes) -> bool:
    try:
        head = text.decode(head)
        names_gaze = b"\t" in (first := head.partition(b"\n")[0]) and b"gaze" in first.lower()
        return names_gaze or frames.is_can_log(head) or bool(text.find_header(head, log_formats(Settings())))
    except InputError:
        return False


def _is_mdf_result(file: Path) -> bool:
    if b"amdf" not in _head(file, 24):  # the program that wrote it, which is asammdf for ours
        return False
    with parsing("MDF file"), closing(open_mdf(file)) as mdf:
        groups = [[channel.name for channel in group.channels[1:]] for group in mdf.groups]
    return all(
        is_result_file(["onset", *names]) if "kind" in names[:2] else is_result_file(["t", *names, RECORDING])
        for names in groups
    )


def _head(file: Path, size: int) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(size)
    except OSError:
        return b""
