"""The link over CAN: the DBC's messages, each followed by an envelope with the rest of the rig's frame."""

import struct
from collections.abc import Iterable

import can
import numpy as np

from mercygen.exports.node import envelopes, wire_dtype
from mercygen.hil_harness import host
from mercygen.hil_harness.wires import UdpLink, Wire
from mercygen.language.tree import Unit
from mercygen.wire import protocol
from mercygen.wire.can_frames import Bus, Received, Receiver

_SEGMENT_BYTES, _LAST_SEGMENT = 7, 0x80
_SEND_SECONDS = 1.0
_SOCKET_CAN = struct.Struct("=IB3x")  # identifier and length, before the data
_EXTENDED = 1 << 31


class CanLink(Wire):
    errors = (OSError, can.CanError)

    def __init__(self, bus: can.BusABC, layout: Bus, unit: Unit) -> None:
        super().__init__()
        self._bus, self._layout, self._ids = bus, layout, envelopes(layout)
        self._inputs, self._outputs = wire_dtype(unit.inputs), wire_dtype(unit.output.fields)
        self._result = Receiver(layout.result)
        self._complete: tuple[int, bytes] | None = None  # the latest result's counter and outputs
        self._damaged = self._restart = False
        self._envelope = b""

    def write(self, frame: bytes) -> None:
        _, kind, step = protocol.header(frame)
        frames = []
        if kind == protocol.INPUT:
            sample = np.frombuffer(protocol.payload(frame), self._inputs)[0]
            values = {name: sample[name] for name in self._inputs.names or ()}
            frames = self._layout.gaze.pack(values | {"RESTART": self._restart}, step)
            frame = frame[: protocol.HEADER.size] + frame[-protocol.CRC.size :]
        self._restart = kind == protocol.START
        for index, start in enumerate(range(0, len(frame), _SEGMENT_BYTES)):
            mark = index | _LAST_SEGMENT * (start + _SEGMENT_BYTES >= len(frame))
            frames.append((self._ids.to_node, bytes([mark]) + frame[start : start + _SEGMENT_BYTES]))
        for identifier, data in frames:
            self._bus.send(_message(identifier, data, self._layout), _SEND_SECONDS)

    def read(self, seconds: float) -> Iterable[bytes]:
        for taken in range(256):  # no more, so that a busy bus cannot hold up the loop
            if (message := self._bus.recv(0.0 if taken else host.blocking_time(seconds))) is None:
                break
            is_data = not (message.is_error_frame or message.is_remote_frame)
            is_ours = is_data and message.is_extended_id == self._layout.settings.extended
            if is_ours and (frame := self._take(message.arbitration_id, bytes(message.data))) is not None:
                return [frame]
        return []

    def _take(self, identifier: int, data: bytes) -> bytes | None:
        if identifier != self._ids.to_rig or not data:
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
        if kind != protocol.ANSWER:
            # After a handshake, steps count afresh.
            self._result = Receiver(self._layout.result) if kind == protocol.IDENTITY else self._result
            return envelope
        if self._complete is None or self._complete[0] != step % 256:
            return envelope if damaged else None  # a corrupt answer, or a missing one
        return envelope[: -protocol.CRC.size] + self._complete[1] + envelope[-protocol.CRC.size :]


class BridgedCanLink(CanLink):
    """For a node in another process: `far` is its end of a virtual bus, and `node` takes CAN frames."""

    def __init__(self, bus: can.BusABC, layout: Bus, unit: Unit, far: can.BusABC, node: UdpLink) -> None:
        super().__init__(bus, layout, unit)
        self._far, self._node = far, node
        self._flag = _EXTENDED * layout.settings.extended

    def write(self, frame: bytes) -> None:
        super().write(frame)
        while (message := self._far.recv(0)) is not None:
            self._node.write(
                _SOCKET_CAN.pack(message.arbitration_id | self._flag, message.dlc) + message.data
            )

    def read(self, seconds: float) -> Iterable[bytes]:
        while datagrams := self._node.read(seconds):
            for datagram in datagrams:
                identifier, length = _SOCKET_CAN.unpack_from(datagram)
                self._far.send(
                    _message(identifier ^ self._flag, datagram[_SOCKET_CAN.size :][:length], self._layout)
                )
            seconds = 0.0
        return super().read(0.0)


def _message(identifier: int, data: bytes, layout: Bus) -> can.Message:
    settings = layout.settings
    return can.Message(
        arbitration_id=identifier, data=data, is_extended_id=settings.extended, is_fd=settings.fd
    )
