"""Scripts that try each parameter and each field of the state at, inside and just outside its range."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mercygen.language.model import Model
from mercygen.language.tree import Field, Unit
from mercygen.verify import answers, script
from mercygen.verify.script import Command, Words
from mercygen.verify.stimuli import values
from mercygen.verify.stimuli.signals import Inputs, steps
from mercygen.verify.stimuli.watcher import Watcher

_STEPS_AFTER_A_CHANGE = 20
_STEPS_FOR_ALL_CHANGES = 6000
_PATTERNS, _PIECES, _STEPS_ON_A_PATTERN = 12, 400, 10


def _elements(field: Field) -> list[int]:
    """The first, one in the middle, and the last."""
    last = (field.length or 1) - 1
    return sorted({0, last // 2, last})


def _some_steps(unit: Unit, inputs: Inputs, count: int, random: np.random.Generator) -> Words:
    start = int(random.integers(max(len(inputs[unit.inputs[0].name]) - count, 1)))
    return steps(unit, inputs, slice(start, start + count))


def parameter_changes(model: Model, ordinary: Inputs, random: np.random.Generator) -> Iterator[Words]:
    """Between steps, and at `init`."""
    unit = model.unit
    changes = [
        (number, element, value)
        for number, each in enumerate(unit.params.fields)
        for element in _elements(each)
        for value in (*values.outside(each), *values.limits(each), *values.any_values(each, random, 2))
    ]
    count = min(_STEPS_AFTER_A_CHANGE, 2 + _STEPS_FOR_ALL_CHANGES // (2 * len(changes) + 1))
    for number, element, value in changes:
        yield script.commands(unit, Command.DEFAULT_PARAMS)
        yield script.put(unit, number, value, element)
        for command in (Command.SET_PARAMS, Command.INIT):
            yield script.commands(unit, command)
            yield _some_steps(
                unit, ordinary, count if unit.params.fields[number].allows(value) else 1, random
            )
    # With all of them wrong, the first is named.
    for number, each in enumerate(unit.params.fields):
        yield from (script.put(unit, number, value) for value in values.outside(each)[:1])
    yield script.commands(unit, Command.SET_PARAMS)


def state_limits(unit: Unit) -> Iterator[Words]:
    """For the validity check, and for `init`, which must leave nothing of an earlier state."""
    fields = list(enumerate(unit.state.fields, start=len(unit.params.fields)))
    for number, each in fields:
        for element in _elements(each):
            for value in (*values.outside(each), *values.limits(each)):
                yield script.put(unit, number, value, element)
                yield script.commands(unit, Command.STATE_VALID)
    for end in (0, 1):
        for number, each in fields:
            yield script.put(unit, number, np.full(each.length or 1, values.limits(each)[end]))
        yield script.commands(unit, Command.INIT)


def filled_arrays(
    model: Model, ordinary: Inputs, random: np.random.Generator, watcher: Watcher
) -> Iterator[Words]:
    """Steps on arrays whose elements differ all along, as those of a long ring would only after hours."""
    unit = model.unit
    arrays = answers.arrays(unit)
    integers = [
        (number, each)
        for number, each in enumerate(unit.state.fields, start=len(unit.params.fields))
        if each.type.is_integer and not each.length
    ]
    for pattern in range(_PATTERNS if arrays else 0):
        parts = [script.cold_start(unit)]
        for number, (_, each) in arrays.items():
            length = each.length or 0
            edges = np.unique([0, *random.integers(length, size=_PIECES), length])
            sizes = [stop - start for start, stop in pairwise(edges)]
            parts.append(
                script.put(unit, number, np.repeat(values.any_values(each, random, len(sizes)), sizes))
            )
        # Any of these can be the head of a ring: anywhere, or just before it wraps.
        for number, each in integers:
            low, high = map(int, values.limits(each))
            place = max(low, high - pattern) if pattern < 4 else low + int(random.random() * (high - low))
            parts.append(script.put(unit, number, place))
        parts += [
            script.commands(unit, Command.SET_PARAMS),
            _some_steps(unit, ordinary, _STEPS_ON_A_PATTERN, random),
        ]
        if watcher.is_portable(np.vstack(parts)):
            yield from parts
