"""A log's times: their unit, their order, the recordings that they fall into, and their rate."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs.options import MAX_RECORDINGS, TICKS_PER_SECOND, USUAL_UNITS
from mercygen.logs.trace import Flags, Indices, Reals
from mercygen.project.tables.logs import TimeUnit

RESTART = 1.0  # seconds; a clock that goes back by more has started again
CALENDAR = 1e8  # seconds; a clock beyond this counts from a date
REPEATED = "with a repeated time"

_LATEST = 1e30
_TRACKER_RATES = (9.5, 2200.0)  # less than a factor of 1000 apart, so that only one unit can fit
_POSSIBLE_RATES = (0.99, 20_200.0)
_WINDOWS_DATES = (1e17, 7e17)  # today in 100 ns, from the year 1601 or the year 1


def seconds(column: pl.Series, units: tuple[TimeUnit, ...], notes: list[str]) -> tuple[Reals, float]:
    """The times in seconds, and the calendar time that was taken off them."""
    ticks = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64).to_numpy()
    if column.dtype.is_float() and max(-ticks.min(), ticks.max()) > _LATEST:
        ticks = ticks.clip(-_LATEST, _LATEST)
    unit = units[0] if len(units) == 1 else _unit_from_steps(ticks, column.name, units)
    if len(units) != 1 and unit != "s":
        notes.append(f"times taken as {unit} from their spacing (--time-unit overrides)")
    per_second = TICKS_PER_SECOND[unit]
    # The first time that is not a wild one.
    early = ticks[:5]
    first = early[np.abs(early - np.sort(early)[len(early) // 2]) <= 60 * per_second][0]
    origin = first if abs(first / per_second) > CALENDAR else 0
    return (ticks - origin if origin else ticks) / per_second, float(origin / per_second)


def _unit_from_steps(ticks: Reals, name: str, units: tuple[TimeUnit, ...]) -> TimeUnit:
    steps = np.diff(ticks[:2000])
    if np.count_nonzero(steps < 0) > len(steps) / 5:
        steps = np.diff(np.sort(ticks))
    if not (steps > 0).any():
        raise InputError(
            f"The times in {name!r} do not advance. Name another column with --time, or give --log-rate."
        )
    steps = steps[steps > 0]
    # Rows that were stamped on arrival come in bursts, so a few are taken together.
    step = _median(steps[: len(steps) // 12 * 12].reshape(-1, 12).mean(axis=1) if len(steps) > 60 else steps)
    start = _median(ticks[:5])
    if not units and _WINDOWS_DATES[0] < start < _WINDOWS_DATES[1]:
        units = ("100ns",)
    slowest, fastest = _TRACKER_RATES
    # Steps of 1 are as likely to count frames as milliseconds, unless they count from a date.
    if units or _median(steps) != 1 or start > 1000 * CALENDAR:
        for unit in units or USUAL_UNITS:
            if (2.5 if unit == "s" else slowest) <= TICKS_PER_SECOND[unit] / step <= fastest:
                return unit
    raise InputError(
        f"The unit of {name!r} cannot be told from its steps of {step:g}. "
        "Give --time-unit, or --log-rate if it counts frames."
    )


def arrange(
    t: Reals,
    x: Reals,
    groups: Indices | None,
    titles: list[str],
    max_gap: float,
    stray: float,
    dropped: Counter[str],
    notes: list[str],
) -> tuple[Indices | slice, dict[str, slice]]:
    """The rows to keep, in order, and each recording's part of them. `dropped` counts the rest."""
    steps = np.diff(t)
    if groups is None and not stray and steps.min() > 0 and steps.max() <= min(max_gap, RESTART):
        return slice(None), {titles[0]: slice(0, len(t))}

    def keep(wanted: Flags, reason: str) -> Indices:
        dropped[reason] += len(wanted) - int(wanted.sum())
        return order[wanted]

    def breaks(restarts: Flags | None = None) -> Flags:
        """Between which neighbours a recording ends. Once in order, every step back is a restart."""
        steps = np.diff(t[order])
        ends: Flags = (steps > max_gap) | (np.diff(group[order]) != 0)
        return ends | (steps <= 0 if restarts is None else restarts)

    lost = np.isnan(x)
    group = np.zeros(len(t), np.intp) if groups is None else groups
    order = np.argsort(group, kind="stable")
    if np.count_nonzero(np.diff(t[order]) < -RESTART) > max(2, len(t) / 5):  # sorted by another column
        order = np.lexsort((t, group))
        notes.append("rows sorted by time")
    order = keep(~_wild(t[order]), "with a wild time")

    part = np.r_[0, np.cumsum(breaks(_restarts(t[order])))]
    if late := np.count_nonzero((np.diff(t[order]) < 0) & (np.diff(part) == 0)):
        notes.append(f"{late:,} rows put back in order of time")
    # Of rows with the same time, the first that has gaze is kept.
    if (np.diff(t[order]) <= 0)[np.diff(part) == 0].any():
        order = order[np.lexsort((lost[order], t[order], part))]
    first = np.r_[True, (np.diff(t[order]) != 0) | (np.diff(part) != 0)]
    _check_one_gaze(x[order], first)
    order = keep(first, REPEATED)
    if stray:
        order = keep(~_strays(t[order], lost[order], stray), "stray among good samples")

    edges = np.r_[True, breaks(), True]
    order = keep(~(edges[:-1] & edges[1:]), "with a wild time")
    if not len(order):
        raise InputError(
            f"No two of its times are different and within {max_gap:g} s. Check --time and --time-unit."
        )
    starts = np.flatnonzero(np.r_[True, breaks()])
    if len(starts) > MAX_RECORDINGS:
        raise InputError(f"It falls into {len(starts):,} recordings, and the limit is {MAX_RECORDINGS:,}.")
    recordings: dict[str, slice] = {}
    seen: Counter[str] = Counter()
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(order)], strict=True):
        name = title = titles[group[order[start]]]
        while name in recordings:
            seen[title] += 1
            name = f"{title} ({seen[title] + 1})"
        recordings[name] = slice(start, stop)
    return order, recordings


