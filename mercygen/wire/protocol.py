"""The rig's frames. docs/protocol.md describes them, and c_runtime/rig_frame.c is the other end."""

import struct
from collections.abc import Iterable
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from mercygen.language.tree import Field

VERSION = 2
START, PACE, INPUT, RESET, TUNE, APPLY = 0x01, 0x02, 0x03, 0x04, 0x05, 0x06
IDENTITY, ANSWER, VALUES = 0x81, 0x83, 0x85
PIECE_BYTES = 64  # of the parameters, in one frame
HISTORY_STEPS = 32
MAX_GAP = 65535
MAX_FRAME_BYTES, MAX_OUTPUT_BYTES = 4096, 4000

HEADER = struct.Struct("<BBI")  # version, kind, and a number such as the step
CRC = struct.Struct("<I")
PACING = struct.Struct("<II")  # period and grace in microseconds
IDENTIFICATION = struct.Struct("<II")  # model hash, and the fingerprint of the parameters
# Origin, lost, history, step time, fingerprint, tuned at, changes. The outputs follow.
STATUS = struct.Struct("<7I")

_CRC_RESIDUE = 0x2144DF1C  # of any bytes followed by their own CRC
_END, _ESCAPE, _ESCAPED_END, _ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"


def wire_dtype(fields: Iterable[Field]) -> np.dtype[np.void]:
    """How fields lie in a frame."""
    return np.dtype(
        [
            (each.name, each.type.dtype.newbyteorder("<"), (each.length,) if each.length else ())
            for each in fields
        ]
    )


def as_stepped(inputs: NDArray[np.void], received: NDArray[np.bool_]) -> NDArray[np.void]:
    """What the model runs on. In a step without its input, numbers keep their values and flags are false."""
    stepped = inputs[np.maximum.accumulate(np.where(received, np.arange(len(inputs)), 0))]
    for name in stepped.dtype.names or ():
        if stepped.dtype[name] == np.bool_:
            stepped[name] &= received
    return stepped


def encode(kind: int, step: int, payload: bytes = b"") -> bytes:
    covered = HEADER.pack(VERSION, kind, step) + payload
    return covered + CRC.pack(crc32(covered))


def intact(frame: bytes) -> bool:
    return len(frame) >= HEADER.size + CRC.size and crc32(frame) == _CRC_RESIDUE


def header(frame: bytes) -> tuple[int, int, int]:
    """Version, kind and step, as the frame claims them. A stub claims nothing."""
    return HEADER.unpack_from(frame) if len(frame) >= HEADER.size else (0, 0, -1)


def payload(frame: bytes) -> bytes:
    return frame[HEADER.size : -CRC.size]


def slip_encode(frame: bytes) -> bytes:
    return _END + frame.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END


class SlipDecoder:
    """Frames out of a byte stream. Noise comes out too, as frames that are not intact."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        *ended, self._rest = (self._rest + data).split(_END)
        if len(self._rest) > 2 * MAX_FRAME_BYTES:
            ended, self._rest = [*ended, self._rest], b""
        return [part.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE) for part in ended if part]
