"""What a checker found, and how one is run."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from mercygen.errors import ToolError
from mercygen.files import write_scratch_files

MAX_TOOL_SECONDS = 600


class NotInstalled(ToolError):
    """A program or package is absent. The message says how to get it."""


@dataclass(frozen=True)
class Evidence:
    """One checker's result for one model. It passed if there are no findings."""

    check: str
    model: str
    tool: str  # with its version and options
    summary: str
    findings: list[str]
    figures: dict[str, int] = field(default_factory=dict)
    deviations: dict[str, list[str]] = field(default_factory=dict)  # the places, by advisory rule

    @property
    def failure(self) -> str | None:
        return "\n".join([self.summary, *self.findings]) if self.findings else None


@contextmanager
def scratch(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """Checkers work on copies, since they leave files behind."""
    with TemporaryDirectory(prefix="mercygen-") as folder:
        write_scratch_files(Path(folder), files)
        yield Path(folder)


def run_tool(command: Sequence[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "PWD": str(folder or Path.cwd())},  # Frama-C goes by this
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            stdin=subprocess.DEVNULL,
            timeout=MAX_TOOL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"{name} did not finish in {MAX_TOOL_SECONDS} s.") from None
    if done.returncode != 0:
        raise ToolError(
            "\n".join([f"{name} failed:", *(done.stdout + done.stderr).strip().splitlines()[-5:]])
        )
    return done
