"""Ways to run a model on samples."""

from mercygen.backends.base import Backend
from mercygen.errors import unknown
from mercygen.language.model import Model
from mercygen.toolchain.compiler import find_compiler

BACKENDS = ("auto", "python", "numba", "c")


def resolve_backend(name: str) -> str:
    """`auto` is C where there is a compiler, and otherwise Numba. All give the same bits."""
    if name not in BACKENDS:
        raise unknown("backend", name, BACKENDS)
    if name == "auto":
        return "c" if find_compiler() else "numba"
    return name


def make_backend(model: Model, name: str = "auto") -> Backend:
    """A new instance of the model, ready for its first step."""
    backend: Backend
    match resolve_backend(name):
        case "python":
            from mercygen.backends.reference import ReferenceBackend

            backend = ReferenceBackend(model)
        case "numba":
            from mercygen.backends.jit import NumbaBackend

            backend = NumbaBackend(model)
        case _:
            from mercygen.backends.native import NativeBackend

            backend = NativeBackend(model)
    backend.reset()
    return backend
