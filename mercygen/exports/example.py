"""The example program of a generated folder."""

from mercygen.codegen.render import render
from mercygen.language.model import Model

_GAZE_INPUTS = 3


def example_source(model: Model, events: Model | None) -> str:
    return render("c/gaze_example.c.j2" if printed_events(model, events) else "c/example.c.j2", model)


def printed_events(model: Model, events: Model | None) -> Model | None:
    """A classifier with no input but its gaze prints its events. Any other model prints its outputs."""
    return events if len(model.unit.inputs) == _GAZE_INPUTS else None
