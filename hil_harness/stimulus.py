"""The gaze that a replay sends."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mercygen.backends.base import Array, Records

_CHUNK = 1024


@dataclass(frozen=True)
class Stretch:
    """Steps that the device runs from one cold start."""

    first: int
    x: Array  # NaN where lost
    y: Array
    recorded: Records | None = None  # the outputs in a record
    comparable: Array | None = None  # and the steps that have them

    @property
    def end(self) -> int:
        return self.first + len(self.x)

    def inputs(self, dtype: np.dtype[np.void], start: int, stop: int) -> Records:
        """These steps' inputs, as frames hold them. A lost sample is all zeros, as it is in the node."""
        rows = slice(start - self.first, stop - self.first)
        inputs = np.zeros(len(self.x[rows]), dtype)
        with np.errstate(over="ignore"):
            inputs["x"], inputs["y"] = self.x[rows], self.y[rows]
        inputs["valid"] = np.isfinite(inputs["x"]) & np.isfinite(inputs["y"])
        inputs[~inputs["valid"]] = 0
        return inputs

    def payloads(self, dtype: np.dtype[np.void]) -> Iterator[bytes]:
        for start in range(self.first, self.end, _CHUNK):
            yield from self.inputs(dtype, start, start + _CHUNK).view(f"V{dtype.itemsize}").tolist()


def first_steps(stretches: Iterable[Stretch], steps: int) -> list[Stretch]:
    return [
        replace(each, x=each.x[: steps - each.first], y=each.y[: steps - each.first])
        for each in stretches
        if each.first < steps
    ]
