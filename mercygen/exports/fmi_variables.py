"""A model's fields as the variables of FMI 2 or 3."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mercygen.exports.text import bounds, explained, one_line
from mercygen.language.model import Model, plain
from mercygen.language.tree import BOOL, SCALARS, Field

_INTEGERS = [f"{sign}Int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "U")]
TYPES = {
    "fmi2": ["Real", "Integer", "Boolean", "String"],
    "fmi3": ["Float32", "Float64", *_INTEGERS, "Boolean", "String"],
}


@dataclass(frozen=True)
class Variable:
    """Its value reference is its place in the list, from 1, which is also its index in FMI 2."""

    field: Field
    type: str
    causality: str
    member: str  # of the C struct `snapshot`
    start: float | None = None
    half: str = ""  # "low" or "high": FMI 2 has nothing that holds 64 bits
    reference: int = 0

    @property
    def name(self) -> str:
        return f"{self.field.name}__{self.half}" if self.half else self.field.name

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
        return (0, 2**32 - 1) if self.half else self.field.range and bounds(self.field)


def variables(kind: str, model: Model) -> list[Variable]:
    unit = model.unit
    starts = {"x": 0.0, "y": 0.0, "valid": True} | {name: plain(v) for name, v in model.parameters.items()}
    groups = [
        ("input", "given.", unit.inputs),
        ("output", "out.", unit.output.fields),
        ("parameter", "given.params.", unit.params.fields),
        ("local", "state.", unit.estimates),
    ]
    found = [
        part
        for causality, owner, fields in groups
        for field in fields
        for part in _parts(
            kind, Variable(field, _type(kind, field), causality, owner + field.name, starts.get(field.name))
        )
    ]
    name = "TIME" if any(each.name == "time" for each in found) else "time"
    clock = Field(name, SCALARS[np.float64], "Simulation time.", "s")
    found.append(Variable(clock, _type(kind, clock), "independent", "time"))
    return [replace(each, reference=place) for place, each in enumerate(found, 1)]


def _type(kind: str, field: Field) -> str:
    if field.type == BOOL:
        return "Boolean"
    if kind == "fmi3":
        return f"{'Float' if field.type.is_real else 'UInt'}{8 * field.type.dtype.itemsize}"
    # The Integer of FMI 2 is signed. A Real holds any 32 bits exactly.
    return "Integer" if field.type.is_integer and bounds(field)[1] < 2**31 else "Real"


def _parts(kind: str, whole: Variable) -> Iterator[Variable]:
    if kind == "fmi2" and whole.field.type.is_integer and bounds(whole.field)[1] >= 2**32:
        for half, shift in (("low", 0), ("high", 32)):
            yield replace(whole, half=half, start=whole.start and int(whole.start) >> shift & 0xFFFFFFFF)
    else:
        yield whole
