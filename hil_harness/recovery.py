"""What each injected fault did: the findings that it explains, and the time to recover from it."""

from collections import defaultdict

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.hil_harness.faults import Injection, Plan
from mercygen.hil_harness.judge import Block, Reference
from mercygen.hil_harness.result import FaultOutcome, Replay
from mercygen.hil_harness.stimulus import Stretch
from mercygen.language.model import Model

CALM_SECONDS = 1.0  # of right labels, which make a recovery

# The findings that a fault is meant to cause. A node that has had no input yet does not answer at all.
_SYMPTOMS = {
    ("loss", "input"): ("lost_inputs", "missing"),
    ("loss", "answer"): ("missing",),
    ("corruption", "input"): ("lost_inputs", "missing"),
    ("corruption", "answer"): ("corrupt",),
    ("delay", "answer"): ("late",),
    ("duplicate", "answer"): ("duplicate",),
    ("reset", "answer"): ("resets", "missing", "late"),
}


class Recovery:
    """Compares the device's labels with those of a twin of the reference that sees no faults."""

    def __init__(self, result: Replay, plan: Plan, model: Model) -> None:
        self._result, self._injections = result, plan.injections
        self._twin = Reference(model, result.reference)
        self._statuses = status.choices if (status := model.unit.output.get("status")) else ()
        self._starts = np.array([each.start for each in plan.injections])
        self._right_from = [each.stop for each in plan.injections]
        self._back_at: dict[int, int] = {}  # the first step after each reset
        self._previous = np.zeros(1, self._twin.input_dtype)

    def explain(self, clean: Stretch, block: Block) -> dict[str, Array]:
        explained: dict[str, Array] = defaultdict(lambda: np.zeros(len(block.facts), bool))
        if not self._injections:
            return explained
        steps = block.facts["step"]
        inputs = clean.inputs(self._twin.input_dtype, steps[0], steps[-1] + 1)
        changed = block.answered & (
            self._twin.run(inputs, steps == clean.first)["label"] != block.outputs["label"]
        )
        troubled = changed | ~block.answered | block.facts["lost"] | block.findings["late"]
        signs = self._signs_in_gaze(block, inputs)

        latest = np.searchsorted(self._starts, steps, "right") - 1
        for index in np.unique(latest[latest >= 0]).tolist():
            injection, since = self._injections[index], latest == index
            fault = injection.fault
            if index == len(self._result.faults):
                self._result.faults.append(
                    FaultOutcome(fault.kind, injection.start, injection.stop - injection.start)
                )
            outcome = self._result.faults[index]
            during = since & (steps < self._end_of(index, injection, block, since))
            symptoms = _SYMPTOMS.get((fault.kind, fault.frames), ())
            for finding in (*symptoms, *["deadline_misses"] * ("late" in symptoms)):
                explained[finding] |= during
            found = {finding: block.findings[finding] for finding in symptoms} | signs.get(fault.kind, {})
            if fault.kind == "reset":
                found["resets"] = block.facts["cold"]
            outcome.detected += {name: int(counts[during].sum()) for name, counts in found.items()}
            outcome.changed_labels += int(changed[since].sum())
            if self._statuses:
                said = block.outputs["status"][during & block.answered]
                outcome.statuses += {
                    name: int((said == n).sum()) for n, name in enumerate(self._statuses) if n
                }
            outcome.recovery_ms = self._recovery_ms(index, steps[since & troubled], int(steps[since][-1]))
        return explained

    def _signs_in_gaze(self, block: Block, clean: Records) -> dict[str, dict[str, Array]]:
        """The tracker's faults, counted in what the device received and answered."""
        inputs, arrived = block.inputs, block.answered & block.facts["received"]
        repeated = inputs == np.concatenate([self._previous, inputs[:-1]])
        self._previous = inputs[-1:]
        return {
            "dropout": {"lost_samples": arrived & ~inputs["valid"]},
            "freeze": {"frozen_samples": arrived & inputs["valid"] & repeated},
            "outlier": {"outliers": arrived & inputs["valid"] & (inputs != clean)},
        }

    def _end_of(self, index: int, injection: Injection, block: Block, since: Array) -> float:
        """A reset lasts until the device runs again."""
        if injection.fault.kind != "reset":
            return injection.stop
        for step in block.facts["step"][since & (block.answered | block.facts["cold"])][:1].tolist():
            self._back_at.setdefault(index, step)
        return self._back_at.get(index, np.inf) + 1

    def _recovery_ms(self, index: int, troubled: Array, last_seen: int) -> float | None:
        rate = self._result.pace.rate
        for step in troubled.tolist():
            if self._right_from[index] <= step < self._right_from[index] + CALM_SECONDS * rate:
                self._right_from[index] = step + 1
        if self._right_from[index] > last_seen:
            return None
        return 1000 * (self._right_from[index] - self._injections[index].stop) / rate
