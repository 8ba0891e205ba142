"""The generated C, built for this processor and loaded with cffi."""

import platform
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cffi
import numpy as np

from mercygen.backends.base import Array, Backend
from mercygen.codegen.render import core_files, render
from mercygen.errors import ToolError
from mercygen.language.inputs import AllFinite, Feed, arrays_of
from mercygen.language.model import Model
from mercygen.language.scalars import SCALARS, Scalar
from mercygen.language.tree import Field
from mercygen.toolchain.cache import cached, package_digest
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler
from mercygen.toolchain.flags import EXACT_FLAGS

# Nothing here looks at floating-point traps. With interposition, GCC would not inline the step.
_FLAGS = ("-O3", *EXACT_FLAGS, "-fno-trapping-math", "-fno-semantic-interposition")
AVX_512 = ("-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq")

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


@cache
def processor_flags() -> tuple[str, ...]:
    """The vector extensions that this processor has."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    found = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    if found & {"AVX512_SKX", "X86_V4"}:
        return AVX_512
    return ("-mavx2",) if found & {"AVX2", "X86_V3"} else ()


def kernel(
    model: Model,
    template: str,
    name: str,
    arguments: str,
    derived: Callable[[], Mapping[str, object]] = dict,
    **context: object,
) -> Any:
    """A function of the library that this template makes around the model's C. Built on first use.

    `derived` gives the template more, which must follow from the model and the context.
    """
    key = (model.source_hash, model.prefix, template, tuple(context.items()), name)
    if key not in _functions:
        compiler = host_compiler()
        flags = compiler.library_flags([*_FLAGS, *compiler.extension_flags(processor_flags())])

        def build(output: Path) -> None:
            files = {name.replace(".c", ".inc"): text for name, text in core_files(model).items()}
            files["kernel.c"] = render(template, model, **context, **derived())
            shutil.copy(compiler.build(files, flags, LIBRARY_SUFFIX), output)

        library = cached(
            (*key[:-1], package_digest(), compiler.identity, flags, platform.machine()),
            LIBRARY_SUFFIX,
            build,
        )
        _functions[key] = load_function(library, f"{model.prefix}_{name}", arguments)
    return _functions[key]


def in_place(model: Model, feeds: Sequence[Feed]) -> list[Feed]:
    """The feeds as a kernel can read them, copied only where it could not."""
    result: list[Feed] = []
    for feed, field in zip(feeds, model.unit.inputs, strict=True):
        if not isinstance(feed, AllFinite):
            is_either_real = field.type.is_real and feed.dtype in (np.float32, np.float64)
            feed = np.ascontiguousarray(feed, None if is_either_real else field.type.dtype)
        result.append(feed)
    if len({len(array) for array in arrays_of(result)}) != 1:
        raise ValueError("The inputs differ in length.")
    return result


def feed_types(feeds: Sequence[Feed]) -> tuple[Scalar | AllFinite, ...]:
    return tuple(feed if isinstance(feed, AllFinite) else SCALARS[feed.dtype.type] for feed in feeds)


class NativeBackend(Backend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._out = np.zeros(1, self.unit.output.dtype)
        self._pointers = pointer(self.state), pointer(self.params), pointer(self._out)

    def reset(self) -> None:
        self._function("init", "void *, void *")(*self._pointers[:2])

    def step(self, *values: float) -> tuple[Any, ...]:
        state, params, out = self._pointers
        self._step(state, params, *values, out)
        return tuple(self._out.item(0))

    def run(self, inputs: Sequence[Feed], columns: Sequence[Field]) -> dict[str, Array]:
        inputs = in_place(self.model, inputs)
        arrays = arrays_of(inputs)
        count = len(arrays[0])
        results = {column.name: np.empty(count, column.type.dtype) for column in columns}
        run = kernel(
            self.model,
            "host/run.c.j2",
            "run",
            "void *, void *, size_t, void **, void **",
            types=feed_types(inputs),
            columns=tuple(columns),
        )
        run(*self._pointers[:2], count, list(map(pointer, arrays)), list(map(pointer, results.values())))
        return results

    @cached_property
    def _step(self) -> Any:
        inputs = ", ".join(field.type.c_type for field in self.unit.inputs)
        return self._function("step", f"void *, void *, {inputs}, void *")

    def _function(self, name: str, arguments: str) -> Any:
        return kernel(self.model, "host/core.c.j2", name, arguments)
