"""The columns and signals other than gaze: each at its own times, shared out among the recordings."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs import cells
from mercygen.logs.clock import Clock
from mercygen.logs.formats import Formats
from mercygen.logs.rows import OTHER_STREAMS, SOURCE, Rows
from mercygen.logs.timeline import RESTART
from mercygen.logs.trace import Reals, Signal
from mercygen.project.tables.logs import LogOptions

Signals = dict[str, dict[str, Signal]]  # by recording, then by name

_ROW = "row of the log"


class Kept(NamedTuple):
    """The rows that became samples, in their final order."""

    table: pl.DataFrame
    t: Reals
    recordings: dict[str, slice]
    clock: Clock


@dataclass(frozen=True)
class Columns:
    """A table with all its rows: one that is no gaze sample may still hold another input."""

    table: pl.DataFrame

    @classmethod
    def set_aside(cls, rows: Rows) -> "Columns | None":
        """None if no input is a column. Rows that hold nothing but such inputs leave `rows`."""
        layout = rows.layout
        if rows.streams is not None or not layout.signals:
            return None
        rows.table = rows.table.with_row_index(_ROW)
        columns = cls(rows.table)
        filled = [rows.table[name].is_not_null().to_numpy() for name in layout.signals.values()]
        if layout.gaze and layout.time is not None:
            seen = np.any([rows.table[eye.axes[0]].is_not_null().to_numpy() for eye in layout.eyes], axis=0)
            # An input that never shares a row with gaze has rows of its own, which are not lost samples.
            if apart := [each for each in filled if not (each & seen).any()]:
                rows.drop(np.any(apart, axis=0), OTHER_STREAMS)
        return columns

    def read(self, kept: Kept, formats: Formats, rows: Rows) -> Signals:
        """A row that is no sample belongs to the recording of the sample above it."""
        layout, options = rows.layout, formats.options
        places = kept.table[_ROW].to_numpy()
        owners = pl.Series([None], dtype=pl.Int64).new_from_index(0, self.table.height)
        sizes = [part.stop - part.start for part in kept.recordings.values()]
        owners = owners.scatter(places, np.repeat(np.arange(len(sizes)), sizes))
        owner = owners.forward_fill().backward_fill().to_numpy()
        t = np.full(self.table.height, np.nan)
        if layout.time is not None and len(places) < len(t):
            ticks = _ticks(self.table[layout.time], options)
            timed = ticks.is_not_null() & ticks.cast(pl.Float64).is_finite()
            t[timed.to_numpy()] = kept.clock.seconds(ticks.filter(timed))
        t[places] = kept.t

        found: Signals = {title: {} for title in kept.recordings}
        for key, name in layout.signals.items():
            timed_cells = self.table[name].filter(np.isfinite(t))
            values = np.full(len(t), np.nan)
            values[np.isfinite(t)] = _values(timed_cells, formats.wanted.signals[key], options, rows.notes)
            known = np.flatnonzero(np.isfinite(values))
            known = known[np.lexsort((t[known], owner[known]))]
            edges = np.searchsorted(owner[known], np.arange(len(sizes) + 1))
            unit = re.search(r"[\[(](.+)[\])]\s*$", name)
            for number, title in enumerate(kept.recordings):
                own = known[edges[number] : edges[number + 1]]
                found[title][key] = Signal(t[own], values[own], unit[1] if unit else "")
        return found


def _ticks(column: pl.Series, options: LogOptions) -> pl.Series:
    if cells.is_clock(column):
        return cells.nanoseconds(column)
    if column.dtype.is_numeric():
        return column
    return cells.numbers(column, options.decimal or cells.decimal_mark([column]))[0]


def _values(column: pl.Series, choices: tuple[str, ...], options: LogOptions, notes: list[str]) -> Reals:
    """Numbers, flags, or the names of the input's values."""
    if not column.dtype.is_numeric():
        column = cells.coded(column, choices)
        values, bad = cells.numbers(column, options.decimal or cells.decimal_mark([column]))
        if bad.sum() > cells.MOST_UNREADABLE * (len(column) - column.null_count()):
            words = f", nor one of {', '.join(choices)}" if choices else ""
            example = column.filter(bad)[0][:40]
            raise InputError(f"The column {column.name!r} holds {example!r}, which is not a number{words}.")
        if bad.any():
            notes.append(f"{bad.sum():,} cells of {column.name!r} are unreadable")
        column = values
    return np.asarray(column.to_numpy(), np.float64)


def from_streams(kept: Kept, options: LogOptions, rows: Rows) -> Signals:
    """A recording takes a signal from its own bus or channel group, or else from the one that has most."""
    found: Signals = {title: {} for title in kept.recordings}
    for key, sources in (rows.streams or {}).items():
        fullest = max(sources, key=lambda source: len(sources[source].t))
        ordered = {source: _in_order(key, signal, kept.clock) for source, signal in sources.items()}
        for title, part in kept.recordings.items():
            source = kept.table[SOURCE][part.start]
            if source not in sources and len(sources) > 1 and part.start == 0:
                rows.notes.append(f"{key} is in {len(sources)} places, and is read from {fullest}")
            t, values, unit = ordered.get(source, ordered[fullest])
            start, end = kept.t[part][[0, -1]]
            # What was sent last before the recording still holds in it, and answers come after its end.
            first = max(0, int(np.searchsorted(t, start - options.max_gap)) - 1)
            last = np.searchsorted(t, end + options.max_gap, "right")
            found[title][key] = Signal(t[first:last], values[first:last], unit)
    return found


def _in_order(key: str, signal: Signal, clock: Clock) -> Signal:
    if np.diff(signal.t).min(initial=0) < -RESTART:
        raise InputError(f"The clock of {key} goes back, as in logs that were joined. Read them one by one.")
    order = np.argsort(signal.t, kind="stable")
    return Signal(clock.seconds(pl.Series(signal.t[order])), signal.values[order], signal.unit)
