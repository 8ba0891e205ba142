"""The table that describes a study: each drive's log, subject and group, and its tasks' intervals."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from mercygen.errors import InputError
from mercygen.logs import cells
from mercygen.logs.text import decode, first_lines
from mercygen.logs.trace import printable

MAX_BYTES = 16 << 20

_REQUIRED, _TIMED = ("log", "subject", "group"), ("task", "start", "end")
_SYNONYMS = {"file": "log", "participant": "subject", "driver": "subject", "begin": "start", "stop": "end"}
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0, "minutes": 60.0}
_HEADING = re.compile(
    r"[\W_]*(?:task[\W_]*(?=start|end))?([a-z]+?)(?:[\W_]*(?:id|name|file|time))?(?:[\W_]+([a-z]+))?[\W_]*"
)


class Interval(NamedTuple):
    start: float  # seconds from the log's first sample
    end: float
    task: str


@dataclass(frozen=True)
class Drive:
    log: Path
    subject: str
    group: str
    intervals: list[Interval] = field(default_factory=list)


def read_drives(path: Path) -> list[Drive]:
    """One drive for each log, which is relative to the table. Letter case in names does not matter."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"It is over {MAX_BYTES >> 20} MiB, so it is not a study's table.")
        return _drives(_read_rows(decode(data)), path.parent)
    except OSError as error:
        problem = f"Cannot read it: {error.strerror}."
    except csv.Error as error:
        problem = f"Check its quotation marks: {error}."
    except InputError as error:
        problem = str(error)
    raise InputError(printable(f"{path}: {problem}"))


def name_key(name: str) -> str:
    """The same for every way of typing one name."""
    return unicodedata.normalize("NFKC", name).casefold()


def _read_rows(data: bytes) -> pl.DataFrame:
    """The six columns and `line`, with times in seconds."""
    start, separator, headings = _find_header(data)
    roles = [role for role, _ in headings]
    if repeated := [role for role in (*_REQUIRED, *_TIMED) if roles.count(role) > 1]:
        raise InputError(f"Two columns could be the {repeated[0]}. Rename one.")
    if 0 < len(missing := [role for role in _TIMED if role not in roles]) < len(_TIMED):
        raise InputError(f"Tasks need the columns task, start and end. It lacks {' and '.join(missing)}.")

    above, text = data.count(b"\n", 0, start), io.StringIO(data[start:].decode())
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    header, rows = next(reader), []
    for row in reader:
        line = above + reader.line_num
        if any(cell.strip() for cell in row[len(roles) :]):
            raise InputError(
                f"Line {line} has more cells than there are columns. "
                "With a decimal comma, save it with semicolons or tabs between the columns."
            )
        given = {role: " ".join(cell.split()) for role, cell in zip(roles, row, strict=False)}
        values = [given.get(role, "") for role in (*_REQUIRED, *_TIMED)]
        if any(values) and row != header and not row[0].startswith("#"):
            rows.append([line, *values])
    if not rows:
        raise InputError("It has no rows below its header.")
    table = pl.DataFrame(rows, ["line", *_REQUIRED, *_TIMED], orient="row")
    mark = cells.decimal_mark([table["start"], table["end"]])
    return table.with_columns(
        _seconds(table, role, dict(headings).get(role, ""), mark) for role in ("start", "end")
    )


def _find_header(data: bytes) -> tuple[int, str, list[tuple[str, str]]]:
    """Where it starts, the separator, and each column's role and unit."""
    nearest: set[str] = set()
    for start, _, splits in first_lines(data):
        splits.pop(" ", None)  # names and paths hold spaces
        for separator, names in splits.items():
            headings = [_heading(name) for name in names]
            found = {role for role, _ in headings} & set(_REQUIRED)
            if len(found) == len(_REQUIRED):
                return start, separator, headings
            nearest = max(nearest, found, key=len)
    missing = ", ".join(role for role in _REQUIRED if role not in nearest)
    raise InputError(
        f"No header names these columns: {missing}. It should read: log,subject,group,task,start,end"
    )


def _heading(name: str) -> tuple[str, str]:
    match = _HEADING.fullmatch(name.lower()[:100])
    role, unit = (_SYNONYMS.get(match[1], match[1]), match[2] or "") if match else ("", "")
    return (role, unit) if not unit or role in ("start", "end") else ("", "")


def _seconds(table: pl.DataFrame, role: str, unit: str, mark: str | None) -> pl.Series:
    """From numbers, or from m:ss and h:mm:ss."""
    if unit not in _SECONDS:
        raise InputError(f"The {role} is in {unit!r}. Give it in s, ms or min.")
    seconds = pl.zeros(table.height, eager=True)
    parts = table[role].str.split(":")
    for place in range(3):
        values, _ = cells.numbers(parts.list.get(-1 - place, null_on_oob=True).fill_null("0"), mark)
        seconds += values.cast(pl.Float64) * 60.0**place
    seconds = seconds.zip_with(parts.list.len() > 1, seconds * _SECONDS[unit])
    unreadable = (table[role] != "") & (~seconds.is_finite().fill_null(False) | (parts.list.len() > 3))
    for line, cell in table.filter(unreadable).select("line", role).iter_rows():
        raise InputError(f"Line {line}: the {role} {cell[:40]!r} is not seconds, m:ss or h:mm:ss.")
    return seconds.alias(role)


def _drives(table: pl.DataFrame, folder: Path) -> list[Drive]:
    drives: dict[Path, Drive] = {}
    groups: dict[str, str] = {}
    spellings: dict[tuple[str, str], str] = {}
    for row in table.iter_rows(named=True):
        where = f"Line {row['line']}"
        timed = row["task"] or row["start"] is not None or row["end"] is not None
        if empty := [role for role in (*_REQUIRED, *(_TIMED if timed else ())) if row[role] in ("", None)]:
            raise InputError(f"{where} has no {' and no '.join(empty)}.")
        subject, group, task = (
            spellings.setdefault((role, name_key(row[role])), row[role])
            for role in ("subject", "group", "task")
        )
        log = folder / row["log"].replace("\\", "/")
        if "\0" in row["log"] or not log.is_file():
            raise InputError(f"{where}: there is no log {log}. Paths are relative to the table.")
        drive = drives.setdefault(log.resolve(), Drive(log, subject, group))
        if drive.subject != subject:
            raise InputError(f"{where}: {row['log']} is given to both {drive.subject!r} and {subject!r}.")
        if groups.setdefault(subject, group) != group:
            raise InputError(
                f"{where}: subject {subject!r} is in both {groups[subject]!r} and {group!r}. "
                "The tests need each subject in one group."
            )
        if timed:
            if not 0 <= row["start"] < row["end"]:
                raise InputError(f"{where}: the start must be 0 or more, and before the end.")
            drive.intervals.append(Interval(row["start"], row["end"], task))
    for drive in drives.values():
        drive.intervals.sort()
        _check_overlaps(drive.log, drive.intervals)
    return list(drives.values())


def _check_overlaps(log: Path, intervals: Iterable[Interval]) -> None:
    for first, second in pairwise(intervals):
        if second.start < first.end - 1e-6:
            both = " and ".join(
                f"{task!r} from {start:g} to {end:g} s" for start, end, task in (first, second)
            )
            raise InputError(f"Two intervals of {log.name} overlap: {both}.")
