"""The names by which a model shows that it takes gaze, or gives labels. Any other model has its own."""

from mercygen.language.inputs import AllFinite
from mercygen.language.scalars import BOOL, U8
from mercygen.language.tree import Field, Unit
from mercygen.models.labels import LABELS

X, Y, VALID = "x", "y", "valid"
LABEL, THRESHOLD, STATUS = "label", "threshold", "status"


def has_gaze(unit: Unit) -> bool:
    types = {field.name: field.type for field in unit.inputs}
    return (types.get(X), types.get(Y), types.get(VALID)) == (unit.real, unit.real, BOOL)


def validity_rule(unit: Unit) -> dict[str, AllFinite]:
    """Unless told otherwise, the tracker saw the eye where both coordinates are finite."""
    names = [field.name for field in unit.inputs]
    return {VALID: AllFinite((names.index(X), names.index(Y)))} if has_gaze(unit) else {}


def label_field(unit: Unit) -> Field | None:
    """The output that tells fixations from saccades: the model's own, or else that of its first part."""
    labels = [
        field
        for field in unit.output.fields
        if field.name.rpartition(".")[2] == LABEL and field.type == U8 and field.choices in ((), LABELS)
    ]
    return min(labels, key=lambda field: field.name.count("."), default=None)


def beside_label(unit: Unit, name: str) -> Field | None:
    """The output with this name, such as the threshold, in the struct that has the label."""
    label = label_field(unit)
    return label and unit.output.get(label.name.removesuffix(LABEL) + name)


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
