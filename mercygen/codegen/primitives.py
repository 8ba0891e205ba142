"""The operations that C has no exact operator for. Each becomes a small function, from c/primitives.j2."""

from typing import NamedTuple

from mercygen.language import tree
from mercygen.language.scalars import U16, Scalar

_WORDS = {"+": "add", "-": "sub", "*": "mul", "//": "div", "%": "mod"}


class Primitive(NamedTuple):
    operation: str
    type: Scalar

    @property
    def name(self) -> str:
        """After the prefix."""
        is_plain = self.type.is_real or self.operation == "to_bits"
        return self.operation if is_plain else f"{self.operation}_{self.type.name}"


def primitive(node: object) -> Primitive | None:
    match node:
        case tree.Intrinsic(kind, name) if name not in ("cast", "sqrt"):
            return Primitive(name, kind)
        # C leaves signed overflow undefined, and it multiplies two 16-bit numbers as signed.
        case tree.Operation(kind, symbol, operands) if kind.is_signed or (kind, symbol) == (U16, "*"):
            return Primitive("neg" if len(operands) == 1 else _WORDS[symbol], kind)
    return None


def primitives(unit: tree.Unit) -> list[Primitive]:
    """Those that the model uses, by name."""
    return sorted(set(filter(None, map(primitive, unit.nodes))), key=lambda each: each.name)
