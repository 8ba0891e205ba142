"""The record of a replay: a CSV table of what the device ran on and said, which replays to the same bits."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from mercygen.backends.base import Records
from mercygen.errors import InputError
from mercygen.files import replacing
from mercygen.hil_harness.links import DeviceError
from mercygen.hil_harness.node.judge import JudgedSteps
from mercygen.hil_harness.node.stimulus import Stretch
from mercygen.hil_harness.node.tuning import Changes, plain_values
from mercygen.language.model import Model
from mercygen.logs.options import MAX_BYTES
from mercygen.logs.trace import printable
from mercygen.wire.protocol import wire_dtype

FORMAT_VERSION = 2
_TITLE = re.compile(r"# mercygen replay record version (\d{1,9}) model ([0-9a-f]+)(?: steps (\d{1,12}))?")
_HEADER = re.compile(r'^(?=.*\bout\.).*?([,;\t]) *"?lateness_ns\b', re.IGNORECASE | re.MULTILINE)
_HEAD_BYTES = 1 << 14
_FLAGS = ("received", "cold", "compared")
_OWN_COLUMNS = ("step", "t", *_FLAGS, "lateness_ns", "round_trip_ns", "step_ns", "parameters", "findings")


@dataclass(frozen=True)
class StoredReplay:
    stretches: list[Stretch]
    changes: Changes
    notes: list[str]
    not_checked: dict[str, str]


def check_record_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in ("", ".csv"):
        raise InputError(f"A record is a CSV file. Name it {path.with_suffix('.csv')}, not {path}.")


@contextmanager
def recording_to(path: Path, model: Model) -> Iterator[Callable[[JudgedSteps], None]]:
    """Steps go to disk as they come. If the device fails, those so far are kept."""
    steps, failure = 0, None

    def title() -> bytes:
        facts = f"version {FORMAT_VERSION} model {model.hash} steps {steps:010}"
        return f"# mercygen replay record {facts}\n".encode()

    def write(judged: JudgedSteps) -> None:
        nonlocal steps
        _table(judged, model.unit.rate).write_csv(stream, include_header=not steps)
        steps += len(judged.facts)

    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.write(title())
        try:
            yield write
        except DeviceError as error:
            failure = error
        stream.seek(0)
        stream.write(title())
    if failure:
        raise failure


def _column_of(input_name: str) -> str:
    return f"in.{input_name}" if input_name in _OWN_COLUMNS else input_name


def _table(judged: JudgedSteps, rate: float) -> pl.DataFrame:
    facts = judged.facts
    sent = {
        "step": facts["step"],
        "t": np.round(facts["step"] / rate, 9),
        **{_column_of(name): judged.inputs[name] for name in judged.inputs.dtype.names or ()},
        "received": facts["received"],
        "cold": facts["cold"],
        "compared": judged.answered & facts["followed"],
        "lateness_ns": np.where(facts["due"] < 0, 0, facts["sent"] - facts["due"]),
    }
    answers = {
        "round_trip_ns": facts["answered"] - facts["sent"],
        "step_ns": facts["step_time"],
        **{f"out.{name}": judged.outputs[name] for name in judged.outputs.dtype.names or ()},
    }
    findings = np.full(len(facts), "", object)
    for name, counts in judged.findings.items():
        findings[counts > 0] += f" {name}"
    tuned = {row: json.dumps(plain_values(values)) for row, values in judged.tuned.items()}
    unanswered = np.flatnonzero(~judged.answered)
    return pl.DataFrame(
        [
            *(pl.Series(name, values.copy()) for name, values in sent.items()),
            *(pl.Series(name, values.copy()).scatter(unanswered, None) for name, values in answers.items()),
            pl.Series("parameters", list(map(tuned.get, range(len(facts)))), pl.String),
            pl.Series("findings", [text[1:] or None for text in findings], pl.String),
        ]
    )


def read_record(path: Path, model: Model) -> StoredReplay | None:
    """What the device ran on and answered, or None if the file is not a record."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        start = stream.read(_HEAD_BYTES)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    head = start.decode("utf-16" if is_wide else "utf-8", "replace")
    title, header = _TITLE.search(head), _HEADER.search(head)
    if title is None and header is None:
        return None
    if title and not 1 <= int(title[1]) <= FORMAT_VERSION:
        raise InputError(
            f"{path} is a record of version {title[1]}; this mercygen reads up to {FORMAT_VERSION}."
        )
    if title is None or header is None:  # as a plain log, it would pass with its answers unread
        raise _edited(path, "it has no header" if title else "its first line is missing")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB.")
    try:
        text = pl.scan_csv(
            path.read_bytes().decode("utf-16", "replace").encode() if is_wide else path,
            separator=header[1],
            skip_lines=head.count("\n", 0, header.start()),
            infer_schema=False,
            glob=False,
        )
        cells = pl.all().str.strip_chars().replace("", None).name.map(partial(_as_we_spell, model))
        text = text.select(cells).filter(pl.any_horizontal(pl.all().is_not_null()))
        return _stored_replay(path, text, title, model)
    except pl.exceptions.PolarsError as error:
        raise _edited(path, str(error).partition("\n")[0][:200]) from None


