"""Find and run outside programs."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from mercygen.errors import InputError, ToolError, install_hint

MAX_TOOL_SECONDS = 600
# Debian's packages, by how the program's name starts.
_DEBIAN = {
    "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "frama-c": "frama-c-base",
    "qemu-system-arm": "qemu-system-arm",
    "qemu-": "qemu-user",
}


class NotInstalled(ToolError):
    """A program or package is absent. The message says how to get it."""


class ToolFailed(ToolError):
    """A program ran, and ended with an error."""


def run_tool(command: Sequence[str | Path], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run it to its end, and give what it wrote. If it fails, the error has the lines that say why."""
    name = Path(command[0]).stem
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
    except OSError as error:
        raise ToolError(f"Cannot start {command[0]}: {error.strerror}.") from None
    if done.returncode != 0:
        lines = (done.stderr.strip() or done.stdout.strip()).splitlines()
        errors = [line for line in lines if "error" in line or "undefined" in line]
        raise ToolFailed("\n".join([f"{name} failed:", *(errors[:5] or lines[-5:])]))
    return done


def locate(program: str) -> str:
    """The absolute path of a program on the PATH."""
    if found := shutil.which(program):
        return str(Path(found).absolute())
    packages = [packages for start, packages in _DEBIAN.items() if program.startswith(start)]
    hint = f"On Debian or Ubuntu, run: apt install {packages[0]}" if packages else "Put it on the PATH."
    raise NotInstalled(f"It needs {program}. {hint}")


def locate_in_extra(program: str, package: str, folder: str = "") -> str:
    """The path of a program that a package of the `targets` extra holds."""
    spec = find_spec(package)
    if spec and spec.origin and (found := shutil.which(program, path=Path(spec.origin).parent / folder)):
        return found
    raise NotInstalled(f"It needs {program}. {install_hint('targets')}")


def split_command(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise InputError(f"Cannot read {text!r}: {error}.") from None
