"""The rig's frames on CAN: a message of the DBC, then an envelope with the rest of the frame.

c_runtime/rig_can.c is the other end.
"""

import numpy as np

from mercygen.errors import InputError
from mercygen.language.tree import Unit
from mercygen.wire import protocol
from mercygen.wire.can_frames import ENVELOPE_OFFSET, Bus, Received, Receiver

_SEGMENT_BYTES, _LAST_SEGMENT = 7, 0x80


class Envelopes:
    """The rig's end. It does no input or output: a CAN frame is its identifier and its data."""

    def __init__(self, bus: Bus, unit: Unit) -> None:
        self.to_node = bus.base_id + ENVELOPE_OFFSET
        self.to_rig = self.to_node + 1
        if self.to_rig > bus.highest_id:
            raise InputError(
                f"Bad setting in [can]: the node needs identifiers up to {self.to_rig:#x}. Lower base_id."
            )
        self._bus = bus
        self._inputs = protocol.wire_dtype(unit.inputs)
        self._outputs = protocol.wire_dtype(unit.output.fields)
        self._result = Receiver(bus.result)
        self._complete: tuple[int, bytes] | None = None  # the latest result's counter and outputs
        self._damaged = self._restart = False
        self._envelope = b""

    def split(self, frame: bytes) -> list[tuple[int, bytes]]:
        """The CAN frames, in order, that carry a frame to the node."""
        _, kind, step = protocol.header(frame)
        frames = []
        if kind == protocol.INPUT:
            sample = np.frombuffer(protocol.payload(frame), self._inputs)[0]
            values = {name: sample[name] for name in self._inputs.names or ()}
            frames = self._bus.input.pack(values | {"RESTART": self._restart}, step)
            frame = frame[: protocol.HEADER.size] + frame[-protocol.CRC.size :]
        self._restart = kind == protocol.START or (self._restart and kind != protocol.INPUT)
        for index, start in enumerate(range(0, len(frame), _SEGMENT_BYTES)):
            mark = index | (_LAST_SEGMENT if start + _SEGMENT_BYTES >= len(frame) else 0)
            frames.append((self.to_node, bytes([mark]) + frame[start : start + _SEGMENT_BYTES]))
        return frames

    def take(self, identifier: int, data: bytes) -> bytes | None:
        """The node's frame, intact or not, if this CAN frame ends one."""
        if identifier != self.to_rig or not data:
            received = self._result.take(identifier, data)
            self._damaged |= received == Received.CORRUPT
            if received == Received.COMPLETE:
                values = tuple(self._result.values[name] for name in self._outputs.names or ())
                self._complete = self._result.counter, np.array(values, self._outputs).tobytes()
            return None
        earlier = self._envelope if data[0] & ~_LAST_SEGMENT else b""
        self._envelope = envelope = (earlier + data[1:])[: protocol.MAX_FRAME_BYTES]
        if not data[0] & _LAST_SEGMENT:
            return None
        damaged, self._damaged = self._damaged, False
        _, kind, step = protocol.header(envelope)
        if kind == protocol.IDENTITY:  # after a handshake, steps count afresh
            self._result, self._complete = Receiver(self._bus.result), None
        if kind != protocol.ANSWER:
            return envelope
        if self._complete is None or self._complete[0] != step % 256:
            return envelope if damaged else None  # a corrupt answer, or a missing one
        return envelope[: -protocol.CRC.size] + self._complete[1] + envelope[-protocol.CRC.size :]
