"""From a model's dataclasses to typed structs."""

import ast
import dataclasses
import inspect
import typing
from typing import Any

import numpy as np

from mercygen.language.loader import Source
from mercygen.language.names import is_identifier, name_problem
from mercygen.language.tree import BOOL, SCALARS, Field, Scalar, Struct

MAX_CELLS = 1024  # in all arrays. The self-test has a line for each, and compilers slow down steeply.


def scalar_of(kind: object, real: Scalar) -> Scalar | None:
    """The subset's type for a Python type, if it has one at this precision."""
    scalar = SCALARS.get(kind) if isinstance(kind, type) else None
    return (
        scalar
        if scalar is not None
        and (scalar.dtype.itemsize <= real.dtype.itemsize)
        and (not scalar.is_real or scalar == real)
        else None
    )


def convert(value: object, scalar: Scalar) -> Any:
    """`value` as a NumPy scalar of this type. Raises ValueError unless it is of that kind and fits."""
    is_bool = isinstance(value, bool | np.bool_)
    if scalar == BOOL:
        if not is_bool:
            raise ValueError(f"{value!r} is not true or false")
    elif scalar.is_integer:
        if is_bool or not isinstance(value, int | np.integer) or not 0 <= value <= np.iinfo(scalar.dtype).max:
            raise ValueError(f"{value!r} is not a whole number from 0 to {np.iinfo(scalar.dtype).max}")
    elif is_bool or not isinstance(value, int | float | np.integer | np.floating):
        raise ValueError(f"{value!r} is not a number")
    else:
        limits = np.finfo(scalar.dtype)
        size = abs(value.item() if isinstance(value, np.generic) else value)
        if size and not float(limits.smallest_normal) <= size <= float(limits.max):
            raise ValueError(f"{value} is not a finite, normal {scalar.dtype}")
    return scalar.dtype.type(value)


def read_struct(source: Source, name: str, real: Scalar) -> Struct:
    cls = getattr(source.module, name, None)
    node = next(
        (node for node in source.syntax.body if isinstance(node, ast.ClassDef) and node.name == name), None
    )
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls) and hasattr(cls, "__post_init__")):
        raise source.error(node, f"A model needs a class `{name}`, decorated with `@struct`.")
    statements = {
        ast.unparse(each.target): each
        for each in (node.body if node else [])
        if isinstance(each, ast.AnnAssign)
    }
    fields = []
    for declared in dataclasses.fields(cls):
        try:
            fields.append(_read_field(declared, name, real))
        except ValueError as error:
            raise source.error(
                statements.get(declared.name, node), f"{name}.{declared.name}: {error}"
            ) from None
    if not fields:
        raise source.error(node, f"C has no empty structs. Give `{name}` a field.")
    if sum(field.length or 0 for field in fields) > MAX_CELLS:
        raise source.error(
            node, f"The arrays of `{name}` have over {MAX_CELLS} elements in all. Shorten them."
        )
    doc = ast.get_docstring(node) if node else inspect.getdoc(cls)
    return Struct(name.lower(), doc or "", tuple(fields))


def _read_field(declared: dataclasses.Field[Any], owner: str, real: Scalar) -> Field:
    about = declared.metadata
    if "doc" not in about:
        raise ValueError('describe it, as in `= field("What it is.", range=(0.0, 1.0))`.')
    if problem := name_problem(declared.name):
        raise ValueError(problem)
    length, choices, default = about["length"], about["choices"], declared.default
    is_array = typing.get_origin(declared.type) is list
    scalar = scalar_of(typing.get_args(declared.type)[0] if is_array else declared.type, real)
    if scalar is None:
        raise ValueError("its type must be Real, bool, UInt8, UInt32, Bits or a list of one of them.")
    if is_array != (length is not None) or (
        is_array and not (type(length) is int and 1 <= length <= MAX_CELLS)
    ):
        raise ValueError(f"a list, and only a list, has a `length`, from 1 to {MAX_CELLS}.")
    if is_array and (owner != "State" or about["estimate"]):
        raise ValueError("only State can hold arrays, and they cannot be estimates.")
    if choices and not (
        scalar.is_integer
        and isinstance(choices, tuple | list)
        and all(isinstance(name, str) and is_identifier(name) and name.isupper() for name in choices)
    ):
        raise ValueError("`choices` are a tuple of upper-case names for the values of an integer.")
    field = Field(
        declared.name,
        scalar,
        doc=str(about["doc"]),
        unit=str(about["unit"]),
        default=convert(bool(default) if scalar == BOOL and default in (0, 1) else default, scalar),
        range=_read_range((0, len(choices) - 1) if choices else about["range"], scalar),
        choices=tuple(choices or ()),
        length=length,
        estimate=bool(about["estimate"]),
    )
    if field.range is None and scalar.is_real and owner != "Output":
        raise ValueError("give it a `range`, which parameters are checked against and state must stay in.")
    if owner == "Params" and not field.allows(field.default):
        raise ValueError(f"its default, {field.default}, is outside its range.")
    return field


def _read_range(bounds: object, scalar: Scalar) -> tuple[Any, Any] | None:
    if scalar == BOOL or (bounds is None and scalar.is_real):
        return None
    if bounds is None:
        bounds = (0, 256**scalar.dtype.itemsize - 1)
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("`range` is a pair: (lowest, highest).")
    low, high = (convert(bound, scalar) for bound in bounds)
    if low > high:
        raise ValueError("`range` is a pair: (lowest, highest).")
    return low, high
