"""Find and run a C compiler."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from mercygen.errors import InputError, ToolError
from mercygen.files import write_scratch_files
from mercygen.toolchain.cache import cached

LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
MAX_BUILD_SECONDS = 600
INSTALL_HINT = (
    'Install GCC or Clang, or get zig by running this in the mercygen checkout: pip install ".[targets]"'
)


class BuildError(ToolError):
    """The compiler ran and refused the code."""


@dataclass(frozen=True)
class Compiler:
    """A compiler that takes GCC's options."""

    command: tuple[str, ...]

    @property
    def name(self) -> str:
        return Path(self.command[0]).stem

    @property
    def identity(self) -> tuple[object, ...]:
        """Changes when the compiler does, and is quicker to get than its version."""
        status = Path(self.command[0]).stat()
        return *self.command, status.st_size, status.st_mtime_ns

    def version(self) -> str:
        return _version(self.command)

    def run(self, arguments: Sequence[str | Path], folder: Path | None = None) -> str:
        """Compile, and return what the compiler said."""
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                cwd=folder,
                capture_output=True,
                text=True,
                errors="replace",
                stdin=subprocess.DEVNULL,
                timeout=MAX_BUILD_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"{self.name} did not finish in {MAX_BUILD_SECONDS} s.") from None
        if done.returncode != 0:
            lines = done.stderr.strip().splitlines()
            errors = [line for line in lines if "error" in line or "undefined" in line]
            raise BuildError(f"{self.name} failed:\n" + "\n".join((errors or lines)[:5]))
        return done.stderr

    def compile(self, files: Mapping[str, str | bytes], flags: Sequence[str], output: Path) -> None:
        """Write the files beside `output`, and build those that end in .c into it."""
        write_scratch_files(output.parent, files)
        self.run([*(name for name in files if name.endswith(".c")), *flags, "-o", output.name], output.parent)

    def build(self, files: Mapping[str, str | bytes], flags: Sequence[str], suffix: str) -> Path:
        """`compile` into the cache."""
        return cached(
            (self.identity, files, flags), suffix, lambda output: self.compile(files, flags, output)
        )

    def library_flags(self, flags: Sequence[str]) -> list[str]:
        # Unoptimised, zig would link its own sanitizer runtime.
        return [*["-fno-sanitize=undefined"] * (self.name == "zig"), "-shared", "-fPIC", *flags, "-lm"]


@cache
def _version(command: tuple[str, ...]) -> str:
    done = subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace")
    return done.stdout.partition("\n")[0].strip()


def split_command(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise InputError(f"Cannot read {text!r}: {error}.") from None


def zig() -> Compiler | None:
    """The compiler of the `targets` extra."""
    package = find_spec("ziglang")
    program = shutil.which("zig", path=Path(package.origin).parent) if package and package.origin else None
    return Compiler((program, "cc")) if program else None


@cache
def _system_compiler(path: str | None) -> Compiler | None:
    programs = (shutil.which(name, path=path) for name in ("cc", "gcc", "clang"))
    return next((Compiler((program,)) for program in programs if program), None)


def find_compiler(command: str | None = None) -> Compiler | None:
    """The compiler named here or by $CC; with no name, the system's, and failing that zig."""
    words = split_command(command or os.environ.get("CC", ""))
    if not words:
        return _system_compiler(os.environ.get("PATH")) or zig()
    if words in (["zig"], ["zig", "cc"]) and (found := zig()):
        return found
    program = shutil.which(words[0])
    if program is None:
        raise ToolError(f"The compiler {words[0]!r} was not found. {INSTALL_HINT}")
    return Compiler((str(Path(program).absolute()), *words[1:], *["cc"] * (words == ["zig"])))


def host_compiler(command: str | None = None) -> Compiler:
    compiler = find_compiler(command)
    if compiler is None:
        raise ToolError(f"No C compiler was found. {INSTALL_HINT}")
    return compiler
