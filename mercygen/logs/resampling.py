"""From a tracker's own times to one sample for each step of the model."""

import numpy as np

from mercygen.errors import InputError
from mercygen.logs.options import MAX_STEPS
from mercygen.logs.timeline import period, skips
from mercygen.logs.trace import Flags, Indices, Labels, Reals, Recording, Trace
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE

SAME_RATE = 0.005  # clocks within this share of each other count as one rate
LEAST_SACCADE = 0.010  # seconds of saccade that make a step one
_EXACT = 1e-6  # seconds


def resample(trace: Trace, rate: float, tolerance: float | None = None) -> list[Recording]:
    """The recordings of `trace` at `rate` steps per second.

    A recording that has this rate already keeps its values, one step to a row. Any other is interpolated
    linearly, across holes of up to twice `tolerance`. That is half a step unless given, or three quarters of
    the log's own period if that is longer. A step farther than that from every valid sample is lost.
    """
    if not rate > 0:
        raise InputError(f"The rate must be above 0, not {rate}.")
    if trace.duration * rate > MAX_STEPS:
        raise InputError(
            f"{trace.name}: {trace.duration / 3600:,.0f} hours at {rate:g} Hz "
            f"are over the limit of {MAX_STEPS:,} steps."
        )
    return [_resample(trace, name, rate, tolerance or trace.tolerance) for name in trace.recordings]


def _resample(trace: Trace, name: str, rate: float, tolerance: float | None) -> Recording:
    rows = trace.recordings[name]
    t, x, y = trace.t[rows], trace.x[rows], trace.y[rows]
    label = None if trace.label is None else trace.label[rows]
    gaps = np.diff(t)
    if max(gaps.max() - 1 / rate, 1 / rate - gaps.min()) < _EXACT:
        return Recording(name, t, x, y, label)

    own = period(gaps)
    if abs(own * rate - 1) < 0.1 and (placed := _place(t, rate)) is not None:
        steps, places = placed
        rows_at = np.full(len(steps), len(t))
        rows_at[places] = np.arange(len(t))
        label = None if label is None else np.append(label, NO_DECISION)[rows_at]
        return Recording(name, steps, np.append(x, np.nan)[rows_at], np.append(y, np.nan)[rows_at], label)

    steps = _grid(t[0], int((t[-1] - t[0] + _EXACT) * rate) + 1, rate)
    tolerance = tolerance or max(0.5 / rate, 0.75 * own)
    x, y = _interpolate(t, x, y, steps, tolerance, hold=min(tolerance, 0.25 / rate))
    if label is not None:
        oscillation = np.zeros(len(t), bool) if trace.oscillation is None else trace.oscillation[rows]
        label = _label_steps(t, label, oscillation, steps, own, rate)
    return Recording(name, steps, x, y, label)


def _grid(start: float, count: int, rate: float) -> Reals:
    return np.round(start + np.arange(count) / rate, 9)


def _place(t: Reals, rate: float) -> tuple[Reals, Indices] | None:
    """The steps' times and each row's step, if the rows keep the model's pace but for jitter and holes."""
    gaps = np.diff(t)
    skipped = np.flatnonzero(skips(gaps, 1 / rate))
    advance = np.ones(len(gaps), np.intp)
    advance[skipped] = np.rint(gaps[skipped] * rate)
    # Jitter can put a hole's length out by one, or fake a hole. Where all rows fit one grid, that decides.
    phase = np.angle(np.exp(2j * np.pi * rate * (t - t[0])).sum()) / (2 * np.pi)
    places = np.rint((t - t[0]) * rate - phase).astype(np.intp)
    if np.diff(places).min() < 1 or np.abs((t - t[0]) * rate - phase - places).max() > 0.45:
        places = np.r_[0, np.cumsum(advance)]
    places -= places[0]

    count = int(places[-1]) + 1
    drift = abs((t[-1] - t[0]) * rate - places[-1])
    # With a clock a little fast or slow, the steps follow the log's times.
    steps = _grid(t[0], count, rate if drift < 1 else places[-1] / (t[-1] - t[0]))
    if drift > 0.9 + SAME_RATE * count or np.abs(steps[places] - t).max() * rate > 2:
        return None
    return steps, places


def _interpolate(
    t: Reals, x: Reals, y: Reals, steps: Reals, tolerance: float, hold: float
) -> tuple[Reals, Reals]:
    """Beside a longer hole, a step takes a sample within `hold`. One farther off would fake a speed."""
    valid = ~np.isnan(x)
    known = np.r_[-np.inf, t[valid], np.inf]
    after = np.searchsorted(known, steps)
    since, until = steps - known[after - 1], known[after] - steps
    nearest = np.minimum(since, until)
    between = (since + until <= 2 * tolerance + _EXACT) & (nearest > _EXACT)
    start = np.where(between | (since < until), after - 1, after)
    start[~between & (nearest > hold + _EXACT)] = 0
    share = since[between] / (since + until)[between]

    def along(values: Reals) -> Reals:
        values = np.r_[np.nan, values[valid], np.nan]
        result: Reals = values[start]
        result[between] += share * (values[after[between]] - result[between])
        return result

    return along(x), along(y)


def _label_steps(
    t: Reals, label: Labels, oscillation: Flags, steps: Reals, own: float, rate: float
) -> Labels:
    """A label, of a sample or of a step, describes the interval that ends there."""
    covered = np.r_[0.0, np.diff(t)]
    covered[covered > 2.5 * own] = 0.0

    def time_in(flags: Flags) -> Reals:
        so_far: Reals = np.interp(steps, t, np.cumsum(covered * flags))
        return np.ediff1d(so_far, to_begin=0.0)

    undefined = time_in((label == NO_DECISION) & ~oscillation) > _EXACT
    saccade = time_in(label == SACCADE) >= min(LEAST_SACCADE, 0.5 / rate) - _EXACT
    fixation = time_in(label == FIXATION) >= 1 / rate - _EXACT
    return np.select([saccade & ~undefined, fixation], [SACCADE, FIXATION]).astype(np.uint8)
