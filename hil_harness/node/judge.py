"""The checks on each step, made on runs of the ledger's entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any
from zlib import crc32

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.hil_harness.node.follower import Follower
from mercygen.hil_harness.node.ledger import NEVER, Entry
from mercygen.hil_harness.node.stimulus import Stretch
from mercygen.hil_harness.node.tuning import Tuner, plain_values
from mercygen.hil_harness.options import round_trip_budget, step_budget
from mercygen.hil_harness.result import Replay, Tuning, WrongAnswer
from mercygen.hil_harness.timing import Drift
from mercygen.language.model import Model
from mercygen.verify.bits import differing, first_difference
from mercygen.wire.protocol import as_stepped, wire_dtype

_TIMES = ("due", "sent", "left", "answered", "looked", "step_time")
_FACTS = np.dtype(
    [(name, np.int64) for name in ("step", *_TIMES, "fingerprint", "asked", "corrupt", "duplicate")]
    + [(name, np.bool_) for name in ("received", "lost", "cold", "reset", "followed")]
)
_facts_of = attrgetter(*_FACTS.names or ())


@dataclass(frozen=True)
class JudgedSteps:
    """Consecutive steps."""

    facts: Records  # the fields of `Entry`
    inputs: Records  # what the model ran on
    outputs: Records  # zeros where there was no answer
    answered: Array
    tuned: dict[int, dict[str, Any]]  # the parameters that changed, by row
    findings: dict[str, Array]


class Judge:
    def __init__(
        self,
        result: Replay,
        model: Model,
        tuner: Tuner,
        explain: Callable[[Stretch, JudgedSteps], dict[str, Array]],
    ) -> None:
        """`explain` gives the steps at which an injected fault accounts for a finding."""
        self._result, self._tuner, self._explain = result, tuner, explain
        self._follower = Follower(model, result.reference)
        self._outputs = wire_dtype(model.unit.output.fields)
        self._latest_input = np.zeros(1, wire_dtype(model.unit.inputs))
        self._parameters = tuner.sets.generated
        self._fingerprint = crc32(self._parameters)
        self._drift, self._worst_drift = Drift(), 0.0
        self._on_path, self._adrift = True, False
        self.compared_with_record = 0

    def take(self, stretch: Stretch, entries: Sequence[Entry]) -> JudgedSteps:
        result = self._result
        facts = np.array(list(map(_facts_of, entries)), _FACTS)
        nothing = bytes(self._outputs.itemsize)
        sent = b"".join([self._latest_input.tobytes(), *[entry.input for entry in entries]])
        inputs = as_stepped(np.frombuffer(sent, self._latest_input.dtype), np.r_[True, facts["received"]])[1:]
        self._latest_input = inputs[-1:]
        outputs = np.frombuffer(b"".join([entry.output or nothing for entry in entries]), self._outputs)
        answered, tuned = facts["answered"] != NEVER, self._follow_parameters(facts)

        compared = answered & facts["followed"]
        expected = self._follower.run(inputs, facts["cold"], tuned)
        findings = {
            "mismatches": self._check_outputs(facts, expected, outputs, compared),
            **self._check_record(stretch, facts, outputs, compared),
            **self._check_times(facts, answered),
            "missing": ~answered & ~facts["lost"] & (facts["corrupt"] == 0),
            "duplicate": facts["duplicate"],
            "corrupt": facts["corrupt"],
            "resets": facts["reset"],
        }
        if (asked := facts["asked"] != NEVER).any():
            is_clear = asked & facts["received"] & facts["followed"] & ~facts["reset"]
            findings["lost_parameters"] = is_clear & (facts["fingerprint"] != facts["asked"])
        judged = JudgedSteps(facts, inputs, outputs, answered, tuned, findings)
        explained = self._explain(stretch, judged)
        for finding, counts in findings.items():
            own = np.where(explained.get(finding, False), 0, counts)
            result.count(finding, np.repeat(facts["step"], own), int(counts.sum() - own.sum()))
        if result.pace.speed:
            self._count_slow(judged, explained.get("late", np.False_))
        result.steps += len(entries)
        if result.steps == stretch.end:
            self._drift, self._worst_drift = Drift(), result.drift_ms or 0.0
        return judged

    def _follow_parameters(self, facts: Records) -> dict[int, dict[str, Any]]:
        """What changed, by row. From a set that could not be read until a cold start, nothing is followed."""
        told = np.r_[self._fingerprint, facts["fingerprint"]]
        told = told[np.maximum.accumulate(np.where(told != NEVER, np.arange(len(told)), 0))]
        self._fingerprint = int(told[-1])
        adrift, tuned = np.full(len(facts), self._adrift), {}
        for row in np.flatnonzero((told[1:] != told[:-1]) | facts["cold"]).tolist():
            whole = self._tuner.known.get(int(told[row + 1]))
            adrift[row:] = self._adrift = whole is None or (self._adrift and not facts["cold"][row])
            if whole is not None and whole != self._parameters:
                tuned[row], self._parameters = self._tuner.sets.news(self._parameters, whole), whole
                self._result.tuning.append(Tuning(int(facts["step"][row]), plain_values(tuned[row])))
        facts["followed"] &= ~adrift
        return tuned

    def _check_outputs(self, facts: Records, expected: Records, outputs: Records, compared: Array) -> Array:
        result, wrong = self._result, compared & differing(expected, outputs)
        result.compared += int(compared.sum())
        if (
            wrong.any()
            and not result.first_mismatch
            and (first := first_difference(expected, outputs, wrong))
        ):
            step = int(facts["step"][first.row])
            result.first_mismatch = WrongAnswer(step, first.field, first.expected, first.actual)
        return np.asarray(wrong)

    def _check_record(
        self, stretch: Stretch, facts: Records, outputs: Records, compared: Array
    ) -> dict[str, Array]:
        if stretch.recorded is None or stretch.comparable is None:
            return {}
        rows = facts["step"] - stretch.first
        # After a loss or a reset of its own, this run has left the record's path.
        is_tuned = (facts["asked"] == NEVER) | (facts["asked"] == facts["fingerprint"])
        on_path = np.logical_and.accumulate(facts["received"] & ~facts["reset"] & is_tuned)
        on_path &= rows[0] == 0 or self._on_path
        self._on_path = on_path[-1]
        compared = compared & on_path & stretch.comparable[rows]
        self.compared_with_record += int(compared.sum())
        self._result.details["compared_with_record"] = self.compared_with_record
        recorded, said = _with_one_nan(stretch.recorded[rows]), _with_one_nan(outputs)
        if first := first_difference(recorded, said, compared):
            remark = f"Its {first.field} is {first.actual}, and the record has {first.expected}."
            self._result.remarks.setdefault("record_mismatches", remark)
        return {"record_mismatches": compared & differing(recorded, said)}

    def _check_times(self, facts: Records, answered: Array) -> dict[str, Array]:
        result, budgets, pace = self._result, self._result.budgets, self._result.pace
        returned = answered & facts["received"]
        round_trip = facts["answered"] - facts["sent"]
        result.step_time.add(facts["step_time"][answered])
        result.round_trip.add(round_trip[returned])
        # By default an answer is late only if the rig saw it absent: the rig itself may have been held up.
        waited = facts["looked"] - facts["left"] if budgets.round_trip_ms is None else round_trip
        missed, lost = facts["step_time"] > pace.period, facts["lost"]
        if pace.speed:
            lateness, tick = facts["sent"] - facts["due"], float(pace.tick)
            result.lateness.add(lateness)
            self._drift.add(lateness)
            result.drift_ms = max(self._worst_drift, self._drift.ms, key=abs)
            too_late = self._sent_too_late(facts)
            missed |= too_late | (lateness > tick) | (returned & (facts["answered"] - facts["due"] > tick))
            lost = lost & ~too_late
        return {
            "overruns": facts["step_time"] > step_budget(budgets, pace),
            "deadline_misses": missed,
            "late": returned & (waited > round_trip_budget(budgets, pace)),
            "lost_inputs": lost,
        }

    def _sent_too_late(self, facts: Records) -> Array:
        """The inputs whose loss is the rig's fault, and not the link's."""
        pace = self._result.pace
        return np.asarray(facts["lost"] & (facts["left"] - facts["due"] > pace.period / 2) & pace.real_time)

    def _count_slow(self, judged: JudgedSteps, excused: Array | np.bool_) -> None:
        """Above real time a step still has a whole period. A budget for the round trip can give it more."""
        facts, pace = judged.facts, self._result.pace
        allowance = max(float(pace.tick), pace.period)
        longest = max(allowance, round_trip_budget(self._result.budgets, pace))
        returned = judged.answered & facts["received"]
        slow = (
            judged.findings["late"] | self._sent_too_late(facts) | (facts["sent"] - facts["due"] > allowance)
        )
        slow = (slow | (returned & (facts["answered"] - facts["due"] > longest))) & ~excused
        # A device in this process takes its time while the rig is sending.
        taken = np.maximum(facts["looked"] - facts["left"], facts["step_time"])
        by_device = returned & (
            taken > min(float(pace.tick), round_trip_budget(self._result.budgets, pace)) / 2
        )
        self._result.count_slow(facts["step"][slow & by_device], facts["step"][slow & ~by_device])


def _with_one_nan(records: Records) -> Records:
    """A record's text does not tell one NaN from another."""
    records = records.copy()
    for name in records.dtype.names or ():
        if records.dtype[name].kind == "f":
            records[name][np.isnan(records[name])] = np.nan
    return records
