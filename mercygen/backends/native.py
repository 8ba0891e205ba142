"""The generated C, built for this processor and loaded with cffi."""

import platform
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cffi
import numpy as np

from mercygen.backends.base import Array, Backend
from mercygen.codegen.render import core_files, render
from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.toolchain.cache import cached, generator_digest
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler

# None of these changes a bit. They free the compiler from errno and floating-point traps.
_FLAGS = ("-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math")
C_TYPES = {"float32": "float", "float64": "double", "bool": "_Bool", "uint8": "uint8_t"}

_functions: dict[tuple[object, ...], Any] = {}


@cache
def shared_ffi() -> cffi.FFI:
    return cffi.FFI()


def load_function(library: Path, name: str, arguments: str, returns: str = "void") -> Any:
    """A function of a shared library, which stays loaded from then on."""
    key = (library, name)
    if key not in _functions:
        ffi = cffi.FFI()
        ffi.cdef(f"{returns} {name}({arguments});")
        try:
            handle = ffi.dlopen(str(library))
            _functions[key] = getattr(handle, name), handle
        except (OSError, AttributeError) as error:
            raise ToolError(f"Cannot load the code that was built: {error}") from None
    return _functions[key][0]


def pointer(array: Any) -> Any:
    return shared_ffi().from_buffer(array)


def addresses(arrays: Sequence[Any]) -> Array:
    """Where each array's data starts. They must be kept alive while the addresses are in use."""
    ffi = shared_ffi()
    pointers: Any = ffi.buffer(ffi.new("void *[]", list(map(ffi.from_buffer, arrays))))
    return np.frombuffer(pointers, np.uintp)


@cache
def processor_flags() -> tuple[str, ...]:
    """The vector extensions that this processor has."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    found = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    if found & {"AVX512_SKX", "X86_V4"}:
        return "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"
    return ("-mavx2",) if found & {"AVX2", "X86_V3"} else ()


def kernel(model: Model, template: str, name: str, arguments: str, **context: object) -> Any:
    """A function of the library that this template makes around the model's C. Built on first use."""
    key = (model.source_hash, model.prefix, template, tuple(context.items()), name)
    if key not in _functions:
        compiler = host_compiler()
        # The oldest processor of its kind, so that the cache can be shared between machines.
        flags = compiler.library_flags(
            [*["-mcpu=baseline"] * (compiler.name == "zig"), *_FLAGS, *processor_flags()]
        )

        def build(output: Path) -> None:
            files = {name.replace(".c", ".inc"): text for name, text in core_files(model).items()}
            compiler.compile(files | {"kernel.c": render(template, model, **context)}, flags, output)

        library = cached(
            (*key[:-1], generator_digest(), compiler.identity, flags, platform.machine()),
            LIBRARY_SUFFIX,
            build,
        )
        _functions[key] = load_function(library, f"{model.prefix}_{name}", arguments)
    return _functions[key]


class NativeBackend(Backend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._out = np.zeros(1, self.unit.output.dtype)
        self._pointers = pointer(self.state), pointer(self.params), pointer(self._out)

    def reset(self) -> None:
        self._function("init", "void *, void *")(*self._pointers[:2])

    def step(self, x: float, y: float, last: bool | int) -> tuple[Any, ...]:
        state, params, out = self._pointers
        self._step(state, params, x, y, last, out)
        return tuple(self._out.item(0))

    def run(self, inputs: Sequence[Array], columns: Sequence[Field]) -> dict[str, Array]:
        count = len(inputs[0])
        arrays = [np.ascontiguousarray(values) for values in inputs]
        results = {column.name: np.empty(count, column.type.dtype) for column in columns}
        run = kernel(
            self.model,
            "host/run.c.j2",
            "run",
            "void *, void *, size_t, void **, void **",
            types=tuple(C_TYPES[values.dtype.name] for values in arrays),
            columns=tuple(columns),
        )
        run(*self._pointers[:2], count, list(map(pointer, arrays)), list(map(pointer, results.values())))
        return results

    @cached_property
    def _step(self) -> Any:
        inputs = ", ".join(C_TYPES[field.type.dtype.name] for field in self.unit.inputs)
        return self._function("step", f"void *, void *, {inputs}, void *")

    def _function(self, name: str, arguments: str) -> Any:
        return kernel(self.model, "host/core.c.j2", name, arguments)
