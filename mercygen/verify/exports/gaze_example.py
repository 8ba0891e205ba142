"""The example of a classifier, which reads positions and prints events."""

import numpy as np

from mercygen.language.gaze import LABEL, VALID, X, Y, label_field
from mercygen.language.model import Model
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE
from mercygen.verify.exports.trial import STEPS, in_python, sample_inputs


def lines(model: Model, events: Model) -> tuple[list[str], list[str]]:
    """What the example is given, and what it has to print."""
    inputs = sample_inputs(model) | {VALID: np.ones(STEPS, bool)}
    label = label_field(model.unit)
    assert label
    columns = {X: inputs[X], Y: inputs[Y], LABEL: in_python(model, inputs, np.zeros(STEPS, bool))[label.name]}
    # Two more steps, with no decision, deliver the last events.
    ended = {
        name: np.append(values, np.full(2, NO_DECISION, values.dtype)) for name, values in columns.items()
    }
    found = {
        name: each.tolist() for name, each in in_python(events, ended, np.zeros(STEPS + 2, bool)).items()
    }
    printed = []
    for step, kind in enumerate(found["kind"]):
        if kind == FIXATION:
            where = f"({found[X][step]:g}, {found[Y][step]:g})"
            printed.append(f"fixation of {found['duration'][step]:.2f} s at {where}")
        elif kind == SACCADE:
            printed.append(f"saccade over {found['amplitude'][step]:g}")
    return [f"{x} {y}" for x, y in zip(inputs[X].tolist(), inputs[Y].tolist(), strict=True)], printed
