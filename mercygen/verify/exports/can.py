"""The CAN C: each message packed and unpacked, damaged frames refused, and the step with lost samples."""

from collections.abc import Iterator

import numpy as np

from mercygen.backends.base import Array
from mercygen.language.model import Model
from mercygen.verify.exports.bench import Bench, ExportCheck, within
from mercygen.verify.exports.trial import RESTART_AT, STEPS, in_python, over_a_link
from mercygen.wire.can_frames import LAYOUT_VERSION, Bus, Message, Received, describe_bus


def check(bench: Bench) -> Iterator[ExportCheck]:
    model = bench.model
    files = [f"{model.prefix}_can.h", f"{model.prefix}_can.c"]

    def run() -> int:
        bus = describe_bus(model, bench.code.settings)
        received, values = _traffic(model, bus)
        width = max(frame.length for message in bus.messages for frame in message.frames)
        given, counter = {"received": received}, np.arange(STEPS).astype(np.uint8)
        expected: dict[str, Array] = {}
        for message in bus.messages:
            members = {message.member(field): values[field.name] for field in message.fields}
            members["counter"] = counter + 1 if message is bus.result else counter
            given |= within(f"sent_{message.name}.", members)
            expected |= within(f"{message.name}_frames", _frames(message, values, members["counter"], width))
            expected |= within(f"unpacked_{message.name}.", members)
            expected |= within(f"{message.name}_code.", _codes())
            if message is bus.result:
                expected |= within("stepped.", members)
        return bench.exchange("drivers/can.c.j2", files, given, expected, bus=bus)

    yield bench.attempt(files[-1], files, "Packed, unpacked and stepped.", run)


def _traffic(model: Model, bus: Bus) -> tuple[Array, dict[str, Array]]:
    """Which samples arrive, and the value of every signal in every step."""
    step = np.arange(STEPS)
    sent, received, stepped = over_a_link(model)
    restart = step == RESTART_AT
    fed = np.convolve(received, 1 << np.arange(8))[:STEPS]
    last_taken = np.maximum.accumulate(np.where(received, step, 0))
    receipt = (np.where(step < RESTART_AT, step, step - RESTART_AT) + 1, fed, last_taken, fed[last_taken])
    identity = (np.full(STEPS, int(model.short_hash, 16)), np.full(STEPS, LAYOUT_VERSION))
    fields = (*bus.result.fields[-len(receipt) :], *bus.identity.fields)
    own = {
        each.name: values.astype(each.type.dtype)
        for each, values in zip(fields, receipt + identity, strict=True)
    }
    return received, {**sent, "RESTART": restart, **in_python(model, stepped, restart), **own}


def _frames(message: Message, values: dict[str, Array], counters: Array, width: int) -> dict[str, Array]:
    packed = [
        message.pack({field.name: values[field.name][step] for field in message.fields}, int(counters[step]))
        for step in range(STEPS)
    ]
    columns: dict[str, Array] = {}
    for index, frame in enumerate(message.frames):
        data = b"".join(frames[index][1].ljust(width, b"\0") for frames in packed)
        columns[f"[{index}].id"] = np.full(STEPS, frame.id, np.uint32)
        columns[f"[{index}].length"] = np.full(STEPS, frame.length, np.uint8)
        columns[f"[{index}].data"] = np.frombuffer(data, np.uint8).reshape(STEPS, width)
    return columns


def _codes() -> dict[str, Array]:
    codes = {
        "foreign": Received.OTHER,
        "flipped": Received.CORRUPT,
        "cut_short": Received.CORRUPT,
        "last": Received.COMPLETE,
        "again": Received.REPEATED,
    }
    return {name: np.full(STEPS, code.value, np.uint8) for name, code in codes.items()}
