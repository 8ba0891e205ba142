"""The link over CAN, through python-can."""

import struct
from collections.abc import Iterable

import can

from mercygen.hil_harness import host
from mercygen.hil_harness.wires import UdpLink, Wire
from mercygen.language.tree import Unit
from mercygen.wire.can_frames import Bus
from mercygen.wire.envelopes import Envelopes

_SEND_SECONDS = 1.0
_SOCKET_CAN = struct.Struct("=IBB2x")  # identifier, length and flags, before the data
_EXTENDED, _BIT_RATE_SWITCH = 1 << 31, 1


class CanLink(Wire):
    errors = (OSError, can.CanError)

    def __init__(self, bus: can.BusABC, layout: Bus, unit: Unit) -> None:
        super().__init__()
        self._bus, self._settings, self._envelopes = bus, layout.settings, Envelopes(layout, unit)

    def write(self, frame: bytes) -> None:
        for identifier, data in self._envelopes.split(frame):
            self._bus.send(self._message(identifier, data, self._settings.switches_bit_rate), _SEND_SECONDS)

    def read(self, seconds: float) -> Iterable[bytes]:
        for taken in range(256):  # no more, so that a busy bus cannot hold up the loop
            if (message := self._bus.recv(0.0 if taken else host.blocking_time(seconds))) is None:
                break
            is_data = not (message.is_error_frame or message.is_remote_frame)
            if is_data and message.is_extended_id == self._settings.extended:
                frame = self._envelopes.take(message.arbitration_id, bytes(message.data))
                if frame is not None:
                    return [frame]
        return []

    def _message(self, identifier: int, data: bytes, switch: bool) -> can.Message:
        return can.Message(
            arbitration_id=identifier,
            data=data,
            is_extended_id=self._settings.extended,
            is_fd=self._settings.fd,
            bitrate_switch=switch,
        )


class BridgedCanLink(CanLink):
    """For a node in another process: `far` is its end of a virtual bus, and `node` takes CAN frames."""

    def __init__(self, bus: can.BusABC, layout: Bus, unit: Unit, far: can.BusABC, node: UdpLink) -> None:
        super().__init__(bus, layout, unit)
        self._far, self._node = far, node
        self._flag = _EXTENDED if layout.settings.extended else 0

    def write(self, frame: bytes) -> None:
        super().write(frame)
        while (message := self._far.recv(0)) is not None:
            head = _SOCKET_CAN.pack(message.arbitration_id | self._flag, message.dlc, message.bitrate_switch)
            self._node.write(head + message.data)

    def read(self, seconds: float) -> Iterable[bytes]:
        while datagrams := self._node.read(seconds):
            for datagram in datagrams:
                identifier, length, flags = _SOCKET_CAN.unpack_from(datagram)
                data = datagram[_SOCKET_CAN.size :][:length]
                self._far.send(self._message(identifier ^ self._flag, data, bool(flags & _BIT_RATE_SWITCH)))
            seconds = 0.0
        return super().read(0.0)
