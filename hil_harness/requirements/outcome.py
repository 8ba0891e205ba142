"""What became of one requirement, in one log or in a suite."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mercygen.backends.base import Array
from mercygen.language.tree import Field
from mercygen.project.tables.requirements import Requirement

MAX_LISTED, MAX_PLOTTED = 100, 3  # violations of one requirement


@dataclass(frozen=True)
class Excerpt:
    """The steps around a violation."""

    times: Array
    signals: list[tuple[Field, Array]]
    conditions: dict[str, Array]  # the truth of `when`, and of `then` or `never`


@dataclass(frozen=True)
class Violation:
    """A run of steps at which the requirement was broken. Times are seconds into the replay."""

    log: str
    step: int
    steps: int
    at: float
    until: float
    excerpt: Excerpt | None


@dataclass
class Outcome:
    requirement: Requirement
    logs: int = 0  # that it applied to
    is_for_another_log: bool = False  # whether its pattern matches a file that was not played
    triggers: int = 0  # runs of steps at which `when` was true
    met: int = 0  # those in which it was seen to be met, and never broken
    violations: int = 0
    listed: list[Violation] = field(default_factory=list)
    slowest: float | None = None  # seconds from `when` to `then`, unless it was violated
    unknown_steps: int = 0
    doubts: list[str] = field(default_factory=list)  # why a log could not show that it was met

    @property
    def is_skipped(self) -> bool:
        return self.is_for_another_log and not self.logs

    @property
    def objection(self) -> str | None:
        """What speaks against it. Unlike the lack of a trigger, no further log can make up for that."""
        if not self.violations:
            return self.doubts[0] if self.doubts else None
        first, requirement = self.listed[0], self.requirement
        count = "once," if self.violations == 1 else f"{self.violations:,} times, first"
        where = f" of {first.log}" if self.logs > 1 else ""
        return f"Violated {count} at {first.at:,.2f} s (step {first.step:,}){where}. {requirement}"

    @property
    def failure(self) -> str | None:
        if self.objection or self.met or self.is_skipped:
            return self.objection
        if not self.logs:
            return f"No log matches {self.requirement.logs!r}."
        if self.triggers:
            return "Never seen to be met: the log ended, or answers were missing, after each trigger."
        return "Never triggered."

    def add(self, other: "Outcome") -> None:
        self.logs += other.logs
        self.is_for_another_log |= other.is_for_another_log
        self.triggers += other.triggers
        self.met += other.met
        self.violations += other.violations
        self.listed += other.listed[: MAX_LISTED - len(self.listed)]
        self.slowest = max((each for each in (self.slowest, other.slowest) if each is not None), default=None)
        self.slowest = None if self.violations else self.slowest
        self.unknown_steps += other.unknown_steps
        self.doubts += other.doubts


def combined(logs: Iterable[Sequence[Outcome]]) -> list[Outcome]:
    """Each requirement's outcome over all logs."""
    totals: dict[str, Outcome] = {}
    for outcome in (each for outcomes in logs for each in outcomes):
        totals.setdefault(outcome.requirement.name, Outcome(outcome.requirement)).add(outcome)
    return list(totals.values())


def failures_of(outcomes: Iterable[Outcome], is_whole: bool = True) -> list[str]:
    """As sentences. Only the whole of a suite has to trigger a requirement."""
    reasons = ((each.requirement.name, each.failure if is_whole else each.objection) for each in outcomes)
    return [f'Requirement "{name}": {reason}' for name, reason in reasons if reason]
