"""From a log's rows to its samples: numbers, in order of time, with their recordings told apart."""

from dataclasses import replace

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs import cells, signals
from mercygen.logs.clock import Clock, find_clock
from mercygen.logs.direction import is_direction
from mercygen.logs.formats import Formats
from mercygen.logs.gaze import GazeReader
from mercygen.logs.header import listed
from mercygen.logs.layout import LIMITS, Eye, Layout
from mercygen.logs.rows import OTHER_STREAMS, Rows
from mercygen.logs.timeline import arrange, period, sample_rate
from mercygen.logs.trace import Indices, Reals, Trace, printable
from mercygen.project.tables.logs import LogOptions

_MOST_SUMMARY_ROWS = 20  # below the table, such as its mean


def to_trace(rows: Rows, formats: Formats, name: str, stem: str) -> Trace:
    """Clean `rows`, put them in order of time, and tell their recordings apart."""
    options, has_gaze = formats.options, formats.wanted.gaze
    rows.notes += rows.layout.notes
    _split_points(rows)
    columns = signals.Columns.set_aside(rows)
    layout = rows.layout
    if layout.time is not None and layout.samples:
        rows.drop(rows.table[layout.time].is_null().to_numpy(), "without a time")
    for column, values in layout.samples.items():
        rows.drop(~cells.holds(rows.table[column], values), OTHER_STREAMS)
    is_dated = layout.time is not None and cells.is_clock(rows.table[layout.time])
    eyes = _read_numbers(rows, options, is_dated)
    if layout.format.skip_empty and eyes:
        empty = rows.table.select(pl.all_horizontal(pl.col(eye.axes[0]).is_null() for eye in eyes))
        rows.drop(empty.to_series().to_numpy(), OTHER_STREAMS)
    table = rows.table
    if table.height < 2:
        raise InputError(f"It has {'only one sample' if table.height else 'no samples'}.")

    if layout.time is None:
        clock = Clock(options.log_rate or np.nan)
        t = clock.seconds(pl.Series(np.arange(table.height)))
    else:
        clock = find_clock(table[layout.time], ("ns",) if is_dated else layout.time_units, rows.notes)
        t = clock.seconds(table[layout.time])
    no_value = "is missing, not available or out of its range" if rows.container else "has no value"
    gaze = GazeReader(table, layout.format, rows.notes, no_value)
    x, y = gaze.read(eyes) if has_gaze else (np.full(len(t), np.nan),) * 2
    groups, titles = _recordings(table, layout.recording, stem)
    order, recordings = arrange(
        t, x, groups, titles, options.max_gap, layout.format.stray, rows.dropped, rows.notes
    )
    t, x, y = t[order], x[order], y[order]
    if has_gaze and np.isnan(x).all():
        causes = ", and ".join(f"{cause} in {n:,}" for cause, n in gaze.causes.most_common(2) if n)
        raise InputError(f"All of its {len(x):,} samples are lost: {causes}.")
    label = oscillation = None
    if layout.label is not None:
        label, oscillation = cells.labels(table[layout.label], rows.notes)
        label, oscillation = label[order], oscillation[order]
    roles = _roles(layout, eyes, gaze.undecided, options)
    _name_unused(rows, {name for names in roles.values() for name in names})
    others = {}
    if layout.signals:
        kept = signals.Kept(table[order], t, recordings, clock)
        others = columns.read(kept, formats, rows) if columns else signals.from_streams(kept, options, rows)
    return Trace(
        name,
        t,
        x,
        y,
        sample_rate(t, recordings.values(), rows.dropped) if has_gaze else _signal_rate(t, recordings),
        label,
        recordings,
        clock.origin,
        rows.container or layout.format.title,
        {role: " + ".join(names) for role, names in roles.items()},
        dict(+rows.dropped),
        tuple(rows.notes),
        options.tolerance,
        oscillation,
        None if gaze.direction is None else gaze.direction[order],
        not layout.format.degrees,
        others,
        has_gaze,
        rows.streams is not None,
    )


def _signal_rate(t: Reals, recordings: dict[str, slice]) -> float:
    """Unlike a tracker's, it may be anything."""
    return round(1 / period(np.concatenate([np.diff(t[rows]) for rows in recordings.values()])), 6)


def _roles(layout: Layout, eyes: list[Eye], undecided: set[str], options: LogOptions) -> dict[str, list[str]]:
    roles = {
        "t": [layout.time or f"row / {options.log_rate:g} Hz"],
        **{role: [eye.axes[i] for eye in eyes if i < len(eye.axes)] for i, role in enumerate("xyz")},
        "valid": [name for eye in eyes for name in eye.flags if name not in undecided],
        "label": [layout.label] if layout.label else [],
        **{role: [name] for role, name in layout.signals.items()},
    }
    return {role: list(dict.fromkeys(names)) for role, names in roles.items() if names}


