"""The exported C as a program that reads events and writes events. `replay` and `verify` both run it."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mercygen.codegen.render import render
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_messages import MAX_LENGTH, TimedFrame

Events = NDArray[np.void]

EVENT = np.dtype(
    [(name, np.uint8) for name in ("kind", "is_extended", "is_fd", "length")]
    + [("id", np.uint32), ("stamp", np.uint32), ("data", np.uint8, (MAX_LENGTH,))]
)
# The unit's timer wraps around after three seconds, so that every run shows that it may.
_FIRST_STAMP = 2**32 - 3_000_000


class EventKind(IntEnum):
    FRAME = 0  # either way; `is_fd` is 2 with the bit rate switch
    TICK = 1  # the task runs, and answers with its frames and then this
    WATCH = 2  # from now on, answer each frame with RECEIVED, and show each step's inputs
    RECEIVED = 3  # `id` is the code that the frame got
    INPUT = 4  # `data` is the input with the number `id`
    OUTPUT = 5  # set the mapped output with the number `id`
    PACK = 6  # give the frames for the outputs as they are


def program_source(layout: BusLayout) -> str:
    return render("bus/program.c.j2", layout.model, layout=layout, kinds=EventKind, length=MAX_LENGTH)


def stamps(t: Iterable[float]) -> NDArray[np.uint32]:
    return (np.rint(np.fromiter(t, np.float64) * 1e6).astype(np.int64) + _FIRST_STAMP).astype(np.uint32)


def events(kind: EventKind, t: Iterable[float]) -> Events:
    made = np.zeros(len(times := stamps(t)), EVENT)
    made["kind"], made["stamp"] = kind, times
    return made


def frame_events(frames: list[TimedFrame]) -> Events:
    made = events(EventKind.FRAME, (frame.t for frame in frames))
    made["id"], made["is_extended"] = [frame.id for frame in frames], [frame.is_extended for frame in frames]
    made["length"] = [len(frame.data) for frame in frames]
    data = b"".join([frame.data.ljust(MAX_LENGTH, b"\0") for frame in frames])
    made["data"] = np.frombuffer(data, np.uint8).reshape(-1, MAX_LENGTH)
    return made


def with_ticks(frames: list[TimedFrame], ticks: NDArray[np.float64]) -> Events:
    """A tick follows the frames of its own time."""
    places = np.searchsorted([frame.t for frame in frames], ticks, "right")
    return np.insert(frame_events(frames), places, events(EventKind.TICK, ticks))


def frames_among(answers: Events, ticks: Iterable[float]) -> list[TimedFrame]:
    """Each with the time of the tick that made it."""
    sent = answers["kind"] == EventKind.FRAME
    t = np.fromiter(ticks, np.float64)[np.cumsum(answers["kind"] == EventKind.TICK)[sent]]
    columns = (t, *(answers[name][sent] for name in ("id", "is_extended", "length")))
    return [
        TimedFrame(at, number, bool(is_extended), data[:length].tobytes())
        for at, number, is_extended, length, data in zip(
            *(column.tolist() for column in columns), answers["data"][sent], strict=True
        )
    ]
