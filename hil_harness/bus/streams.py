"""A unit's frames, message by message, and how they fit what is expected of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mercygen.hil_harness.bus.alignment import Alignment, Expected, align
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.expectation import Bounds
from mercygen.logs.trace import Flags, Reals
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_fields import BusOutput
from mercygen.wire.bus_messages import BusMessage
from mercygen.wire.protection import Checked

_LATEST = 2.0  # seconds up to which a late unit is told from a wrong one
# A float signal counts as the largest number where it is NaN, since NaN marks an output that a frame lacks.
_NOT_A_NUMBER = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Stream:
    """The frames of one message that the unit gives."""

    message: BusMessage
    outputs: list[BusOutput]
    columns: list[int]  # of those among all outputs
    every_t: Reals
    checked: Checked  # for each of those
    t: Reals  # of the accepted frames
    raw: Reals


@dataclass(frozen=True)
class Fit:
    """How the frames fit one set of bounds."""

    bounds: Bounds
    pairs: list[tuple[Stream, Alignment]]

    @property
    def errors(self) -> int:
        return sum(len(each.wrong_steps) + len(each.missing_steps) for _, each in self.pairs)

    @property
    def late(self) -> int:
        return sum(len(each.late_steps) for _, each in self.pairs)

    def said(self) -> Iterator[tuple[int, Reals, Flags]]:
        """For each output: its column, what the bus held at each step, and where that was the step's own."""
        for stream, alignment in self.pairs:
            for own, column in enumerate(stream.columns):
                yield column, *alignment.by_step(stream.raw[: len(alignment.t), own], own)


class Answers:
    """All that the unit sent in a capture."""

    def __init__(self, layout: BusLayout, capture: Capture) -> None:
        self._layout, self._capture, self._rate = layout, capture, layout.model.unit.rate
        self._streams = [self._stream(message) for message in layout.given]

    def fit_however_late(self, bounds: Bounds) -> Fit:
        found = self.fit(bounds)
        if found.errors and 2 * (late := self.fit(bounds, _LATEST)).errors < found.errors:
            return late
        return found

    def fit(self, bounds: Bounds, grace: float | None = None) -> Fit:
        """`grace` is how long after it is due a step may still show, and count as late and not as wrong."""
        plan, period, pairs = bounds.plan, 1 / self._rate, []
        end = self._capture.end if plan.is_whole else min(self._capture.end, float(plan.due[-1]))
        for stream in self._streams:
            margin = np.array(list(map(resolution, stream.outputs)))
            low, high = (
                np.where(np.isnan(each), _NOT_A_NUMBER, each)[:, stream.columns]
                for each in (bounds.low, bounds.high)
            )
            is_real = np.array([each.field.type.is_real for each in stream.outputs])
            expected = Expected(plan.ready, plan.due, low - margin, high + margin, is_real)
            stride = max(1, math.ceil((stream.message.cycle or 0) * self._rate - 0.05))
            rows = stream.t <= min(end, plan.due[-1] + (grace or self._layout.latency) + stride * period)
            pairs.append(
                (
                    stream,
                    align(expected, stream.t[rows], stream.raw[rows], period, stride, end, grace or period),
                )
            )
        return Fit(bounds, pairs)

    def _stream(self, message: BusMessage) -> Stream:
        frames, outputs = self._capture.traffic[message.name], self._layout.outputs_in(message)
        checked = message.check(frames)
        t, payloads, _ = frames.take(checked.accepted)
        with np.errstate(invalid="ignore"):
            columns = [
                np.where(
                    each.signal.present(payloads),
                    np.nan_to_num(each.signal.raw(payloads).astype(np.float64), nan=_NOT_A_NUMBER),
                    np.nan,
                )
                for each in outputs
            ]
        places = [self._layout.outputs.index(each) for each in outputs]
        return Stream(message, outputs, places, frames.t, checked, t, np.column_stack(columns))


def resolution(output: BusOutput) -> float:
    """How far a raw value may be from the model's. A unit may round a real either way."""
    if output.signal.meaning.is_float:
        return 0.0
    if output.field.type.is_real:
        return 1.001
    return 0.25 if abs(output.signal.meaning.scale) <= 1 else 0.999