def _wild(t: Reals) -> Flags:
    """Times far from both their neighbours, which are close to each other."""
    wild = np.zeros(len(t), bool)
    far = np.abs(np.diff(t)) > RESTART
    wild[1:-1] = far[:-1] & far[1:] & (np.abs(t[2:] - t[:-2]) <= RESTART)
    return wild


def _restarts(t: Reals) -> Flags:
    """Where the clock goes far back, or, after a short trial, back to its first time to run on from there."""
    steps: Reals = np.diff(t)
    if not (steps > 0).any():
        return steps < -RESTART
    usual = _median(steps[steps > 0])
    again: Flags = (steps < -5 * usual) & (t[1:] < t[0] + usual) & (np.r_[steps[1:], np.inf] < 2 * usual)
    return (steps < -RESTART) | again


def _check_one_gaze(x: Reals, first: Flags) -> None:
    """Rows that share their times, yet differ more than from one time to the next, are of several eyes."""
    if np.count_nonzero(~first) < max(10, len(x) / 3):
        return
    with np.errstate(over="ignore"):
        within, between = np.abs(np.diff(x))[~first[1:]], np.abs(np.diff(x[first]))
    within, between = (moves[~np.isnan(moves)] for moves in (within, between))
    if len(within) and len(between) and _median(within) / 2 > _median(between):
        raise InputError(
            "It has several rows for each time, with different gaze. "
            "Name the column that tells their eyes or people apart with --recording."
        )


def _strays(t: Reals, lost: Flags, within: float) -> Flags:
    """Lost rows so close to a good one that they cannot be samples."""
    close = np.abs(np.diff(t)) <= within * (1 + 1e-6)
    beside_good: Flags = np.r_[False, close & ~lost[:-1]] | np.r_[close & ~lost[1:], False]
    return lost & beside_good


def sample_rate(t: Reals, recordings: Iterable[slice], dropped: Counter[str]) -> float:
    """Samples per second. A rate that no tracker has means that the times were misread."""
    steps = [np.diff(t[rows]) for rows in recordings]
    rate = round(1 / period(np.concatenate(steps) if len(steps) > 1 else steps[0]), 6)
    if dropped[REPEATED] > len(t) and rate < 20:
        raise InputError(
            "Most of its times repeat, as if they were rounded. Name a finer --time, or give --log-rate."
        )
    if not _POSSIBLE_RATES[0] <= rate <= _POSSIBLE_RATES[1]:
        raise InputError(
            f"Its times give {rate:.3g} samples a second, which no tracker does. Check --time-unit."
        )
    return rate


def period(steps: Reals) -> float:
    """The mean time between samples. The median would give 333 Hz for 300 Hz in whole milliseconds."""
    if steps.max() < 1.5 * steps.min():
        return float(steps.mean())
    skipped = skips(steps, _median(steps))
    # Many long steps, all alike, are not missing rows but the tracker's rhythm, as in 4, 4, 4, 8 ms.
    long = steps[skipped]
    if len(long) > max(10, len(steps) / 5) and np.mean(long > 1.3 * _median(long)) < 0.1:
        skipped = steps > 1.3 * _median(long)
    return float(steps[~skipped].mean())


def skips(steps: Reals, usual: float) -> Flags:
    """The steps that pass over missing rows. A row that is only late has a short step beside its long one."""
    around: Reals = np.r_[usual, steps, usual]
    shorter: Reals = np.minimum(around[:-2], around[2:]).clip(max=usual)
    return steps + shorter > 2.5 * usual


def _median(values: Reals) -> float:
    return float(np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2])
