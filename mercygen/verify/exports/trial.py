"""What the exports are run on, and what Python gives for it.

The model's own C is proved elsewhere, on far more. A trial only has to show a value that takes a wrong
way through a wrapper, so every input moves on its own and every parameter changes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mercygen.backends.base import Array
from mercygen.backends.reference import ReferenceBackend
from mercygen.exports.text import bounds
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.wire.protocol import as_stepped, wire_dtype

# The steps at which every parameter is tuned, one leaves its range, and it returns for a cold start.
TUNED_AT, SPOILED_AT, RESTART_AT, STEPS = 160, 208, 224, 288
LOST = (40, 70, 71, 72, *range(100, 109), 200)  # on a link
_SPAN = 100.0  # of an input whose range is wider, about zero


@dataclass(frozen=True)
class Trial:
    """Each array has one row for each step."""

    inputs: dict[str, Array]
    wanted: dict[str, Array]  # the parameters that the user asks for
    is_tuned: Array  # whether they differ from those of the step before
    restart: Array  # whether the model starts cold before the step
    in_force: dict[str, Array]
    check: Array  # OK, or the code of the parameter that is out of range
    outputs: dict[str, Array]
    estimates: dict[str, Array]


def trial(model: Model) -> Trial:
    unit, step = model.unit, np.arange(STEPS)
    inputs = sample_inputs(model)
    in_force, check = {}, np.zeros(STEPS, np.uint32)
    for field in unit.params.fields:
        default = np.asarray(model.parameters[field.name], field.type.dtype)
        in_force[field.name] = np.stack([default, _tuned(field, default)])[(step >= TUNED_AT).astype(int)]
    wanted = {name: values.copy() for name, values in in_force.items()}
    for code, field in reversed(list(enumerate(unit.params.fields, 1))):
        if (bad := _out_of_range(field)) is not None:
            wanted[field.name].reshape(STEPS, -1)[SPOILED_AT:RESTART_AT, -1] = bad
            check[SPOILED_AT:RESTART_AT] = code
            break
    restart, is_tuned = step == RESTART_AT, np.isin(step, (TUNED_AT, SPOILED_AT, RESTART_AT))
    results = in_python(model, inputs, restart, in_force)
    outputs, estimates = (
        {field.name: results[field.name] for field in fields}
        for fields in (unit.output.fields, unit.estimates)
    )
    return Trial(inputs, wanted, is_tuned, restart, in_force, check, outputs, estimates)


def then_a_bad_start(trial: Trial) -> Trial:
    """The trial, and then its first steps again, from a cold start with one parameter out of range."""
    if not trial.check.any():
        return trial
    again = np.r_[:STEPS, : RESTART_AT - SPOILED_AT]
    spoiled, is_start = np.r_[:STEPS, SPOILED_AT:RESTART_AT], np.arange(len(again)) == STEPS

    def rows(columns: dict[str, Array], which: Array) -> dict[str, Array]:
        return {name: values[which] for name, values in columns.items()}

    return Trial(
        inputs=rows(trial.inputs, again),
        wanted=rows(trial.wanted, spoiled),
        is_tuned=trial.is_tuned[again] | is_start,
        restart=trial.restart[again] | is_start,
        in_force=rows(trial.in_force, again),
        check=trial.check[spoiled],
        outputs=rows(trial.outputs, again),
        estimates=rows(trial.estimates, again),
    )


def in_python(
    model: Model, inputs: Mapping[str, Array], restart: Array, parameters: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """The outputs and estimates. It starts cold, and `parameters` change at TUNED_AT or a restart."""
    backend, unit = ReferenceBackend(model), model.unit
    edges = np.unique([0, *np.flatnonzero(restart), min(TUNED_AT, len(restart)), len(restart)])
    parts = []
    for start, stop in pairwise(edges):
        for name, values in (parameters or {}).items():
            backend.params[name] = values[start]
        if start == 0 or restart[start]:
            backend.reset()
        arrays = [inputs[field.name][start:stop] for field in unit.inputs]
        parts.append(backend.run(arrays, (*unit.output.fields, *unit.estimates)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def over_a_link(model: Model) -> tuple[dict[str, Array], Array, dict[str, Array]]:
    """The inputs as sent, which of them arrive, and the inputs as the model then runs on them."""
    sent = sample_inputs(model)
    received = ~np.isin(np.arange(STEPS), LOST)
    stepped = as_stepped(np.rec.fromarrays(list(sent.values()), wire_dtype(model.unit.inputs)), received)
    return sent, received, {name: np.asarray(stepped[name]) for name in sent}


def sample_inputs(model: Model) -> dict[str, Array]:
    """Levels that last a few steps and jump together, with a little noise. All are in their ranges."""
    random = np.random.default_rng(0)
    level = np.cumsum(random.random(STEPS) < 0.12)
    return {field.name: _samples(field, level, random) for field in model.unit.inputs}


def _samples(field: Field, level: Array, random: np.random.Generator) -> Array:
    low, high = bounds(field)
    if field.type.is_integer:
        return random.integers(int(low), int(high), STEPS, field.type.dtype, endpoint=True)[level]
    if not field.type.is_real:
        return random.random(STEPS) < 0.92
    centre = min(max(0.0, low), high)
    low, high = max(low, centre - _SPAN), min(high, centre + _SPAN)
    share = random.uniform(0.02, 0.98, STEPS)[level] + random.uniform(-0.001, 0.001, STEPS)
    return (low + (high - low) * share).astype(field.type.dtype)


def _tuned(field: Field, default: Array) -> Array:
    """A little way towards the further end of its range."""
    if not (field.type.is_real or field.type.is_integer):
        return ~default
    low, high = bounds(field)
    values = []
    for value in default.ravel().tolist():
        room = high - value if high - value >= value - low else low - value
        size = min(abs(room) / 2, abs(value) / 8 or 0.125) if field.type.is_real else min(abs(room), 1)
        values.append(value + size if room > 0 else value - size)
    return np.array(values, field.type.dtype).reshape(default.shape)


def _out_of_range(field: Field) -> Any:
    """None if the parameter allows every value of its type."""
    if field.range is None or not (field.type.is_real or field.type.is_integer):
        return None
    if field.type.is_real:
        return np.nan
    (low, high), (least, greatest) = bounds(field), field.type.limits
    return high + 1 if high < greatest else low - 1 if low > least else None
