"""Scripts: calls of a model's C interface as rows of words, so that any processor can play them.

A word is as wide as the model's real. A row is an operation and its arguments. The player keeps a state,
the parameters in force, and the parameters that are wanted, which SET_PARAMS and INIT are called with.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.language.model import Model
from mercygen.language.tree import Field, Unit

Words = Array


class Command(IntEnum):
    CLEAR = 0  # zeroes all that the player keeps
    PUT = 1  # writes a word to elements of a wanted parameter or of the state: field, start, count, word
    # The rest are calls, and each has an answer.
    DEFAULT_PARAMS = 2  # into both sets of parameters
    SET_PARAMS = 3
    INIT = 4
    STATE_VALID = 5
    STEP = 6  # the inputs
    SELF_TEST = 7
    MACRO = 8  # the number of one of the header's constants


def command_width(unit: Unit) -> int:
    return 1 + max(4, len(unit.inputs))


def kept_fields(unit: Unit) -> list[tuple[str, Field]]:
    """Those of the parameters and the state, with their struct's name in C. PUT numbers them so."""
    return [
        *(("params", each) for each in unit.params.fields),
        *(("state", each) for each in unit.state.fields),
    ]


def macros(model: Model) -> dict[str, int]:
    """The constants that the header gives its callers, as words, by name without the prefix."""
    unit = model.unit
    rate = int(words_of(np.array(unit.rate, unit.real.dtype), unit))
    return {"RATE": rate, "MODEL_HASH": int(model.short_hash, 16), "OK": 0, **unit.choices}


def words_of(values: Array, unit: Unit) -> Words:
    """A real's bits, or an integer in two's complement."""
    word = unit.real.bits.dtype
    return values.view(word) if values.dtype.kind == "f" else values.astype(word)


def values_of(words: Words, field: Field) -> Array:
    return words.view(field.type.dtype) if field.type.is_real else words.astype(field.type.dtype)


def commands(unit: Unit, command: Command, *arguments: Any) -> Words:
    """One row or, where arguments are arrays of words, one for each of their elements."""
    columns = np.broadcast_arrays(*map(np.atleast_1d, (command.value, *arguments)))
    rows = np.zeros((*columns[0].shape, command_width(unit)), unit.real.bits.dtype)
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows


def steps(unit: Unit, inputs: Sequence[Array]) -> Words:
    with np.errstate(over="ignore"):
        typed = [
            np.asarray(values, each.type.dtype) for values, each in zip(inputs, unit.inputs, strict=True)
        ]
    return commands(unit, Command.STEP, *(words_of(values, unit) for values in typed))


def step_inputs(unit: Unit, script: Words) -> list[Array]:
    """The inputs of the script's steps."""
    rows = script[script[:, 0] == Command.STEP]
    return [values_of(rows[:, index], each) for index, each in enumerate(unit.inputs, start=1)]


def put(unit: Unit, number: int, values: Any, start: int = 0) -> Words:
    """Write these values to one of the `kept_fields`, from its element `start` on."""
    words = words_of(np.atleast_1d(np.asarray(values, kept_fields(unit)[number][1].type.dtype)), unit)
    firsts = np.flatnonzero(np.r_[True, words[1:] != words[:-1]])
    return commands(
        unit, Command.PUT, number, start + firsts, np.diff(np.r_[firsts, len(words)]), words[firsts]
    )


def cold_start(unit: Unit) -> Words:
    return np.vstack([commands(unit, each) for each in (Command.CLEAR, Command.DEFAULT_PARAMS, Command.INIT)])


def warm_start(unit: Unit, state: Records) -> Words:
    """From this state, with the default parameters."""
    fields = enumerate(unit.state.fields, start=len(unit.params.fields))
    return np.vstack([cold_start(unit), *(put(unit, at, state[each.name][0]) for at, each in fields)])
