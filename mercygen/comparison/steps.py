"""Compare two runs of one recording, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mercygen.backends.base import Array
from mercygen.comparison import gaze
from mercygen.comparison.result import Change, Divergence, EventCounts, Excerpt, LogComparison
from mercygen.comparison.side import Run, Side
from mercygen.language.tree import Field
from mercygen.verify.bits import differing

STRETCH_STEPS = 250
MAX_PLOTTED_OUTPUTS = 3


@dataclass(frozen=True)
class Pair:
    """An output that both folders have."""

    old: Field
    new: Field


@dataclass(frozen=True)
class StepComparer:
    old: Side
    new: Side
    pairs: Mapping[str, Pair]  # by the name in the new folder
    label_name: str | None
    tolerance: Mapping[str, float]

    def add(self, log: LogComparison, old: Run, new: Run) -> None:
        """At the old folder's steps. Where the rates differ, each is held against the nearest new step."""
        nearest: Array | slice = slice(None)
        if not np.array_equal(old.t, new.t):
            nearest = np.searchsorted((new.t[:-1] + new.t[1:]) / 2, old.t)
        values = {
            name: (old.outputs[pair.old.name], new.outputs[pair.new.name][nearest])
            for name, pair in self.pairs.items()
        }
        marks = {name: self._count(log, name, *both) for name, both in values.items()}
        marks = {name: mark for name, mark in marks.items() if mark.any()}
        log.steps += len(old.t)
        log.has_decisions |= self.label_name is None or any(map(gaze.decided, values[self.label_name]))
        self._add_events(log, old, new)
        if not marks:
            return

        def divergence(name: str) -> Divergence:
            step, pair = int(marks[name].argmax()), self.pairs[name]
            was, now = _shown(values[name][0][step], pair.old), _shown(values[name][1][step], pair.new)
            return Divergence(old.name, step, float(old.t[step]), name, was, now)

        log.first = log.first or divergence(min(marks, key=lambda name: marks[name].argmax()))
        if self.label_name in marks:
            log.first_label = log.first_label or divergence(self.label_name)
        stretch = self._stretch(old, values, marks)
        if log.stretch is None or self.rank(stretch) > self.rank(log.stretch):
            log.stretch = stretch

    def rank(self, stretch: Excerpt) -> tuple[bool, int]:
        return next(iter(stretch.outputs)) == self.label_name, stretch.changed

    def _count(self, log: LogComparison, name: str, old: Array, new: Array) -> Array:
        """Marks the steps in which the output differs."""
        if old.dtype != new.dtype:
            old, new = old.astype(np.float64), new.astype(np.float64)
        marks = differing({name: old}, {name: new})
        change = log.changes.setdefault(name, Change())
        if marks.any() and not self.pairs[name].new.choices:
            with np.errstate(invalid="ignore", over="ignore"):
                sizes = np.abs(old[marks].astype(np.float64) - new[marks])
            change.largest = max(change.largest or 0.0, float(np.where(np.isnan(sizes), np.inf, sizes).max()))
            if name in self.tolerance:
                marks[np.flatnonzero(marks)[sizes <= self.tolerance[name]]] = False
        change.changed += int(marks.sum())
        change.total += len(marks)
        return marks

    def _add_events(self, log: LogComparison, old: Run, new: Run) -> None:
        if old.events is None or new.events is None:
            return
        shared = gaze.shared_events(old.events, new.events, self.old.unit.rate, self.new.unit.rate)
        counts = log.events = log.events or EventCounts()
        counts.old += len(old.events)
        counts.new += len(new.events)
        counts.gone += len(old.events) - shared
        counts.added += len(new.events) - shared
        log.changes[gaze.EVENTS] = Change(max(counts.gone, counts.added), max(counts.old, counts.new))

    def _stretch(
        self, old: Run, values: Mapping[str, tuple[Array, Array]], marks: Mapping[str, Array]
    ) -> Excerpt:
        names = sorted(marks, key=lambda name: (name != self.label_name, -int(marks[name].sum())))
        weights = marks[names[0]].astype(np.float64)
        if values[names[0]][0].dtype.kind == "f":  # a real may differ everywhere, so its size decides
            with np.errstate(invalid="ignore", over="ignore"):
                weights *= (
                    np.nan_to_num(np.abs(np.subtract(*values[names[0]], dtype=np.float64)), posinf=1e30)
                    + 1e-30
                )
        width = min(STRETCH_STEPS, len(old.t))
        running = np.r_[0.0, np.cumsum(weights)]
        sums = running[width:] - running[:-width]
        best = np.flatnonzero(sums == sums.max())
        start = int(
            best[np.searchsorted(best, best[0] + width) // 2]
        )  # so that a lone change is in the middle
        steps = slice(start, start + width)
        shown = names[:MAX_PLOTTED_OUTPUTS]
        return Excerpt(
            old.name,
            int(marks[names[0]][steps].sum()),
            old.t[steps].copy(),
            gaze.plotted_inputs({name: each[steps] for name, each in old.inputs.items()}),
            {name: (values[name][0][steps].copy(), values[name][1][steps].copy()) for name in shown},
            {name: self.pairs[name].new.choices for name in shown},
        )


def _shown(value: np.generic, field: Field) -> str:
    named = dict(enumerate(field.choices))
    return named.get(value.item(), str(value))
