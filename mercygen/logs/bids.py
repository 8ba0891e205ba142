"""BIDS recordings, whose column names lie in JSON files beside and above them."""

import json
from pathlib import Path
from typing import Any

from mercygen.errors import InputError
from mercygen.logs import text
from mercygen.logs.formats import Formats
from mercygen.logs.options import TICKS_PER_SECOND, USUAL_UNITS
from mercygen.project.tables.base import changed

_SUFFIXES = ("physio", "eyetrack")
_LEVELS = 4  # the data type's folder, the session's, the subject's and the data set's
_MOST_BYTES = 1 << 20


def is_recording(path: Path) -> bool:
    stem, _, kind = path.name.partition(".")
    return kind in ("tsv", "tsv.gz") and "_" in stem and stem.rpartition("_")[2] in _SUFFIXES


def with_sidecar(path: Path, data: bytes, formats: Formats) -> tuple[bytes, Formats]:
    """The table under a header, and its rate if it has no times. Any other log stays as it is."""
    described = sidecar(path) if is_recording(path) else {}
    columns = described.get("Columns")
    if not isinstance(columns, list) or (formats.options.x or "").isdigit():
        return data, formats
    names = list(map(str, columns))
    times = [name for name in names if "time" in name.lower()]
    units = {name: about.get("Units") for name in times if isinstance(about := described.get(name), dict)}
    data, rate = text.decode(data), described.get("SamplingFrequency")
    if times and (unit := _unit_that_gives(rate, data, names.index(times[0]))):
        units[times[0]] = unit
    header = "\t".join(f"{name} [{units[name]}]" if units.get(name) else name for name in names)
    if not (times or formats.options.log_rate):
        formats = formats.with_options(changed(formats.options, "Its SamplingFrequency", log_rate=rate))
    return header.encode() + b"\n" + data, formats


def _unit_that_gives(rate: object, data: bytes, column: int) -> str | None:
    """Converters leave the times' unit out or get it wrong, but BIDS demands the rate."""
    try:
        ticks = [float(line.split(b"\t")[column]) for line in data[: text.HEAD_BYTES].splitlines()[1:-1]]
        per_second = (ticks[-1] - ticks[0]) / (len(ticks) - 1) * float(str(rate))
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return next((unit for unit in USUAL_UNITS if 0.5 < per_second / TICKS_PER_SECOND[unit] < 2), None)


def sidecar(path: Path) -> dict[str, Any]:
    """A JSON file applies if its name has only parts of the recording's. The nearest has the last word."""
    parts = path.name.partition(".")[0].split("_")
    described: dict[str, Any] = {}
    for folder in reversed(path.absolute().parents[:_LEVELS]):
        for file in sorted(folder.glob(f"*{parts[-1]}.json"), key=lambda file: len(file.name)):
            if set(file.stem.split("_")) <= set(parts):
                try:
                    with file.open("rb") as stream:
                        described |= json.loads(stream.read(_MOST_BYTES))
                except (ValueError, TypeError) as error:
                    raise InputError(f"Its description {file.name} is not a JSON object: {error}") from None
    return described
