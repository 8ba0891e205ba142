"""What each injected fault did: the findings that it explains, and the time to recover from it."""

from collections import defaultdict

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.hil_harness.node.faults import FaultPlan, Injection
from mercygen.hil_harness.node.follower import Follower
from mercygen.hil_harness.node.judge import JudgedSteps
from mercygen.hil_harness.node.stimulus import Stretch
from mercygen.hil_harness.result import FaultOutcome, Replay
from mercygen.language.gaze import STATUS, beside_label, label_field
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL
from mercygen.verify.bits import differing
from mercygen.wire.protocol import wire_dtype

CALM_SECONDS = 1.0  # of right decisions, which make a recovery

# The findings that a fault is meant to cause. A node that has had no input yet does not answer at all.
_SYMPTOMS = {
    ("loss", "input"): ("lost_inputs", "missing"),
    ("loss", "answer"): ("missing",),
    ("corruption", "input"): ("lost_inputs", "missing"),
    ("corruption", "answer"): ("corrupt",),
    ("loss", "parameters"): ("lost_parameters",),
    ("corruption", "parameters"): ("lost_parameters",),
    ("delay", "answer"): ("late",),
    ("duplicate", "answer"): ("duplicate",),
    ("reset", "answer"): ("resets", "missing", "late"),
}


class Recovery:
    """Compares the device's decisions with those of a twin of the reference that sees no faults."""

    def __init__(self, result: Replay, plan: FaultPlan, model: Model) -> None:
        self._result, self._injections = result, plan.injections
        self._twin = Follower(model, result.reference) if plan.injections else None
        outputs = model.unit.output.fields
        decision = label_field(model.unit)
        decisive = [
            each
            for each in outputs
            if each == decision or (each.type == BOOL if decision else not each.type.is_real)
        ]
        self._decisions = [each.name for each in decisive or outputs]
        self._status = beside_label(model.unit, STATUS) or model.unit.output.get(STATUS)
        self._starts = np.array([each.start for each in plan.injections])
        self._right_from = [each.stop for each in plan.injections]
        self._back_at: dict[int, int] = {}  # the first step after each reset
        self._previous = np.zeros(1, wire_dtype(model.unit.inputs))

    def explain(self, clean: Stretch, judged: JudgedSteps) -> dict[str, Array]:
        explained: dict[str, Array] = defaultdict(lambda: np.zeros(len(judged.facts), bool))
        if self._twin is None:
            return explained
        steps = judged.facts["step"]
        inputs = clean.inputs[steps - clean.first]
        undisturbed = self._twin.run(inputs, steps == clean.first, judged.tuned)
        changed = judged.answered & differing(undisturbed[self._decisions], judged.outputs)
        troubled = changed | ~judged.answered | judged.facts["lost"] | judged.findings["late"]
        previous, self._previous = np.concatenate([self._previous, judged.inputs[:-1]]), judged.inputs[-1:]

        latest = np.searchsorted(self._starts, steps, "right") - 1
        for index in sorted(set(latest[latest >= 0].tolist())):
            injection, since = self._injections[index], latest == index
            fault = injection.fault
            if index == len(self._result.faults):
                self._result.faults.append(
                    FaultOutcome(fault.kind, injection.start, injection.stop - injection.start)
                )
            outcome = self._result.faults[index]
            during = since & (steps < self._end_of(index, injection, judged, since))
            symptoms = _SYMPTOMS.get((fault.kind, fault.frames), ())
            for finding in (*symptoms, "deadline_misses") if "late" in symptoms else symptoms:
                explained[finding] |= during
            found = {finding: counts for finding, counts in judged.findings.items() if finding in symptoms}
            if injection.sensor:
                found |= _sign_of(fault.kind, injection.sensor.names, judged, previous, inputs)
            if fault.kind == "reset":
                found["resets"] = judged.facts["cold"]
            outcome.detected += {name: int(counts[during].sum()) for name, counts in found.items()}
            outcome.changed_labels += int(changed[since].sum())
            if self._status:
                said = judged.outputs[self._status.name][during & judged.answered]
                outcome.statuses += {
                    name: int((said == n).sum()) for n, name in enumerate(self._status.choices) if n
                }
            outcome.recovery_ms = self._recovery_ms(index, steps[since & troubled], int(steps[since][-1]))
        return explained

    def _end_of(self, index: int, injection: Injection, judged: JudgedSteps, since: Array) -> float:
        """A reset lasts until the device runs again."""
        if injection.fault.kind != "reset":
            return injection.stop
        for step in judged.facts["step"][since & (judged.answered | judged.facts["cold"])][:1].tolist():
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


def _sign_of(
    kind: str, names: list[str], judged: JudgedSteps, previous: Records, clean: Records
) -> dict[str, Array]:
    """A sensor's fault, counted in what the device received and answered."""
    inputs, arrived = judged.inputs[names], judged.answered & judged.facts["received"]
    if kind == "dropout":
        return {"lost_samples": arrived & ~differing(inputs, np.zeros_like(inputs))}
    if kind == "freeze":
        return {"frozen_samples": arrived & ~differing(inputs, previous)}
    return {"outliers": arrived & differing(inputs, clean)}
