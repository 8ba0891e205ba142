"""`--export simulink`: a script for the Legacy Code Tool, and the flat C that it calls."""

from dataclasses import dataclass
from typing import Any

from mercygen.codegen.render import render
from mercygen.exports.text import one_line
from mercygen.language.model import Model, plain
from mercygen.language.tree import BOOL, U32, Field
from mercygen.project.settings import Settings

_CHECK = Field("CHECK", U32, "0, or the number of the first parameter that is out of range.")


@dataclass(frozen=True)
class Argument:
    """An input `u`, a parameter `p` or an output `y`, numbered as the Legacy Code Tool wants."""

    field: Field
    label: str

    @property
    def is_wide(self) -> bool:
        """A 64-bit integer, which is two uint32, the low one first."""
        return self.field.type.name == "u64"

    @property
    def type(self) -> str:
        real = "single" if self.field.type.dtype.itemsize == 4 else "double"
        return {"real": real, "bool": "boolean", "u8": "uint8"}.get(self.field.type.name, "uint32")

    @property
    def size(self) -> str:
        return "[2]" if self.is_wide else "[1]" if self.label.startswith("y") else ""

    @property
    def spec(self) -> str:
        return f"{self.type} {self.label}{self.size}"

    def declaration(self, prefix: str) -> str:
        kind = {"boolean": "u8", "uint8": "u8", "uint32": "u32"}.get(self.type, "real")
        const = "const " if self.is_wide and self.label.startswith("p") else ""
        return f"{const}{prefix}_{kind} {self.label}{self.size}"

    def literal(self, value: Any) -> str:
        """In MATLAB, with every bit."""
        if self.field.type == BOOL:
            return "true" if value else "false"
        text = f"[{int(value) % 2**32} {int(value) >> 32}]" if self.is_wide else str(plain(value))
        return text if self.type == "double" else f"{self.type}({text})"


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    unit, prefix = model.unit, model.prefix

    def numbered(letter: str, *fields: Field) -> list[Argument]:
        return [Argument(field, f"{letter}{number}") for number, field in enumerate(fields, 1)]

    context = {
        "inputs": numbered("u", *unit.inputs),
        "parameters": numbered("p", *unit.params.fields),
        "outputs": numbered("y", *unit.output.fields, _CHECK),
        # Both structs and a flag, each padded to 8 bytes at most. The C checks that they fit.
        "work_words": 2
        * sum(-(-size // 8) for size in (unit.params.dtype.itemsize, unit.state.dtype.itemsize, 1)),
        "quoted": lambda text: "'" + one_line(text).replace("'", "''") + "'",
    }
    return {
        f"{prefix}_{name}": render(f"simulink/{name}.j2", model, **context)
        for name in ("simulink.h", "simulink.c", "make_block.m")
    }
