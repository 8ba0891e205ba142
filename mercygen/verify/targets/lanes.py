"""The SIMD lanes, in which `classify` runs long or many recordings. They are printed apart from the C."""

from pathlib import Path
from typing import Any

import numpy as np

from mercygen.backends import lanes
from mercygen.backends.reference import ReferenceBackend
from mercygen.language.model import Model
from mercygen.toolchain.cache import cached
from mercygen.toolchain.compiler import find_compiler
from mercygen.verify import script
from mercygen.verify.bits import differing, first_difference
from mercygen.verify.mismatches import Mismatch
from mercygen.verify.reference import reference_key
from mercygen.verify.results import Check
from mercygen.verify.stimuli import Stimuli

CAUSE = "The lanes and CPython read the model differently. Please report this, with the model."


def why_no_lanes(model: Model) -> str | None:
    if find_compiler() is None:
        return "classify finds no C compiler here, so it uses no lanes."
    reason = lanes.declines(model)
    return reason and f"The lanes decline {model.name}, so classify runs its steps one by one: {reason}."


def check_lanes(model: Model, stimuli: Stimuli) -> list[Check]:
    """Lanes start cold, with the default parameters, so they take the inputs of the stimuli alone."""
    unit = model.unit
    scalars = [each for each in unit.state.fields if not each.length and not unit.output.get(each.name)]
    columns = [*unit.output.fields, *scalars]
    reachable = [each for each in stimuli.all if each.reachable and each.steps]
    recordings = [
        tuple(map(np.ascontiguousarray, script.step_inputs(unit, each.script))) for each in reachable
    ]

    def run_reference(path: Path) -> None:
        found: dict[str, Any] = {}
        for index, inputs in enumerate(recordings):
            reference = ReferenceBackend(model)
            reference.reset()
            found |= {f"{index} {name}": each for name, each in reference.run(inputs, columns).items()}
        np.savez(path, **found)

    # A recording takes one way through the lanes among others, and another alone.
    results = lanes.run_many(model, recordings * lanes.ENOUGH_RECORDINGS, columns, 1)
    results += [lanes.run_many(model, [each], columns, 1)[0] for each in recordings]
    checks = []
    key = ["lanes", reference_key(model), *(each.script.tobytes() for each in reachable)]
    with np.load(cached(key, ".npz", run_reference)) as stored:
        for index, stimulus in enumerate(reachable):
            expected = {each.name: stored[f"{index} {each.name}"] for each in columns}
            actual = max(results[index :: len(recordings)], key=lambda each: differing(expected, each).sum())
            check = Check(model.name, stimulus.name, stimulus.steps, int(differing(expected, actual).sum()))
            if found := first_difference(expected, actual):
                check.first, check.cause = Mismatch.of(stimulus.name, found.row, "step", found), CAUSE
            checks.append(check)
    return checks
