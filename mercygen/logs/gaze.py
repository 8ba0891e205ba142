"""From a table's columns to one gaze point for each row, by the rules of its format."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from mercygen.logs import cells
from mercygen.logs.direction import angles, facing, has_usual_length
from mercygen.logs.layout import Eye, Rule
from mercygen.logs.trace import Flags, Reals
from mercygen.project.tables.logs import Format

STAND_INS = (0, -1, -99, -999, -9999, -32768, 9999, 32767, 65535, 1e8)  # what trackers write for no gaze

# A flag that would leave less than this share of the samples that have coordinates may mean the opposite.
_LEAST_KEPT = 0.25
_TOBII_CODES = {"0", "1", "2", "3", "4"}  # from certainly this eye to not found
_WHY = {
    "valid": "is not true",
    "validity": "says so",
    "status": "says so",
    "bits": "lacks the bits {:g}",
    "minimum": "is below {:g}",
    "above": "is at most {:g}",
    "maximum": "is above {:g}",
    "lost_when": "says so",
}


@dataclass
class GazeReader:
    """Reads one table's gaze, and keeps account of why samples were lost."""

    table: pl.DataFrame
    format: Format
    notes: list[str]
    no_value: str  # what a missing coordinate means in this kind of log
    causes: Counter[str] = field(default_factory=Counter)
    undecided: set[str] = field(default_factory=set)  # flags whose values leave their meaning open
    direction: Reals | None = None

    def read(self, eyes: list[Eye]) -> tuple[Reals, Reals]:
        """NaN where lost. Of two eyes, the point between them."""
        codes = {rule.column for eye in eyes for rule in eye.all_rules if rule.test == "validity"}
        words = {word for name in codes for word in cells.words(self.table[name])}
        points = [self._point(eye, words) for eye in eyes]
        if len(points) == 1:
            return points[0]
        self.direction = None
        (left_x, left_y), (right_x, right_y) = points
        return _between(left_x, right_x), _between(left_y, right_y)

    def _point(self, eye: Eye, validity_words: set[str]) -> tuple[Reals, Reals]:
        x, y, *depth = map(self._reals, eye.axes)
        present = np.isfinite(x) & np.isfinite(y)
        for z in depth:
            present &= np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
        self._count(present, f"{eye.axes[0]!r} or {eye.axes[1]!r} {self.no_value}")
        lost_at = self.format.lost_at
        if lost_at is not None:
            present &= self._count((x != lost_at) | (y != lost_at), f"the gaze is at {lost_at:g},{lost_at:g}")

        def passing(rules: tuple[Rule, ...]) -> Flags:
            verdicts = (self._verdict(rule, present, validity_words) for rule in rules)
            return np.logical_and.reduce([present, *(each for each in verdicts if each is not None)])  # type: ignore[no-any-return]

        good = passing(eye.rules) if eye.rules else present
        if eye.sides:
            good = good & np.any([passing(side) for side in eye.sides], axis=0)
        is_marked = any(rule.test != "validity" for rule in eye.rules)
        if lost_at is None and not (is_marked or depth) and (point := _stand_in(x, y, good)) is not None:
            there = good & (x == point) & (y == point)
            self.notes.append(
                f"{there.sum():,} samples at {point:g},{point:g} taken as lost (--lost-at nan keeps them)"
            )
            good = good & ~there
        if depth:
            vectors = np.column_stack([x, y, *depth])
            usual = self._count(has_usual_length(vectors) | ~good, "the direction is no unit vector")
            return self._angles(vectors, good & usual)
        lost = np.flatnonzero(~good)
        x, y = (np.require(axis, requirements="W") for axis in (x, y))
        x[lost] = y[lost] = np.nan
        return _unwrapped(x) if self.format.radians else x, y

    def _angles(self, vectors: Reals, good: Flags) -> tuple[Reals, Reals]:
        self.direction, ahead = facing(vectors, good)
        yaw, pitch = angles(*self.direction.T)
        note = f"a direction with {ahead} ahead, read as {'degrees' if self.format.degrees else 'radians'}"
        if note not in self.notes and good.any():
            self.notes.append(note)
        return (np.degrees(yaw), np.degrees(pitch)) if self.format.degrees else (yaw, pitch)

    def _verdict(self, rule: Rule, present: Flags, validity_words: set[str]) -> Flags | None:
        column = self.table[rule.column]
        match rule.test:
            case "valid" if _are_codes(cells.words(column)) and "validity" in rule.column.lower():
                good = cells.holds(column, "01")
            case "valid":
                good = cells.is_true(column) != ("invalid" in rule.column.lower())
            case "validity" if _are_codes(validity_words):
                good = cells.holds(column, "01")
            case "validity":
                good = cells.is_true(column) if validity_words <= cells.FLAG_WORDS else np.zeros_like(present)
                if np.count_nonzero(good & present) < _LEAST_KEPT * np.count_nonzero(present):
                    self.undecided.add(rule.column)
                    return None
            case "status":
                good = self._reals(rule.column) == 1
            case "bits":
                good = (
                    column.cast(pl.Int64, strict=False).fill_null(0).to_numpy() & rule.value
                ) == rule.value
            case "minimum":
                good = self._reals(rule.column) >= rule.value
            case "above":
                good = self._reals(rule.column) > rule.value
            case "maximum":
                good = self._reals(rule.column) <= rule.value
            case "lost_when":
                good = ~cells.holds(column, rule.value)
        return self._count(good, f"{rule.column!r} {_WHY[rule.test].format(rule.value)}")

    def _count(self, good: Flags, cause: str) -> Flags:
        self.causes[cause] = len(good) - int(np.count_nonzero(good))
        return good

    def _reals(self, name: str) -> Reals:
        return np.asarray(self.table[name].to_numpy(), np.float64)


def _are_codes(words: set[str]) -> bool:
    """Tobii's older trackers rate each eye from 0, the best, to 4."""
    return "4" in words and words - {""} <= _TOBII_CODES


def _unwrapped(heading: Reals) -> Reals:
    """Where straight ahead is near half a turn, a heading jumps between its two ends."""
    known = heading[~np.isnan(heading)]
    if not (len(known) and np.pi < np.ptp(known.clip(-10, 10)) <= 2.001 * np.pi):
        return heading
    usual = np.angle(np.exp(1j * known).sum())
    turns: Reals = np.rint((usual - heading) / (2 * np.pi))
    return heading + 2 * np.pi * turns


def _stand_in(x: Reals, y: Reals, good: Flags) -> float | None:
    """A point such as 0,0 stands for no gaze if the gaze always leaps to it and from it."""
    diagonal = x[(x == y) & good]
    for value in np.intersect1d(diagonal, STAND_INS) if len(diagonal) else ():
        there = (x == value) & (y == value)
        with np.errstate(all="ignore"):
            moves = np.hypot(np.diff(x), np.diff(y))
        known = np.isfinite(moves)
        leaps, others = moves[known & (there[1:] != there[:-1])], moves[known & ~there[1:] & ~there[:-1]]
        if len(leaps) and len(others) >= 10 and np.quantile(leaps, 0.1) / 10 > np.median(others) > 0:
            return float(value)
    return None


def _between(left: Reals, right: Reals) -> Reals:
    """While one eye is lost, the point keeps its offset from the other, so it never jumps."""
    half = right / 2 - left / 2
    both = np.flatnonzero(~np.isnan(half))
    half = np.interp(np.arange(len(half)), both, half[both]) if len(both) else np.zeros(len(half))
    return np.where(np.isnan(left), right - half, left + half)
