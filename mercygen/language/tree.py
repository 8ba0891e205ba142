"""The typed tree: all that the printers and templates know about a model."""

from __future__ import annotations

import dataclasses
import typing
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.language.scalars import BOOL, U8, Scalar

FILLER = "unused"  # the one member of a struct that has no fields, since C has no empty structs


@dataclass(frozen=True)
class Field:
    """One field of a struct, or one input of the step. Values are NumPy scalars or arrays of its type."""

    name: str  # with dots if it lies in a nested struct, as in `classifier.window`
    type: Scalar
    doc: str
    unit: str = ""
    default: Any = dataclasses.field(default=None, compare=False)
    range: tuple[Any, Any] | None = None
    choices: tuple[str, ...] = ()
    length: int | None = None
    estimate: bool = False

    @property
    def identifier(self) -> str:
        """The name where it cannot have dots."""
        return self.name.replace(".", "_")

    def allows(self, value: Any) -> Any:
        """Whether a value, or each of an array, is in range. NaN never is."""
        return True if self.range is None else (self.range[0] <= value) & (value <= self.range[1])


@dataclass(frozen=True)
class Part:
    """A struct inside another."""

    name: str
    type: Struct
    doc: str
    defaults: Mapping[str, Any] = dataclasses.field(compare=False)  # those that differ from the struct's own

    @property
    def fields(self) -> Iterator[Field]:
        for field in self.type.fields:
            default = self.defaults.get(field.name, field.default)
            yield dataclasses.replace(field, name=f"{self.name}.{field.name}", default=default)


@dataclass(frozen=True)
class Struct:
    """`Params`, `State`, `Output`, or a struct that they hold. In C it is `<prefix>_<name>`."""

    name: str
    doc: str
    members: tuple[Field | Part, ...]
    spelling: str  # in a model

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Its own and those of its parts, in the order of memory."""
        return tuple(
            field
            for member in self.members
            for field in (member.fields if isinstance(member, Part) else [member])
        )

    def get(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    @cached_property
    def cells(self) -> tuple[Field, ...]:
        """The fields, with each array spread into scalars named like `history[2]`."""
        cells: list[Field] = []
        for field in self.fields:
            if field.length is None:
                cells.append(field)
            else:
                cells += [
                    dataclasses.replace(field, name=f"{field.name}[{index}]", default=default, length=None)
                    for index, default in enumerate(field.default)
                ]
        return tuple(cells)

    @cached_property
    def nested_dtype(self) -> np.dtype[np.void]:
        """The layout that the host's C compiler gives the struct."""
        members = [
            (
                member.name,
                member.type.nested_dtype if isinstance(member, Part) else storage(member.type, member.length),
            )
            for member in self.members
        ]
        return np.dtype(members or [(FILLER, U8.dtype)], align=True)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """The same layout, with one name for each field."""
        layout: Any = {
            "names": [field.name for field in self.fields],
            "formats": [storage(field.type, field.length) for field in self.fields],
            "offsets": list(self._offsets()),
            "itemsize": self.nested_dtype.itemsize,
        }
        flat: np.dtype[np.void] = np.dtype(layout, align=True)
        return flat

    def _offsets(self) -> Iterator[int]:
        layout: Any = self.nested_dtype.fields
        for member in self.members:
            start: int = layout[member.name][1]
            yield from (
                start + inner for inner in (member.type._offsets() if isinstance(member, Part) else [0])
            )

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.spelling


def storage(kind: Scalar, length: int | None) -> np.dtype[Any]:
    """Numba cannot take an array of booleans in a record, so those are bytes."""
    return kind.dtype if length is None else np.dtype(((U8 if kind == BOOL else kind).dtype, (length,)))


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
    """A struct that a function was given or has made. With a `path`, the struct at that place inside it."""

    type: Struct
    name: str
    path: str = ""
    is_local: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """A constant array of one dimension or two, from the top level of a module."""

    type: Scalar
    name: str
    values: NDArray[Any]
    comments: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Local:
    """An array that a function was given or has made."""

    type: Scalar
    name: str
    length: int


@dataclass(frozen=True)
class ArrayField:
    """A whole array of a struct, as the argument of a call."""

    type: Scalar
    owner: Reference
    name: str
    length: int


