"""The scalar types of the subset: the one table that the checker, the printers and the exports read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Scalar:
    """A scalar type. In generated C it is `<prefix>_<name>`."""

    name: str
    dtype: np.dtype[Any]
    spelling: str  # in a model
    c_type: str  # in C99

    @property
    def is_real(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "ui"

    @property
    def is_signed(self) -> bool:
        """Whether it is a signed integer."""
        return self.dtype.kind == "i"

    @property
    def bits(self) -> Scalar:
        """The unsigned integer of the same width."""
        return SCALARS[np.dtype(f"u{self.dtype.itemsize}").type]

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    def __str__(self) -> str:
        return self.spelling


BOOL = Scalar("bool", np.dtype(np.bool_), "bool", "_Bool")
U8 = Scalar("u8", np.dtype(np.uint8), "UInt8", "uint8_t")
U16 = Scalar("u16", np.dtype(np.uint16), "UInt16", "uint16_t")
U32 = Scalar("u32", np.dtype(np.uint32), "UInt32", "uint32_t")
U64 = Scalar("u64", np.dtype(np.uint64), "Bits", "uint64_t")
I8 = Scalar("i8", np.dtype(np.int8), "Int8", "int8_t")
I16 = Scalar("i16", np.dtype(np.int16), "Int16", "int16_t")
I32 = Scalar("i32", np.dtype(np.int32), "Int32", "int32_t")
FLOAT32 = Scalar("real", np.dtype(np.float32), "Real", "float")
FLOAT64 = Scalar("real", np.dtype(np.float64), "Real", "double")

INTEGERS = (U8, U16, U32, U64, I8, I16, I32)
SCALARS: dict[object, Scalar] = {bool: BOOL} | {
    scalar.dtype.type: scalar for scalar in (BOOL, *INTEGERS, FLOAT32, FLOAT64)
}
CHOICE_OF_TYPES = "Real, bool, UInt8, UInt16, UInt32, Int8, Int16, Int32 or Bits"


def scalar_of(kind: object, real: Scalar) -> Scalar | None:
    """The subset's type for a Python type, if it has one at this precision."""
    scalar = SCALARS.get(kind) if isinstance(kind, type) else None
    if scalar is None or scalar.dtype.itemsize > real.dtype.itemsize or (scalar.is_real and scalar != real):
        return None
    return scalar


def convert(value: object, scalar: Scalar) -> Any:
    """`value` as a NumPy scalar of this type. Raises ValueError unless it is of that kind and fits."""
    is_bool = isinstance(value, bool | np.bool_)
    if scalar == BOOL:
        if not is_bool:
            raise ValueError(f"{value!r} is not true or false")
    elif scalar.is_integer:
        low, high = scalar.limits
        if is_bool or not isinstance(value, int | np.integer) or not low <= int(value) <= high:
            raise ValueError(f"{value!r} is not a whole number from {low} to {high}")
    elif is_bool or not isinstance(value, int | float | np.integer | np.floating):
        raise ValueError(f"{value!r} is not a number")
    else:
        limits = np.finfo(scalar.dtype)
        size = abs(value.item() if isinstance(value, np.generic) else value)
        if size and not float(limits.smallest_normal) <= size <= float(limits.max):
            raise ValueError(f"{value} is not a finite, normal {scalar.dtype}")
    return scalar.dtype.type(value)


def convert_array(values: object, scalar: Scalar, length: int) -> Any:
    """Exactly `length` values as a read-only array of this type. Raises ValueError as `convert` does."""
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != length:
        raise ValueError(f"it takes a list of {length} values")
    array = np.array([convert(value, scalar) for value in values], scalar.dtype)
    array.flags.writeable = False
    return array


def plain(value: Any) -> Any:
    """A NumPy value as the Python value that a person would write for it: 0.55, not 0.550000012."""
    if isinstance(value, np.ndarray):
        return [plain(element) for element in value]
    if isinstance(value, np.floating):
        short = float(str(value))
        return short if type(value)(short) == value else float(value)
    return bool(value) if isinstance(value, np.bool_) else int(value)
