"""Links over UDP and over byte streams."""

import socket
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mercygen.hil_harness import host
from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.options import SECOND
from mercygen.wire import protocol


class Wire(Link):
    """A link that the operating system carries. Its errors mean that the device is gone."""

    errors: tuple[type[Exception], ...] = (OSError,)

    def __init__(self) -> None:
        self._ready: deque[bytes] = deque()

    @abstractmethod
    def write(self, frame: bytes) -> None: ...

    @abstractmethod
    def read(self, seconds: float) -> Iterable[bytes]:
        """The frames that are complete, after waiting at most this long."""

    def send(self, frame: bytes) -> None:
        try:
            self.write(frame)
        except self.errors as error:
            raise DeviceError(f"The link to the device broke while sending: {error}.") from None

    def receive(self, until: int) -> bytes | None:
        if not self._ready:
            try:
                self._ready.extend(self.read((until - self.now()) / SECOND))
            except self.errors as error:
                raise DeviceError(f"The link to the device broke: {error}.") from None
        return self._ready.popleft() if self._ready else None


class UdpLink(Wire):
    """One frame in each datagram. A closed port is mere silence, since the device may be rebooting."""

    def __init__(self, connected: socket.socket) -> None:
        super().__init__()
        self._socket = connected
        connected.setblocking(False)

    def write(self, frame: bytes) -> None:
        with suppress(ConnectionError, BlockingIOError):
            self._socket.send(frame)

    def read(self, seconds: float) -> Iterable[bytes]:
        host.wait_for_bytes(self._socket, seconds)
        try:
            return [self._socket.recv(65536)]
        except (ConnectionError, BlockingIOError):
            return []


class SerialLink(Wire):
    """SLIP on a port of pyserial's, whose reads do not block."""

    def __init__(self, port: Any) -> None:
        super().__init__()
        self._port, self._decoder = port, protocol.SlipDecoder()

    def write(self, frame: bytes) -> None:
        self._port.write(protocol.slip_encode(frame))

    def read(self, seconds: float) -> Iterable[bytes]:
        host.wait_for_bytes(self._port, seconds)
        return self._decoder.feed(self._port.read(4096))


class SocketPort:
    """An emulator's serial port, which is a TCP connection."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self.fileno, self.write = connection.fileno, connection.sendall

    def read(self, size: int) -> bytes:
        with suppress(BlockingIOError):
            if data := self._connection.recv(size):
                return data
            raise ConnectionError("the emulator closed its serial port")
        return b""
