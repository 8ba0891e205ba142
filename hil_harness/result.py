"""What a replay found, and the verdict on it."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from mercygen.hil_harness.device import Observed
from mercygen.hil_harness.options import Pace
from mercygen.hil_harness.requirements.outcome import Outcome, failures_of
from mercygen.hil_harness.timing import Histogram
from mercygen.project.tables.replay import Budgets
from mercygen.report.page import Section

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
    "lost_parameters": "parameter changes that it did not get",
    "retuned": "parameter changes from elsewhere",
    "resets": "device resets",
}


@dataclass(frozen=True)
class WrongAnswer:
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
    changed_labels: int = 0  # steps that decide otherwise than the same replay without faults
    statuses: Counter[str] = field(default_factory=Counter)  # what the model said, if it has a status
    recovery_ms: float | None = None  # None if decisions still differed at the next fault, or at the end


@dataclass(frozen=True)
class Tuning:
    """The parameters that took new values on the device at one step."""

    step: int
    values: dict[str, object]


@dataclass
class Replay:
    """One log's replay. It is filled in as the steps are judged, so it holds even if the run ends early."""

    name: str
    target: str
    model: str
    model_hash: str
    pace: Pace
    budgets: Budgets
    reference: str = "python"
    comparison: str = "with no differing bit"
    local: bool = False  # whether the device competes with other programs for this computer
    timed: bool = False  # whether the times came with the log, so that they were checked without a pace
    planned_steps: int = 0
    steps: int = 0
    compared: int = 0
    seconds: float = 0.0
    observed: list[Observed] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # has a key for each finding that was looked for
    injected: Counter[str] = field(default_factory=Counter)  # the part of `counts` that faults explain
    first_steps: dict[str, int] = field(default_factory=dict)  # of each finding that they do not
    remarks: dict[str, str] = field(default_factory=dict)  # on that first one
    first_mismatch: WrongAnswer | None = None
    slow_by_device: int = 0
    slow_by_rig: int = 0
    lateness: Histogram = field(default_factory=Histogram)
    step_time: Histogram = field(default_factory=Histogram)
    round_trip: Histogram = field(default_factory=Histogram)
    drift_ms: float | None = None
    faults: list[FaultOutcome] = field(default_factory=list)
    tuning: list[Tuning] = field(default_factory=list)
    requirements: list[Outcome] = field(default_factory=list)
    in_suite: bool = False  # whether another log may trigger a requirement
    problems: list[str] = field(default_factory=list)  # further reasons to fail
    notes: list[str] = field(default_factory=list)
    not_checked: dict[str, str] = field(default_factory=dict)  # why, by what
    details: dict[str, object] = field(default_factory=dict)  # the device's own, for JSON
    sections: list[Section] = field(default_factory=list)  # and for reports
    error: str | None = None
    interrupted: bool = False

    def count(self, finding: str, steps: ArrayLike, injected: int = 0) -> None:
        """Enter a finding that was looked for: the step of each case, and how many more a fault explains."""
        found = np.asarray(steps)
        self.counts[finding] += found.size + injected
        self.injected[finding] += injected
        if found.size:
            self.first_steps.setdefault(finding, int(found.min()))

    def count_slow(self, by_device: ArrayLike, by_rig: ArrayLike) -> None:
        """Enter the steps of a paced run that were late or missed, by whose doing."""
        self.slow_by_device += np.size(by_device)
        self.slow_by_rig += np.size(by_rig)

    @property
    def mismatches(self) -> int:
        return self.counts["mismatches"]

    @property
    def deadline_misses(self) -> int:
        return self.counts["deadline_misses"]

    @property
    def slow_steps(self) -> int:
        return self.slow_by_device + self.slow_by_rig

    @property
    def passed(self) -> bool:
        return not self.failures

    def allowed(self, finding: str) -> int | None:
        """How many pass. None is for what a busy computer can cause: `allowed_slow_steps` limits that."""
        budgets = self.budgets
        is_lenient = self.local and budgets.round_trip_ms is None
        limits = {
            "deadline_misses": budgets.deadline_misses,
            "late": budgets.late if is_lenient else budgets.late or 0,
            "missing": budgets.missing,
            "duplicate": budgets.duplicate,
            "corrupt": budgets.corrupt,
            "lost_inputs": budgets.lost_inputs,
            "lost_parameters": budgets.lost_parameters,
            "resets": budgets.resets,
        }
        return limits.get(finding, 0)

    @property
    def allowed_slow_steps(self) -> int:
        budgets = self.budgets
        share = int(self.steps * budgets.slow_percent / 100)
        return max(share, budgets.late or 0, budgets.deadline_misses or 0)

    @property
    def failures(self) -> list[str]:
        """Each reason to fail, as a sentence."""
        unmet = failures_of(self.requirements, is_whole=not self.in_suite) if self.is_whole else []
        return [*self.device_failures, *unmet]

    @property
    def is_whole(self) -> bool:
        """Whether the log was played to its end."""
        return not (self.error or self.interrupted)

    @property
    def device_failures(self) -> list[str]:
        """The reasons apart from the requirements."""
        failures = [self.error] if self.error else []
        if self.interrupted:
            done = f"after {self.steps:,} of {self.planned_steps:,} steps"
            failures.append(f"Interrupted {done if self.steps else 'before the first step'}.")
        elif not self.error and not self.compared:
            failures.append("No answer could be compared with the reference.")
        found = (self._broken_counts(), self._slowness(), self._broken_times(), self._fault_failures())
        return [*failures, *(sentence for each in found for sentence in each), *self.problems]

    def _broken_counts(self) -> list[str]:
        remarks = dict(self.remarks)
        if wrong := self.first_mismatch:
            remarks["mismatches"] = f"Its {wrong.field} is {wrong.found}, and should be {wrong.expected}."
        failures = []
        for finding, words in FINDINGS.items():
            count, allowed = self.counts[finding] - self.injected[finding], self.allowed(finding)
            if allowed is not None and count > allowed:
                where = f"first at step {self.first_steps[finding]:,}. {remarks.get(finding, '')}"
                failures.append(f"{words.capitalize()}: {count:,}, with {allowed:,} allowed, {where}".strip())
        return failures

    def _slowness(self) -> list[str]:
        if self.slow_steps <= self.allowed_slow_steps:
            return []
        if self.slow_by_device >= self.slow_by_rig:
            cause = f"The device was slow: it kept the rig waiting in {self.slow_by_device:,} of them."
        else:
            cause = (
                f"This computer was slow: it held the rig up in {self.slow_by_rig:,} of them. "
                "Stop other work, or lower the speed."
            )
        count = f"{self.slow_steps:,} of {self.steps:,}, with {self.allowed_slow_steps:,} allowed"
        return [f"Late or missed steps: {count}. {cause}"]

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
            is_last = fault.step + fault.steps >= self.steps
            if is_last and (self.error or self.interrupted):
                continue
            if fault.kind == "reset" and not fault.detected["resets"]:
                failures.append(
                    f"The device {'did not come back from' if fault.detected else 'ignored'} {where}."
                )
            if budget is not None and is_last:
                failures.append(f"The replay ends with {where}, so its recovery was not seen.")
            elif budget is not None and (fault.recovery_ms is None or fault.recovery_ms > budget):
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
            "timing_checked": bool(self.pace.speed) or self.timed,
            "steps": self.steps,
            "planned_steps": self.planned_steps,
            "compared": self.compared,
            "seconds": self.seconds,
            **{finding: self.counts[finding] for finding in FINDINGS},
            "slow_steps": {"device": self.slow_by_device, "computer": self.slow_by_rig},
            "injected": +self.injected,
            "first_mismatch": self.first_mismatch,
            "lateness": self.lateness.spread(),
            "step_time": self.step_time.spread(),
            "round_trip": self.round_trip.spread(),
            "drift_ms": self.drift_ms,
            "budgets": msgspec.structs.asdict(self.budgets),
            "faults": self.faults,
            "tuning": self.tuning,
            "notes": self.notes,
            "not_checked": self.not_checked,
            **self.details,
        }
