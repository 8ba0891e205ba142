"""The Numba version of a model."""

import importlib.util
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.codegen.numba_printer import locals_dtype
from mercygen.codegen.render import render
from mercygen.files import write_atomically
from mercygen.language.model import Model
from mercygen.language.scalars import INTEGERS
from mercygen.toolchain.cache import cached_text, digest, package_digest

_modules: dict[str, ModuleType] = {}


class NumbaBackend(TracingBackend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        unit = self.unit
        self._records = (
            np.zeros(1, locals_dtype(unit)),
            self.state.view(unit.state.nested_dtype),
            self.params.view(unit.params.nested_dtype),
        )
        self._one_step = (
            *(np.zeros(1, field.type.dtype) for field in unit.inputs),
            np.zeros(1, unit.output.nested_dtype),
            np.zeros(0, unit.state.nested_dtype),
        )
        self._out = self._one_step[-2].view(unit.output.dtype)
        if model.source_hash not in _modules:
            _modules[model.source_hash] = self._compile()
        self.module = _modules[model.source_hash]

    def reset(self) -> None:
        self.module.init(*self._records)

    def step(self, *values: float) -> tuple[Any, ...]:
        with np.errstate(over="ignore"):
            for array, value in zip(self._one_step, values, strict=False):
                array[0] = value
        self.module.run(*self._records, *self._one_step)
        return tuple(self._out.item(0))

    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        count, state, output = len(inputs[0]), self.unit.state, self.unit.output
        outputs = np.zeros(count, output.nested_dtype)
        states = np.zeros(count if with_states else 0, state.nested_dtype)
        self.module.run(*self._records, *map(np.ascontiguousarray, inputs), outputs, states)
        return outputs.view(output.dtype), states.view(state.dtype)

    def _compile(self) -> ModuleType:
        # Numba caches only functions that come from a real file.
        path = cached_text(
            (self.model.source_hash, package_digest()),
            ".py",
            lambda: render("host/numba.py.j2", self.model, integers=INTEGERS),
        )
        spec = importlib.util.spec_from_file_location(f"mercygen_numba_{path.stem}", path)
        assert spec and spec.loader
        self.module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        exec(compile(path.read_bytes(), path, "exec"), vars(self.module))

        # Numba would run damaged machine code, so its files are trusted only as they were last sealed.
        seal = path.with_suffix(".seal")
        if not seal.is_file() or seal.read_bytes() != _fingerprint(path):
            for damaged in _numba_files(path):
                damaged.unlink(missing_ok=True)
        self.module.init(*(record.copy() for record in self._records))
        self.trace([np.zeros(0, field.type.dtype) for field in self.unit.inputs])
        write_atomically(seal, _fingerprint(path))
        return self.module


def _numba_files(path: Path) -> list[Path]:
    return sorted(path.parent.glob("__pycache__/*.nb[ci]"))


def _fingerprint(path: Path) -> bytes:
    with suppress(FileNotFoundError):  # another process is clearing them
        return digest(file.read_bytes() for file in _numba_files(path)).encode()
    return b"changing"
