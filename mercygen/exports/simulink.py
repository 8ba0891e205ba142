"""`--export simulink`: a script for the Legacy Code Tool, and the flat C that it calls."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mercygen.codegen.render import render
from mercygen.exports.text import one_line
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL, U32, U64, plain
from mercygen.language.tree import Field, Unit
from mercygen.project.settings import Settings

_CHECK = Field("CHECK", U32, "0, or the number of the first parameter that is out of range.")
_MATLAB_TYPES = {"bool": "boolean", "float32": "single", "float64": "double", "uint64": "uint32"}


@dataclass(frozen=True)
class Argument:
    """An input `u`, a parameter `p` or an output `y`, numbered as the Legacy Code Tool wants."""

    field: Field
    symbol: str

    @property
    def is_wide(self) -> bool:
        """A 64-bit integer, which is two uint32, the low one first."""
        return self.field.type == U64

    @property
    def type(self) -> str:
        return _MATLAB_TYPES.get(self.field.type.dtype.name, self.field.type.dtype.name)

    @property
    def size(self) -> str:
        """Empty for a scalar that is passed by value."""
        count = (self.field.length or 1) * (2 if self.is_wide else 1)
        return f"[{count}]" if self.field.length or self.is_wide or self.is_output else ""

    @property
    def is_output(self) -> bool:
        return self.symbol.startswith("y")

    @property
    def spec(self) -> str:
        return f"{self.type} {self.symbol}{self.size}"

    def c_type(self, prefix: str) -> str:
        name = self.field.type.name
        return f"{prefix}_{ {'bool': 'u8', 'u64': 'u32'}.get(name, name) }"

    def declaration(self, prefix: str) -> str:
        const = "const " if self.size and not self.is_output else ""
        return f"{const}{self.c_type(prefix)} {self.symbol}{self.size}"

    def value(self, prefix: str) -> str:
        """As the model's type in C. Of an array, it is element `i`."""
        if self.is_wide:
            low, high = ("2u * i", "(2u * i) + 1u") if self.field.length else ("0", "1")
            return f"(({prefix}_u64){self.symbol}[{high}] << 32u) | {self.symbol}[{low}]"
        element = f"{self.symbol}[i]" if self.field.length else self.symbol
        return f"({element} != 0u)" if self.field.type == BOOL else element

    def literal(self, value: Any) -> str:
        """In MATLAB, with every bit."""
        numbers = [plain(each) for each in np.atleast_1d(value)]
        if self.is_wide:
            numbers = [half for each in numbers for half in (int(each) % 2**32, int(each) >> 32)]
        text = " ".join(map(str, numbers)).lower()
        text = f"[{text}]" if self.size else text
        return text if self.type in ("double", "boolean") else f"{self.type}({text})"


class Interface(NamedTuple):
    inputs: list[Argument]
    parameters: list[Argument]
    outputs: list[Argument]
    work_type: str  # in MATLAB. It is as aligned as the structs that the vector holds.
    work_length: int


def interface(unit: Unit) -> Interface:
    def numbered(letter: str, *fields: Field) -> list[Argument]:
        return [Argument(field, f"{letter}{number}") for number, field in enumerate(fields, 1)]

    word = unit.real.dtype.itemsize
    # Two sets of parameters, the state and a flag, each padded to whole words. The C checks that they fit.
    sizes = (unit.params.dtype.itemsize, unit.params.dtype.itemsize, unit.state.dtype.itemsize, 1)
    return Interface(
        numbered("u", *unit.inputs),
        numbered("p", *unit.params.fields),
        numbered("y", *unit.output.fields, _CHECK),
        "double" if word == 8 else "uint32",
        sum(-(-size // word) for size in sizes),
    )


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    context = interface(model.unit)._asdict()
    return {
        f"{model.prefix}_{name}": render(f"simulink/{name}.j2", model, **context, quoted=_quoted)
        for name in ("simulink.h", "simulink.c", "make_block.m")
    }


def _quoted(text: str) -> str:
    return "'" + one_line(text).replace("'", "''") + "'"
