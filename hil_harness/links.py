"""The link interface, and the link to a node in this process."""

import shutil
import tempfile
import time
import weakref
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any

import cffi

from mercygen.errors import ToolError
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
        self._ffi = _interface()
        # The model's instance is global, so each node needs a library of its own.
        folder = tempfile.mkdtemp(prefix=".node-", dir=library.parent)
        try:
            host: Any = self._ffi.dlopen(shutil.copy(library, folder))
        except OSError as error:
            shutil.rmtree(folder)
            raise ToolError(f"Cannot load the code that was built: {error}") from None
        weakref.finalize(self, _unload, host, folder)
        self._now, self._send, self._receive = host.rig_host_now, host.rig_host_send, host.rig_host_receive
        self._port = self._ffi.new("uint64_t[]", host.rig_host_size() // 8 + 1)
        self._frame = self._ffi.new("char[]", MAX_FRAME_BYTES)
        host.rig_host_open(self._port)

    def now(self) -> int:
        return self._now()  # type: ignore[no-any-return]

    def send(self, frame: bytes) -> None:
        self._send(self._port, frame, len(frame))

    def receive(self, until: int) -> bytes | None:
        length = self._receive(self._port, self._frame, until)
        return self._ffi.buffer(self._frame, length)[:] if length else None


@cache
def _interface() -> cffi.FFI:
    ffi = cffi.FFI()
    ffi.cdef("""
        size_t rig_host_size(void);
        uint64_t rig_host_now(void);
        void rig_host_open(void *);
        void rig_host_send(void *, const char *, size_t);
        size_t rig_host_receive(void *, char *, uint64_t);
    """)
    return ffi


def _unload(library: Any, folder: str) -> None:
    _interface().dlclose(library)
    shutil.rmtree(folder, ignore_errors=True)
