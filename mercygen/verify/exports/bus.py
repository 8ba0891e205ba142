"""The C for the user's bus, on frames of every kind, against the Python that `replay` judges by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array
from mercygen.verify.exports import bus_gaze
from mercygen.verify.exports.bench import Bench, ExportCheck
from mercygen.verify.exports.programs import Finding, output_of
from mercygen.wire.bus import BusLayout, describe_layout
from mercygen.wire.bus_fields import BusInput, BusOutput
from mercygen.wire.bus_messages import BusMessage, Frames, TimedFrame, in_order
from mercygen.wire.bus_program import (
    EVENT,
    EventKind,
    Events,
    events,
    frame_events,
    program_source,
    with_ticks,
)

_STEPS = 300
_TURNS = 6  # more than a camera has signals
_LARGE = 2.0**36
_OTHER, _TAKEN, _CORRUPT, _REPEATED = range(4)  # the codes of the header


def check(bench: Bench) -> Iterator[ExportCheck]:
    files = [f"{bench.model.prefix}_bus.h", f"{bench.model.prefix}_bus.c"]

    def run() -> int:
        layout = describe_layout(bench.model, bench.code.settings)
        models = [layout.model, layout.camera.stage] if layout.camera else [layout.model]
        program = bench.build({**bench.read(files), "the-unit.c": program_source(layout)}, models)
        given, expected = _Trial(layout, np.random.default_rng(0)).events()
        printed = output_of([program], stdin=given.tobytes())
        _compare(layout, expected, np.frombuffer(printed, EVENT, len(printed) // EVENT.itemsize))
        return int((expected["kind"] == EventKind.INPUT).sum()) // len(layout.model.unit.inputs)

    summary = (
        "Run on right, corrupt, repeated and missing frames, and on outputs at and beyond each signal's ends."
    )
    yield bench.attempt(files[-1], files, summary, run)


def _compare(layout: BusLayout, expected: Events, actual: Events) -> None:
    """Event by event: what became of each frame, the inputs of each step, and the frames after it."""
    for kind in (EventKind.RECEIVED, EventKind.INPUT, EventKind.FRAME):
        ours, theirs = (each[each["kind"] == kind] for each in (expected, actual))
        what = {
            EventKind.RECEIVED: "Receiving frame",
            EventKind.INPUT: "Input",
            EventKind.FRAME: "Sent frame",
        }[kind]
        count = min(len(ours), len(theirs))
        if len(differing := np.flatnonzero(ours[:count] != theirs[:count])):
            at = int(differing[0])
            inputs = layout.model.unit.inputs
            where = (
                f"{inputs[at % len(inputs)].name} of step {at // len(inputs)}"
                if kind == EventKind.INPUT
                else at
            )
            raise Finding(f"{what} {where}: it has {_shown(theirs[at])}, and Python has {_shown(ours[at])}.")
        if len(ours) != len(theirs):
            raise Finding(f"{what}: it has {len(theirs)} of them, and Python has {len(ours)}.")


def _shown(event: np.void) -> str:
    data = event["data"][: event["length"]].tobytes().hex(" ")
    if event["kind"] == EventKind.FRAME:
        return f"0x{event['id']:X} [{data}] with the flags {event['is_extended']}, {event['is_fd']}"
    return f"the bytes [{data}]" if event["kind"] == EventKind.INPUT else f"the code {event['id']}"


@dataclass(frozen=True)
class _Trial:
    layout: BusLayout
    random: np.random.Generator

    def events(self) -> tuple[Events, Events]:
        """What the program is given, and what it must answer."""
        layout, period = self.layout, 1 / self.layout.model.unit.rate
        traffic = {message.name: self._frames(message) for message in layout.taken}
        accepted = {message.name: message.accepted(traffic[message.name]) for message in layout.taken}
        frames = in_order(traffic, layout.taken)
        frames += [
            each._replace(is_extended=not each.is_extended)
            for each in frames[-1:]
            if not self._has_twin(each)
        ]
        ticks = np.round(np.arange(period / 3, frames[-1].t + period, period), 6)
        read, inputs = bus_gaze.steps(layout.camera, accepted, ticks) if layout.camera else (ticks, {})
        inputs |= {each.field.name: each.held(accepted[each.message.name], read) for each in layout.held}
        columns = [inputs[field.name] for field in layout.model.unit.inputs]
        outputs = make_backend(layout.model, "python").run(columns, [each.field for each in layout.outputs])

        extremes = {each.field.name: self._extremes(each) for each in layout.outputs}
        setting = _values(EventKind.OUTPUT, list(extremes.values()))
        packing = np.c_[setting, events(EventKind.PACK, np.zeros(len(setting)))]
        given = [events(EventKind.WATCH, [0.0]), with_ticks(frames, ticks), packing.ravel()]
        sent = self._sent({name: np.r_[values, extremes[name]] for name, values in outputs.items()})
        return np.concatenate(given), np.concatenate(
            [self._codes(traffic, len(frames)), _values(EventKind.INPUT, columns).ravel(), sent]
        )

    def _has_twin(self, frame: TimedFrame) -> bool:
        return sum(each.id == frame.id for each in self.layout.taken) > 1

    def _frames(self, message: BusMessage) -> Frames:
        """With a silence that outlasts each timeout, if that does not take too long."""
        layout, random, pages = self.layout, self.random, []
        pace = rate = layout.model.unit.rate
        if layout.camera and any(each not in layout.held for each in layout.inputs_in(message)):
            rate = layout.camera.rate
        silence = min(max(each.timeout for each in layout.inputs) * 1.5, 1000 / pace)
        count = int(np.clip(_STEPS * rate / pace, _STEPS, 2000))
        for page in message.pages:
            t = (np.arange(count) + random.uniform(0, 0.4, count)) / rate
            t[count // 2 :] += silence
            payloads = random.integers(0, 256, (count, message.length), np.uint8)
            carried = [each for each in layout.inputs_in(message) if message.carries(page, each.signal)]
            for each in carried:
                for multiplexer, values in each.signal.selectors:
                    multiplexer.put(
                        payloads, np.where(np.arange(count) % 61 < 60, values[0], multiplexer.raw(payloads))
                    )
                each.signal.put(payloads, self._raw(each, count))
            pages.append((np.round(t, 6), payloads))
        return self._damaged(message, message.sealed(pages))

    def _damaged(self, message: BusMessage, frames: Frames) -> Frames:
        """Now and then a frame is short, repeated, corrupt or missing, or has the counter's highest value."""
        (t, payloads, _), protection = frames, message.protection
        short, repeated, corrupt, missing, highest = np.arange(len(t)) % 53 == np.c_[[7, 17, 27, 37, 47]]
        payloads[short, -1] = 0  # so that only its length is wrong
        if counter := protection.counter:
            counter.put(payloads, np.where(highest, counter.meaning.storable.high, counter.raw(payloads)))
        if protection.crc:
            protection.crc.put(payloads, protection.checksums(payloads))
        payloads[repeated] = payloads[np.flatnonzero(repeated) - 1]
        payloads[corrupt, self.random.integers(message.length)] ^= 0x10
        return Frames(t, payloads, short).take(~missing)

    def _raw(self, taken: BusInput, count: int) -> Array:
        """Values that count, and each at or beside an end. The inputs take turns, so that each end shows."""
        meaning, inputs = taken.signal.meaning, self.layout.inputs
        low, high = np.clip(np.array((taken.true or taken.available)[0], np.float64), -_LARGE, _LARGE)
        ends = np.add.outer(np.array([*taken.available, *taken.true], np.float64).ravel(), [0, -1, 1]).ravel()
        edges = np.unique(np.r_[ends, meaning.absent].clip(*meaning.storable).clip(-(2.0**62), 2.0**62))
        edges = np.r_[edges, np.nan, np.inf] if meaning.is_float else edges
        lap, turn = np.divmod(np.arange(count) // 3, _TURNS)
        has_turn = turn == (len(inputs) - inputs.index(taken)) % _TURNS
        raw = np.where(
            has_turn, edges[lap % len(edges)], high - (high - low) * self.random.random(count) ** 3
        )
        return np.asarray(raw if meaning.is_float else np.rint(raw))

    def _extremes(self, output: BusOutput) -> Array:
        low, high = np.clip(output.ends, -1e30, 1e30)
        raw = np.r_[
            low - 2,
            low,
            low + 0.5,
            high - 0.5,
            high,
            high + 2,
            0.5,
            1.5,
            -0.5,
            self.random.uniform(low, high, 54),
        ]
        kind, values = output.field.type, output.value_of(raw)
        if kind.is_real:
            return np.append(values, [np.nan, np.inf, -np.inf]).astype(kind.dtype)
        limits = kind.limits if kind.is_integer else (0, 1)
        return (
            np.append(values, [*limits, 0]).round().clip(limits[0], min(limits[1], 2**62)).astype(kind.dtype)
        )

    def _codes(self, traffic: dict[str, Frames], count: int) -> Events:
        codes, t = [], []
        for message in self.layout.taken:
            checked = message.check(traffic[message.name])
            codes.append(np.select([checked.corrupt, checked.repeated], [_CORRUPT, _REPEATED], _TAKEN))
            t.append(traffic[message.name].t)
        ordered = np.concatenate(codes)[np.argsort(np.concatenate(t), kind="stable")]
        made = np.zeros(count, EVENT)
        made["kind"], made["id"] = (
            EventKind.RECEIVED,
            np.pad(ordered, (0, count - len(ordered)), constant_values=_OTHER),
        )
        return made

    def _sent(self, outputs: dict[str, Array]) -> Events:
        layout, traffic = self.layout, {}
        for message in layout.given:
            steps, pages = (
                np.arange(0, len(next(iter(outputs.values()))), message.stride(layout.model.unit.rate)),
                [],
            )
            for page in message.pages:
                payloads = message.blank(page, len(steps))
                for each in (
                    each for each in layout.outputs_in(message) if message.carries(page, each.signal)
                ):
                    each.signal.put(payloads, each.raw_for(outputs[each.field.name][steps]))
                pages.append((steps.astype(np.float64), payloads))
            traffic[message.name] = message.sealed(pages)
        sent = frame_events(in_order(traffic, layout.given))
        sent["stamp"] = 0
        for message in layout.given:
            sent["is_fd"][(sent["id"] == message.id) & (sent["is_extended"] == message.is_extended)] = (
                message.is_fd + message.switches_rate
            )
        return sent


def _values(kind: EventKind, columns: list[Array]) -> Events:
    """A row for each step, and a column for each field."""
    made = np.zeros((len(columns[0]), len(columns)), EVENT)
    made["kind"], made["id"] = kind, np.arange(len(columns))
    for index, values in enumerate(columns):
        made["length"][:, index] = values.itemsize
        made["data"][:, index, : values.itemsize] = (
            np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
        )
    return made
