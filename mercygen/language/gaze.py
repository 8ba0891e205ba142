"""The names by which a model shows that it takes gaze, or gives labels. Any other model has its own."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from mercygen.language.inputs import AllFinite, Feed, feeds_by_name, spelt_out
from mercygen.language.scalars import BOOL, U8
from mercygen.language.tree import Field, Unit
from mercygen.models.labels import LABELS

X, Y, VALID = "x", "y", "valid"
OUTPUTS = LABEL, THRESHOLD, STATUS = "label", "threshold", "status"


def has_gaze(unit: Unit) -> bool:
    types = {field.name: field.type for field in unit.inputs}
    return (types.get(X), types.get(Y), types.get(VALID)) == (unit.real, unit.real, BOOL)


def feeds(unit: Unit, given: Mapping[str, ArrayLike]) -> list[Feed]:
    """The user's values, checked and in order. The tracker saw the eye only where x and y are finite."""
    if not has_gaze(unit):
        return feeds_by_name(unit, given, {})
    position = [field.name for field in unit.inputs].index
    finite, at = AllFinite((position(X), position(Y))), position(VALID)
    found = feeds_by_name(unit, given, {VALID: finite})
    if not isinstance(stated := found[at], AllFinite):
        found[at] = stated & spelt_out(unit, [*found[:at], finite, *found[at + 1 :]])[at]
    return found


def label_field(unit: Unit) -> Field | None:
    """The output that tells fixations from saccades: the model's own, or else that of its first part."""
    labels = [
        field
        for field in unit.output.fields
        if field.name.rpartition(".")[2] == LABEL and field.type == U8 and field.choices in ((), LABELS)
    ]
    return min(labels, key=lambda field: field.name.count("."), default=None)


def label_part(unit: Unit) -> str:
    """What the label's name starts with, if it is that of a part."""
    label = label_field(unit)
    return label.name.removesuffix(LABEL) if label else ""


def beside_label(unit: Unit, name: str) -> Field | None:
    """The output with this name, such as the threshold, in the struct that has the label."""
    return label_field(unit) and unit.output.get(label_part(unit) + name)


def usual_input(field: Field) -> Field:
    """An input that its model does not describe. Those of gaze need no description."""
    name, kind = field.name, field.type
    if name == X and kind.is_real:
        return Field(
            name, kind, "Horizontal gaze position, in the tracker's own unit.", "gaze", field.default
        )
    if name == Y and kind.is_real:
        return Field(name, kind, "Vertical gaze position, in the same unit.", "gaze", field.default)
    if name == VALID and kind == BOOL:
        return Field(name, kind, "Whether the tracker saw the eye.", default=field.default)
    if name == LABEL and kind == U8:
        return Field(
            name, kind, "The classifier's label for this sample.", default=field.default, choices=LABELS
        )
    return field
