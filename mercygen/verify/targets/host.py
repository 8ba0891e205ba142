"""The targets that every verification has: Numba, and the generated C on this computer."""

import os
import platform
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cffi
from cffi.recompiler import make_py_source

from mercygen.backends.native import processor_flags
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.cache import cached
from mercygen.toolchain.compiler import LIBRARY_SUFFIX
from mercygen.verify import answers, script
from mercygen.verify.answers import Answers
from mercygen.verify.portable import ModelOf
from mercygen.verify.script import Words
from mercygen.verify.targets.base import CompiledTarget, Player, Target
from mercygen.verify.targets.probe import Frame, ProgramPlayer, probe_files


class NumbaTarget(Target):
    def __init__(self) -> None:
        self.name = "numba"
        self.compiler = self.short_compiler = f"Numba {version('numba')}"
        settings = sorted(pair for pair in os.environ.items() if pair[0].startswith("NUMBA_"))
        self.fingerprint = (self.compiler, version("llvmlite"), platform.node(), processor_flags(), settings)

    def load(self, code: GeneratedCode, model: Model) -> Player:
        return partial(_play_in_numba, ModelOf.naming(code, model))


def _play_in_numba(subject: ModelOf, words: Words) -> Answers:
    from mercygen.backends.jit import NumbaBackend

    return answers.play(NumbaBackend(subject.model), words)


class HostTarget(CompiledTarget):
    """cffi loads the C in a process of its own, so that it can neither crash ours nor change its rounding."""

    def load(self, code: GeneratedCode, model: Model) -> Player:
        unit, frame = model.unit, Frame.of(model.unit)
        flags = self.toolchain.library_flags(self.flags)
        library = self.build(code, probe_files(code, model), flags, LIBRARY_SUFFIX)
        sizes = unit.real.dtype.itemsize, script.command_width(unit), frame.words
        function, word = f"{model.prefix}_probe", unit.real.bits.c_type
        binding = _binding(f"uint32_t {function}(const {word} *, uint32_t, {word} *);")
        player, site = Path(__file__).with_name("cffi_player.py"), Path(cffi.__file__).parents[1]
        arguments = player, site, binding, library, function, *sizes
        return ProgramPlayer([sys.executable, "-P", "-S", *map(str, arguments)], frame)


def _binding(declaration: str) -> Path:
    """Parsed once, since that would take each player longer than its steps do."""

    def write(path: Path) -> None:
        ffi = cffi.FFI()
        ffi.cdef(declaration)
        make_py_source(ffi, "binding", str(path))

    return cached(["binding", cffi.__version__, declaration], ".py", write)
