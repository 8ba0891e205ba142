"""The example program of a generated folder."""

from mercygen.codegen.render import render
from mercygen.language.gaze import VALID, X, Y, label_field
from mercygen.language.model import Model


def example_source(model: Model, events: Model | None) -> str:
    if printed_events(model, events):
        return render("c/gaze_example.c.j2", model, labelled=label_field(model.unit))
    return render("c/example.c.j2", model)


def printed_events(model: Model, events: Model | None) -> Model | None:
    """A classifier with no input but its gaze prints its events. Any other model prints its outputs."""
    return events if [field.name for field in model.unit.inputs] == [X, Y, VALID] else None
