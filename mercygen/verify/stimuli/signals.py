"""Inputs over time, made from nothing but the inputs' types and ranges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mercygen.backends.base import Array
from mercygen.language.model import Model
from mercygen.language.tree import Field, Unit
from mercygen.verify import script
from mercygen.verify.script import Command, Words
from mercygen.verify.stimuli import values

STRETCH = 750  # steps of each kind of signal: 30 s at 25 Hz
_USUAL_SIZE = 100.0  # of an input that may be far larger
_MOST_CONSTANTS = 24

Inputs = Mapping[str, Array]


@dataclass(frozen=True)
class Signal:
    """What a model is given after a cold start with these parameters."""

    name: str
    inputs: Inputs
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def script(self, model: Model) -> Words:
        unit, chosen = model.unit, model.with_parameters(self.parameters).parameters
        fields = enumerate(unit.params.fields)
        puts = [
            script.put(unit, at, chosen[each.name]) for at, each in fields if each.name in self.parameters
        ]
        start = [script.commands(unit, each) for each in (Command.SET_PARAMS, Command.INIT) if puts]
        return np.vstack([script.cold_start(unit), *puts, *start, steps(unit, self.inputs)])


def steps(unit: Unit, inputs: Inputs, part: slice = slice(None)) -> Words:
    return script.steps(unit, [inputs[each.name][part] for each in unit.inputs])


def in_turn(*parts: Inputs) -> Inputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def resized(inputs: Inputs, count: int) -> dict[str, Array]:
    """Cut short, or repeated."""
    return {name: np.resize(each, count) for name, each in inputs.items()}


def wandering(unit: Unit, random: np.random.Generator) -> Signal:
    """Each input keeps a level for a while, with a little noise, and then jumps to another."""
    inputs = {}
    for each in unit.inputs:
        levels = _levels(each, random, STRETCH)[np.cumsum(random.random(STRETCH) < 0.08) % STRETCH]
        if each.type.is_real:
            noise = 0.002 * _levels(each, random, STRETCH)
            levels = (levels + noise).clip(*values.limits(each))
        inputs[each.name] = levels
    return Signal("wandering inputs", inputs)


def steady(unit: Unit, random: np.random.Generator) -> Signal:
    """Long enough for timers to run out and for sums to reach their limits."""
    holds = 5
    inputs = {
        each.name: np.repeat(_levels(each, random, holds), 2 * STRETCH // holds) for each in unit.inputs
    }
    return Signal("steady inputs", inputs)


def _levels(field: Field, random: np.random.Generator, count: int) -> Array:
    low, high = values.limits(field)
    if not (field.type.is_real or field.type.is_integer):
        return np.asarray(random.random(count) < 0.7)
    if field.choices:
        return random.integers(len(field.choices), size=count).astype(field.type.dtype)
    if field.type.is_integer:
        return random.integers(low, high, count, field.type.dtype, endpoint=True)
    if float(high) - float(low) > 1e6:
        centre = np.clip(0, low, high)
        low, high = max(low, centre - _USUAL_SIZE), min(high, centre + _USUAL_SIZE)
    return random.uniform(low, high, count).astype(field.type.dtype).clip(low, high)


def extremes(unit: Unit, ordinary: Inputs) -> Signal:
    """The odd values of each input alone, then of all together, and then jumping between opposites."""
    odd = {each.name: odd_values(each, unit) for each in unit.inputs}
    alone = [resized(ordinary, len(each)) | {name: each} for name, each in odd.items()]
    reals = {name: each for name, each in odd.items() if each.dtype.kind == "f"}
    count = max(map(len, odd.values()))
    together = resized(ordinary, count) | resized(reals, count)
    jumping = resized(ordinary, 2 * count) | {
        name: np.ravel(np.column_stack([together[name], -together[name]])) for name in reals
    }
    parts = resized(ordinary, 50), *alone, together, jumping, resized(odd, count), resized(ordinary, 200)
    return Signal("extremes", in_turn(*parts))


def odd_values(field: Field, unit: Unit) -> Array:
    """Whatever its range says, an input can have any value of its type."""
    kind = field.type.dtype.type
    found = [near for limit in (*values.limits(field), kind(0)) for near in values.around(limit)]
    if field.choices:
        found.append(kind(len(field.choices)))
    if not field.type.is_real:
        return np.array([*found, *values.type_limits(field.type)], kind)
    info = np.finfo(field.type.dtype)
    sizes = [
        0.0,
        info.smallest_subnormal,
        info.smallest_normal,
        1e-20,
        1.0,
        1e6,
        1e19,
        info.max,
        np.inf,
        np.nan,
    ]
    guards = [
        each for each in values.constants(unit) if isinstance(each, kind) and not 1e-6 < abs(each) < 1e6
    ]
    sizes += [near for each in guards[:_MOST_CONSTANTS] for near in values.around(each)]
    typed = np.array(sizes, kind)
    return np.concatenate([typed, -typed, np.array(found, kind)])
