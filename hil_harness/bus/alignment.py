"""Which step of the model each of a unit's frames shows. The frames do not say, so their values must."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mercygen.logs.trace import Flags, Indices, Reals

# What the path with the least cost avoids. One wrong frame is likelier than two slips back and forth.
_WRONG, _SLIP, _SLIP_IN_A_GAP, _AGE = 3.0, 1.0, 0.9, 1e-9
_MOST_OVERTAKEN = 0.45  # of the steps; a unit that renews its answer at every second step leaves out half


@dataclass(frozen=True)
class Expected:
    """What one message should say at each step, with a column for each of its outputs."""

    ready: Reals  # when the unit had all that the step depends on
    due: Reals  # when the answer is late
    low: Reals  # the raw values that pass; infinite where nothing is known
    high: Reals
    is_real: Flags  # for each column


@dataclass(frozen=True)
class Alignment:
    expected: Expected
    t: Reals  # of each frame
    shown: Indices  # its step: -1 before the first, and one past the last after it
    wrong: Flags  # for each frame and output
    period: float  # of a step
    stride: int  # the most steps from one frame to the next that the message's cycle time explains
    end: float  # when the rig stopped listening

    @cached_property
    def inside(self) -> Flags:
        return (self.shown >= 0) & (self.shown < len(self.expected.ready))

    @cached_property
    def firsts(self) -> Indices:
        """The frames that are the first to show their step."""
        return np.flatnonzero((np.diff(self.shown, prepend=-1) > 0) & self.inside)

    @cached_property
    def wrong_steps(self) -> Indices:
        return np.unique(self.shown[self.wrong.any(axis=1)])

    @cached_property
    def late_steps(self) -> Indices:
        steps = self.shown[self.firsts]
        return steps[self.t[self.firsts] > self.expected.due[steps]]

    @cached_property
    def latencies(self) -> Reals:
        """Of the steps that can be told from the one before, since only those show when they arrived."""
        steps = self.shown[self.firsts]
        telling = self._changes[steps].any(axis=1) & ~self.wrong[self.firsts].any(axis=1)
        return (self.t[self.firsts] - self.expected.ready[steps])[telling]

    @cached_property
    def missing_steps(self) -> Indices:
        """The steps that no frame shows, less those that a right unit may leave out."""
        due = self.expected.due + (self.stride - 1) * self.period
        steps = np.setdiff1d(np.flatnonzero(due < self.end), self.shown)
        following = np.searchsorted(self.shown, steps)
        if self.stride > 1:  # by design, it shows only some steps
            return steps[np.append(self.t, np.inf)[following] > due[steps]]
        # A unit may answer each frame of a slow camera, and one such frame can complete two steps.
        pauses = np.pad(np.diff(self.expected.ready), (1, 2))
        longest = np.maximum(1.1 * np.maximum(pauses[steps], pauses[steps + 1]), 1.5 * self.period)
        silent = np.diff(self.t, prepend=-np.inf, append=np.inf)[following] > longest
        return np.union1d(steps[silent], self._hidden(steps[~silent]))

    def by_step(self, raw: Reals, column: int) -> tuple[Reals, Flags]:
        """One output as the bus held it at each step, or NaN, and whether a frame was that step's own."""
        frames, steps = np.flatnonzero(~np.isnan(raw) & self.inside), np.arange(len(self.expected.ready))
        latest = np.searchsorted(self.shown[frames], steps, "right")
        values = np.r_[np.nan, raw[frames], np.nan]
        is_own = np.r_[-1, self.shown[frames]][latest] == steps
        # A page of a multiplexed message may have been put with the next step, where both have its value.
        following = values[latest + 1]
        fits = (self.expected.low[:, column] <= following) & (following <= self.expected.high[:, column])
        moved = (
            ~is_own & fits & np.isin(steps, self.shown) & (np.r_[self.shown[frames], -1][latest] == steps + 1)
        )
        held = np.where(steps <= self.shown.max(initial=-1), values[latest + moved], np.nan)
        return held, is_own | moved

    @cached_property
    def _changes(self) -> Flags:
        """For each step and one more, which outputs cannot be taken for those of the step before."""
        low, high = self.expected.low, self.expected.high
        none = np.zeros((1, low.shape[1]), np.bool_)
        return np.vstack([none, (low[1:] > high[:-1]) | (high[1:] < low[:-1]), none])

    def _hidden(self, overtaken: Indices) -> Indices:
        """A task that sends once a tick may find no new step, and then two. So would a wrong answer look.

        A real output tells the two apart at most steps. Where none does, a step is excused only by a
        slower clock, or by the unit's having shown that it overtakes steps.
        """
        count, real = len(self.expected.ready), self.expected.is_real
        if len(overtaken) > _MOST_OVERTAKEN * count:
            return overtaken
        into, out_of = self._changes[overtaken], self._changes[overtaken + 1]
        at_an_end = (overtaken == 0) | (overtaken == count - 1)
        unique = (into.any(axis=1) & out_of.any(axis=1)) | at_an_end
        proven = into[:, real].any(axis=1) & out_of[:, real].any(axis=1)
        started = self.inside & (self.t >= self.expected.ready[0]) & (self.shown < count - 1)
        repeats = int(started.sum()) - len(np.unique(self.shown[started]))
        # With no real output, even a step like its neighbours matters: a repeat elsewhere makes up for it.
        doubtful = ~proven & (unique | (not real.any() and repeats < _MOST_OVERTAKEN * count))
        excused = max(int((~at_an_end).sum()) - repeats, 0) + int(proven.sum()) // 2
        worst_first = np.argsort(~unique[doubtful], kind="stable")
        hidden: Indices = overtaken[doubtful][worst_first[: max(len(worst_first) - excused, 0)]]
        return hidden


