"""What the model says that a unit should answer: exactly, or between bounds where something is unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array, Records
from mercygen.hil_harness.bus.schedule import Guess, Plan, Schedule
from mercygen.logs.trace import Flags, Indices, Reals
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_fields import BusOutput

_PYTHON_STEPS = 10_000  # beyond this many in all, the reference is the model's Numba twin
_VARIANTS = 32
_SMALL = 20  # raw values, below which a signal's resolution counts for more than its value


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
        self._zeros = np.concatenate([each.exact_raw(np.zeros(1)) for each in layout.outputs])
        self._least = np.array([1e-6 if each.signal.meaning.is_float else _SMALL for each in layout.outputs])
        self.is_real = np.array([each.field.type.is_real for each in layout.outputs])

    def exact(self, guess: Guess, steps: int | None = None) -> Bounds:
        plan = self._schedule.plan(guess)
        plan = plan if steps is None else plan.first(steps)
        value = self.run(plan, self.state_after(self._schedule.idle_inputs(guess.idle)))
        return Bounds(plan, value, value, value)

    def with_doubt(self, guess: Guess, bounds: Bounds, state: Records | None = None) -> Bounds:
        """Widened over the timings that the bus does not show.

        A few runs do not reach the extremes, so a real gets their spread again on each side.
        """
        random, least, most = np.random.default_rng(0), bounds.value, bounds.value
        if state is None:
            state = self.state_after(self._schedule.idle_inputs(guess.idle))
            for other in self._after_idling():
                value = self.run(bounds.plan, other)
                least, most = np.fmin(least, value), np.fmax(most, value)
        for _ in range(_VARIANTS):
            plan = self._schedule.plan(guess, random)
            if not all(
                np.array_equal(plan.inputs[name], own, True) for name, own in bounds.plan.inputs.items()
            ):
                value = self.run(plan, state)
                value = value if len(value) == len(least) else value[_nearest(plan.t, bounds.plan.t)]
                least, most = np.fmin(least, value), np.fmax(most, value)
        margin = (most - least) * self.is_real
        return replace(
            bounds, low=np.fmin(bounds.low, least - margin), high=np.fmax(bounds.high, most + margin)
        )

    def _after_idling(self) -> list[Records]:
        """The different states of a unit that was started some time before its first input."""
        states: list[Records] = []
        steps = 0
        for total in self._schedule.idle_times:
            self._outputs(self._schedule.idle_inputs(total - steps), states[-1] if states else None)
            states, steps = [*states, self._backend.state.copy()], total
        return list({state.tobytes(): state for state in states}.values())

    def size_of(self, raw: Reals) -> Reals:
        """What a share of each value is a share of."""
        size: Reals = np.abs(raw - self._zeros) + self._least
        return size

    def state_after(self, inputs: Mapping[str, Array]) -> Records:
        self._outputs(inputs, None)
        return self._backend.state.copy()

    def run(self, plan: Plan, state: Records) -> Reals:
        """The raw values, by step and output."""
        outputs = self._outputs(plan.inputs, state)
        return np.column_stack([_on_the_bus(each, outputs[each.field.name]) for each in self._layout.outputs])

    def _outputs(self, inputs: Mapping[str, Array], state: Records | None) -> dict[str, Array]:
        columns = [inputs[each.name] for each in self._unit.inputs]
        self._steps += len(columns[0])
        if self._steps > _PYTHON_STEPS and self.reference == "python":
            self._backend, self.reference = make_backend(self._layout.model, "numba"), "numba"
        if state is None:
            self._backend.reset()
        else:
            self._backend.state[:] = state
        return self._backend.run(columns, [each.field for each in self._layout.outputs])


def _on_the_bus(output: BusOutput, values: Array) -> Reals:
    raw = np.clip(output.exact_raw(values), *output.ends)
    if output.signal.meaning.is_float:
        return raw.astype(f"f{output.signal.length // 8}").astype(np.float64)
    return np.where(np.isnan(raw), output.raw_for(values), raw)


def _nearest(t: Reals, wanted: Reals) -> Indices:
    return np.searchsorted((t[1:] + t[:-1]) / 2, wanted)
