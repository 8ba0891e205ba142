"""Timing statistics in constant memory."""

from dataclasses import dataclass

import numpy as np

from mercygen.backends.base import Array
from mercygen.hil_harness.options import MILLISECOND

_BINS_PER_E = 100  # so a quantile is within 1 % of the true one
_BINS = 3000  # up to three hours


@dataclass(frozen=True)
class Spread:
    median_ms: float
    p99_ms: float
    max_ms: float


class Histogram:
    """Of nanoseconds, in logarithmic bins."""

    edges_ms = np.exp(np.arange(_BINS + 1) / _BINS_PER_E) / MILLISECOND

    def __init__(self) -> None:
        self.counts = np.zeros(_BINS, np.int64)
        self._largest = 0

    def add(self, times: Array) -> None:
        bins = (np.log(np.maximum(times, 1)) * _BINS_PER_E).astype(np.intp)
        np.add.at(self.counts, np.minimum(bins, _BINS - 1), 1)
        self._largest = int(times.max(initial=self._largest))

    def spread(self) -> Spread | None:
        """The maximum is exact, and the quantiles are never too low."""
        below = np.cumsum(self.counts)
        if not below[-1]:
            return None
        largest = self._largest / MILLISECOND
        upper = self.edges_ms[np.searchsorted(below, [0.5 * below[-1], 0.99 * below[-1]]) + 1]
        median, p99 = np.minimum(upper, largest).tolist()
        return Spread(median, p99, largest)


class Drift:
    """The slip of the schedule: the median lateness of a recording's last steps, less that of its first."""

    _STEPS = 100

    def __init__(self) -> None:
        self._head = self._tail = np.zeros(0, np.int64)

    def add(self, lateness: Array) -> None:
        self._head = np.r_[self._head, lateness][: 2 * self._STEPS]
        self._tail = np.r_[self._tail, lateness][-self._STEPS :]

    @property
    def ms(self) -> float:
        half = len(self._head) // 2
        return (
            float(np.median(self._tail[-half:]) - np.median(self._head[:half])) / MILLISECOND if half else 0.0
        )
