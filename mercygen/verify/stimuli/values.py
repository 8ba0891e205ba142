"""The telling values of a field or a type."""

from typing import Any

import numpy as np

from mercygen.backends.base import Array
from mercygen.language import tree
from mercygen.language.scalars import BOOL, Scalar
from mercygen.language.tree import Field, Unit


def type_limits(kind: Scalar) -> Array:
    """The least and the greatest finite value."""
    if kind == BOOL:
        return np.array([False, True])
    info = np.finfo(kind.dtype) if kind.is_real else np.iinfo(kind.dtype)
    return np.array([info.min, info.max], kind.dtype)


def limits(field: Field) -> Array:
    return np.array(field.range, field.type.dtype) if field.range else type_limits(field.type)


def around(value: Any) -> list[Any]:
    """A value between its two neighbours. An integer wraps."""
    kind = type(value)
    if isinstance(value, np.bool_):
        return [value]
    if isinstance(value, np.floating):
        return [np.nextafter(value, kind(-np.inf)), value, np.nextafter(value, kind(np.inf))]
    return [value - kind(1), value, value + kind(1)]


def outside(field: Field) -> list[Any]:
    """The nearest values that the range excludes. Not subnormal ones, which flush-to-zero would admit."""
    low, high = limits(field)
    values = [around(low)[0], around(high)[-1]]
    if field.type.is_real:
        smallest = np.finfo(field.type.dtype).smallest_normal
        values = [np.copysign(max(abs(value), smallest), value) for value in values] + [type(low)(np.nan)]
    return [value for value in values if not field.allows(value)]


def constants(unit: Unit) -> list[Any]:
    """Each number that the model's functions name."""
    found = {
        (node.type, node.value): None for node in unit.nodes if isinstance(node, tree.Literal | tree.Constant)
    }
    return [value for _, value in found]


def any_values(field: Field, random: np.random.Generator, count: int) -> Array:
    """In range, and as likely to be small as large."""
    low, high = limits(field)
    if not field.type.is_real and int(high) - int(low) < 16:
        return random.integers(int(low), int(high), count, endpoint=True).astype(field.type.dtype)
    largest = max(abs(float(low)), abs(float(high)), 1e-12)
    smallest = min(max(float(low), -float(high), 1e-12 if field.type.is_real else 0.5), largest)
    sizes = np.exp(random.uniform(np.log(smallest), np.log(largest), count))
    signs = random.choice([-1, 1], count) if low < 0 < high else -1 if low < 0 else 1
    typed: Array = (sizes * signs).clip(float(low), float(high)).astype(field.type.dtype)
    return typed.clip(low, high)
