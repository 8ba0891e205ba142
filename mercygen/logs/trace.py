"""What a log holds once it is read, and once it is resampled."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Labels = NDArray[np.uint8]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Trace:
    """The gaze samples of one log, at the tracker's own times. Its recordings follow each other."""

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

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last, summed over the recordings."""
        return float(sum(self.t[rows][-1] - self.t[rows][0] for rows in self.recordings.values()))

    @property
    def lost(self) -> int:
        """How many samples have no gaze."""
        return int(np.isnan(self.x).sum())

    def describe(self) -> str:
        """What was read, in two lines of plain text."""
        columns = ", ".join(f"{role} = {name}" for role, name in self.columns.items())
        facts = [f"{len(self.t):,} samples at {self.rate:.4g} Hz, {self.duration:,.2f} s, {self.lost:,} lost"]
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


def printable(text: str) -> str:
    """Text from a log without the control characters that a terminal or an XML parser would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
