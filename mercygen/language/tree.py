"""The typed tree: all that the printers and templates know about a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Scalar:
    """A scalar type. In C it is `<prefix>_<name>`."""

    name: str
    dtype: np.dtype[Any]

    @property
    def is_real(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind == "u"

    @property
    def bits(self) -> Scalar:
        """The unsigned integer of the same width."""
        return SCALARS[np.dtype(f"u{self.dtype.itemsize}").type]

    def __str__(self) -> str:
        """As a model spells it."""
        return {"real": "Real", "u8": "UInt8", "u32": "UInt32", "u64": "Bits"}.get(self.name, self.name)


BOOL = Scalar("bool", np.dtype(np.bool_))
U8 = Scalar("u8", np.dtype(np.uint8))
U32 = Scalar("u32", np.dtype(np.uint32))
SCALARS: dict[object, Scalar] = {
    bool: BOOL,
    np.bool_: BOOL,
    np.uint8: U8,
    np.uint32: U32,
    np.uint64: Scalar("u64", np.dtype(np.uint64)),
    np.float32: Scalar("real", np.dtype(np.float32)),
    np.float64: Scalar("real", np.dtype(np.float64)),
}


@dataclass(frozen=True)
class Field:
    """One field of a struct, or one input of the step. Values are NumPy scalars of its type."""

    name: str
    type: Scalar
    doc: str
    unit: str = ""
    default: Any = None
    range: tuple[Any, Any] | None = None
    choices: tuple[str, ...] = ()
    length: int | None = None
    estimate: bool = False

    def allows(self, value: Any) -> Any:
        """Whether a value, or each of an array, is in range. NaN never is."""
        return True if self.range is None else (self.range[0] <= value) & (value <= self.range[1])


@dataclass(frozen=True)
class Struct:
    """`Params`, `State` or `Output`. In C it is `<prefix>_<name>`."""

    name: str
    doc: str
    fields: tuple[Field, ...]

    def get(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    @cached_property
    def cells(self) -> tuple[Field, ...]:
        """The fields, with each array spread into scalars named like `history[2]`."""
        return tuple(
            dataclasses.replace(field, name=field.name + suffix, length=None)
            for field in self.fields
            for suffix in ([f"[{index}]" for index in range(field.length)] if field.length else [""])
        )

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """The layout that the host's C compiler gives the struct."""
        members = [
            # Numba cannot take an array of booleans in a record, so those are bytes.
            (field.name, (U8 if field.type == BOOL else field.type).dtype, (field.length,))
            if field.length
            else (field.name, field.type.dtype)
            for field in self.fields
        ]
        return np.dtype(members, align=True)

    @cached_property
    def cell_dtype(self) -> np.dtype[np.void]:
        """The same layout, with one name for each cell."""
        return np.dtype([(cell.name, cell.type.dtype) for cell in self.cells], align=True)

    def __str__(self) -> str:
        return self.name.title()


@dataclass(frozen=True)
class Literal:
    type: Scalar
    value: Any


@dataclass(frozen=True)
class Constant:
    """A named value from the top level of a module."""

    type: Scalar
    name: str
    value: Any
    comments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Variable:
    type: Scalar
    name: str


@dataclass(frozen=True)
class Reference:
    """A struct that a function was given."""

    type: Struct
    name: str


@dataclass(frozen=True)
class Member:
    type: Scalar
    owner: Reference
    name: str
    index: Expression | None = None


@dataclass(frozen=True)
class Operation:
    """An operator, spelt as in Python, with one operand or two."""

    type: Scalar
    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Choice:
    type: Scalar
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Intrinsic:
    """`cast`, `sqrt`, `abs`, `min`, `max`, `to_bits` or `from_bits`."""

    type: Scalar
    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Call:
    type: Scalar
    function: str
    arguments: tuple[Expression | Reference, ...]


Expression = Literal | Constant | Variable | Member | Operation | Choice | Intrinsic | Call


@dataclass(frozen=True)
class Remark:
    """A comment, or with no lines, a blank line."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Assign:
    target: Variable | Member
    value: Expression


@dataclass(frozen=True)
class Perform:
    """A call of a function that returns nothing."""

    function: str
    arguments: tuple[Expression | Reference, ...]


@dataclass(frozen=True)
class If:
    condition: Expression
    then: Block
    otherwise: Block


@dataclass(frozen=True)
class For:
    counter: Variable
    values: range
    body: Block


@dataclass(frozen=True)
class Return:
    value: Expression | None


Statement = Remark | Assign | Perform | If | For | Return
Block = tuple[Statement, ...]
Place = tuple[str, str]  # a struct argument's name and one of its cells


@dataclass(frozen=True)
class Function:
    name: str
    doc: str
    arguments: tuple[Variable | Reference, ...]
    returns: Scalar | None
    body: Block
    file: str  # the name of its source file, without the folder
    line: int
    source: str
    writes: frozenset[str]  # the struct arguments that it may change
    assigns: frozenset[Place]  # what it sets on every path
    needs: frozenset[Place]  # what it may read before it sets it


@dataclass(frozen=True)
class Unit:
    """One translated model. Callees come before their callers."""

    doc: str
    real: Scalar
    rate: float
    params: Struct
    state: Struct
    output: Struct
    inputs: tuple[Field, ...]
    functions: tuple[Function, ...]
    constants: tuple[Constant, ...]

    @property
    def estimates(self) -> tuple[Field, ...]:
        return tuple(field for field in self.state.fields if field.estimate)

    @property
    def choices(self) -> dict[str, int]:
        """The named values of all fields."""
        fields = (*self.inputs, *self.output.fields, *self.state.fields, *self.params.fields)
        return {name: value for field in fields for value, name in enumerate(field.choices)}

    def function(self, name: str) -> Function:
        return next(function for function in self.functions if function.name == name)


def walk(node: object) -> Iterator[object]:
    """A statement, expression or tuple of them, and everything inside it."""
    if isinstance(node, tuple):
        for part in node:
            yield from walk(part)
    elif isinstance(node, Statement | Expression | Reference):
        yield node
        yield from walk(tuple(vars(node).values()))
