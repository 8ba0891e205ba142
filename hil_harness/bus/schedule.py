"""The steps that a unit took, as far as the bus shows them, and what its model had at each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mercygen.backends.base import Array
from mercygen.errors import InputError
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.gaze import CameraStream
from mercygen.logs.options import MAX_STEPS
from mercygen.logs.trace import Reals
from mercygen.project.settings import Settings
from mercygen.wire.bus import BusLayout

STAMP_NOISE = 0.002  # seconds by which a unit's stamp of a frame may differ from ours
TRIAL_STEPS = 1000  # on which guesses are ranked
_LONG_IDLE = 30.0  # seconds
_DELAYS_IN_A_STEP = 8
_SAME_CLOCK = 0.01


@dataclass(frozen=True)
class Guess:
    """What the bus does not show."""

    idle: int = 0  # steps that the unit took before the first input
    delay: float = 0.0  # with no camera: from a step's inputs to its frame
    camera_rate: float = 0.0
    skipped: int = 0  # camera frames before the first that is a step


@dataclass(frozen=True)
class Plan:
    t: Reals
    ready: Reals  # when the unit had all that the step depends on
    due: Reals
    inputs: dict[str, Array]
    is_whole: bool = True  # or only the first steps

    def first(self, count: int) -> "Plan":
        inputs = {name: values[:count] for name, values in self.inputs.items()}
        return Plan(self.t[:count], self.ready[:count], self.due[:count], inputs, count >= len(self.t))


class Schedule:
    """A camera's frames decide the steps. With no camera, the unit's own frames show when its task ran."""

    def __init__(self, layout: BusLayout, capture: Capture, settings: Settings) -> None:
        self._layout, self._capture, self._period = layout, capture, 1 / settings.rate
        self._taken = {each.name: each.accepted(capture.traffic[each.name]) for each in layout.taken}
        for taken in layout.inputs:
            frames = self._taken[taken.message.name]
            if not len(frames.t):
                count = len(capture.traffic[taken.message.name].t)
                why = (
                    f"None of its {count:,} passes its length and [bus.protection]."
                    if count
                    else "Check the DBC."
                )
                raise InputError(
                    f"There is no frame of {taken.message.name} (0x{taken.message.id:X}) to use. {why}"
                )
        self._arrivals = np.sort(np.concatenate([frames.t for frames in self._taken.values()]))
        if (self._arrivals[-1] - self._arrivals[0]) * settings.rate > MAX_STEPS:
            raise InputError(f"The frames span over the limit of {MAX_STEPS:,} steps.")
        self.camera = CameraStream(layout.camera, self._taken, settings) if layout.camera else None
        # The output that is in the fewest frames, so in at most one for each step.
        rarest = max(layout.outputs, key=lambda each: len(each.signal.selectors))
        frames = capture.traffic[rarest.message.name]
        self._answers = frames.t[rarest.signal.present(frames.payloads)]

    def guesses(self) -> Iterator[Guess]:
        """The likeliest first."""
        first = self.camera.steps(self.camera.rates[0], 0).t[0] if self.camera else self._arrivals[0]
        heard = int(np.searchsorted(self._answers, first))
        idle = dict.fromkeys([heard, 0, round(_LONG_IDLE / self._period)])
        if self.camera:
            rates = self.camera.rates[:1] if self._capture.is_exact else self.camera.rates[::-1]
            return (Guess(steps, camera_rate=rate) for steps, rate in product(idle, rates))
        longest = min(self._layout.latency, 4 * self._period) + self._period
        delays = np.arange(0, longest, self._period / _DELAYS_IN_A_STEP).tolist()
        return (Guess(steps, delay) for steps, delay in product(idle, delays))

    def guesses_if_running(self) -> Iterator[Guess]:
        for guess in self.guesses():
            if guess.idle == 0:
                phases = self.camera.phases(guess.camera_rate) if self.camera else range(1)
                yield from (replace(guess, skipped=skipped) for skipped in phases)

    def plan(self, guess: Guess, random: np.random.Generator | None = None) -> Plan:
        """With `random`, one of the plans that differ only by timing that the bus does not show."""
        latency = self._layout.latency
        if self.camera:
            noise = (
                0.0 if self._capture.is_exact else _noise(random, len(self.camera), -STAMP_NOISE, STAMP_NOISE)
            )
            t, ready, released, inputs = self.camera.steps(guess.camera_rate, guess.skipped, noise)
            # The model may read its other inputs at any time until the answer is due.
            share = _noise(random, len(t), 0.0, 1.0)
            read = ready if random is None else ready - STAMP_NOISE + share * (released + latency - ready)
        else:
            t, inputs = self._ticks() - guess.delay, {}
            newest = np.r_[-np.inf, self._arrivals][np.searchsorted(self._arrivals, t + 0.5e-6)]
            ready = released = np.clip(newest, t - self._period, t)
            doubt = STAMP_NOISE + self._period / _DELAYS_IN_A_STEP
            read = t + _noise(random, len(t), -doubt, doubt)
        read = np.maximum.accumulate(read)
        held = {
            each.field.name: each.held(self._taken[each.message.name], read) for each in self._layout.held
        }
        return Plan(t, ready, released + latency, inputs | held)

    @property
    def idle_times(self) -> list[int]:
        """Steps that the unit may have taken before the first input, ever further apart."""
        if not self._capture.may_have_idled:
            return []
        return sorted({0, *np.geomspace(1, _LONG_IDLE / self._period, 12).round().astype(int).tolist()})

    def idle_inputs(self, steps: int) -> dict[str, Array]:
        fallbacks = {each.field.name: each.fallback for each in self._layout.held}
        return {
            each.name: np.full(steps, fallbacks.get(each.name, 0), each.type.dtype)
            for each in self._layout.model.unit.inputs
        }

    def _ticks(self) -> Reals:
        """From the unit's frames if they keep the model's pace throughout, and otherwise evenly spaced."""
        period, start, stop = self._period, self._arrivals[0], self._arrivals[-1] + self._period
        heard = self._answers[(self._answers >= start) & (self._answers < stop)]
        if len(heard) > 1:
            span = heard[-1] - heard[0]
            stride = max(1, round(span / (len(heard) - 1) / period))
            keeps_pace = abs(span - (len(heard) - 1) * stride * period) <= _SAME_CLOCK * span + period
            if (
                keeps_pace
                and np.diff(np.r_[start, heard, stop]).max() <= self._layout.latency + stride * period
            ):
                ticks = np.interp(
                    np.arange((len(heard) - 1) * stride + 1) / stride, np.arange(len(heard)), heard
                )
                earlier = min(stride - 1, int((heard[0] - start) / period))
                return np.append(heard[0] - period * np.arange(earlier, 0, -1), ticks)
        phase = (heard[0] - start) % period if len(heard) else 0.0
        return np.arange(start + phase, stop, period)


def _noise(random: np.random.Generator | None, count: int, low: float, high: float) -> Reals | float:
    """Half of the draws keep to the two ends, which is where a plan differs most."""
    if random is None:
        return 0.0
    match random.integers(4):
        case 0:
            return float(random.choice([low, high]))
        case 1:
            return random.choice([low, high], count)
    return random.uniform(low, high, count)
