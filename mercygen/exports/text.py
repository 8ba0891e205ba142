"""A model's prose and ranges, made fit for the files of other tools."""

import numpy as np

from mercygen.language.scalars import plain
from mercygen.language.tree import Field


def one_line(text: str) -> str:
    """Without line breaks and control characters."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def explained(field: Field) -> str:
    """The description, with the names of an integer's values."""
    names = ", ".join(f"{value} {name}" for value, name in enumerate(field.choices))
    return one_line(f"{field.doc} ({names})" if names else field.doc)


def bounds(field: Field) -> tuple[float, float]:
    """For a tool that compares in float64: they admit each end both as it is written and as it is stored."""
    if field.range:
        low, high = field.range
        return min(plain(low), low.item()), max(plain(high), high.item())
    if field.type.is_real:
        largest = float(np.finfo(field.type.dtype).max)
        return -largest, largest
    if field.choices:
        return 0, len(field.choices) - 1
    return field.type.limits if field.type.is_integer else (0, 1)
