"""The CAN frames of a model: one description for the DBC, the C and the rig.

A message is one or more frames that carry the same alive counter. Byte 0 of a frame is its checksum, byte 1
the counter, and the signals follow, in whole bytes, least significant first.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from mercygen.errors import InputError
from mercygen.language.gaze import has_gaze
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL, U8, U32
from mercygen.language.tree import Field
from mercygen.project.settings import Settings
from mercygen.project.tables.can import CanSettings

LAYOUT_VERSION = 1
HEADER_BYTES = 2
FD_LENGTHS = (8, 12, 16, 20, 24, 32, 48, 64)
CRC_POLYNOMIAL = 0x1D  # CRC-8/SAE-J1850
# From the base. They are the same for every model, so that anyone can read which model a unit runs.
INPUT_OFFSET, IDENTITY_OFFSET, RESULT_OFFSET, ENVELOPE_OFFSET = 0, 4, 5, 30
BLOCK = 32  # identifiers of one model. A message that outgrows its place follows them.
DEFAULT_BASE = 0x300
# For other prefixes. Diagnostics start at 0x700.
_BASES, _EXTENDED_BASES = range(0x340, 0x700, BLOCK), range(0x1000_0000, 0x1800_0000, 0x400)

# Upper case, which no field of a model can be.
_RESTART = Field("RESTART", BOOL, "Start cold before this sample.")
_IDENTITY = (
    Field("MODEL_HASH", U32, "Tells this model, with its settings, from any other."),
    Field("LAYOUT_VERSION", U8, "Of the frames."),
)


@dataclass(frozen=True)
class SignalLayout:
    """`size` bytes of a field from its byte `skip`, at the frame's byte `start`."""

    field: Field
    start: int
    size: int
    skip: int = 0

    @property
    def is_whole(self) -> bool:
        """Only 64 bits are ever split: a classic frame has no room for them."""
        return self.size == self.field.type.dtype.itemsize

    @property
    def name(self) -> str:
        return self.field.identifier + ("" if self.is_whole else "__high" if self.skip else "__low")


@dataclass(frozen=True)
class FrameLayout:
    id: int
    length: int
    signals: tuple[SignalLayout, ...]


@dataclass(frozen=True)
class Message:
    name: str
    doc: str
    fields: tuple[Field, ...]
    frames: tuple[FrameLayout, ...]
    data_id: bytes = b""  # goes into each checksum
    outputs: tuple[Field, ...] = ()  # those of the fields that are the model's outputs

    def member(self, field: Field) -> str:
        """The field's place in the message's C struct. An input makes way for the message's own members."""
        if field in self.outputs:
            return f"out.{field.name}"
        if field.name in ("counter", "restart"):
            return f"{field.name}_INPUT"
        return field.name.lower() if field.name.isupper() else field.name

    def pack(self, values: Mapping[str, Any], counter: int) -> list[tuple[int, bytes]]:
        """The identifier and data of each frame, given a value for each field."""
        raw = {field.name: np.array(values[field.name], _wire(field)).tobytes() for field in self.fields}
        packed = []
        for frame in self.frames:
            data = bytearray(frame.length)
            data[1] = counter % 256
            for each in frame.signals:
                data[each.start : each.start + each.size] = raw[each.field.name][each.skip :][: each.size]
            data[0] = checksum(frame.id, data, self.data_id)
            packed.append((frame.id, bytes(data)))
        return packed

    def unpack(self, frames: Mapping[int, bytes]) -> dict[str, Any]:
        """NumPy scalars by field, given the data of each frame by identifier."""
        raw = {field.name: bytearray(field.type.dtype.itemsize) for field in self.fields}
        for frame in self.frames:
            for each in frame.signals:
                part = frames[frame.id][each.start : each.start + each.size]
                raw[each.field.name][each.skip : each.skip + each.size] = part
        return {field.name: np.frombuffer(raw[field.name], _wire(field))[0] for field in self.fields}


class Bus(NamedTuple):
    settings: CanSettings
    base_id: int
    input: Message
    identity: Message
    result: Message

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.input, self.identity, self.result

    @property
    def last_id(self) -> int:
        return max(message.frames[-1].id for message in self.messages)

    @property
    def highest_id(self) -> int:
        return (1 << (29 if self.settings.extended else 11)) - 1


class Received(Enum):
    """What a frame was to a receiver. The C has the same codes."""

    OTHER = 0
    CORRUPT = 1
    REPEATED = 2
    PARTIAL = 3
    COMPLETE = 4


