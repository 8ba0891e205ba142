"""The link interface, and the link to a node in this process."""

import time
from abc import ABC, abstractmethod
from pathlib import Path

from mercygen.backends.native import load_function, shared_ffi
from mercygen.wire.protocol import MAX_FRAME_BYTES


class DeviceError(Exception):
    """The device is absent, gone or not the one expected. The run fails, with its report so far."""


class Link(ABC):
    """Carries whole frames to and from a node, and keeps the time. A broken one raises DeviceError."""

    local = False  # whether the node competes with other programs for this computer

    def now(self) -> int:
        """Nanoseconds on a clock that never goes back."""
        return time.perf_counter_ns()

    @abstractmethod
    def send(self, frame: bytes) -> None: ...

    @abstractmethod
    def receive(self, until: int) -> bytes | None:
        """The next frame, intact or not, waiting for it at most until `until`. It may give None early."""


class InProcessLink(Link):
    """The node of `library`, whose loop runs and sleeps inside these calls."""

    def __init__(self, library: Path) -> None:
        self._ffi = shared_ffi()
        self._now = load_function(library, "rig_host_now", "void", "uint64_t")
        self._send = load_function(library, "rig_host_send", "void *, const char *, size_t")
        self._receive = load_function(library, "rig_host_receive", "void *, char *, uint64_t", "size_t")
        size = load_function(library, "rig_host_size", "void", "size_t")()
        self._port = self._ffi.new("uint64_t[]", size // 8 + 1)
        self._frame = self._ffi.new("char[]", size + MAX_FRAME_BYTES)
        load_function(library, "rig_host_open", "void *")(self._port)

    def now(self) -> int:
        return self._now()  # type: ignore[no-any-return]

    def send(self, frame: bytes) -> None:
        self._send(self._port, frame, len(frame))

    def receive(self, until: int) -> bytes | None:
        length = self._receive(self._port, self._frame, until)
        return self._ffi.buffer(self._frame, length)[:] if length else None
