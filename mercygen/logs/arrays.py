"""Logs that are tables already: Parquet, NumPy, and data frames."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs.formats import Formats
from mercygen.logs.options import check_rows, check_unpacked
from mercygen.logs.rows import Rows


def read_parquet(data: bytes, formats: Formats) -> Rows:
    """Only the columns that are needed are unpacked."""
    table = pl.scan_parquet(io.BytesIO(data))
    check_rows(table.select(pl.len()).collect().item())
    return read_frame(table, formats)


def read_numpy(data: bytes, formats: Formats) -> Rows:
    """An `.npy` or `.npz` file. Pickled objects are never loaded."""
    try:
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            if not all(member.filename.endswith(".npy") for member in members):
                raise InputError("It is an archive. Unpack it, and name the log in it.")
            check_unpacked(sum(member.file_size for member in members), len(data))
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except InputError:
        raise
    except Exception as error:  # NumPy and zipfile have no one exception for a damaged file
        raise InputError(f"Cannot read it as a NumPy file: {str(error)[:200]}") from None
    only = next(iter(arrays.values())) if isinstance(arrays, dict) and len(arrays) == 1 else arrays
    return read_frame(only, formats)


def read_frame(source: Any, formats: Formats) -> Rows:
    """A polars or pandas frame, a mapping of columns, or an array."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        layout = formats.require(source.collect_schema().names())
        return Rows(source.lazy().select(pl.selectors.by_name(layout.columns)).collect(), layout)
    columns = _columns(source, formats)
    layout = formats.require(list(columns))
    arrays = {name: np.asarray(columns[name]) for name in layout.columns}
    if len({array.shape for array in arrays.values()}) > 1 or any(
        array.ndim != 1 for array in arrays.values()
    ):
        raise InputError(f"The columns {', '.join(map(repr, arrays))} must be flat and of one length.")
    return Rows(pl.DataFrame({name: _series(array) for name, array in arrays.items()}), layout)


def _columns(source: Any, formats: Formats) -> dict[str, Any]:
    if hasattr(source, "reset_index"):  # pandas, whose times may be its index
        if source.index.dtype.kind in "mMf" and source.index.name is None and "time" not in source:
            source = source.rename_axis("time")
        source = source.reset_index(drop=source.index.names[0] in (None, *source.columns))
        return {str(name): column for name, column in source.items()}
    if isinstance(source, Mapping):
        return {str(name): column for name, column in source.items()}
    if not isinstance(source, np.ndarray):
        raise InputError(
            f"A log is a path, a data frame, a mapping of columns or an array, not {type(source).__name__}."
        )
    if source.dtype.names:
        return {name: source[name] for name in source.dtype.names}
    names = "xy" if formats.options.log_rate else "txy"
    if source.ndim == 2 and formats.options.x is not None:
        return {str(index + 1): column for index, column in enumerate(source.T[:1000])}
    if source.ndim == 2 and source.shape[1] == len(names):
        return dict(zip(names, source.T, strict=True))
    raise InputError(
        f"An array of shape {source.shape} is not the columns t, x, y. Give their numbers, such as "
        "--time 1 --x 2 --y 3, or --log-rate for x and y alone."
    )


def _series(array: np.ndarray[Any, Any]) -> pl.Series:
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[ns]"))
    if array.dtype.kind in "fiub":
        return pl.Series(array.astype(np.float64 if array.dtype.kind == "f" else np.int64, copy=False))
    return pl.Series(array.astype(str))
