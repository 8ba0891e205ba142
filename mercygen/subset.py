"""The vocabulary of the model subset. docs/subset.md has the rules.

A plain import gives float32 at 25 Hz with every option at its default. For any other
configuration, mercygen runs the model's source afresh with these names bound to match.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar, dataclass_transform

import numpy as np

_Struct = TypeVar("_Struct")

DOUBLE: bool = False  # whether Real is float64

if TYPE_CHECKING:
    # The translator checks the widths. A type checker needs only the kinds.
    Real = float
    Bits = int
    UInt8 = int
    UInt16 = int
    UInt32 = int
    Int8 = int
    Int16 = int
    Int32 = int

    def sqrt(value: Real, /) -> Real: ...

else:
    Real = np.float32
    Bits = np.uint32  # as wide as Real
    UInt8 = np.uint8
    UInt16 = np.uint16
    UInt32 = np.uint32
    Int8 = np.int8
    Int16 = np.int16
    Int32 = np.int32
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


def saturate(kind: type[int], value: Real) -> int:
    """A real as an integer of this type: towards zero, and no further than the type's ends. NaN gives 0."""
    limits = np.iinfo(kind)
    return kind(0 if value != value else int(min(max(float(value), limits.min), limits.max)))


def table(kind: type, values: Iterable[Any]) -> Any:
    """A constant array of this type, from a list of numbers or a list of such lists."""
    return tuple(table(kind, each) if isinstance(each, Iterable) else _exactly(kind, each) for each in values)


def _exactly(kind: type, value: Any) -> Any:
    typed = kind(value)
    if not isinstance(typed, np.floating) and typed != value:
        raise ValueError(f"{value} is not a value of the table's type")
    return typed


def option(name: str, default: bool, doc: str) -> bool:
    """A switch that is fixed at generation. The branch that it rules out is not emitted."""
    return default


def field(
    doc: str,
    *,
    default: float | Sequence[float] | dict[str, Any] = 0,
    unit: str = "",
    range: tuple[float, float] | None = None,
    choices: Sequence[str] = (),
    length: int | None = None,
    estimate: bool = False,
) -> Any:
    """Describe one field of a struct, once, for the C, the configuration and every export.

    `choices` names the values 0, 1, 2... of an integer. `length` makes an array.
    `estimate` marks state that users may want to watch or record. The `default` of an array is one value
    or a list, and that of a nested struct is a dict of those of its defaults that shall differ.
    """
    metadata = {"doc": doc, "unit": unit, "range": range, "choices": choices, "length": length}
    return dataclasses.field(default=None, metadata=metadata | {"estimate": estimate, "default": default})


@dataclass_transform()
def struct(cls: type[_Struct]) -> type[_Struct]:
    """A dataclass whose fields start as the types that they declare, as those of a C struct do."""

    def convert(self: Any) -> None:
        for name, make, default in makers:
            value = getattr(self, name)
            setattr(self, name, make(default if value is None else value))

    cls.__annotations__ = inspect.get_annotations(cls, eval_str=True)
    cls.__post_init__ = convert  # type: ignore[attr-defined]
    made: Any = dataclasses.dataclass(slots=True)(cls)
    makers = [(each.name, _maker(each), each.metadata.get("default", 0)) for each in dataclasses.fields(made)]
    return made  # type: ignore[no-any-return]


def is_struct(kind: object) -> TypeGuard[type]:
    return isinstance(kind, type) and dataclasses.is_dataclass(kind) and hasattr(kind, "__post_init__")


def _maker(declared: dataclasses.Field[Any]) -> Callable[[Any], Any]:
    kind: Any = declared.type
    if length := declared.metadata.get("length"):
        return lambda value: list(np.full(length, value, kind.__args__[0]))
    if dataclasses.is_dataclass(kind):
        return lambda value: value if dataclasses.is_dataclass(value) else _with_defaults(kind, value or {})
    return kind  # type: ignore[no-any-return]


def _with_defaults(kind: Any, defaults: dict[str, Any]) -> Any:
    """`defaults` can name the fields of a struct further in, with dots."""
    own = {each.name: each.metadata["default"] for each in dataclasses.fields(kind)}
    for path, value in defaults.items():
        name, _, rest = path.partition(".")
        own[name] = (own[name] or {}) | {rest: value} if rest else value
    return kind(**own)
