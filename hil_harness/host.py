"""All that differs between operating systems, on the Python side. The C side is c_runtime/rig_clock.c."""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from mercygen.errors import ToolError

WINDOWS = sys.platform == "win32"
PROGRAM_SUFFIX = ".exe" if WINDOWS else ".elf"
SOCKET_LIBRARIES = ("-lws2_32",) if WINDOWS else ()

_PR_SET_PDEATHSIG = 1


def blocking_time(seconds: float) -> float:
    """How much of this wait a call may block for. Windows would overshoot by 16 ms, so there we nap."""
    if WINDOWS and seconds > 0:
        time.sleep(min(seconds, 0.0005))
    return 0.0 if WINDOWS else max(seconds, 0.0)


def wait_for_bytes(source: Any, seconds: float) -> None:
    """On a socket or a serial port. It may return before there are any."""
    if seconds := blocking_time(seconds):
        select.select([source], [], [], seconds)


@contextmanager
def child(
    command: Sequence[str | Path], stdin: int, stderr: IO[bytes]
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that Ctrl-C does not reach and that ends with the block. On Linux, even if we are killed."""
    bind_to_us = None
    if sys.platform == "linux":
        bind_to_us = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))
    with subprocess.Popen(
        command,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        process_group=None if WINDOWS else 0,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        preexec_fn=bind_to_us,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pseudo_terminal() -> Iterator[tuple[int, str]]:
    """A null-modem cable: a descriptor for the device's end, and the name of ours."""
    if sys.platform == "win32":
        raise ToolError("Windows has no pseudo-terminals for loopback-serial. Use loopback-udp.")
    theirs, ours = os.openpty()
    try:
        yield theirs, os.ttyname(ours)
    finally:
        os.close(theirs)
        os.close(ours)
