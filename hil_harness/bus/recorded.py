"""`--target recorded`: a vehicle's log that holds both what the unit was sent and what it answered."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mercygen.errors import InputError
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.encoding import encode_inputs, encode_outputs, input_signals
from mercygen.hil_harness.result import Replay
from mercygen.logs.frames import NoFramesError, read_frames
from mercygen.logs.reading import read_log
from mercygen.logs.trace import printable
from mercygen.project.settings import Settings
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_messages import TimedFrame, sort_out


def captures_in(path: Path, layout: BusLayout, settings: Settings, result: Replay) -> list[Capture]:
    try:
        return [_of_frames(path, layout, result.notes)]
    except NoFramesError:
        return list(_of_signals(path, layout, settings, result))


def _of_frames(path: Path, layout: BusLayout, notes: list[str]) -> Capture:
    """A gateway may repeat a message on another channel, and another bus may use its identifier."""
    messages = {(each.id, each.is_extended): each for each in (*layout.taken, *layout.given)}
    channels: dict[tuple[int, bool], dict[object, list[TimedFrame]]] = defaultdict(lambda: defaultdict(list))
    origin, end = None, 0.0
    for frame in read_frames(path):
        origin = frame.timestamp if origin is None else origin
        t, key = round(frame.timestamp - origin, 6), (frame.arbitration_id, frame.is_extended_id)
        end = max(end, t)
        if key in messages and not (frame.is_error_frame or frame.is_remote_frame):
            channels[key][frame.channel].append(TimedFrame(t, *key, bytes(frame.data)))
    if origin is None:
        raise InputError(f"{path} has no CAN frames.")
    frames = []
    for key, found in channels.items():
        message = messages[key]
        chosen = max(
            found, key=lambda channel: sum(len(each.data) == message.length for each in found[channel])
        )
        frames += found[chosen]
        if len(found) > 1:
            notes.append(
                printable(f"{message.name} is on {len(found)} channels. Only channel {chosen} was checked.")
            )
    return Capture(sort_out(frames, messages.values()), end)


def _of_signals(path: Path, layout: BusLayout, settings: Settings, result: Replay) -> Iterator[Capture]:
    trace = read_log(
        path, settings, inputs=layout.model.unit.inputs, also=[each.source for each in layout.outputs]
    )
    result.notes.append(trace.describe())
    if any(each.protection.counter or each.protection.crc for each in layout.given):
        result.not_checked["Counters and checksums"] = "The log holds decoded signals, and not the frames."
    for name in trace.recordings:
        traffic = encode_inputs(layout, input_signals(layout, trace, name), result.notes, as_recorded=True)
        traffic |= encode_outputs(layout, trace.signals[name])
        yield Capture(traffic, max(float(frames.t[-1]) for frames in traffic.values() if len(frames.t)))
