"""What a log holds once it is read, and once it is resampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercygen.errors import InputError
from mercygen.language.tree import Field, Unit

Reals = NDArray[np.float64]
Labels = NDArray[np.uint8]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Signal(NamedTuple):
    """A column or signal other than gaze, at its own times."""

    t: Reals  # on the clock of `Trace.t`, in order
    values: Reals  # NaN where a frame said "not available"
    unit: str = ""


class CameraSamples(NamedTuple):
    """What the camera stage made a recording's steps from."""

    t: Reals
    angles: tuple[Reals, ...]  # NaN where lost
    direction: tuple[Reals, ...]  # side, up and ahead, if the angles are a vector's
    rate: float  # at which its frames were counted

    def first(self, count: int) -> "CameraSamples":
        angles, direction = (tuple(each[:count] for each in axes) for axes in (self.angles, self.direction))
        return CameraSamples(self.t[:count], angles, direction, self.rate)


@dataclass(frozen=True, eq=False)
class Trace:
    """The samples of one log, at their own times. Its recordings follow each other.

    If no gaze was asked for, `t` has the times of the fastest signal, and `x` and `y` are all NaN.
    """

    name: str
    t: Reals  # seconds on the log's clock, less `origin`; rising within each recording
    x: Reals  # NaN where lost
    y: Reals
    rate: float  # samples per second, as measured
    label: Labels | None = None
    recordings: dict[str, slice] = field(default_factory=dict)
    origin: float = 0.0  # the first time of a calendar clock, whose size would cost `t` its precision
    format: str = "table"
    columns: dict[str, str] = field(default_factory=dict)  # role -> the name in the log
    dropped: dict[str, int] = field(default_factory=dict)  # reason -> rows
    notes: tuple[str, ...] = ()
    tolerance: float | None = None  # from the `[logs]` table, for `resample`
    oscillation: Flags | None = None  # where a label of 0 is a post-saccadic oscillation
    direction: Reals | None = None  # side, up and ahead for each sample, if x and y are a vector's angles
    radians: bool = False  # whether those angles are, rather than degrees
    signals: dict[str, dict[str, Signal]] = field(default_factory=dict)  # by recording, then by name
    has_gaze: bool = True
    is_from_bus: bool = False  # whether its signals have the times of their frames

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last, summed over the recordings."""
        return float(sum(self.t[rows][-1] - self.t[rows][0] for rows in self.recordings.values()))

    @property
    def lost(self) -> int:
        """How many samples have no gaze."""
        return int(np.isnan(self.x).sum()) if self.has_gaze else 0

    def describe(self) -> str:
        """What was read, in two lines of plain text."""
        columns = ", ".join(f"{role} = {name}" for role, name in self.columns.items())
        facts = [f"{len(self.t):,} samples at {self.rate:.4g} Hz, {self.duration:,.2f} s"]
        if self.has_gaze:
            facts[0] += f", {self.lost:,} lost"
        if len(self.recordings) > 1:
            facts.append(f"{len(self.recordings):,} recordings")
        if self.dropped:
            facts.append("rows dropped: " + ", ".join(f"{n:,} {why}" for why, n in self.dropped.items()))
        lines = f"{self.name}: {self.format} ({columns})", "; ".join([*facts, *self.notes])
        return "\n  ".join(map(printable, lines))


@dataclass(frozen=True, eq=False)
class Recording:
    """One unbroken stretch of a log, with one sample for each step of the model."""

    name: str
    t: Reals
    x: Reals  # NaN where lost
    y: Reals
    label: Labels | None = None
    signals: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # the other inputs, by name
    has_gaze: bool = True
    samples: CameraSamples | None = None  # if it is a whole recording of a log

    @classmethod
    def of(cls, name: str, t: ArrayLike, signals: Mapping[str, ArrayLike]) -> "Recording":
        """A recording with no gaze, from one value for each step of each input."""
        times = np.asarray(t, np.float64)
        nowhere = np.full(len(times), np.nan)
        arrays = {key: np.asarray(values) for key, values in signals.items()}
        return cls(name, times, nowhere, nowhere, None, arrays, has_gaze=False)

    def take(self, steps: slice) -> "Recording":
        """A part of it."""
        label = None if self.label is None else self.label[steps]
        signals = {name: values[steps] for name, values in self.signals.items()}
        return Recording(
            self.name, self.t[steps], self.x[steps], self.y[steps], label, signals, self.has_gaze
        )

    def by_name(self) -> dict[str, NDArray[Any]]:
        """As `Classifier.run` takes its inputs, with NaN where gaze is lost."""
        return {"x": self.x, "y": self.y, **self.signals} if self.has_gaze else dict(self.signals)

    def inputs_for(self, unit: Unit) -> tuple[NDArray[Any], ...]:
        """One array for each input, in its type. Where gaze is lost, x and y are 0, as on a unit."""
        columns = dict(self.signals)
        if self.has_gaze:
            with np.errstate(over="ignore"):
                x, y = self.x.astype(unit.real.dtype), self.y.astype(unit.real.dtype)
            valid = np.isfinite(x) & np.isfinite(y)
            x[~valid] = y[~valid] = 0
            columns = {"x": x, "y": y, "valid": valid} | columns
        if missing := [each.name for each in unit.inputs if each.name not in columns]:
            raise InputError(f"{self.name} has nothing for the model's input {', '.join(missing)}.")
        return tuple(self._typed(columns[each.name], each) for each in unit.inputs)

    def _typed(self, values: NDArray[Any], taker: Field) -> NDArray[Any]:
        if values.shape != self.t.shape:
            raise InputError(f"{self.name} has {len(self.t):,} steps, but {values.size:,} of {taker.name}.")
        with np.errstate(over="ignore", invalid="ignore"):
            typed = np.ascontiguousarray(values, taker.type.dtype)
        if typed.dtype.kind != "f" and (unfit := typed != values).any():
            step = int(unfit.argmax())
            raise InputError(
                f"{self.name}: {taker.name} is {values[step]:g} at {self.t[step]:.3f} s, "
                f"which does not fit the input's type, {typed.dtype}."
            )
        return typed


def printable(text: str) -> str:
    """Text from a log without the control characters that a terminal or an XML parser would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
