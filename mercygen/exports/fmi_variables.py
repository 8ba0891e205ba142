"""A model's fields as the variables of FMI 2 or 3."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mercygen.exports.text import bounds, explained, one_line
from mercygen.language.gaze import VALID, has_gaze
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL, FLOAT64, plain
from mercygen.language.tree import Field, Unit

_INTEGERS = [f"{sign}Int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "U")]
TYPES = {
    "fmi2": ["Real", "Integer", "Boolean", "String"],
    "fmi3": ["Float32", "Float64", *_INTEGERS, "Boolean", "String"],
}
HALVES = {"low": 0, "high": 32}  # FMI 2 has nothing that holds 64 bits
_WORD = 2**32 - 1


@dataclass(frozen=True)
class Variable:
    """A field, or half of one. Its value reference is its place in the list, from 1."""

    field: Field
    type: str
    causality: str
    member: str  # of the C struct `snapshot`
    start: tuple[float, ...] = ()  # one for each element, if the master can set it
    half: str = ""
    reference: int = 0
    element: int = 0  # from 1, if this is one element of an array in FMI 2

    @property
    def name(self) -> str:
        name = f"{self.field.name}__{self.half}" if self.half else self.field.name
        return f"{name}[{self.element}]" if self.element else name

    @property
    def c_name(self) -> str:
        return f"{self.field.identifier}__{self.half}" if self.half else self.field.identifier

    @property
    def is_float(self) -> bool:
        return self.type in ("Real", "Float32", "Float64")

    @property
    def unit(self) -> str:
        """FMI gives units to reals only."""
        return one_line(self.field.unit) if self.is_float and not self.half else ""

    @property
    def description(self) -> str:
        unit = one_line(self.field.unit)
        return explained(self.field) + (f" [{unit}]" if unit and not self.unit else "")

    @property
    def range(self) -> tuple[float, float] | None:
        return (0, _WORD) if self.half else self.field.range and bounds(self.field)

    @property
    def storage(self) -> str:
        """Names the way that the C holds it."""
        return (self.half or ("double" if self.causality == "independent" else self.field.type.name)).upper()

    @property
    def limits(self) -> tuple[int, int]:
        """What its storage can take of an integer that comes as a double."""
        low, high = self.field.type.limits
        return low, min(high, _WORD)

    @property
    def refusal(self) -> str:
        low, high = map(plain, self.field.range) if self.field.range else bounds(self.field)
        whole = "a whole number " if self.field.type.is_integer else ""
        split = ", in two halves of 32 bits" if self.half else ""
        return f"The {self.causality} {self.field.name} must be {whole}from {low} to {high}{split}."

    def c_type(self, prefix: str) -> str:
        return "double" if self.causality == "independent" else f"{prefix}_{self.field.type.name}"


def resting(field: Field) -> Any:
    """False or zero, or the end of the range that is nearest to it."""
    zero = field.type.dtype.type(0)
    return min(max(zero, field.range[0]), field.range[1]) if field.range else zero


def input_starts(unit: Unit) -> dict[str, Any]:
    """What an input is while nothing is connected to it. A gaze needs only its coordinates."""
    starts = {field.name: resting(field) for field in unit.inputs}
    return starts | {VALID: np.True_} if has_gaze(unit) else starts


def variables(kind: str, model: Model) -> list[Variable]:
    unit = model.unit
    groups = [
        ("input", "given.", unit.inputs, input_starts(unit)),
        ("output", "out.", unit.output.fields, {}),
        ("parameter", "given.params.", unit.params.fields, model.parameters),
        ("local", "state.", unit.estimates, {}),
    ]
    found: list[Variable] = []
    for causality, owner, fields, starts in groups:
        for field in fields:
            start = tuple(map(plain, np.atleast_1d(starts.get(field.name, ()))))
            found += _parts(kind, Variable(field, _type(kind, field), causality, owner + field.name, start))
    name = "TIME" if any(each.field.name.partition(".")[0] == "time" for each in found) else "time"
    clock = Field(name, FLOAT64, "Simulation time.", "s")
    found.append(Variable(clock, _type(kind, clock), "independent", "time"))
    return [replace(each, reference=place) for place, each in enumerate(found, 1)]


def described(kind: str, table: Sequence[Variable]) -> list[Variable]:
    """As modelDescription.xml lists them."""
    return [element for each in table for element in elements(kind, each, len(table))]


def elements(kind: str, variable: Variable, table_length: int) -> list[Variable]:
    """FMI 2 has no arrays, so there each element is a variable."""
    if kind == "fmi3" or not variable.field.length:
        return [variable]
    return [
        replace(
            variable,
            start=variable.start[index : index + 1],
            reference=variable.reference + index * table_length,
            element=index + 1,
        )
        for index in range(variable.field.length)
    ]


def _type(kind: str, field: Field) -> str:
    if field.type == BOOL:
        return "Boolean"
    if kind == "fmi3":
        family = {"f": "Float", "i": "Int", "u": "UInt"}[field.type.dtype.kind]
        return f"{family}{8 * field.type.dtype.itemsize}"
    # The Integer of FMI 2 is signed. A Real holds any 32 bits exactly.
    return "Integer" if field.type.is_integer and bounds(field)[1] < 2**31 else "Real"


def _parts(kind: str, whole: Variable) -> Iterator[Variable]:
    if kind == "fmi2" and whole.field.type.is_integer and bounds(whole.field)[1] > _WORD:
        for half, shift in HALVES.items():
            yield replace(whole, half=half, start=tuple(int(each) >> shift & _WORD for each in whole.start))
    else:
        yield whole