def _as_we_spell(model: Model, column: str) -> str:
    """A program that saved the record again may have changed the letter case. A model's names have both."""
    column, unit = column.strip(), model.unit
    ours = [*_OWN_COLUMNS, *(_column_of(each.name) for each in unit.inputs)]
    ours += [f"out.{each.name}" for each in unit.output.fields]
    return (
        column
        if column in ours
        else {name.lower(): name for name in ours}.get(column.lower(), column.lower())
    )


def _stored_replay(path: Path, text: pl.LazyFrame, title: re.Match[str], model: Model) -> StoredReplay:
    unit, version, columns = model.unit, int(title[1]), text.collect_schema().names()
    inputs = {_column_of(field.name): field for field in unit.inputs}
    outputs = {f"out.{field.name}": field for field in unit.output.fields}
    unrecorded = [outputs.pop(name).name for name in list(outputs) if name not in columns]
    if absent := [name for name in inputs if name not in columns]:
        raise _foreign(path, f"it has no input {absent[0]}")
    if strange := [name for name in columns if name.startswith("out.") and name not in outputs]:
        raise _foreign(path, f"{model.name} has no output {strange[0].removeprefix('out.')}")
    if not outputs:
        raise _edited(path, "it has no answers")

    given = {"step": np.dtype(np.int64)} | dict.fromkeys(_FLAGS, np.dtype(np.bool_))
    given |= {name: field.type.dtype for name, field in inputs.items()}
    types = given | {name: field.type.dtype for name, field in outputs.items()}
    tuned = pl.col("parameters") if version > 1 else pl.lit(None, pl.String).alias("parameters")
    table = text.select(*(_typed(name, dtype) for name, dtype in types.items()), tuned).collect()
    count = int(title[3] or 0) if version > 1 else table.height
    if not count or table.height != count or not np.array_equal(table["step"], np.arange(count)):
        raise _edited(path, "steps are missing")
    answers = table.filter("compared")
    if any(table[name].has_nulls() for name in given) or any(answers[name].has_nulls() for name in outputs):
        raise _edited(path, "values are missing")

    sent = _records(table, list(inputs), wire_dtype(inputs.values()))
    if version == 1:  # it holds what was sent, and its node ran on zeros where that did not arrive
        sent[~table["received"].to_numpy()] = 0
    recorded, compared = (
        _records(table, list(outputs), wire_dtype(outputs.values())),
        table["compared"].to_numpy(),
    )
    starts = np.union1d([0], np.flatnonzero(table["cold"])).tolist()
    stretches = [
        Stretch(start, sent[start:stop], recorded[start:stop], compared[start:stop])
        for start, stop in pairwise([*starts, count])
    ]
    notes = ["This is a record: answers are also compared with the recorded ones."]
    if title[2] != model.hash:
        notes.append(f"It was made with model {title[2][:8].upper()}, and this is {model.short_hash}.")
    unchecked = {f"{name} against the record": f"{path.name} does not have it." for name in unrecorded}
    return StoredReplay(stretches, _changes(path, table), notes, unchecked)


def _typed(name: str, dtype: np.dtype[np.generic]) -> pl.Expr:
    if dtype == np.bool_:
        return pl.col(name).str.to_lowercase().replace_strict({"true": True, "false": False})
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Series(np.zeros(0, dtype)).dtype)


def _records(table: pl.DataFrame, columns: list[str], layout: np.dtype[np.void]) -> Records:
    records = np.zeros(table.height, layout)
    for name, column in zip(layout.names or (), columns, strict=True):
        records[name] = table[column].fill_null(strategy="zero").to_numpy()
    return records


def _changes(path: Path, table: pl.DataFrame) -> Changes:
    rows = table.select("step", "parameters").drop_nulls().iter_rows()
    try:
        return {step: dict(json.loads(text)) for step, text in rows}
    except (ValueError, TypeError, RecursionError):
        raise _edited(path, "its parameters are not JSON") from None


def _edited(path: Path, problem: str) -> InputError:
    return InputError(
        printable(f"{path} is a replay record that was changed or cut off: {problem}. Use the original.")
    )


def _foreign(path: Path, problem: str) -> InputError:
    return InputError(printable(f"{path} was changed, or is the record of another model: {problem}."))
