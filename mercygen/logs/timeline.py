"""A log's times: their order, the recordings that they fall into, and their rate."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from mercygen.errors import InputError
from mercygen.logs.options import MAX_RECORDINGS
from mercygen.logs.trace import Flags, Indices, Reals

RESTART = 1.0  # seconds; a clock that goes back by more has started again
REPEATED = "with a repeated time"

_POSSIBLE_RATES = (0.99, 20_200.0)
_CAMERA_RATES = (10, 15, 20, 25, 30, 40, 50, 60, 90, 100, 120)
_LONGEST_BURST = 0.2  # seconds between deliveries
_NUDGE = 1e-7  # seconds that keep the rows of a burst apart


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
    """The rows to keep, in order, and each recording's part of them. `dropped` counts the rest.

    Rows that were stamped in one burst keep their order, for which their times in `t` are nudged.
    """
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
    t[order] = _part_bursts(t[order], x[order], group[order])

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
            f"No two of its times are different and within {max_gap:g} s. "
            "Check --time and --time-unit, or give --log-rate."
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


def _part_bursts(t: Reals, x: Reals, group: Indices) -> Reals:
    """Rows that were stamped on arrival can share a time, or be a little out of order, and yet be frames."""
    steps = np.diff(t)
    if len(steps) < 24 or steps.min() > 0:
        return t
    usual = _usual(steps)
    follows = np.r_[False, (np.abs(steps) < usual / 2) & (np.diff(group) == 0)]
    tied = follows & np.r_[False, steps <= 0]
    starts = np.flatnonzero(~follows)
    if not tied.any() or len(starts) < 3:
        return t
    burst = np.cumsum(~follows) - 1
    with np.errstate(over="ignore", invalid="ignore"):
        moves = np.r_[np.nan, np.abs(np.diff(x))]

    if np.count_nonzero(tied) > len(t) / 10:
        # Copies of a row do not move, and a second eye is further off than the next frame.
        within, between = (each[~np.isnan(each)] for each in (moves[tied], np.abs(np.diff(x[starts]))))
        frames = len(within) and len(between) and within.any() and _median(within) <= 1.2 * _median(between)
        frames = frames and np.mean(within > 0) > np.mean(between > 0) / 5
        chosen = tied & bool(frames and _median(np.diff(t[starts])) < _LONGEST_BURST)
    else:
        # On a steady clock, late frames leave room around them, and a repeated row leaves none.
        around = np.r_[t[0] - usual, t[starts], t[-1] + usual]
        roomy = around[2:] - around[:-2] > (np.bincount(burst) + 0.5) * usual
        jittery = np.mean(np.abs(steps - usual) > usual / 4) > 0.2
        chosen = tied & (moves > 0) & (jittery | roomy[burst])
    parted = np.isin(burst, burst[chosen])
    return np.where(parted, t[starts][burst] + _NUDGE * (np.arange(len(t)) - starts[burst]), t)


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
    """The time from frame to frame, through jitter, bursts and missing rows."""
    if steps.max() < 1.5 * steps.min():
        return float(steps.mean())
    usual = _median(steps)
    frames = np.rint(steps / usual)
    # Many long steps, all alike, are not missing rows but the tracker's rhythm, as in 4, 4, 4, 8 ms.
    long = steps[frames > 1]
    rhythm = len(long) > max(10, len(steps) / 5.5) and np.mean(long > 1.3 * _median(long)) < 0.1
    near = (frames > 0) & (frames < 10) & (np.abs(steps - frames * usual) < usual / 4)
    if not rhythm and near.mean() > 0.97 and usual > _usual(steps) / 3:
        return float(steps[frames < 10].sum() / frames[frames < 10].sum())
    slopes = _slopes(steps)
    mean = _median(slopes)
    if rhythm:
        return mean
    if (ratio := _frames_per_row(steps / mean)) > 1:
        return mean / ratio
    # Where stamps hide which rows are missing, their uneven count still shows that some are.
    uneven = len(slopes) > 3 and np.abs(slopes / mean - 1).mean() > 0.003
    return next((1 / rate for rate in _CAMERA_RATES if uneven and 1 < rate * mean < 1.05), mean)


def _usual(steps: Reals) -> float:
    """Roughly the time from row to row. Rows come in bursts, so dozens are taken together."""
    if len(steps) < 24:
        return _median(steps)
    block = 12 * max(1, int(len(steps) ** 0.5) // 12)
    steps = np.where(np.abs(steps) < _LONGEST_BURST, steps, _median(steps))
    return _median(steps[: len(steps) // block * block].reshape(-1, block).mean(axis=1))


def _slopes(steps: Reals) -> Reals:
    """The slopes of lines fitted to the times, some seconds at once, with silences left out."""
    usual = _usual(steps)
    steps = steps[steps < max(_LONGEST_BURST, 3 * usual)]
    width = min(len(steps), max(240, int(4 / max(usual, 1e-5))))
    # A least-squares slope is a mean of the steps, weighted by a parabola.
    weights = np.arange(1.0, width + 1) * np.arange(width, 0.0, -1)
    windows = steps[: len(steps) // width * width].reshape(-1, width)
    slopes: Reals = (windows * weights).sum(axis=1) / weights.sum()
    return slopes


def _frames_per_row(steps: Reals) -> float:
    """Over 1 where rows are missing from a jittery clock. Its rate is then a line in their spectrum."""
    fine, size = 8, 1 << 15
    t = np.cumsum(steps[:1000])
    t = t[t < size / fine / 4]
    spectrum = np.fft.rfft(np.bincount(np.rint(t * fine).astype(np.intp), minlength=1), size)
    lowest = int(0.99 * size / fine)
    line = lowest + int(np.abs(spectrum[lowest : int(1.3 * size / fine)]).argmax())
    ratio = line * fine / size
    if ratio < 1.002 or abs(spectrum[line]) <= max(len(t) / 4, 4 * len(t) ** 0.5):
        return 1.0
    # Bursts have lines too, but put several rows into one frame.
    frames = np.rint(t * ratio + np.angle(spectrum[line]) / (2 * np.pi))
    return ratio if np.mean(np.diff(frames) > 0) > 0.9 else 1.0


def _median(values: Reals) -> float:
    return float(np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2])
