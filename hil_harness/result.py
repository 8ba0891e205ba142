"""What a replay found, and the verdict on it."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec

from mercygen.hil_harness.options import MILLISECOND, Pace, round_trip_budget, step_budget
from mercygen.hil_harness.stimulus import Stretch
from mercygen.hil_harness.timing import Histogram
from mercygen.project.tables.replay import Budgets

# Each is counted apart.
FINDINGS = {
    "mismatches": "wrong answers",
    "record_mismatches": "answers that differ from the record",
    "overruns": "steps over their time budget",
    "deadline_misses": "deadline misses",
    "late": "late answers",
    "missing": "missing answers",
    "duplicate": "duplicate answers",
    "corrupt": "corrupt answers",
    "lost_inputs": "inputs that did not reach the device",
    "resets": "device resets",
}


@dataclass(frozen=True)
class Mismatch:
    step: int
    field: str
    expected: str
    found: str


@dataclass
class FaultOutcome:
    kind: str
    step: int
    steps: int
    detected: Counter[str] = field(default_factory=Counter)
    changed_labels: int = 0  # against the same replay without faults
    statuses: Counter[str] = field(default_factory=Counter)  # what the model said, if it has a status
    recovery_ms: float | None = None  # None if the labels still differed at the next fault, or at the end


@dataclass
class Replay:
    """One log's replay. It is filled in as the steps are judged, so it holds even if the run ends early."""

    name: str
    target: str
    model: str
    model_hash: str
    reference: str
    pace: Pace
    budgets: Budgets
    planned_steps: int
    local: bool = False
    notes: list[str] = field(default_factory=list)
    steps: int = 0
    compared: int = 0
    seconds: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)
    injected: Counter[str] = field(default_factory=Counter)  # the part of `counts` that faults explain
    first_steps: dict[str, int] = field(default_factory=dict)  # of each finding that they do not
    first_mismatch: Mismatch | None = None
    lateness: Histogram = field(default_factory=Histogram)
    step_time: Histogram = field(default_factory=Histogram)
    round_trip: Histogram = field(default_factory=Histogram)
    drift_ms: float | None = None
    faults: list[FaultOutcome] = field(default_factory=list)
    error: str | None = None
    interrupted: bool = False
    gaze: list[Stretch] = field(default_factory=list)  # as it was sent, faults included

    @property
    def mismatches(self) -> int:
        return self.counts["mismatches"]

    @property
    def deadline_misses(self) -> int:
        return self.counts["deadline_misses"]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def step_budget_ms(self) -> float:
        return step_budget(self.budgets, self.pace) / MILLISECOND

    @property
    def round_trip_budget_ms(self) -> float:
        return round_trip_budget(self.budgets, self.pace) / MILLISECOND

    def allowed(self, finding: str) -> int | None:
        """How many pass; None for any number. What a busy computer alone can cause needs a budget to fail."""
        allowed: int | None = getattr(self.budgets, finding, 0)
        if (
            finding == "late"
            and allowed is None
            and (not self.local or self.budgets.round_trip_ms is not None)
        ):
            return 0
        return allowed

    @property
    def failures(self) -> list[str]:
        """Each reason to fail, as a sentence."""
        failures = [self.error] if self.error else []
        if self.interrupted:
            when = (
                f"after {self.steps:,} of {self.planned_steps:,} steps"
                if self.steps
                else "before the first step"
            )
            failures.append(f"Interrupted {when}.")
        elif not self.error and not self.compared:
            failures.append("No answer could be compared with the reference.")
        for finding, words in FINDINGS.items():
            count, allowed = self.counts[finding] - self.injected[finding], self.allowed(finding)
            if allowed is not None and count > allowed:
                first = self.first_steps[finding]
                failures.append(
                    f"{words.capitalize()}: {count:,}, with {allowed:,} allowed, first at step {first:,}."
                )
                if finding == "mismatches" and (wrong := self.first_mismatch):
                    failures[-1] += f" Its {wrong.field} is {wrong.found}, and should be {wrong.expected}."
        return failures + self._broken_times() + self._fault_failures()

    def _broken_times(self) -> list[str]:
        budgets, lateness = self.budgets, self.lateness.spread()
        if lateness is None:
            return []
        times = (
            ("The greatest wake-up lateness", lateness.max_ms, budgets.lateness_ms),
            ("The 99th percentile of wake-up lateness", lateness.p99_ms, budgets.lateness_p99_ms),
            ("The drift", abs(self.drift_ms or 0.0), budgets.drift_ms),
        )
        return [
            f"{what} is {found:.3g} ms, over its budget of {budget:g} ms."
            for what, found, budget in times
            if budget is not None and found > budget
        ]

    def _fault_failures(self) -> list[str]:
        failures, budget = [], self.budgets.recovery_ms
        for fault in self.faults:
            where = f"the {fault.kind} at step {fault.step:,}"
            if fault.step + fault.steps >= self.steps:
                continue  # nothing after it was seen
            if fault.kind == "reset" and not fault.detected:
                failures.append(f"The device ignored {where}.")
            if budget is not None and (fault.recovery_ms is None or fault.recovery_ms > budget):
                failures.append(f"The device did not recover from {where} within {budget:g} ms.")
        return failures

    def as_json(self) -> dict[str, object]:
        return {
            "log": self.name,
            "passed": self.passed,
            "failures": self.failures,
            "interrupted": self.interrupted,
            "target": self.target,
            "model": self.model,
            "model_hash": self.model_hash,
            "reference": self.reference,
            "rate": self.pace.rate,
            "speed": self.pace.speed,
            "steps": self.steps,
            "planned_steps": self.planned_steps,
            "compared": self.compared,
            "seconds": self.seconds,
            **{finding: self.counts[finding] for finding in FINDINGS},
            "injected": +self.injected,
            "first_mismatch": self.first_mismatch,
            "lateness": self.lateness.spread(),
            "step_time": self.step_time.spread(),
            "round_trip": self.round_trip.spread(),
            "drift_ms": self.drift_ms,
            "budgets": msgspec.to_builtins(self.budgets),
            "faults": self.faults,
            "notes": self.notes,
        }
