"""What can play a script: Numba, and the generated C on this host."""

import copy
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from mercygen.backends import script
from mercygen.backends.script import Words
from mercygen.codegen.render import render
from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, Compiler

MAX_PLAY_SECONDS = 120
FLUSH_TO_ZERO = "-DPROBE_FLUSH_TO_ZERO"  # makes the probe put the processor into that mode

Player = Callable[[Words], Words]


class Crash(Exception):
    """The code under test died or hung. That is a failed check, not a failed tool."""


class Target(ABC):
    name: str
    compiler: str  # its version line
    flags: Sequence[str] = ()
    runs_on = "this computer"

    @abstractmethod
    def load(self, code: GeneratedCode, model: Model) -> Player:
        """Build `model`, which is the code's classifier or its event detector."""


class NumbaTarget(Target):
    def __init__(self) -> None:
        import numba

        self.name, self.compiler = "numba", f"Numba {numba.__version__}"

    def load(self, code: GeneratedCode, model: Model) -> Player:
        from mercygen.backends.jit import NumbaBackend

        backend = NumbaBackend(model)
        return lambda words: script.play(backend, words)


class CompiledTarget(Target):
    def __init__(self, compiler: Compiler, flags: Sequence[str], name: str = "host") -> None:
        self.name, self.compiler, self.flags = name, compiler.version(), flags
        self.toolchain = compiler

    def with_flags(self, flags: Sequence[str]) -> Self:
        """The same target, built with other flags."""
        other = copy.copy(self)
        other.flags = flags
        return other


class HostTarget(CompiledTarget):
    """cffi loads the C in a process of its own, so that it can neither crash ours nor change its rounding."""

    def load(self, code: GeneratedCode, model: Model) -> Player:
        library = self.toolchain.build(
            probe_files(code, model), self.toolchain.library_flags(self.flags), LIBRARY_SUFFIX
        )
        loader = Path(__file__).with_name("cffi_player.py")

        def play(words: Words) -> Words:
            size = len(words) * result_width(model) * words.itemsize
            command = [
                sys.executable,
                "-P",
                str(loader),
                str(library),
                f"{model.prefix}_probe",
                str(len(words)),
                str(size),
            ]
            return play_in_process(command, model, words)

        return play


def result_width(model: Model) -> int:
    return 1 + len(script.result_cells(model.unit))


def probe_files(code: GeneratedCode, model: Model) -> dict[str, str | bytes]:
    """The model's files as they stand, and the probe that plays scripts against them."""
    unit = model.unit
    probe = render(
        "verify/probe.c.j2",
        model,
        Operation=script.Operation,
        command_width=script.command_width(unit),
        cells=script.result_cells(unit),
    )
    return {**code.sources(model, "_self_test.c"), f"{model.prefix}_probe.c": probe}


def play_in_process(command: Sequence[str], model: Model, words: Words) -> Words:
    """Run a program that reads a script on its standard input and writes the results."""
    try:
        done = subprocess.run(command, input=words.tobytes(), capture_output=True, timeout=MAX_PLAY_SECONDS)
    except subprocess.TimeoutExpired:
        raise Crash(f"The code did not finish in {MAX_PLAY_SECONDS} s.") from None
    except OSError as error:
        raise ToolError(
            f"Cannot start {command[0]}: {error.strerror}. Code for another processor needs a runner."
        ) from None
    if done.returncode != 0 or len(done.stdout) != len(words) * result_width(model) * words.itemsize:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        said = [line for line in lines if "runtime error" in line or line.startswith("SUMMARY")][:1] or lines[
            -1:
        ]
        raise Crash(" ".join([f"The code stopped with status {done.returncode}.", *said]))
    return np.frombuffer(done.stdout, words.dtype).reshape(len(words), -1)
