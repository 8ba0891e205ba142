"""Reading a log."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from mercygen.logs.resampling import resample
from mercygen.logs.trace import Recording, Trace
from mercygen.settings import Settings


def read_log(source: Path | str, settings: Settings | None = None, **options: object) -> Trace:
    """Read a table with the columns t, x, y and perhaps label."""
    path = Path(source)
    table = pl.read_csv(path, schema_overrides=dict.fromkeys("txy", pl.Float64))
    t, x, y = (table[name].to_numpy() for name in "txy")
    label = None
    if "label" in table.columns:
        codes = {"fixation": 1, "pursuit": 1, "saccade": 2}
        label = table["label"].replace_strict(codes, default=0, return_dtype=pl.UInt8).to_numpy()
    rate = float(1 / np.median(np.diff(t)))
    return Trace(
        path.name, t, x, y, rate, label, {path.stem: slice(0, len(t))}, columns={c: c for c in "txy"}
    )


def load_recordings(path: Path | str, settings: Settings) -> tuple[Trace, list[Recording]]:
    """A log as it was read, and its recordings at the model's rate."""
    trace = read_log(path, settings)
    return trace, resample(trace, settings.rate)


def find_logs(paths: Iterable[Path | str]) -> list[Path]:
    """The files named, and the logs in the folders named."""
    return [
        log for path in map(Path, paths) for log in (sorted(path.rglob("*.csv")) if path.is_dir() else [path])
    ]
