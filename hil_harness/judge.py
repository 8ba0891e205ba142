"""The checks on each step, made on blocks of the ledger's entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.exports.node import wire_dtype
from mercygen.hil_harness.ledger import NEVER, Entry
from mercygen.hil_harness.options import round_trip_budget, step_budget
from mercygen.hil_harness.result import Mismatch, Replay
from mercygen.hil_harness.stimulus import Stretch
from mercygen.hil_harness.timing import Drift
from mercygen.language.model import Model

_FACTS = np.dtype(
    [
        (name, np.int64)
        for name in ("step", "due", "sent", "left", "answered", "looked", "step_time", "corrupt", "duplicate")
    ]
    + [(name, np.bool_) for name in ("received", "lost", "cold", "reset", "followed")]
)
_facts_of = attrgetter(*_FACTS.names or ())


@dataclass(frozen=True)
class Block:
    """Consecutive steps, judged."""

    facts: Records  # the fields of `Entry`
    inputs: Records
    outputs: Records  # zeros where there was no answer
    answered: Array
    findings: dict[str, Array]


class Reference:
    """The model on the host, with inputs and outputs as frames hold them."""

    def __init__(self, model: Model, backend: str) -> None:
        tracing = make_backend(model, backend)
        assert isinstance(tracing, TracingBackend)
        self._backend = tracing
        self.input_dtype, self.output_dtype = (
            wire_dtype(model.unit.inputs),
            wire_dtype(model.unit.output.fields),
        )

    def run(self, inputs: Records, cold: Array) -> Records:
        outputs = np.zeros(len(inputs), self.output_dtype)
        for start, stop in pairwise([0, *np.flatnonzero(cold[1:]) + 1, len(inputs)]):
            if cold[start]:
                self._backend.reset()
            columns = [inputs[name][start:stop].copy() for name in self.input_dtype.names or ()]
            outputs[start:stop] = self._backend.trace(columns, with_states=False)[0]
        return outputs


class Judge:
    def __init__(
        self, result: Replay, reference: Reference, explain: Callable[[Stretch, Block], dict[str, Array]]
    ) -> None:
        """`explain` gives the steps at which an injected fault accounts for a finding."""
        self._result, self._reference, self._explain = result, reference, explain
        self._drift, self._worst_drift = Drift(), 0.0
        self._on_path = True

    def take(self, stretch: Stretch, entries: Sequence[Entry]) -> Block:
        result, reference = self._result, self._reference
        facts = np.array(list(map(_facts_of, entries)), _FACTS)
        nothing = bytes(reference.output_dtype.itemsize)
        inputs = np.frombuffer(b"".join([entry.input for entry in entries]), reference.input_dtype)
        outputs = np.frombuffer(
            b"".join([entry.output or nothing for entry in entries]), reference.output_dtype
        )
        answered = facts["answered"] != NEVER

        findings = self._check_outputs(stretch, facts, inputs, outputs, answered & facts["followed"])
        findings |= self._check_times(facts, answered) | {
            "missing": ~answered & ~facts["lost"] & (facts["corrupt"] == 0),
            "duplicate": facts["duplicate"],
            "corrupt": facts["corrupt"],
            "resets": facts["reset"],
        }
        block = Block(facts, inputs, outputs, answered, findings)
        explained = self._explain(stretch, block)
        for finding, counts in findings.items():
            if counts.any():
                own = counts * ~explained.get(finding, np.False_)
                result.counts[finding] += int(counts.sum())
                result.injected[finding] += int(counts.sum() - own.sum())
                if own.any():
                    result.first_steps.setdefault(finding, int(facts["step"][own > 0][0]))
        result.steps += len(entries)
        if result.steps == stretch.end:
            self._drift, self._worst_drift = Drift(), result.drift_ms or 0.0
        return block

    def _check_outputs(
        self, stretch: Stretch, facts: Records, inputs: Records, outputs: Records, compared: Array
    ) -> dict[str, Array]:
        result, as_received = self._result, inputs.copy()
        as_received[~facts["received"]] = 0
        expected = self._reference.run(as_received, facts["cold"])
        wrong = compared & _differ(expected, outputs)
        result.compared += int(compared.sum())
        if wrong.any() and result.first_mismatch is None:
            at = wrong.argmax()
            name = next(
                n for n in outputs.dtype.names or () if expected[n][at].tobytes() != outputs[n][at].tobytes()
            )
            result.first_mismatch = Mismatch(
                int(facts["step"][at]), name, _with_bits(expected[name][at]), _with_bits(outputs[name][at])
            )
        if stretch.recorded is None or stretch.comparable is None:
            return {"mismatches": wrong}
        rows = facts["step"] - stretch.first
        # After a loss or a reset of its own, this run has left the record's path.
        on_path = np.logical_and.accumulate(facts["received"] & ~facts["reset"]) & (
            rows[0] == 0 or self._on_path
        )
        self._on_path = on_path[-1]
        differing = compared & on_path & stretch.comparable[rows] & _differ(stretch.recorded[rows], outputs)
        return {"mismatches": wrong, "record_mismatches": differing}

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
            too_late = (
                lost & (facts["left"] - facts["due"] > pace.period / 2) & pace.real_time
            )  # so the rig's fault, not the link's
            missed |= too_late | (lateness > tick) | (returned & (facts["answered"] - facts["due"] > tick))
            lost = lost & ~too_late
        return {
            "overruns": facts["step_time"] > step_budget(budgets, pace),
            "deadline_misses": missed,
            "late": returned & (waited > round_trip_budget(budgets, pace)),
            "lost_inputs": lost,
        }


def _differ(first: Records, second: Records) -> Array:
    """By bits, so that -0 is not 0."""
    rows = [np.frombuffer(each.tobytes(), np.uint8).reshape(len(each), -1) for each in (first, second)]
    return np.asarray((rows[0] != rows[1]).any(axis=1))


def _with_bits(value: np.generic) -> str:
    bits = f" (0x{value.tobytes()[::-1].hex().upper()})" if isinstance(value, np.floating) else ""
    return f"{value!s}{bits}"
