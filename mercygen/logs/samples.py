"""From a log's rows to gaze samples, by the rules of its format."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs import cells
from mercygen.logs.formats import Eye, Layout
from mercygen.logs.timeline import arrange, sample_rate, seconds
from mercygen.logs.trace import Flags, Indices, Reals, Trace, printable
from mercygen.project.tables.logs import Format, LogOptions

OTHER_STREAMS = "of other streams"
MOST_UNREADABLE = 0.05  # beyond this share, the column is the wrong one
STAND_INS = (0, -1, -99, -999, -9999, -32768, 9999, 32767, 65535, 1e8)  # what trackers write for no gaze
_MOST_SUMMARY_ROWS = 20  # below the table, such as its mean


@dataclass
class Rows:
    """A log's table as it was parsed, and what has been left out of it so far."""

    table: pl.DataFrame
    layout: Layout
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    container: str = ""  # the kind of file, where that says more than its columns do

    def drop(self, unwanted: Flags, reason: str) -> None:
        """Leave rows out, and count them."""
        if unwanted.any():
            self.dropped[reason] += int(unwanted.sum())
            self.table = self.table.filter(~unwanted)


def to_trace(rows: Rows, options: LogOptions, name: str, stem: str) -> Trace:
    """Clean `rows`, put them in order of time, and tell their recordings apart."""
    layout = rows.layout
    if layout.time is not None and layout.samples:
        rows.drop(rows.table[layout.time].is_null().to_numpy(), "without a time")
    for column, values in layout.samples.items():
        rows.drop(~cells.holds(rows.table[column], values), OTHER_STREAMS)
    clock = layout.time is not None and cells.is_clock(rows.table[layout.time])
    eyes = _read_gaze(rows, options, clock)
    if layout.format.skip_empty:
        empty = rows.table.select(pl.all_horizontal(pl.col(eye.axes[0]).is_null() for eye in eyes))
        rows.drop(empty.to_series().to_numpy(), OTHER_STREAMS)
    table = rows.table
    if table.height < 2:
        raise InputError(f"It has {'only one sample' if table.height else 'no samples'}.")

    if layout.time is None:
        t, origin = np.arange(table.height) / (options.log_rate or np.nan), 0.0
    else:
        t, origin = seconds(table[layout.time], ("ns",) if clock else layout.time_units, rows.notes)
    x, y = _merge_eyes([_gaze(table, eye, layout.format, rows.notes) for eye in eyes])
    groups, titles = _recordings(table, layout.recording, stem)
    order, recordings = arrange(
        t, x, groups, titles, options.max_gap, layout.format.stray, rows.dropped, rows.notes
    )
    t, x, y = t[order], x[order], y[order]
    if np.isnan(x).all():
        raise InputError(f"All of its {len(x):,} samples are lost (gaze read from {eyes[0].axes[0]!r}).")
    label = oscillation = None
    if layout.label is not None:
        label, oscillation = cells.labels(table[layout.label], rows.notes)
        label, oscillation = label[order], oscillation[order]
    return Trace(
        name,
        t,
        x,
        y,
        sample_rate(t, recordings.values(), rows.dropped),
        label,
        recordings,
        origin,
        rows.container or layout.format.title,
        _roles(layout, eyes, options),
        dict(+rows.dropped),
        tuple(rows.notes),
        options.tolerance,
        oscillation,
    )


def _roles(layout: Layout, eyes: list[Eye], options: LogOptions) -> dict[str, str]:
    roles = {
        "t": [layout.time or f"row / {options.log_rate:g} Hz"],
        **dict(zip("xyz", map(list, zip(*(eye.axes for eye in eyes), strict=True)), strict=False)),
        "valid": [name for eye in eyes for name in eye.flags],
        "label": [layout.label] if layout.label else [],
    }
    return {role: " + ".join(dict.fromkeys(names)) for role, names in roles.items() if names}


def _read_gaze(rows: Rows, options: LogOptions, clock: bool) -> list[Eye]:
    """Turn text into numbers, choose the gaze columns, and drop the rows that cannot be read."""
    time, written = rows.layout.time, rows.table
    if time is not None and clock:
        rows.table = written.with_columns(cells.nanoseconds(written[time]).alias(time))
    columns = (rows.table[name] for name in rows.layout.numbers)
    texts = [column.cast(pl.String) for column in columns if not column.dtype.is_numeric()]
    mark = options.decimal or (cells.decimal_mark(texts) if texts else None)
    bad = {}
    for column in texts:
        values, bad[column.name] = cells.numbers(column, mark)
        rows.table = rows.table.with_columns(values)
        if column.name != time:
            _check_readable(column, bad[column.name].to_numpy(), "a number")
    eyes = _choose_gaze(rows)
    if time is None:  # rows are the clock, so each keeps its place
        return eyes

    timeless = ~np.isfinite(np.asarray(rows.table[time].to_numpy(), np.float64))
    if timeless.any():
        misread = timeless & rows.table[eyes[0].axes[0]].is_not_null().to_numpy()
        if not timeless.all() and timeless[::-1].argmin() <= _MOST_SUMMARY_ROWS:
            misread[len(misread) - timeless[::-1].argmin() :] = False
        _check_readable(written[time], misread, "a time")
    rows.drop(timeless, "without a time")
    if unreadable := [bad[axis].to_numpy() for eye in eyes for axis in eye.axes if axis in bad]:
        rows.drop(np.any(unreadable, axis=0)[~timeless], "unreadable")
    return eyes


