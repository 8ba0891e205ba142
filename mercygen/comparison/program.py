"""A folder's C as it stands, built and run on a recording without its Python model."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mercygen.backends.base import Array
from mercygen.codegen.render import render
from mercygen.errors import ToolError
from mercygen.language.scalars import SCALARS, Scalar
from mercygen.language.tree import Field, Struct, Unit
from mercygen.project.manifest import BuiltModel, GeneratedCode, Port
from mercygen.toolchain.compiler import BuildError, host_compiler
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.toolchain.tools import ToolFailed, run_tool


class CProgram:
    """One model of a folder. It runs in a process of its own, since edited C can crash."""

    def __init__(self, code: GeneratedCode, built: BuiltModel) -> None:
        self.built, self._name = built, code.folder / f"{built.prefix}.c"
        self.unit = _interface(code, built)
        runner = render(
            "diff/run.c.j2", p=built.prefix, inputs=self.unit.inputs, outputs=self.unit.output.fields
        )
        flags = ["-O2", *EXACT_FLAGS, code.include_flag, "-lm"]
        try:
            self._path = host_compiler().build(
                code.sources(built) | {"mercygen-run.c": runner}, flags, ".exe"
            )
        except BuildError as error:
            raise BuildError(f"{self._name} does not build. {error}") from None

    def run(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """Each output, from a cold start."""
        count = len(inputs[0])
        with tempfile.TemporaryDirectory(prefix="mercygen-") as scratch:
            source, sink = Path(scratch, "inputs"), Path(scratch, "outputs")
            with source.open("wb") as file:
                for values, port in zip(inputs, self.built.inputs, strict=True):
                    values.astype(port.dtype, copy=False).tofile(file)
            try:
                run_tool([self._path, str(count), source.name, sink.name], Path(scratch))
            except ToolFailed as error:
                said = str(error).partition("\n")[2]
                raise ToolError(f"{self._name} stopped before the end of the log. {said}".strip()) from None
            if sink.stat().st_size != count * sum(
                np.dtype(port.dtype).itemsize for port in self.built.outputs
            ):
                raise ToolError(f"{self._name} stopped before the end of the log.")
            with sink.open("rb") as file:
                return {port.name: np.fromfile(file, port.dtype, count) for port in self.built.outputs}


def _scalar(dtype: str) -> Scalar:
    return SCALARS[np.dtype(dtype).type]


def _interface(code: GeneratedCode, built: BuiltModel) -> Unit:
    """A unit with nothing but inputs and outputs, which is all that reading a log asks about."""

    def field(port: Port) -> Field:
        scalar = _scalar(port.dtype)
        return Field(port.name, scalar, "", port.unit, scalar.dtype.type(0), port.range, port.choices)

    return Unit(
        doc="",
        real=_scalar(code.settings.dtype),
        rate=code.settings.rate,
        params=Struct("params", "", (), "Params"),
        state=Struct("state", "", (), "State"),
        output=Struct("output", "", tuple(map(field, built.outputs)), "Output"),
        structs=(),
        inputs=tuple(map(field, built.inputs)),
        functions=(),
        constants=(),
        tables=(),
    )
