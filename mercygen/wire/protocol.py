"""The rig's frames. docs/protocol.md describes them, and c_runtime/rig_frame.c is the other end."""

import struct
from zlib import crc32

VERSION = 1
START, PACE, INPUT, RESET, IDENTITY, ANSWER = 0x01, 0x02, 0x03, 0x04, 0x81, 0x83
HISTORY_STEPS = 32
MAX_GAP = 65535
MAX_FRAME_BYTES = 4096

HEADER = struct.Struct("<BBI")  # version, kind, step
CRC = struct.Struct("<I")
PACING = struct.Struct("<II")  # period and grace in microseconds
IDENTIFICATION = struct.Struct("<I")  # model hash
STATUS = struct.Struct("<IIII")  # origin, lost, history, step time; the outputs follow

_CRC_RESIDUE = 0x2144DF1C  # of any bytes followed by their own CRC
_END, _ESCAPE, _ESCAPED_END, _ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"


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