def _check_readable(column: pl.Series, bad: Flags, meant: str) -> None:
    if bad.sum() > max(2, MOST_UNREADABLE * len(bad)):
        example = str(column[int(bad.argmax())] or "")[:40]
        raise InputError(
            f"{bad.sum():,} cells of the column {column.name!r} are not {meant}, such as {example!r}. "
            "Name the right columns with --time, --x and --y."
        )


def _choose_gaze(rows: Rows) -> list[Eye]:
    """The first alternative that holds anything: an uncalibrated tracker fills its gaze with zeros."""

    def filled(eye: Eye) -> bool:
        return any(bool((rows.table[axis].cast(pl.Float64).fill_nan(0) != 0).any()) for axis in eye.axes)

    choices = rows.layout.gaze
    if len(choices) > 1 or len(choices[0]) > 1:
        for choice in choices:
            if eyes := list(filter(filled, choice)):
                if choice is not choices[0]:
                    rows.notes.append(f"{choices[0][0].axes[0]} holds no gaze")
                return eyes
    return choices[0]


def _gaze(table: pl.DataFrame, eye: Eye, form: Format, notes: list[str]) -> tuple[Reals, Reals]:
    def reals(name: str) -> Reals:
        return np.asarray(table[name].to_numpy(), np.float64)

    x, y, *depth = map(reals, eye.axes)
    good = np.isfinite(x) & np.isfinite(y)
    lost_at = form.lost_at
    if lost_at is None and not (eye.flags or depth):
        lost_at = _stand_in(x, y, notes)
    if lost_at is not None:
        good &= (x != lost_at) | (y != lost_at)
    for name in eye.valid:
        good &= cells.is_true(table[name])
    for name, least in eye.minimum.items():
        good &= reals(name) >= least
    for name, most in eye.maximum.items():
        good &= reals(name) <= most
    for name, values in eye.lost_when.items():
        good &= ~cells.holds(table[name], values)
    for z in depth:
        good &= np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
        # Heading is measured from the end of the z axis that the driver faces, so it never wraps around.
        ahead = -z if np.sign(z[good]).sum() < 0 else z
        x, y = np.arctan2(x, ahead), np.arctan2(y, np.hypot(x, z))
    lost = np.flatnonzero(~good)
    x, y = (np.require(axis, requirements="W") for axis in (x, y))
    x[lost] = y[lost] = np.nan
    if form.radians and good.any() and np.pi < np.ptp(x[good].clip(-10, 10)) <= 2.001 * np.pi:
        # Where straight ahead is near half a turn, the heading jumps between its two ends.
        usual = np.angle(np.exp(1j * x[good]).sum())
        x = x + 2 * np.pi * np.rint((usual - x) / (2 * np.pi))
    return x, y


def _stand_in(x: Reals, y: Reals, notes: list[str]) -> float | None:
    """A point such as 0,0 stands for no gaze if the gaze always leaps to it and from it."""
    diagonal = x[x == y]
    for value in np.intersect1d(diagonal, STAND_INS) if len(diagonal) else ():
        there = (x == value) & (y == value)
        with np.errstate(all="ignore"):
            moves = np.hypot(np.diff(x), np.diff(y))
        known = np.isfinite(moves)
        leaps, others = moves[known & (there[1:] != there[:-1])], moves[known & ~there[1:] & ~there[:-1]]
        if len(leaps) and len(others) >= 10 and np.quantile(leaps, 0.1) / 10 > np.median(others) > 0:
            notes.append(
                f"{there.sum():,} samples at {value:g},{value:g} taken as lost (--lost-at nan keeps them)"
            )
            return float(value)
    return None


def _merge_eyes(eyes: list[tuple[Reals, Reals]]) -> tuple[Reals, Reals]:
    """The point between the eyes. While one is lost it keeps its offset from the other, so it never jumps."""
    if len(eyes) == 1:
        return eyes[0]

    def between(left: Reals, right: Reals) -> Reals:
        half = right / 2 - left / 2
        both = np.flatnonzero(~np.isnan(half))
        half = np.interp(np.arange(len(half)), both, half[both]) if len(both) else np.zeros(len(half))
        return np.where(np.isnan(left), right - half, left + half)

    (left_x, left_y), (right_x, right_y) = eyes
    return between(left_x, right_x), between(left_y, right_y)


def _recordings(table: pl.DataFrame, columns: tuple[str, ...], stem: str) -> tuple[Indices | None, list[str]]:
    """The number of each row's recording, if there are several, and their names."""
    parts = [
        table[name].cast(pl.String).str.strip_chars().replace("", None).forward_fill().backward_fill()
        for name in columns
    ]
    parts = [part for part in parts if part.n_unique() > 1]
    if not parts:
        return None, [stem]
    keys = pl.select(pl.concat_str(parts, separator=" ")).to_series()
    titles = keys.unique(maintain_order=True)
    return keys.cast(pl.Enum(titles)).to_physical().to_numpy().astype(np.intp), [*map(printable, titles)]