class Receiver:
    """Collects the frames of one message, in any order. After COMPLETE, read `values` and `counter`."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.counter = 0
        self.values: dict[str, Any] = {}
        self._lengths = {frame.id: frame.length for frame in message.frames}
        self._frames: dict[int, bytes] = {}

    def take(self, identifier: int, data: bytes) -> Received:
        if identifier not in self._lengths:
            return Received.OTHER
        if len(data) != self._lengths[identifier] or data[0] != checksum(
            identifier, data, self.message.data_id
        ):
            return Received.CORRUPT
        if data[1] != self.counter:
            self.counter, self._frames = data[1], {}
        if identifier in self._frames:
            return Received.REPEATED
        self._frames[identifier] = bytes(data)
        if len(self._frames) < len(self._lengths):
            return Received.PARTIAL
        self.values = self.message.unpack(self._frames)
        return Received.COMPLETE


def describe_bus(model: Model, settings: Settings) -> Bus:
    can, unit = settings.can, model.unit
    base, data_id = _place_of(model.prefix, can)
    spare = base + BLOCK

    def message(name: str, doc: str, fields: Sequence[Field], offset: int, end: int) -> Message:
        nonlocal spare
        frames = tuple(_frames(fields, base + offset, can.fd))
        if offset + len(frames) > end:
            frames = tuple(_frames(fields, spare, can.fd))
            spare += len(frames)
        return Message(name, doc, tuple(fields), frames, data_id)

    taken = "gaze" if has_gaze(unit) else "input"
    results = (*unit.output.fields, *_receipt(taken.upper()))
    bus = Bus(
        can,
        base,
        message(taken, "One sample for each step.", (*unit.inputs, _RESTART), INPUT_OFFSET, IDENTITY_OFFSET),
        message("identity", "Which model the unit runs.", _IDENTITY, IDENTITY_OFFSET, RESULT_OFFSET),
        replace(
            message("result", "What one step took and gave.", results, RESULT_OFFSET, ENVELOPE_OFFSET),
            outputs=unit.output.fields,
        ),
    )
    if bus.last_id > bus.highest_id:
        raise InputError(
            f"Bad setting in [can]: the frames would end at {bus.last_id:#x}, past {bus.highest_id:#x}. "
            + ("Lower base_id." if can.extended else "Lower base_id, or set extended = true.")
        )
    return bus


def identifier_notice(model: Model, settings: Settings) -> str | None:
    """For the user, where the identifiers are neither the default's nor their own choice."""
    bus = describe_bus(model, settings)
    if not bus.input.data_id:
        return None
    last = max(bus.last_id, bus.base_id + BLOCK - 1)
    return (
        f"The prefix {model.prefix} gives the CAN identifiers {bus.base_id:#x} to {last:#x}. "
        "If another unit on the bus uses any of them, set base_id in [can]."
    )


def _place_of(prefix: str, can: CanSettings) -> tuple[int, bytes]:
    """The base identifier and the data ID. Prefixes that draw one base refuse each other's frames."""
    if can.base_id is not None:
        return can.base_id, b""
    if prefix == Settings().prefix:
        return DEFAULT_BASE, b""
    bases = _EXTENDED_BASES if can.extended else _BASES
    rest, index = divmod(zlib.crc32(prefix.encode()), len(bases))
    return bases[index], bytes([rest % 256])


def _receipt(taken: str) -> tuple[Field, ...]:
    return (
        Field("STEP", U32, "Steps since the start or restart, this one included."),
        Field(
            "STEPS_FED", U8, "Bit k is set if the step k steps ago took a sample. Others ran as lost samples."
        ),
        Field(f"{taken}_COUNTER", U8, "The alive counter of the last sample taken."),
        Field(
            f"{taken}_TAKEN", U8, "Bit k is set if the sample with the counter k before that one was taken."
        ),
    )


def checksum(identifier: int, data: bytes | bytearray, data_id: bytes = b"") -> int:
    """Of the identifier as four bytes, so that no frame can pass for another, and the data from byte 1."""
    crc = 0xFF
    for byte in identifier.to_bytes(4, "little") + data_id + data[1:]:
        crc = _CRC_TABLE[crc ^ byte]
    return crc ^ 0xFF


def _shift_out(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 & 0xFF) ^ (CRC_POLYNOMIAL if crc & 0x80 else 0)
    return crc


_CRC_TABLE = bytes(map(_shift_out, range(256)))


def _wire(field: Field) -> np.dtype[Any]:
    return field.type.dtype.newbyteorder("<")


def _frames(fields: Sequence[Field], first_id: int, fd: bool) -> Iterator[FrameLayout]:
    """The widest signals first, each in the first frame with room for it."""
    longest = FD_LENGTHS[-1] if fd else FD_LENGTHS[0]
    parts = []
    for field in fields:
        width = field.type.dtype.itemsize
        size = width if HEADER_BYTES + width <= longest else width // 2
        parts += [SignalLayout(field, 0, size, skip) for skip in range(0, width, size)]

    def end(signals: list[SignalLayout]) -> int:
        return HEADER_BYTES + sum(signal.size for signal in signals)

    frames: list[list[SignalLayout]] = []
    for part in sorted(parts, key=lambda part: -part.size):
        signals = next((each for each in frames if end(each) + part.size <= longest), None)
        if signals is None:
            frames.append(signals := [])
        signals.append(replace(part, start=end(signals)))
    for index, signals in enumerate(frames):
        yield FrameLayout(first_id + index, min(n for n in FD_LENGTHS if n >= end(signals)), tuple(signals))
