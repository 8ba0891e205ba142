"""Conditions at every step at once. A missing answer makes one unknown, so there are three truth values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mercygen.backends.base import Array

# In this order, `and` is the minimum, `or` the maximum, and `not` the negative.
FALSE, UNKNOWN, TRUE = -1, 0, 1
_ROUNDING = 1e-6  # of a step: 0.28 s at 25 Hz are seven steps, whatever the product's last bit


@dataclass(frozen=True)
class Condition:
    truth: NDArray[np.int8]

    @classmethod
    def of(cls, holds: Array, is_unknown: Array) -> "Condition":
        return cls(np.where(is_unknown, np.int8(UNKNOWN), np.where(holds, np.int8(TRUE), np.int8(FALSE))))

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(np.minimum(self.truth, other.truth))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(np.maximum(self.truth, other.truth))

    def __invert__(self) -> "Condition":
        return Condition(-self.truth)

    def held(self, steps: int, of_last: int, since: "Condition | None") -> "Condition":
        """Whether it was true at `steps` of the last steps, counting only those after `since` was."""
        resets = np.full_like(self.truth, FALSE) if since is None else since.truth
        surely = _recent(self.truth == TRUE, of_last, resets != FALSE) >= steps
        possibly = _recent(self.truth != FALSE, of_last, resets == TRUE) >= steps
        return Condition.of(surely, possibly & ~surely)


def steps_lasting(seconds: float, rate: float) -> int:
    """The fewest steps that last so long."""
    return max(math.ceil(seconds * rate - _ROUNDING), 1)


def steps_within(seconds: float, rate: float) -> int:
    """The most steps that fit into that time."""
    return math.floor(seconds * rate + _ROUNDING)


def _recent(flags: Array, window: int, resets: Array) -> Array:
    """At each step, how many flags of the window were set after the last reset."""
    total = np.cumsum(flags)
    spent = np.maximum.accumulate(np.where(resets, total, 0))
    np.maximum(spent[window:], total[:-window], out=spent[window:])
    total -= spent
    return total
