"""Find and run a C compiler."""

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mercygen.errors import ToolError, install_hint
from mercygen.files import write_scratch_files
from mercygen.toolchain.cache import cached
from mercygen.toolchain.flags import reads_other_files
from mercygen.toolchain.tools import (
    NotInstalled,
    ToolFailed,
    locate,
    locate_in_extra,
    run_tool,
    split_command,
)

LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_GET_ONE = f"Install GCC or Clang, or get zig. {install_hint('targets')}"
_TRIAL = {"trial.c": "#include <math.h>\n#include <stdint.h>\nint32_t mercygen_trial(void) { return 1; }\n"}
# zig would aim at this very processor, and it builds its runtime anew for each one that it is told of.
_ZIG_CC = ("cc", "-mcpu=baseline")
_NAMES_FILES = re.compile("INCLUDE|INPUT|GROUP|STARTUP")  # in a linker script

Files = Mapping[str, str | bytes]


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
    def is_zig(self) -> bool:
        return self.name == "zig"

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
            return run_tool([*self.command, *arguments], folder).stderr
        except ToolFailed as error:
            raise BuildError(str(error)) from None

    def compile(self, files: Files, flags: Sequence[str], output: Path) -> None:
        """Write the files beside `output`, and build those that end in .c into it."""
        write_scratch_files(output.parent, files)
        self.run([*_c_files(files), *flags, "-o", output.name], output.parent)
        if not output.is_file():
            raise BuildError(f"{self.name} reported no error, but built nothing.")

    def build(self, files: Files, flags: Sequence[str], suffix: str) -> Path:
        """`compile` into the cache. An earlier build serves only if all that it read is the same."""
        text = self._all_it_reads(files, flags)
        return cached(
            (self.identity, self.version(), files, flags, text),
            suffix,
            lambda output: self.compile(files, flags, output),
            afresh=text is None,
        )

    def library_flags(self, flags: Sequence[str]) -> list[str]:
        # Unoptimised, zig would link its own sanitizer runtime.
        return [*(["-fno-sanitize=undefined"] if self.is_zig else []), "-shared", "-fPIC", *flags, "-lm"]

    def extension_flags(self, extensions: Sequence[str]) -> list[str]:
        """For such as -mavx2. They go straight to zig's Clang, or zig would build its runtime for them."""
        if not self.is_zig:
            return list(extensions)
        features = (f"+{flag.removeprefix('-m')}" for flag in extensions)
        return [word for feature in features for word in ("-Xclang=-target-feature", f"-Xclang={feature}")]

    def _all_it_reads(self, files: Files, flags: Sequence[str]) -> str | None:
        """The preprocessed sources, so every header wherever it lies. None if the build may read more."""
        scripts = {f"-Wl,-T,{name}" for name in files if not _NAMES_FILES.search(str(files[name]))}
        outside = [flag for flag in flags if flag not in scripts]
        if _is_script(self.command[0]) or reads_other_files([*self.command[1 + self.is_zig :], *outside]):
            return None
        with tempfile.TemporaryDirectory(prefix="mercygen-") as folder:
            write_scratch_files(Path(folder), files)
            try:
                # One at a time: given several, zig would not pass on its target's settings.
                command = [*self.command, *flags, "-E", "-P"]
                text = "".join(run_tool([*command, name], Path(folder)).stdout for name in _c_files(files))
            except ToolFailed:
                return None
        return None if ".incbin" in text or ".include" in text else text


def _c_files(files: Files) -> list[str]:
    return [name for name in files if name.endswith(".c")]


def _is_script(program: str) -> bool:
    """A wrapper can run any compiler with any flags."""
    with Path(program).open("rb") as file:
        return file.read(2) == b"#!" or program.lower().endswith((".bat", ".cmd"))


@cache
def _version(command: tuple[str, ...]) -> str:
    try:
        return run_tool([*command, "--version"]).stdout.partition("\n")[0].strip()
    except ToolFailed:
        return f"{Path(command[0]).name}, of unknown version"


def zig() -> Compiler | None:
    """The compiler of the `targets` extra. Like GCC, it aims at the oldest processor of this one's kind."""
    try:
        return Compiler((locate_in_extra("zig", "ziglang"), *_ZIG_CC))
    except NotInstalled:
        return None


def cross_compiler(command: str) -> tuple[Compiler, list[str]]:
    """The program that a command names, and the flags that follow it."""
    program, *flags = split_command(command)
    if program == "zig":
        return Compiler((locate_in_extra("zig", "ziglang"), "cc")), flags[flags[:1] == ["cc"] :]
    return Compiler((locate(program),)), flags


def find_compiler(command: str | None = None) -> Compiler | None:
    """The compiler named here or by $CC. With no name, the first of the system's that works, or else zig."""
    command = command or os.environ.get("CC", "")
    if not command.strip():
        return _system_compiler(os.environ.get("PATH")) or zig()
    words = split_command(command)
    is_zig = words in (["zig"], ["zig", "cc"])
    if is_zig and (found := zig()):
        return found
    program = shutil.which(words[0])
    if program is None:
        raise ToolError(f"The compiler {words[0]!r} was not found. {_GET_ONE}")
    return Compiler((str(Path(program).absolute()), *(_ZIG_CC if is_zig else words[1:])))


def host_compiler(command: str | None = None) -> Compiler:
    compiler = find_compiler(command)
    if compiler is None:
        raise ToolError(f"No C compiler was found that works. {_GET_ONE}")
    return compiler


@cache
def _system_compiler(path: str | None) -> Compiler | None:
    programs = (shutil.which(name, path=path) for name in ("cc", "gcc", "clang"))
    return next(filter(_works, (Compiler((program,)) for program in programs if program)), None)


def _works(compiler: Compiler) -> bool:
    """Whether this process can call what it builds. A new Mac's stub and a Clang for MSVC cannot do that."""
    try:
        library = cached(
            (compiler.identity, compiler.version(), _TRIAL),
            LIBRARY_SUFFIX,
            lambda output: compiler.compile(_TRIAL, compiler.library_flags([]), output),
        )
        return bool(ctypes.CDLL(str(library)).mercygen_trial())
    except (ToolError, OSError, AttributeError):
        return False
