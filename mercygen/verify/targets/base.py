"""What all targets offer."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import Compiler, Files
from mercygen.verify.answers import Answers
from mercygen.verify.script import Words
from mercygen.verify.targets.probe import own_headers

# It can be sent to another process.
Player = Callable[[Words], Answers]


class Target(ABC):
    name: str
    compiler: str  # its version line
    short_compiler: str  # its name and version number
    flags: Sequence[str] = ()
    runs_on = "this computer"
    # All that its answers depend on beside the model, if they do not depend on the generated folder.
    fingerprint: tuple[object, ...] | None = None

    @abstractmethod
    def load(self, code: GeneratedCode, model: Model) -> Player:
        """Build one of the code's models."""


class CompiledTarget(Target):
    def __init__(self, compiler: Compiler, flags: Sequence[str], name: str = "host") -> None:
        self.name, self.compiler, self.flags = name, compiler.version(), flags
        self.short_compiler, self.toolchain = short_name(compiler), compiler

    def with_flags(self, flags: Sequence[str]) -> Self:
        """The same target, built with other flags."""
        other = copy.copy(self)
        other.flags = flags
        return other

    def build(self, code: GeneratedCode, files: Files, flags: Sequence[str], suffix: str) -> Path:
        return self.toolchain.build(files, [*own_headers(code), *flags], suffix)


def short_name(compiler: Compiler) -> str:
    line = re.sub(r"\(.*?\)", "", compiler.version())
    number = re.search(r"\d+(\.\d+)+", line)
    name = "clang" if "clang" in line else "gcc" if compiler.name == "cc" else compiler.name
    return " ".join([*(["zig"] if compiler.is_zig else []), name, *([number[0]] if number else [])])