def _name_unused(rows: Rows, used: set[str]) -> None:
    used |= set(rows.layout.recording)
    if unused := [name for name in rows.layout.qualities if name not in used]:
        rows.notes.append(f"not used: {listed(unused, 8)} (see --valid and --minimum)")


def _split_points(rows: Rows) -> None:
    """Give each axis its own column, where one cell holds the whole point."""

    def split(eye: Eye) -> Eye:
        if len(set(eye.axes)) > 1:
            return eye
        axes = tuple(f"{name}.{axis}" for name, axis in zip(eye.axes, "xyz", strict=False))
        parts = cells.coordinates(rows.table[eye.axes[0]], len(axes))
        rows.table = rows.table.with_columns(**dict(zip(axes, parts, strict=True)))
        return replace(eye, axes=axes)

    rows.layout = replace(rows.layout, gaze=[list(map(split, choice)) for choice in rows.layout.gaze])


def _read_numbers(rows: Rows, options: LogOptions, is_dated: bool) -> list[Eye]:
    """Turn text into numbers, choose the gaze columns, and drop the rows that cannot be read."""
    time, written = rows.layout.time, rows.table
    if time is not None and is_dated:
        rows.table = written.with_columns(cells.nanoseconds(written[time]).alias(time))
    columns = (rows.table[name] for name in replace(rows.layout, signals={}).numbers)
    texts = [column.cast(pl.String) for column in columns if not column.dtype.is_numeric()]
    mark = options.decimal or (cells.decimal_mark(texts) if texts else None)
    bad = {}
    for column in texts:
        values, bad[column.name] = cells.numbers(column, mark)
        rows.table = rows.table.with_columns(values)
    eyes = [_with_depth(eye, rows) for eye in _choose_gaze(rows)]
    # A column that cannot be read holds no gaze either, and must not pass the choice on in silence.
    examined = [*(rows.layout.gaze[0] if eyes else ()), *eyes]
    limited = [rule.column for eye in eyes for rule in eye.all_rules if rule.test in LIMITS]
    for column in texts:
        if column.name in limited or any(column.name in eye.axes for eye in examined):
            cells.check_readable(column, bad[column.name].to_numpy(), "a number")
    if time is None:  # rows are the clock, so each keeps its place
        return eyes

    timeless = ~np.isfinite(np.asarray(rows.table[time].to_numpy(), np.float64))
    if timeless.any():
        content = eyes[0].axes[0] if eyes else time
        misread = timeless & (rows.table if eyes else written)[content].is_not_null().to_numpy()
        if not timeless.all() and timeless[::-1].argmin() <= _MOST_SUMMARY_ROWS:
            misread[len(misread) - timeless[::-1].argmin() :] = False
        cells.check_readable(written[time], misread, "a time")
    rows.drop(timeless, "without a time")
    if unreadable := [bad[axis].to_numpy() for eye in eyes for axis in eye.axes if axis in bad]:
        rows.drop(np.any(unreadable, axis=0)[~timeless], "unreadable")
    return eyes


def _choose_gaze(rows: Rows) -> list[Eye]:
    """The first alternative that holds anything: an uncalibrated tracker fills its gaze with zeros."""

    def filled(eye: Eye) -> bool:
        return any(bool((rows.table[axis].cast(pl.Float64).fill_nan(0) != 0).any()) for axis in eye.axes)

    choices = rows.layout.gaze
    if len(rows.layout.eyes) > 1:
        for choice in choices:
            if eyes := list(filter(filled, choice)):
                if choice is not choices[0]:
                    rows.notes.append(f"{choices[0][0].axes[0]} holds no gaze")
                return eyes
    return choices[0] if choices else []


def _with_depth(eye: Eye, rows: Rows) -> Eye:
    """With a z that completes a direction, the gaze is that vector. Any other z is that of a point."""
    if eye.depth is None:
        return eye
    axes = (*eye.axes, eye.depth)
    vectors = np.column_stack([rows.table[axis].cast(pl.Float64).to_numpy() for axis in axes])
    if is_direction(vectors) or any(word in eye.depth.lower() for word in ("dir", "vec", "forward")):
        return replace(eye, axes=axes)
    rows.notes.append(
        f"not used: {eye.depth!r}, as x, y and z are no unit vector (--z makes them a direction)"
    )
    return eye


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