@dataclass(frozen=True)
class Member:
    """A field, by its name in `owner.type.fields`, or one element of it."""

    type: Scalar
    owner: Reference
    name: str
    index: Expression | None = None


@dataclass(frozen=True)
class Element:
    type: Scalar
    array: Table | Local
    indices: tuple[Expression, ...]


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
    """`cast`, `saturate`, `sqrt`, `abs`, `min`, `max`, `to_bits` or `from_bits`."""

    type: Scalar
    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Call:
    type: Scalar
    function: str
    arguments: tuple[Argument, ...]


Expression = Literal | Constant | Variable | Member | Element | Operation | Choice | Intrinsic | Call
WholeArray = Table | Local | ArrayField
Argument = Expression | Reference | WholeArray


@dataclass(frozen=True)
class Remark:
    """A comment, or with no lines, a blank line."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Declare:
    """A local struct or array begins here, with no values yet."""

    target: Reference | Local


@dataclass(frozen=True)
class Fill:
    """A local array begins here, with one value in every element."""

    target: Local
    value: Expression


@dataclass(frozen=True)
class Assign:
    target: Variable | Member | Element
    value: Expression


@dataclass(frozen=True)
class Perform:
    """A call of a function that returns nothing."""

    function: str
    arguments: tuple[Argument, ...]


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


Statement = Remark | Declare | Fill | Assign | Perform | If | For | Return
Block = tuple[Statement, ...]
Named = Variable | Reference | Local  # what a name inside a function can stand for


@dataclass(frozen=True)
class Function:
    name: str
    doc: str
    arguments: tuple[Named, ...]
    returns: Scalar | None
    body: Block
    file: str  # the name of its source file, without the folder
    line: int
    source: str
    writes: frozenset[str]  # the struct arguments that it may change

    @cached_property
    def nodes(self) -> tuple[Statement | Argument, ...]:
        """Everything in its body."""
        return tuple(walk(self.body))

    @cached_property
    def locals(self) -> dict[str, Named]:
        """Its own variables, loop counters, structs and arrays, in the order of their first values."""
        found: dict[str, Named] = {}
        for node in self.nodes:
            match node:
                case Assign(Variable() as named) | For(named) | Declare(named) | Fill(named):
                    if named not in self.arguments:
                        found[named.name] = named
        return found


@dataclass(frozen=True)
class Unit:
    """One translated model. Callees come before their callers, and parts before what holds them."""

    doc: str
    real: Scalar
    rate: float
    params: Struct
    state: Struct
    output: Struct
    structs: tuple[Struct, ...]  # those three and all others
    inputs: tuple[Field, ...]
    functions: tuple[Function, ...]
    constants: tuple[Constant, ...]
    tables: tuple[Table, ...]

    @cached_property
    def estimates(self) -> tuple[Field, ...]:
        return tuple(field for field in self.state.fields if field.estimate)

    @cached_property
    def column_identifiers(self) -> Counter[str]:
        """How often each occurs among the fields that results, records and exports list side by side."""
        fields = (*self.inputs, *self.output.fields, *self.estimates, *self.params.fields)
        return Counter(field.identifier for field in fields)

    @property
    def choices(self) -> dict[str, int]:
        """The named values of all fields."""
        fields = (*self.inputs, *self.output.fields, *self.state.fields, *self.params.fields)
        return {name: value for field in fields for value, name in enumerate(field.choices)}

    @cached_property
    def nodes(self) -> tuple[Statement | Argument, ...]:
        """Everything in every function."""
        return tuple(node for function in self.functions for node in (*function.arguments, *function.nodes))

    @cached_property
    def scalars(self) -> frozenset[Scalar]:
        """The types that occur in it."""
        typed = [node for node in self.nodes if isinstance(node, Expression | WholeArray)]
        fields = [field for struct in self.structs for field in struct.fields]
        return frozenset({node.type for node in typed} | {field.type for field in fields})

    def function(self, name: str) -> Function:
        return next(function for function in self.functions if function.name == name)


_NODES = frozenset(typing.get_args(Statement | Argument))


def walk(node: object) -> Iterator[Statement | Argument]:
    """A statement, expression or tuple of them, and everything inside it."""
    waiting: list[Any] = [node]
    while waiting:
        part = waiting.pop()
        if type(part) is tuple:
            waiting += reversed(part)
        elif type(part) in _NODES:
            yield part
            waiting += reversed(vars(part).values())
