"""The messages of a user's DBC that a unit takes or gives, and their frames."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError
from mercygen.project.tables.bus import ProtectionTable
from mercygen.wire.protection import Checked, Protection, describe_protection
from mercygen.wire.signals import CanSignal, Mask, Payloads, describe_signal

if TYPE_CHECKING:
    import cantools.database.can as dbc

Times = NDArray[np.float64]  # seconds

CLASSIC_LENGTH, MAX_LENGTH = 8, 64


class TimedFrame(NamedTuple):
    t: float
    id: int
    is_extended: bool
    data: bytes


class Frames(NamedTuple):
    """Those of one message, in order."""

    t: Times
    payloads: Payloads
    short: Mask  # it had fewer bytes than the message

    def take(self, rows: Mask | slice) -> "Frames":
        return Frames(self.t[rows], self.payloads[rows], self.short[rows])


Traffic = Mapping[str, Frames]  # by the message's name


@dataclass(frozen=True)
class BusMessage:
    name: str
    id: int
    is_extended: bool
    is_fd: bool
    switches_rate: bool
    length: int
    cycle: float | None  # seconds
    protection: Protection
    # A frame for each setting of the multiplexers that a mapped signal needs, full of start values.
    pages: tuple[bytes, ...]

    @property
    def identifier(self) -> str:
        """Its name in C."""
        return re.sub(r"\W", "_", self.name, flags=re.ASCII).lower()

    def blank(self, page: bytes, count: int = 1) -> Payloads:
        return np.tile(np.frombuffer(page, np.uint8), (count, 1))

    def carries(self, page: bytes, signal: CanSignal) -> bool:
        return bool(signal.present(self.blank(page))[0])

    def stride(self, rate: float) -> int:
        """A unit sends it at every this many steps, which keeps to its cycle time or is quicker."""
        return max(1, int((self.cycle or 0) * rate + 1e-6))

    def check(self, frames: Frames) -> Checked:
        whole = self.protection.check(frames.payloads[~frames.short])
        checked = Checked(frames.short.copy(), np.zeros_like(frames.short), np.zeros(len(frames.t), np.int64))
        for every, found in zip(checked, whole, strict=True):
            every[~frames.short] = found
        return checked

    def accepted(self, frames: Frames) -> Frames:
        return frames.take(self.check(frames).accepted)

    def sealed(self, pages: Sequence[tuple[Times, Payloads]]) -> Frames:
        """The frames of these pages in the order of their times, with counters and checksums."""
        t, payloads = (np.concatenate(each) for each in zip(*pages, strict=True))
        order = np.argsort(t, kind="stable")
        frames = Frames(t[order], payloads[order], np.zeros(len(t), np.bool_))
        self.protection.seal(frames.payloads)
        return frames


def describe_message(
    message: "dbc.Message",
    mapped: Sequence[CanSignal],
    protection: ProtectionTable | None,
    database: "dbc.Database",
) -> BusMessage:
    if message.length > MAX_LENGTH:
        raise InputError(f"{message.name} has {message.length} bytes, which do not fit one frame.")
    is_fd = message.is_fd or message.length > CLASSIC_LENGTH
    described = describe_protection(message, protection)
    if clash := next((each for each in mapped if each in (described.counter, described.crc)), None):
        raise InputError(f"{message.name}.{clash.name} is both mapped and in [bus.protection].")
    settings = {tuple((each.name, values[0]) for each, values in signal.selectors) for signal in mapped}
    # One that another extends needs no frame of its own.
    pages = [own for own in sorted(settings) if not any(set(own) < set(other) for other in settings)]
    return BusMessage(
        message.name,
        message.frame_id,
        message.is_extended_frame,
        is_fd,
        is_fd and _switches_rate(message, database),
        message.length,
        message.cycle_time / 1000 if message.cycle_time else None,
        described,
        tuple(_page(message, dict(page)) for page in pages),
    )


def _switches_rate(message: "dbc.Message", database: "dbc.Database") -> bool:
    definition = database.dbc.attribute_definitions.get("CANFD_BRS") if database.dbc else None
    own = message.dbc.attributes.get("CANFD_BRS") if message.dbc else None
    return str(own.value if own else definition and definition.default_value) == "1"


def _page(message: "dbc.Message", chosen: Mapping[str, int]) -> bytes:
    signals = [describe_signal(message, signal.name) for signal in message.signals]
    usual = {each.name: values[0] for signal in reversed(signals) for each, values in signal.selectors}
    payload = np.zeros((1, message.length), np.uint8)
    for signal in sorted(signals, key=lambda signal: len(signal.selectors)):
        if signal.present(payload)[0]:
            signal.put(payload, chosen.get(signal.name, usual.get(signal.name, signal.initial)))
    return payload.tobytes()


def sort_out(frames: Iterable[TimedFrame], messages: Iterable[BusMessage]) -> dict[str, Frames]:
    """The frames of these messages. Bytes past a message's length are cut off, as a receiver ignores them."""
    found: dict[tuple[int, bool], tuple[BusMessage, list[TimedFrame]]] = {
        (message.id, message.is_extended): (message, []) for message in messages
    }
    for frame in frames:
        if entry := found.get((frame.id, frame.is_extended)):
            entry[1].append(frame)
    traffic = {}
    for message, own in found.values():
        own.sort(key=lambda frame: frame.t)
        data = b"".join([frame.data[: message.length].ljust(message.length, b"\0") for frame in own])
        traffic[message.name] = Frames(
            np.array([frame.t for frame in own], np.float64),
            np.frombuffer(data, np.uint8).reshape(-1, message.length),
            np.array([len(frame.data) < message.length for frame in own], np.bool_),
        )
    return traffic


def in_order(traffic: Traffic, messages: Iterable[BusMessage]) -> list[TimedFrame]:
    """All frames by time, and those of one time in the order of `messages`."""
    frames = [
        TimedFrame(t, message.id, message.is_extended, payload.tobytes()[: message.length - short])
        for message in messages
        for t, payload, short in zip(
            traffic[message.name].t.tolist(),
            traffic[message.name].payloads,
            traffic[message.name].short.tolist(),
            strict=True,
        )
    ]
    return sorted(frames, key=lambda frame: frame.t)
