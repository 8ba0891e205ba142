"""Run what was built from a folder. It may have been edited, so it may crash, hang or print without end."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Timer

MAX_SECONDS = 60.0
MAX_OUTPUT_BYTES = 16 << 20


class Finding(Exception):
    """Why a file fails its check."""


@contextmanager
def running(
    command: Sequence[str | Path], folder: Path | None = None, stdin: bytes = b""
) -> Iterator["subprocess.Popen[bytes]"]:
    """It ends with the block or when its time is up. A finding in the block gains how it ended."""
    with TemporaryFile() as given, TemporaryFile() as said:
        given.write(stdin)
        given.seek(0)
        with subprocess.Popen(command, cwd=folder, stdin=given, stdout=subprocess.PIPE, stderr=said) as child:
            is_late = Event()

            def give_up() -> None:
                is_late.set()
                child.kill()

            watchdog = Timer(MAX_SECONDS, give_up)
            watchdog.start()
            try:
                yield child
            except Finding as finding:
                if is_late.is_set():
                    raise Finding(f"It did not finish in {MAX_SECONDS:g} s.") from None
                if (status := child.poll()) is None:
                    raise
                said.seek(0)
                how = f"signal {-status}" if status < 0 else f"status {status}"
                last_words = said.read(300).decode(errors="replace")
                raise Finding(f"{finding} It ended with {how}. {last_words}".strip()) from None
            finally:
                watchdog.cancel()
                child.kill()


def output_of(command: Sequence[str | Path], folder: Path | None = None, stdin: bytes = b"") -> bytes:
    """What a program prints, if it ends well."""
    with running(command, folder, stdin) as child:
        assert child.stdout
        printed = child.stdout.read(MAX_OUTPUT_BYTES)
        if len(printed) == MAX_OUTPUT_BYTES:
            raise Finding("It prints without end.")
        if child.wait() != 0:
            raise Finding(printed[-300:].decode(errors="replace").strip())
    return printed
