"""What feeds a model's inputs at the desk: one array for each, or a rule in the place of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercygen.errors import InputError, unknown
from mercygen.language.tree import Field, Unit


@dataclass(frozen=True)
class AllFinite:
    """A boolean input that holds where the real inputs at these positions are finite. It needs no array."""

    inputs: tuple[int, ...]


Feed = NDArray[Any] | AllFinite  # an array has the input's type, or for a real, either floating type


def arrays_of(feeds: Sequence[Feed]) -> list[NDArray[Any]]:
    return [feed for feed in feeds if not isinstance(feed, AllFinite)]


def spelt_out(unit: Unit, feeds: Sequence[Feed], part: slice = slice(None)) -> list[NDArray[Any]]:
    """An array of its own type for every input."""
    with np.errstate(over="ignore", invalid="ignore"):
        typed = {
            at: np.ascontiguousarray(feed[part], field.type.dtype)
            for at, (feed, field) in enumerate(zip(feeds, unit.inputs, strict=True))
            if not isinstance(feed, AllFinite)
        }
    return [
        np.logical_and.reduce([np.isfinite(typed[at]) for at in feed.inputs])
        if isinstance(feed, AllFinite)
        else typed[own]
        for own, feed in enumerate(feeds)
    ]


def feeds_by_name(unit: Unit, given: Mapping[str, ArrayLike], rules: Mapping[str, AllFinite]) -> list[Feed]:
    """The user's values, checked and in the model's order. `rules` stand in for inputs that are not given."""
    names = [field.name for field in unit.inputs]
    for name in given.keys() - names:
        raise unknown("input", name, names)
    if missing := [name for name in names if name not in given and name not in rules]:
        raise InputError(
            f"The model needs values for its input `{missing[0]}`. Its inputs are: {', '.join(names)}."
        )
    arrays = {field.name: _array(field, given[field.name]) for field in unit.inputs if field.name in given}
    check_shapes(arrays)
    return [arrays[name] if name in arrays else rules[name] for name in names]


def check_shapes(arrays: Mapping[str, NDArray[Any]]) -> None:
    shapes = [array.shape for array in arrays.values()]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        names, sizes = " and ".join(arrays), " and ".join(map(str, shapes))
        raise InputError(f"{names} must be one-dimensional and equally long, not {sizes}.")


def reals(name: str, values: ArrayLike) -> NDArray[Any]:
    """As contiguous float32 or float64, copied only if they are not that already. What is masked is NaN."""
    try:
        if isinstance(values, np.ndarray) and hasattr(values, "mask"):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None


def _array(field: Field, values: ArrayLike) -> NDArray[Any]:
    if field.type.is_real:
        return reals(field.name, values)
    if type(values) is np.ndarray and values.dtype == field.type.dtype:
        return np.asarray(values, order="C")
    numbers = reals(field.name, values)
    with np.errstate(invalid="ignore"):
        typed = numbers.astype(field.type.dtype)
    if len(wrong := np.extract(typed != numbers, numbers)):
        raise InputError(f"The input {field.name} is {field.type}, which cannot hold {wrong[0]:g}.")
    return typed
