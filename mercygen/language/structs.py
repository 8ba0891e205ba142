"""From a model's dataclasses to typed structs."""

import ast
import dataclasses
import re
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from mercygen import subset
from mercygen.errors import InputError, unknown
from mercygen.language.loader import Program, Source
from mercygen.language.names import is_identifier, name_problem
from mercygen.language.scalars import (
    BOOL,
    CHOICE_OF_TYPES,
    SCALARS,
    Scalar,
    convert,
    convert_array,
    scalar_of,
)
from mercygen.language.tree import Field, Part, Struct

MAX_CELLS = 1 << 18  # in all arrays of one struct
MAX_FIELDS = 4096
ROOTS = ("Params", "State", "Output")


class Structs:
    """The structs of a model and of its parts, each read once. Parts come before what holds them."""

    def __init__(self, program: Program) -> None:
        self.program, self.real = program, SCALARS[program.real.type]
        self.by_class: dict[type, Struct] = {}
        self.params, self.state, self.output = map(self._root, ROOTS)

    def read(self, cls: type) -> Struct:
        if cls not in self.by_class:
            source = self.program.source_of(cls)
            node = _definition(source, cls.__name__)
            members = []
            for declared in dataclasses.fields(cls):
                try:
                    members.append(self._member(declared))
                except ValueError as error:
                    if isinstance(error, InputError):
                        raise
                    raise _field_error(source, cls.__name__, declared.name, str(error)) from None
            name, spelling = self._names(cls, source)
            struct = Struct(name, (node and ast.get_docstring(node)) or "", tuple(members), spelling)
            if len(struct.fields) > MAX_FIELDS:
                raise source.error(node, f"`{cls.__name__}` has over {MAX_FIELDS:,} fields. Use arrays.")
            if sum(field.length or 0 for field in struct.fields) > MAX_CELLS:
                raise source.error(
                    node,
                    f"The arrays of `{cls.__name__}` have over {MAX_CELLS:,} elements in all. Shorten them.",
                )
            self.by_class[cls] = struct
        return self.by_class[cls]

    def _names(self, cls: type, source: Source) -> tuple[str, str]:
        """In C, after the prefix, and in a model."""
        main = self.program.main
        if root := next((name for name in ROOTS if vars(main.module).get(name) is cls), None):
            return root.lower(), root
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower().strip("_")
        if source is main:
            return f"{words}_struct", cls.__name__
        return f"{source.part_name}_{words}", f"{source.path.stem}.{cls.__name__}"

    def _member(self, declared: dataclasses.Field[Any]) -> Field | Part:
        about = declared.metadata
        if "doc" not in about:
            raise ValueError('describe it, as in `= field("What it is.", range=(0.0, 1.0))`.')
        if problem := name_problem(declared.name):
            raise ValueError(problem)
        if not subset.is_struct(declared.type):
            return read_field(declared.name, declared.type, about, self.real)
        inner, given = self.read(declared.type), about["default"] or {}
        if (
            about["length"]
            or about["range"]
            or about["choices"]
            or about["estimate"]
            or not isinstance(given, dict)
        ):
            raise ValueError(
                'a struct takes only a description, and defaults such as `default={"window": 8.0}`.'
            )
        defaults = {}
        for name, value in given.items():
            if (field := inner.get(name)) is None:
                raise ValueError(str(unknown("field", name, (each.name for each in inner.fields))))
            defaults[name] = _default(value, field.type, field.length)
        return Part(declared.name, inner, str(about["doc"]), defaults)

    def _root(self, name: str) -> Struct:
        main = self.program.main
        cls = vars(main.module).get(name)
        if not subset.is_struct(cls):
            raise main.error(
                _definition(main, name), f"A model needs a class `{name}`, decorated with `@struct`."
            )
        struct = self.read(cls)
        if struct.spelling != name:
            raise main.error(main.origin(name), f"`{name}` and `{struct}` must be two classes.")
        if not struct.fields and name != "Params":
            raise main.error(main.origin(name), f"Give `{name}` a field.")
        for field in struct.fields:
            if problem := _role_problem(field, name):
                raise _field_error(main, name, field.name, problem)
        return struct


def read_field(name: str, kind: object, about: Mapping[str, Any], real: Scalar) -> Field:
    """Raises ValueError with what is wrong."""
    length, choices = about["length"], about["choices"]
    is_array = typing.get_origin(kind) is list
    scalar = scalar_of(typing.get_args(kind)[0] if is_array else kind, real)
    if scalar is None:
        raise ValueError(f"its type must be a struct, one of {CHOICE_OF_TYPES}, or a list of one of those.")
    if is_array != (length is not None) or (
        is_array and not (type(length) is int and 1 <= length <= MAX_CELLS)
    ):
        raise ValueError(f"a list, and only a list, has a `length`, from 1 to {MAX_CELLS:,}.")
    if is_array and about["estimate"]:
        raise ValueError("an array cannot be an estimate.")
    if choices and not (
        scalar.is_integer
        and not scalar.is_signed
        and isinstance(choices, tuple | list)
        and all(isinstance(name, str) and is_identifier(name) and name.isupper() for name in choices)
    ):
        raise ValueError("`choices` are a tuple of upper-case names for the values of an unsigned integer.")
    return Field(
        name,
        scalar,
        doc=str(about["doc"]),
        unit=str(about["unit"]),
        default=_default(about["default"], scalar, length),
        range=_read_range((0, len(choices) - 1) if choices else about["range"], scalar),
        choices=tuple(choices or ()),
        length=length,
        estimate=bool(about["estimate"]),
    )


def _default(value: object, scalar: Scalar, length: int | None) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        if length is None:
            raise ValueError("its default is a list. Annotate it as `list[Real]`, and give it a `length`.")
        return convert_array(value, scalar, length)
    one = convert(bool(value) if scalar == BOOL and value in (0, 1) else value, scalar)
    return one if length is None else np.broadcast_to(one, length)


def _read_range(bounds: object, scalar: Scalar) -> tuple[Any, Any] | None:
    if scalar == BOOL or (bounds is None and scalar.is_real):
        return None
    if bounds is None:
        bounds = scalar.limits
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("`range` is a pair: (lowest, highest).")
    low, high = (convert(bound, scalar) for bound in bounds)
    if low > high:
        raise ValueError("`range` is a pair: (lowest, highest).")
    return low, high


def _role_problem(field: Field, root: str) -> str | None:
    if root == "Output":
        return "an output cannot be an array." if field.length else None
    if field.range is None and field.type.is_real:
        return "give it a `range`, which parameters are checked against and state must stay in."
    if root == "Params" and not np.all(field.allows(field.default)):
        return f"its default, {field.default}, is outside its range."
    return None


def _definition(source: Source, name: str) -> ast.ClassDef | None:
    return next(
        (node for node in source.syntax.body if isinstance(node, ast.ClassDef) and node.name == name), None
    )


def _field_error(source: Source, owner: str, name: str, problem: str) -> InputError:
    node = _definition(source, owner)
    lines = {
        ast.unparse(each.target): each
        for each in (node.body if node else [])
        if isinstance(each, ast.AnnAssign)
    }
    return source.error(lines.get(name.partition(".")[0], source.origin(owner)), f"{owner}.{name}: {problem}")
