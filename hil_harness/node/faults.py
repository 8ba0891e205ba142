"""Seeded faults: where they fall, and how they are put into the inputs and the link."""

from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush

import numpy as np

from mercygen.errors import InputError
from mercygen.hil_harness.links import Link
from mercygen.hil_harness.node.sensor_faults import SENSOR_FAULTS, Sensor
from mercygen.hil_harness.node.stimulus import Stretch
from mercygen.hil_harness.options import MILLISECOND, SECOND, Pace, round_trip_budget
from mercygen.language.tree import Unit
from mercygen.project.tables.base import set_keys
from mercygen.project.tables.replay import Fault, ReplayOptions
from mercygen.wire import protocol

MAX_FAULTS = 10_000
_KEYS = {
    "frames": ("loss", "corruption"),
    "delay_ms": ("delay",),
    "size": ("outlier",),
    "inputs": SENSOR_FAULTS,
}


@dataclass(frozen=True)
class Injection:
    """One fault in its place: the steps from `start` up to `stop`."""

    fault: Fault
    start: int
    stop: int
    delay: int
    sensor: Sensor | None


class FaultPlan:
    """The faults of one replay. They never overlap, so that each finding has one cause."""

    def __init__(
        self,
        faults: Sequence[Fault],
        options: ReplayOptions,
        pace: Pace,
        steps: int,
        unit: Unit,
        tuned_at: Collection[int],
    ) -> None:
        self.injections: list[Injection] = []
        self.random = np.random.default_rng(options.seed)
        self._starts: list[int] = []
        if sum(fault.count for fault in faults) > MAX_FAULTS:
            raise InputError(f"There are over {MAX_FAULTS:,} faults, which is the limit.")
        for fault in sorted(faults, key=lambda fault: fault.at is None):
            delay = round_trip_budget(options.budgets, pace) + pace.period // 2
            delay = delay if fault.delay_ms is None else round(fault.delay_ms * MILLISECOND)
            _check(fault, delay, options)
            length = max(1, round((fault.duration or 0) * pace.rate))
            sensor = Sensor(fault, unit) if fault.kind in SENSOR_FAULTS else None
            for _ in range(fault.count):
                start = self._place(fault, length, pace.rate, steps)
                if fault.frames == "parameters" and not any(start <= at < start + length for at in tuned_at):
                    raise InputError(f"Bad fault: give the {fault.kind} of parameters the `at` of a change.")
                index = bisect_right(self._starts, start)
                self._starts.insert(index, start)
                self.injections.insert(
                    index, Injection(fault, start, min(start + length, steps), delay, sensor)
                )

    def at(self, step: int) -> Injection | None:
        index = bisect_right(self._starts, step) - 1
        return self.injections[index] if index >= 0 and step < self.injections[index].stop else None

    def is_silenced(self, step: int) -> bool:
        """Whether a fault keeps the step from being answered."""
        if not self.injections or (injection := self.at(step)) is None:
            return False
        return injection.fault.kind in ("loss", "corruption") and injection.fault.frames != "parameters"

    def disturb(self, stretch: Stretch) -> Stretch:
        """The stretch with the sensors' faults in it."""
        inputs = stretch.inputs
        for each in self.injections:
            if each.sensor and each.start < stretch.end and each.stop > stretch.first:
                inputs = inputs.copy() if inputs is stretch.inputs else inputs
                rows = slice(max(each.start - stretch.first, 0), each.stop - stretch.first)
                each.sensor.disturb(inputs, stretch.inputs, rows, self.random)
        return replace(stretch, inputs=inputs)

    def _place(self, fault: Fault, length: int, rate: float, steps: int) -> int:
        # Free stretches of steps, each as its first start and its last.
        firsts = np.array([0, *(each.stop for each in self.injections)])
        lasts = np.array([*self._starts, steps]) - length
        if fault.at is None:
            # A clean step on either side shows where the fault began and ended.
            room = np.maximum(lasts - firsts - 1, 0)
            if not room.any():
                raise InputError(
                    f"The {steps / rate:g} s of this replay have no room for another {fault.kind}."
                )
            gap = self.random.choice(len(room), p=room / room.sum())
            return int(firsts[gap] + 1 + self.random.integers(room[gap]))
        start = round(fault.at * rate)
        if start >= steps:
            raise InputError(
                f"The {fault.kind} at {fault.at:g} s is after the replay's end at {steps / rate:g} s."
            )
        lasts[-1] = steps
        if not ((firsts <= start) & (start <= lasts)).any():
            raise InputError(f"The {fault.kind} at {fault.at:g} s overlaps another fault. Move one of them.")
        return start


def _check(fault: Fault, delay: int, options: ReplayOptions) -> None:
    for key, kinds in _KEYS.items():
        if fault.kind not in kinds and key in set_keys(fault):
            raise InputError(f"Bad fault: `{key}` belongs to {' or '.join(kinds)}, not to {fault.kind}.")
    if fault.at is not None and fault.count > 1:
        raise InputError("Bad fault: give `at` for one in its place, or `count` for several at random.")
    if fault.kind == "reset" and fault.duration is not None:
        raise InputError("Bad fault: a reset has no `duration`. The device takes as long as it takes.")
    if fault.kind == "delay" and 2 * delay > options.timeout * SECOND:
        raise InputError("Bad fault: the delay is over half of the timeout. Raise `timeout` in [replay].")


class FaultyLink(Link):
    """A link with the plan's faults on it. The checks behind it are not told."""

    def __init__(self, link: Link, plan: FaultPlan) -> None:
        self._link, self._plan = link, plan
        self._ready: deque[bytes] = deque()
        self._held: list[tuple[int, bytes]] = []
        self._next = 0  # the step that parameters are sent for

    def now(self) -> int:
        return self._link.now()

    def send(self, frame: bytes) -> None:
        _, kind, step = protocol.header(frame)
        passing = [frame]
        if kind == protocol.INPUT:
            self._next, injection = step + 1, self._plan.at(step)
            if injection and injection.fault.kind == "reset":
                self._link.send(protocol.encode(protocol.RESET, step))
            passing = self._disturb(frame, injection, "input")
        elif kind == protocol.TUNE and protocol.payload(frame):
            passing = self._disturb(frame, self._plan.at(self._next), "parameters")
        for passed in passing:
            self._link.send(passed)

    def receive(self, until: int) -> bytes | None:
        if self._held and self._held[0][0] <= self.now():
            return heappop(self._held)[1]
        until = min(until, self._held[0][0]) if self._held else until
        if not self._ready and (frame := self._link.receive(until)) is not None:
            _, kind, step = protocol.header(frame)
            injection = self._plan.at(step) if kind == protocol.ANSWER else None
            self._ready.extend(self._disturb(frame, injection, "answer"))
        return self._ready.popleft() if self._ready else None

    def _disturb(self, frame: bytes, injection: Injection | None, frames: str) -> list[bytes]:
        if injection is None or injection.fault.frames != frames:
            return [frame]
        match injection.fault.kind:
            case "loss":
                return []
            case "duplicate":
                return [frame, frame]
            case "delay":
                heappush(self._held, (self.now() + injection.delay, frame))
                return []
            case "corruption":
                damaged = bytearray(frame)
                # The lowest bit, since on CAN a flag has no other.
                damaged[self._plan.random.integers(protocol.HEADER.size, len(frame))] ^= 1
                return [bytes(damaged)]
        return [frame]
