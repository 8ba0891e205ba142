"""What a replay asks of a device, and the table of steps that it gets back.

A device is a function of a `Job` and a `Replay`, which it fills in as it goes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from mercygen.backends.base import Array
from mercygen.hil_harness.targets import Targets
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode
from mercygen.project.settings import Settings
from mercygen.project.tables.replay import ReplayOptions
from mercygen.report.terminal import Progress

Source = Path | str | Recording | Sequence[Recording]


@dataclass(frozen=True)
class Job:
    log: Source
    code: GeneratedCode
    settings: Settings
    options: ReplayOptions  # with the budgets of this log
    target: str
    progress: Progress | None
    stop: Event  # set by Ctrl-C
    targets: Targets  # what it opens is closed after the replay


@dataclass(frozen=True)
class Observed:
    """One recording on the device: a row for each step from `first`, and a column for each field."""

    first: int
    inputs: dict[str, Array]  # what the device's model ran on
    outputs: dict[str, Array]  # what the device said
    answered: Array  # false where it said nothing

    def head(self, rows: int) -> "Observed":
        inputs, outputs = (
            {name: column[:rows] for name, column in columns.items()}
            for columns in (self.inputs, self.outputs)
        )
        return Observed(self.first, inputs, outputs, self.answered[:rows])
