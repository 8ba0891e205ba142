"""The vocabulary of the model subset. docs/subset.md has the rules.

A plain import gives float32 at 25 Hz with every option at its default. For any other
configuration, mercygen runs the model's source afresh with these names bound to match.
"""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import numpy as np

_Struct = TypeVar("_Struct")

DOUBLE: bool = False  # whether Real is float64

if TYPE_CHECKING:
    # The translator checks the widths. A type checker needs only the kinds.
    Real = float
    Bits = int
    UInt8 = int
    UInt32 = int

    def sqrt(value: Real, /) -> Real: ...

else:
    Real = np.float32
    Bits = np.uint32  # as wide as Real
    UInt8 = np.uint8
    UInt32 = np.uint32
    sqrt = np.sqrt

RATE: float = 25.0  # steps per second


def to_bits(value: Real) -> Bits:
    """The IEEE 754 encoding of a real."""
    return _reinterpret(value, "u")  # type: ignore[no-any-return]


def from_bits(bits: Bits) -> Real:
    """The real with this IEEE 754 encoding."""
    return _reinterpret(bits, "f")  # type: ignore[no-any-return]


def _reinterpret(value: Any, kind: str) -> Any:
    return value.view(f"{kind}{value.itemsize}")


def option(name: str, default: bool, doc: str) -> bool:
    """A switch that is fixed at generation. The branch that it rules out is not emitted."""
    return default


def field(
    doc: str,
    *,
    default: float = 0,
    unit: str = "",
    range: tuple[float, float] | None = None,
    choices: Sequence[str] = (),
    length: int | None = None,
    estimate: bool = False,
) -> Any:
    """Describe one field of a struct, once, for the C, the configuration and every export.

    `choices` names the values 0, 1, 2... of an integer. `length` makes an array.
    `estimate` marks state that users may want to watch or record.
    """
    metadata = {"doc": doc, "unit": unit, "range": range, "choices": choices, "length": length}
    return dataclasses.field(default=default, metadata=metadata | {"estimate": estimate})


@dataclass_transform()
def struct(cls: type[_Struct]) -> type[_Struct]:
    """A dataclass whose fields start as the types that they declare, as those of a C struct do."""
    types = inspect.get_annotations(cls, eval_str=True)

    def convert(self: Any) -> None:
        for each in dataclasses.fields(self):
            kind, value = types[each.name], getattr(self, each.name)
            if length := each.metadata.get("length"):
                setattr(self, each.name, list(np.full(length, value, kind.__args__[0])))
            else:
                setattr(self, each.name, kind(value))

    cls.__annotations__ = types
    cls.__post_init__ = convert  # type: ignore[attr-defined]
    return dataclasses.dataclass(slots=True)(cls)
