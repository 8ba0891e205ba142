"""The Numba version of a model."""

import importlib.util
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.codegen.render import render
from mercygen.files import write_atomically
from mercygen.language.model import Model
from mercygen.toolchain.cache import cached, digest, generator_digest

_modules: dict[str, ModuleType] = {}


class NumbaBackend(TracingBackend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.source_hash not in _modules:
            _modules[model.source_hash] = _compile(model)
        self.module = _modules[model.source_hash]

    def reset(self) -> None:
        self.module.init(self.state, self.params)

    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        count = len(inputs[0])
        outputs = np.zeros(count, self.unit.output.dtype)
        states = np.zeros(count * with_states, self.unit.state.dtype)
        self.module.run(self.state, self.params, *map(np.ascontiguousarray, inputs), outputs, states)
        return outputs, states


def _compile(model: Model) -> ModuleType:
    # Numba caches only functions that come from a real file.
    path = cached(
        (model.source_hash, generator_digest()),
        ".py",
        lambda path: write_atomically(path, render("host/numba.py.j2", model)),
    )
    spec = importlib.util.spec_from_file_location(f"mercygen_numba_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))

    # Numba would run damaged machine code, so its files are trusted only as they were last sealed.
    seal = path.with_suffix(".seal")
    if not seal.is_file() or seal.read_bytes() != _fingerprint(path):
        for damaged in _numba_files(path):
            damaged.unlink(missing_ok=True)
    unit = model.unit
    state, params = np.zeros(1, unit.state.dtype), model.params_record()
    inputs = [np.zeros(0, field.type.dtype) for field in unit.inputs]
    module.init(state, params)
    module.run(state, params, *inputs, np.zeros(0, unit.output.dtype), state[:0])
    write_atomically(seal, _fingerprint(path))
    return module


def _numba_files(path: Path) -> list[Path]:
    return sorted(path.parent.glob("__pycache__/*.nb[ci]"))


def _fingerprint(path: Path) -> bytes:
    with suppress(FileNotFoundError):  # another process is clearing them
        return digest(file.read_bytes() for file in _numba_files(path)).encode()
    return b"changing"
