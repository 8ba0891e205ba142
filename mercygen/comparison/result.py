"""What a diff found, and whether that is within its budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mercygen.backends.base import Array
from mercygen.project.manifest import GeneratedCode


@dataclass(frozen=True)
class Budget:
    """How much may change in each log. By default, nothing."""

    percent: float | None = None  # of the steps, for each output
    percent_of: Mapping[str, float] = field(default_factory=dict)  # for one output, or for `events`
    tolerance: Mapping[str, float] = field(default_factory=dict)  # by output: no change, up to this size


@dataclass
class Change:
    """Of one output, or of the events, in one log."""

    changed: int = 0
    total: int = 0
    largest: float | None = None  # for a number, not for named values

    @property
    def percent(self) -> float:
        return 100 * self.changed / self.total if self.total else 0.0


@dataclass(frozen=True)
class Divergence:
    recording: str
    step: int
    time: float  # seconds on the log's clock
    output: str
    old: str
    new: str

    def __str__(self) -> str:
        where = f"step {self.step:,} ({self.time:.2f} s) of {self.recording}"
        return f"{self.output} was {self.old} and is {self.new} at {where}"


@dataclass(frozen=True)
class Excerpt:
    """The steps of a recording in which most changed."""

    recording: str
    changed: int
    t: Array
    inputs: dict[str, Array]
    outputs: dict[str, tuple[Array, Array]]  # old and new; the one that `changed` counts is first
    choices: dict[str, tuple[str, ...]]


@dataclass
class EventCounts:
    old: int = 0
    new: int = 0
    gone: int = 0  # of the old
    added: int = 0  # among the new


@dataclass
class LogComparison:
    path: Path
    description: str
    steps: int = 0
    changes: dict[str, Change] = field(default_factory=dict)
    events: EventCounts | None = None
    first: Divergence | None = None
    first_label: Divergence | None = None
    stretch: Excerpt | None = None
    has_decisions: bool = False
    failures: list[str] = field(default_factory=list)


@dataclass
class Comparison:
    old: GeneratedCode
    new: GeneratedCode
    settings: dict[str, tuple[object, object]]  # those that differ
    label_name: str | None  # the output that is a classifier's label
    limits: dict[str, float]  # percent, for all that is judged
    tolerance: Mapping[str, float]
    logs: list[LogComparison] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the folders, whatever the log
    not_checked: dict[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.failures and not any(log.failures for log in self.logs)

    @property
    def steps(self) -> int:
        return sum(log.steps for log in self.logs)

    def changed(self, name: str | None) -> int:
        return sum(log.changes[name].changed for log in self.logs if name in log.changes)

    @property
    def changed_labels(self) -> int:
        return self.changed(self.label_name)
