"""The probe: C that plays a script against the generated code, and answers in frames."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from tempfile import TemporaryFile
from typing import IO, ClassVar

import numpy as np

from mercygen.codegen.render import render
from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.language.tree import Unit
from mercygen.project.manifest import GeneratedCode
from mercygen.verify import answers, script
from mercygen.verify.answers import RUN_WIDTH, Answers
from mercygen.verify.script import Words

MAX_PLAY_SECONDS = 120
FLUSH_TO_ZERO = "-DPROBE_FLUSH_TO_ZERO"  # makes the probe put the processor into that mode
RUNTIME = files("mercygen.c_runtime") / "emulation"


class Crash(Exception):
    """The code under test died or hung. That is a failed check, not a failed tool."""


@dataclass(frozen=True)
class Frame:
    """The shape of what one call of the probe gives. It is small, since a runner may use a real board."""

    HEAD: ClassVar[int] = 3  # words
    SPARE_RUNS: ClassVar[int] = 256  # with this many, a frame ends

    width: int
    elements: int  # of all arrays, each of which one call may change

    @classmethod
    def of(cls, unit: Unit) -> "Frame":
        return cls(answers.row_width(unit), answers.array_elements(unit))

    @property
    def rows(self) -> int:
        return 4096 // self.width + 1

    @property
    def runs(self) -> int:
        return self.SPARE_RUNS + self.elements if self.elements else 0

    @property
    def words(self) -> int:
        return self.HEAD + self.rows * self.width + self.runs * RUN_WIDTH

    def read(self, stream: bytes | memoryview, played: Words) -> Answers:
        """The answers to a whole script, from its frames."""
        words = np.frombuffer(stream, played.dtype, len(stream) // played.itemsize)
        rows, runs, commands, at = [], [], 0, 0
        while at + self.HEAD <= len(words) and commands < len(played):
            count, calls, changes = words[at : at + self.HEAD].tolist()
            middle = at + self.HEAD + calls * self.width
            end = middle + changes * RUN_WIDTH
            rows.append(words[at + self.HEAD : middle])
            runs.append(words[middle:end])
            commands, at = commands + count, end
        if commands == len(played) and at * played.itemsize == len(stream):
            found = Answers(
                np.concatenate(rows).reshape(-1, self.width), np.concatenate(runs).reshape(-1, RUN_WIDTH)
            )
            if len(found.rows) == answers.call_count(played) and found.rows[:, -1].sum() == len(found.runs):
                return found
        raise Crash("The code stopped early, or wrote among the answers.")


def probe_files(code: GeneratedCode, model: Model) -> dict[str, str | bytes]:
    """The model's files as they stand, and the probe."""
    return {**code.sources(model, "_self_test.c"), f"{model.prefix}_probe.c": _rendered("probe", model)}


def program_files(code: GeneratedCode, model: Model, stream: str = "stdio") -> dict[str, str | bytes]:
    """Those of a program that reads a script and writes frames. `stream` names its input and output."""
    # The dash keeps these names apart from a model's, whatever its prefix.
    return {
        **probe_files(code, model),
        "probe-stream.c": _rendered("stream", model),
        "probe-stream.h": (RUNTIME / "probe-stream.h").read_bytes(),
        f"probe-{stream}.c": (RUNTIME / f"probe-{stream}.c").read_bytes(),
    }


def own_headers(code: GeneratedCode) -> list[str]:
    """Flags with which a copy of the C finds the headers that a user has put beside it."""
    return ["-iquote", str(code.folder.absolute())]


def _rendered(name: str, model: Model) -> str:
    return render(f"verify/{name}.c.j2", model, script=script, answers=answers, frame=Frame.of(model.unit))


@dataclass(frozen=True)
class ProgramPlayer:
    """A command that reads a script on its standard input, and writes frames."""

    command: Sequence[str]
    frame: Frame

    def __call__(self, words: Words) -> Answers:
        # Through files, since a pipe would take these megabytes in thousands of turns.
        with TemporaryFile() as given, TemporaryFile() as printed:
            given.write(np.ascontiguousarray(words).data)
            given.seek(0)
            self._run(given, printed)
            stream = np.empty(printed.seek(0, os.SEEK_END), np.uint8).data  # NumPy asks for large pages
            printed.seek(0)
            printed.readinto(stream)
        return self.frame.read(stream, words)

    def _run(self, given: IO[bytes], printed: IO[bytes]) -> None:
        try:
            done = subprocess.run(
                self.command, stdin=given, stdout=printed, stderr=subprocess.PIPE, timeout=MAX_PLAY_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Crash(f"The code did not finish in {MAX_PLAY_SECONDS} s.") from None
        except OSError as error:
            raise ToolError(
                f"Cannot start {self.command[0]}: {error.strerror}. Another processor needs a runner."
            ) from None
        if done.returncode != 0:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            findings = [line for line in lines if "runtime error" in line or line.startswith("SUMMARY")]
            raise Crash(
                " ".join([f"The code stopped with status {done.returncode}.", *(findings[:1] or lines[-1:])])
            )