def align(
    expected: Expected, t: Reals, raw: Reals, period: float, stride: int, end: float, grace: float
) -> Alignment:
    """`raw` has a row for each frame, with NaN for an output that it does not carry.

    A frame shows no step before that is ready, no step older than the frame before it did, and no step whose
    successor has been due for longer than `grace`.
    """
    count = len(expected.ready)
    newest = np.maximum(
        np.searchsorted(np.append(expected.ready, expected.ready[-1] + period / 2), t, "right") - 1, 0
    )
    oldest = np.minimum(np.searchsorted(expected.due + grace, t) - 1, newest)
    # Nothing is expected before the first step or after the last. Both read this further row.
    anything = np.full((1, raw.shape[1]), np.inf)
    low, high = np.vstack([expected.low, -anything]), np.vstack([expected.high, anything])

    width = int((newest - oldest).max(initial=0)) + 1
    costs = np.empty((len(t), width))
    for back in range(width):
        steps = np.clip(newest - back, -1, count)
        with np.errstate(all="ignore"):  # where all is wrong, the least wrong step is the likeliest
            excess = np.fmax(np.fmax(low[steps] - raw, raw - high[steps]), 0)
            wrongness = (excess > 0) * _WRONG + np.fmin(excess / np.fmax(np.abs(raw), 1), 1)
        costs[:, back] = wrongness.sum(axis=1) + _AGE * (back + 2 * (steps == count))
    skips = np.where(np.diff(t, prepend=-np.inf) > 1.5 * period, _SLIP_IN_A_GAP, _SLIP)
    shown = _cheapest_path(costs, oldest.tolist(), newest.tolist(), skips.tolist())
    return Alignment(expected, t, shown, (raw < low[shown]) | (raw > high[shown]), period, stride, end)


def _cheapest_path(costs: Reals, oldest: list[int], newest: list[int], skips: list[float]) -> Indices:
    """Viterbi's algorithm. `costs` has a row for each frame, from its newest step back."""
    totals, trail = {-1: 0.0}, []
    for row, first, last, skip in zip(costs.tolist(), oldest, newest, skips, strict=True):
        ahead, origins = {}, {}
        # The cheapest way to arrive at `step` from an earlier one.
        arrival, origin = min(
            ((total + skip * (first - 1 - step), step) for step, total in totals.items() if step < first),
            default=(np.inf, -1),
        )
        for step in range(first, last + 1):
            here = totals.get(step, np.inf)
            total, origins[step] = min((arrival, origin), (here + _SLIP, step))
            ahead[step] = total + row[last - step]
            arrival, origin = min((arrival + skip, origin), (here, step))
        totals = ahead
        trail.append(origins)
    step = min(totals, key=totals.__getitem__)
    shown = np.empty(len(trail), np.intp)
    for frame in reversed(range(len(trail))):
        shown[frame], step = step, trail[frame][step]
    return shown
