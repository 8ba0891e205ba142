"""What the model says that a unit should answer: exactly, or between bounds where something is unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array
from mercygen.hil_harness.bus.schedule import Guess, Plan, Schedule
from mercygen.logs.trace import Flags, Indices, Reals
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_fields import BusOutput

_PYTHON_STEPS = 20_000  # beyond this many in all, the reference is the model's Numba twin
_VARIANTS = 32
_HISTORY, _AGREEMENT = 30.0, 5.0  # seconds
_ROUGH = 0.3
_CLOSE = 0.02  # of a real's value, or else its signal's resolution
_SCALES, _PACES = (0.1, 0.3, 0.6, 0.85, 1.0, 1.2, 1.7, 3.0, 10.0), (0.7, 1.0, 1.0, 4.0)
_LEAD_IN = 4  # steps


@dataclass(frozen=True)
class Bounds:
    """The raw values that a right unit may have worked out, by step and output, before it rounded them."""

    plan: Plan
    value: Reals  # the model's, for the plan
    low: Reals
    high: Reals

    @property
    def is_tight(self) -> Flags:
        with np.errstate(invalid="ignore"):
            return ~(self.high - self.low > 1)

    def from_step(self, first: int) -> "Bounds":
        """With nothing known before this step."""
        unknown = np.arange(len(self.value))[:, None] < first
        return replace(
            self, low=np.where(unknown, -np.inf, self.low), high=np.where(unknown, np.inf, self.high)
        )


class Predictor:
    def __init__(self, layout: BusLayout, schedule: Schedule) -> None:
        self._layout, self._schedule, self._unit = layout, schedule, layout.model.unit
        self._backend, self.reference, self._steps = make_backend(layout.model, "python"), "python", 0
        self._is_real = np.array([each.field.type.is_real for each in layout.outputs])
        self._zeros = np.concatenate([each.exact_raw(np.zeros(1)) for each in layout.outputs])

    def exact(self, guess: Guess, steps: int | None = None) -> Bounds:
        plan = self._schedule.plan(guess)
        plan = plan if steps is None else plan.first(steps)
        value = self._run(self._schedule.idle_inputs(guess.idle), plan)
        return Bounds(plan, value, value, value)

    def with_doubt(self, guess: Guess, exact: Bounds) -> Bounds:
        """Over the timings that the bus does not show."""
        random, runs = np.random.default_rng(0), [exact.value]
        for _ in range(_VARIANTS):
            plan = self._schedule.plan(guess, random)
            if any(
                not np.array_equal(plan.inputs[name], values, True)
                for name, values in exact.plan.inputs.items()
            ):
                value = self._run(self._schedule.idle_inputs(guess.idle), plan)
                runs.append(
                    value if len(value) == len(exact.value) else value[_nearest(plan.t, exact.plan.t)]
                )
        return self._around(exact, runs)

    def roughly(self, guess: Guess, steps: int) -> Bounds:
        """After some past, with room for another. It serves to rank guesses at a running unit."""
        plan = self._schedule.plan(guess).first(steps)
        value = self._run(self._past(plan, np.random.default_rng(0), 1.0, 1.0), plan)
        margin = np.abs(value - self._zeros) * _ROUGH * self._is_real
        return Bounds(plan, value, value - margin, value + margin)

    def after_other_pasts(self, exact: Bounds) -> list[Reals]:
        plan, random = exact.plan, np.random.default_rng(0)
        return [self._run(self._past(plan, random, *each), plan) for each in product(_SCALES, _PACES)]

    def _past(self, plan: Plan, random: np.random.Generator, scale: float, pace: float) -> dict[str, Array]:
        """A part of the log, quicker or slower, with its reals made larger or smaller.

        Half of the pasts end with the log's first steps backwards, and so run into it with no jump.
        """
        steps = np.arange(round(_HISTORY * self._unit.rate))
        rows = (random.integers(len(plan.t)) + (steps * pace).astype(np.intp)) % len(plan.t)
        lead_in = np.arange(min(len(plan.t) - 1, _LEAD_IN) * random.integers(2), 0, -1)
        return {
            name: np.append(
                values[rows] * values.dtype.type(scale if values.dtype.kind == "f" else 1), values[lead_in]
            )
            for name, values in plan.inputs.items()
        }

    def settled(self, exact: Bounds, runs: Sequence[Reals]) -> list[int | None]:
        """For each output, the first step of some seconds in which the pasts make next to no difference."""
        is_float = np.array([each.signal.meaning.is_float for each in self._layout.outputs])
        closeness = np.maximum(np.abs(exact.value - self._zeros) * _CLOSE, ~is_float) * self._is_real
        so_far = np.cumsum(np.ptp([exact.value, *runs], axis=0) > closeness, axis=0)
        window = round(_AGREEMENT * self._unit.rate)
        calm = so_far[window:] - so_far[:-window] <= window * np.where(self._is_real, 0.1, 0.0)
        return [int(column.argmax()) + 1 if column.any() else None for column in calm.T]

    def widened(self, bounds: Bounds, runs: Sequence[Reals]) -> Bounds:
        wider = self._around(bounds, runs)
        return replace(bounds, low=np.fmin(bounds.low, wider.low), high=np.fmax(bounds.high, wider.high))

    def _around(self, exact: Bounds, runs: Sequence[Reals]) -> Bounds:
        """A few runs do not reach the extremes, so a real gets their spread again on each side."""
        low, high = np.fmin.reduce([exact.value, *runs]), np.fmax.reduce([exact.value, *runs])
        margin = (high - low) * self._is_real
        return replace(exact, low=low - margin, high=high + margin)

    def _run(self, past: Mapping[str, Array], plan: Plan) -> Reals:
        inputs = [np.concatenate([past[each.name], plan.inputs[each.name]]) for each in self._unit.inputs]
        self._steps += len(inputs[0])
        if self._steps > _PYTHON_STEPS and self.reference == "python":
            self._backend, self.reference = make_backend(self._layout.model, "numba"), "numba"
        self._backend.reset()
        outputs = self._backend.run(inputs, [each.field for each in self._layout.outputs])
        columns = [
            _on_the_bus(each, outputs[each.field.name][-len(plan.t) :]) for each in self._layout.outputs
        ]
        return np.column_stack(columns)


def _on_the_bus(output: BusOutput, values: Array) -> Reals:
    raw = np.clip(output.exact_raw(values), *output.ends)
    if output.signal.meaning.is_float:
        return raw.astype(f"f{output.signal.length // 8}").astype(np.float64)
    return np.where(np.isnan(raw), output.raw_for(values), raw)


def _nearest(t: Reals, wanted: Reals) -> Indices:
    return np.searchsorted((t[1:] + t[:-1]) / 2, wanted)
