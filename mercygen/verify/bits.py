"""The one comparison of bits. To it -0 is not 0, a NaN equals only the same NaN, and padding is nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Records, or arrays by name. Each has one row for each step, and a row may hold an array.
Columns = NDArray[np.void] | Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Difference:
    row: int
    field: str  # with its index, for an element of an array
    expected: str
    actual: str
    is_nan: bool  # whether both are NaN, whose bits differ between processors


def differing(expected: Columns, actual: Columns) -> NDArray[np.bool_]:
    """For each row, whether any bit differs in a field of `expected`. `actual` may have further fields."""
    rows = [_differs(expected[name], actual[name]).any(axis=1) for name in _names(expected)]
    return np.asarray(np.logical_or.reduce(rows))


def first_difference(
    expected: Columns, actual: Columns, where: NDArray[np.bool_] | None = None
) -> Difference | None:
    """In the first row that differs, of those that `where` marks, the first field that does."""
    rows = differing(expected, actual) if where is None else differing(expected, actual) & where
    if not rows.any():
        return None
    row = int(rows.argmax())
    pairs = {name: (expected[name][row : row + 1], actual[name][row : row + 1]) for name in _names(expected)}
    name, pair = next((name, pair) for name, pair in pairs.items() if _differs(*pair).any())
    index = _differs(*pair).argmax()
    wanted, found = (values.ravel()[index] for values in pair)
    field = f"{name}[{index}]" if pair[0].ndim > 1 else name
    return Difference(row, field, with_bits(wanted), with_bits(found), bool(np.isnan([wanted, found]).all()))


def with_bits(value: np.generic) -> str:
    """A value as text. A real also gets its encoding, as in `0.5 (0x3f000000)`."""
    if isinstance(value, np.floating):
        return f"{value!s} (0x{np.array(value, value.dtype.newbyteorder('>')).tobytes().hex()})"
    return str(value.item())


def _names(columns: Columns) -> list[str]:
    return list(columns if isinstance(columns, Mapping) else columns.dtype.names or ())


def _differs(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    """By row and element. Arrays that cannot be compared are a fault of the caller's, and never a pass."""
    if expected.shape != actual.shape or expected.itemsize != actual.itemsize:
        raise ValueError(
            f"Cannot compare {expected.dtype}{expected.shape} with {actual.dtype}{actual.shape}."
        )
    unsigned = f"u{expected.itemsize}"
    differs: NDArray[np.bool_] = expected.view(unsigned) != actual.view(unsigned)
    return differs if differs.ndim > 1 else differs[:, None]
