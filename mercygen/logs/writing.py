"""Result tables as CSV, Parquet or ASAM MDF4. The first column is the time and the last the recording."""

import glob
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import numpy as np
import polars as pl

from mercygen.errors import InputError, require_extra, unknown
from mercygen.files import replacing
from mercygen.logs.own_results import RECORDING

KINDS = ("csv", "parquet", "mf4")

# Zstandard, polars' default, saves a third of the size and takes over twice as long.
_PACKING: Final = "snappy"


def check_kind(kind: str) -> str:
    """A kind of table that can be written here."""
    if kind not in KINDS:
        raise unknown("kind of result file", kind, KINDS)
    if kind == "mf4":
        require_extra("asammdf", "vehicle")
    return kind


def write_table(table: pl.DataFrame, path: Path, metadata: dict[str, str] | None = None) -> None:
    """Replace `path`, whose suffix gives the kind. An `.arrow` file is a part, for `join_parts`."""
    with _writing(path) as scratch:
        match path.suffix.lower():
            case ".csv":
                table.with_columns(_as_text()).write_csv(scratch)
            case ".parquet":
                # Statistics let a reader skip recordings, which a log's own file has no use for.
                table.write_parquet(scratch, compression=_PACKING, statistics=False, metadata=metadata)
            case ".mf4":
                _write_mdf([table], scratch, metadata)
            case _:
                table.write_ipc(scratch)


def join_parts(parts: Sequence[Path], path: Path, metadata: dict[str, str] | None = None) -> None:
    """Replace `path` by one table of all the parts, which are never in memory together."""
    table = pl.scan_ipc([glob.escape(str(part)) for part in parts])
    with _writing(path) as scratch:
        match path.suffix.lower():
            case ".csv":
                table.with_columns(_as_text()).sink_csv(scratch)
            case ".parquet":
                table.sink_parquet(scratch, compression=_PACKING, metadata=metadata)
            case _:
                _write_mdf((pl.read_ipc(part.read_bytes()) for part in parts), scratch, metadata)


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """polars reports a full disk as an error of its own."""
    with replacing(path) as scratch:
        try:
            yield scratch
        except pl.exceptions.PolarsError as error:
            why = str(error).partition("\n")[0].rpartition(": ")[2]
            raise InputError(f"Cannot write {path}: {why}.") from None


def _as_text() -> pl.Expr:
    """A spreadsheet would run a name that starts like a formula."""
    name = pl.col(RECORDING)
    return pl.when(name.str.contains(r"^[=+\-@]")).then("'" + name).otherwise(name).alias(RECORDING)


def _write_mdf(tables: Iterable[pl.DataFrame], path: Path, metadata: dict[str, str] | None) -> None:
    """One channel group for each recording. Words are codes with a table of their texts."""
    from asammdf import MDF, Signal

    def signal(column: pl.Series, t: pl.Series) -> Signal:
        texts: dict[str, object] = {}
        for code, word in enumerate(column.dtype.categories if isinstance(column.dtype, pl.Enum) else ()):
            texts |= {f"val_{code}": code, f"text_{code}": word.encode()}
        return Signal(
            np.array(column.to_physical()), t.to_numpy(), name=column.name, conversion=texts or None
        )

    with MDF(version="4.10") as mdf, path.open("w+b") as stream:
        for table in tables:
            for part in table.partition_by(RECORDING):
                t, *columns, names = part
                mdf.append([signal(column, t) for column in columns], acq_name=names[0], common_timebase=True)
        mdf.header.description = json.dumps({key: json.loads(text) for key, text in (metadata or {}).items()})
        mdf.save(stream)
