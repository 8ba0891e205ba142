"""Choosing the reader for a log by its content."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from mercygen.errors import InputError
from mercygen.language.gaze import VALID, X, Y
from mercygen.language.tree import Field
from mercygen.logs import arrays, bids, frames, text, workbook
from mercygen.logs.content import read_bytes
from mercygen.logs.formats import CONFIDENCE, GAZE_OPTIONS, Formats, Wanted
from mercygen.logs.rows import Rows
from mercygen.logs.samples import to_trace
from mercygen.logs.trace import Trace, printable
from mercygen.project.models import load_camera
from mercygen.project.settings import Settings
from mercygen.project.tables.base import changed

_latest_formats: dict[str, Formats] = {}  # the logs of a run share their formats, which remember a header


def read_log(
    source: object,
    settings: Settings | None = None,
    *,
    inputs: Sequence[Field] | dict[str, str] | None = None,
    also: Iterable[str] = (),
    **options: object,
) -> Trace:
    """Read gaze from a file, a pandas or polars frame, a mapping of columns, or an array.

    `options` are the keys of the `[logs]` table, such as `x="Gaze X"`, and override those of `settings`.
    `also` names other columns or signals for `Trace.signals`. `inputs` are those of a model, in place of
    gaze alone, or else the `[logs.inputs]` table.
    """
    others: dict[str, tuple[str, ...]] = dict.fromkeys([also] if isinstance(also, str) else also, ())
    wanted = Wanted(True, others)
    if isinstance(inputs, dict):
        options["inputs"] = inputs
        wanted = Wanted(True, {name: () for name in inputs if name not in GAZE_OPTIONS} | others)
    elif inputs is not None:
        choices = {each.name: each.choices for each in inputs}
        gaze = (X, Y, VALID) if _are_gaze(inputs) else ()
        wanted = Wanted(bool(gaze), {name: choices[name] for name in choices if name not in gaze} | others)
    settings = settings or Settings()
    if wanted.gaze and settings.bus and CONFIDENCE in settings.bus.inputs.keys() - wanted.signals.keys():
        wanted = replace(wanted, least_confidence=float(load_camera(settings).parameters["min_confidence"]))
    formats = log_formats(settings, wanted, **options)
    path = Path(source) if isinstance(source, str | PathLike) else None
    try:
        if path is None:
            return to_trace(arrays.read_frame(source, formats), formats, "data", "data")
        data = read_bytes(path)
        data, formats = bids.with_sidecar(path, data, formats)
        return to_trace(_read(data, formats), formats, path.name, log_stem(path))
    except OSError as error:
        problem = f"Cannot read it: {error.strerror or error}."
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = f"It is damaged or cut off: {str(error).partition(chr(10))[0][:200]}"
    except InputError as error:
        problem = str(error)
    raise InputError(printable(f"{path or 'The data'}: {problem}"))


def log_formats(settings: Settings, wanted: Wanted | None = None, **options: object) -> Formats:
    """Check the `[logs]` and `[formats]` tables."""
    given = {key: str(value) if isinstance(value, PathLike) else value for key, value in options.items()}
    checked = changed(settings.logs, "Bad log option", **given) if given else settings.logs
    arguments = checked, settings.formats, wanted or Wanted(), settings.bus
    formats = _latest_formats.get(key := repr(arguments)) or Formats(*arguments)
    _latest_formats.clear()
    _latest_formats[key] = formats
    return formats


def log_stem(path: Path) -> str:
    """A log's name without its suffixes."""
    return printable(Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem)


def _are_gaze(inputs: Sequence[Field]) -> bool:
    kinds = {each.name: each.type.dtype.kind for each in inputs}
    return (kinds.get(X), kinds.get(Y), kinds.get(VALID)) == ("f", "f", "b")


def _read(data: bytes, formats: Formats) -> Rows:
    if data.startswith(b"PAR1"):
        return arrays.read_parquet(data, formats)
    if workbook.is_workbook(data):
        return workbook.read_workbook(data, formats)
    if data.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return arrays.read_numpy(data, formats)
    if data.startswith(frames.MDF_SIGNATURES):
        from mercygen.logs.mdf import read_mdf

        return read_mdf(data, formats)
    if not data.startswith(frames.BINARY_SIGNATURES):
        data = text.decode(data)
    if frames.is_can_log(data):
        from mercygen.logs.can_log import read_can

        return read_can(data, formats)
    return text.read_text(data, formats)
