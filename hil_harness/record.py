"""The record of a replay: a CSV table of what was sent and received, which replays to the same bits."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.exports.node import wire_dtype
from mercygen.files import replacing
from mercygen.hil_harness.judge import Block
from mercygen.hil_harness.stimulus import Stretch
from mercygen.language.model import Model
from mercygen.logs.options import MAX_BYTES
from mercygen.logs.trace import printable

FORMAT_VERSION = 1
_TITLE = re.compile(rb"# mercygen replay record version (\d+) model ([0-9a-f]+)")
_HEADER = re.compile(rb'\bcompared"? *([,;\t])', re.IGNORECASE)


@contextmanager
def recording_to(path: Path, model: Model) -> Iterator[Callable[[Block], None]]:
    """Blocks go to disk as they come. A run that sent nothing leaves an earlier record alone."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.write(f"# mercygen replay record version {FORMAT_VERSION} model {model.hash}\n".encode())
        yield lambda block: _table(block, model.unit.rate).write_csv(
            stream, include_header=not block.facts["step"][0]
        )


def _table(block: Block, rate: float) -> pl.DataFrame:
    facts = block.facts
    sent = {
        "step": facts["step"],
        "t": np.round(facts["step"] / rate, 9),
        **{name: block.inputs[name] for name in block.inputs.dtype.names or ()},
        "received": facts["received"],
        "cold": facts["cold"],
        "compared": block.answered & facts["followed"],
        "lateness_ns": np.where(facts["due"] < 0, 0, facts["sent"] - facts["due"]),
    }
    answers = {
        "round_trip_ns": facts["answered"] - facts["sent"],
        "step_ns": facts["step_time"],
        **{f"out.{name}": block.outputs[name] for name in block.outputs.dtype.names or ()},
    }
    findings = np.full(len(facts), "", object)
    for name, counts in block.findings.items():
        findings[counts > 0] += f" {name}"
    unanswered = np.flatnonzero(~block.answered)
    return pl.DataFrame(
        [pl.Series(name, values.copy()) for name, values in sent.items()]
        + [pl.Series(name, values.copy()).scatter(unanswered, None) for name, values in answers.items()]
        + [pl.Series("findings", [text[1:] or None for text in findings], pl.String)]
    )


def read_record(path: Path, model: Model) -> list[Stretch] | None:
    """What the device received and answered, or None if the file is not a record."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        head = stream.read(4096)
    if (title := _TITLE.search(head)) is None:
        return None
    if int(title[1]) != FORMAT_VERSION:
        raise InputError(
            f"{path} is a record of version {int(title[1])}; this mercygen reads {FORMAT_VERSION}."
        )
    if title[2].decode() != model.hash:
        raise InputError(
            f"{path} is a record of model {title[2][:8].decode().upper()}, not {model.short_hash}. "
            "Replay it with the code or the settings that made it."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB.")

    layout = wire_dtype(model.unit.output.fields)
    types = {"step": np.dtype(np.int64)} | {field.name: field.type.dtype for field in model.unit.inputs}
    types |= dict.fromkeys(("received", "cold", "compared"), np.dtype(np.bool_))
    answers = {f"out.{field.name}": field.type.dtype for field in model.unit.output.fields}
    schema = {name: pl.Series(np.zeros(0, dtype)).dtype for name, dtype in (types | answers).items()}
    table = _read_table(path, head, schema)
    if table.is_empty() or not np.array_equal(table["step"], np.arange(table.height)):
        raise _edited(path, "steps are missing")
    if any(table[name].has_nulls() for name in types) or any(table.filter("compared").null_count().row(0)):
        raise _edited(path, "values are missing")

    recorded = np.zeros(table.height, layout)
    for name, column in zip(layout.names or (), answers, strict=True):
        recorded[name] = table[column].fill_null(strategy="zero").to_numpy()
    seen, compared = (table["valid"] & table["received"]).to_numpy(), table["compared"].to_numpy()
    x, y = (np.where(seen, table[name].to_numpy(), np.nan) for name in "xy")
    starts = np.union1d([0], np.flatnonzero(table["cold"])).tolist()
    return [
        Stretch(start, x[start:stop], y[start:stop], recorded[start:stop], compared[start:stop])
        for start, stop in pairwise([*starts, table.height])
    ]


def _read_table(path: Path, head: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    if (header := _HEADER.search(head)) is None:
        raise _edited(path, "it has no header")
    skipped = head.count(b"\n", 0, header.start())
    try:
        text = pl.scan_csv(
            path, separator=header[1].decode(), skip_lines=skipped, infer_schema=False, glob=False
        )
        names = {name.strip().lower(): name for name in text.collect_schema()}
        columns = []
        for name, dtype in schema.items():
            cells = pl.col(names.get(name.lower(), name)).str.strip_chars().replace("", None).alias(name)
            if dtype == pl.Boolean:
                cells = cells.str.to_lowercase().replace_strict({"true": True, "false": False})
            columns.append(cells.cast(dtype))
        return text.select(columns).filter(pl.any_horizontal(pl.all().is_not_null())).collect()
    except pl.exceptions.PolarsError as error:
        raise _edited(path, str(error).partition("\n")[0][:200]) from None


def _edited(path: Path, problem: str) -> InputError:
    return InputError(
        printable(f"{path} is a replay record that was changed or cut off: {problem}. Use the original.")
    )
