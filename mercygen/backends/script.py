"""Scripts: calls of a model's C interface as rows of words, so that any processor can play them.

A word is as wide as the model's real. A command is an operation and its arguments. Each gives
one result: a return code, then the output, the state and the parameters as they stand afterwards.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.language.tree import Field, Struct, Unit

Words = Array


class Operation(IntEnum):
    DEFAULT_PARAMS = 0
    SET_PARAMS = 1  # returns the check's result
    INIT = 2  # with the parameters given, which it does not keep; returns the check's result
    SET_STATE = 3  # returns whether the state is valid
    STEP = 4
    SELF_TEST = 5  # returns whether it passed
    CLEAR = 6  # zeroes the parameters and the state, as they are when a script starts


def command_width(unit: Unit) -> int:
    return 1 + max(len(unit.params.cells), len(unit.state.cells), len(unit.inputs))


def result_cells(unit: Unit) -> list[tuple[str, Field]]:
    """What follows the return code, by its name in C."""
    structs = {"out": unit.output, "state": unit.state, "params": unit.params}
    return [(f"{name}.{cell.name}", cell) for name, struct in structs.items() for cell in struct.cells]


def to_words(records: Records, struct: Struct, unit: Unit) -> Words:
    cells = records.view(struct.cell_dtype)
    return columns_to_words([cells[cell.name] for cell in struct.cells], unit)


def from_words(words: Words, struct: Struct) -> Records:
    records = np.zeros(len(words), struct.cell_dtype)
    for index, cell in enumerate(struct.cells):
        records[cell.name] = values_of(words[:, index], cell)
    return records.view(struct.dtype)


def values_of(words: Words, field: Field) -> Array:
    return words.view(field.type.dtype) if field.type.is_real else words.astype(field.type.dtype)


def columns_to_words(columns: Sequence[Array], unit: Unit) -> Words:
    words = np.empty((len(columns[0]), len(columns)), unit.real.bits.dtype)
    for index, values in enumerate(columns):
        words[:, index] = values.view(words.dtype) if values.dtype.kind == "f" else values
    return words


def commands(unit: Unit, operation: Operation, arguments: Words | None = None) -> Words:
    """One command for each row of arguments."""
    rows = np.zeros((1 if arguments is None else len(arguments), command_width(unit)), unit.real.bits.dtype)
    rows[:, 0] = operation
    if arguments is not None:
        rows[:, 1 : 1 + arguments.shape[1]] = arguments
    return rows


def steps(unit: Unit, inputs: Sequence[Array]) -> Words:
    with np.errstate(over="ignore"):
        typed = [
            np.asarray(values, field.type.dtype) for values, field in zip(inputs, unit.inputs, strict=True)
        ]
    return commands(unit, Operation.STEP, columns_to_words(typed, unit))


def with_params(unit: Unit, operation: Operation, params: Records) -> Words:
    return commands(unit, operation, to_words(params, unit.params, unit))


def set_state(unit: Unit, state: Records) -> Words:
    return commands(unit, Operation.SET_STATE, to_words(state, unit.state, unit))


def play(backend: TracingBackend, script: Words) -> Words:
    """What the C must answer."""
    unit = backend.unit
    results = np.zeros((len(script), 1 + len(result_cells(unit))), script.dtype)
    state_at = 1 + len(unit.output.cells)
    params_at = state_at + len(unit.state.cells)
    _call(backend, Operation.CLEAR, script)

    is_step = script[:, 0] == Operation.STEP
    starts = np.flatnonzero(~is_step | ~np.r_[False, is_step[:-1]])
    for start, stop in pairwise([*starts, len(script)]):
        arguments, rows = script[start:stop, 1:], results[start:stop]
        if is_step[start]:
            outputs, states = backend.trace(
                [values_of(arguments[:, index], field) for index, field in enumerate(unit.inputs)]
            )
            rows[:, 1:state_at] = to_words(outputs, unit.output, unit)
        else:
            rows[:, 0] = _call(backend, Operation(script[start, 0]), arguments)
            states = backend.state
        rows[:, state_at:params_at] = to_words(states, unit.state, unit)
        rows[:, params_at:] = to_words(backend.params, unit.params, unit)
    return results


def _call(backend: TracingBackend, operation: Operation, arguments: Words) -> int:
    unit = backend.unit
    if operation == Operation.CLEAR:
        backend.state[:] = np.zeros_like(backend.state)
        backend.params[:] = np.zeros_like(backend.params)
        return 0
    if operation == Operation.SELF_TEST:
        return True
    if operation == Operation.DEFAULT_PARAMS:
        backend.params[:] = backend.model.params_record()
        return 0
    if operation == Operation.SET_STATE:
        backend.state[:] = from_words(arguments, unit.state)
        return all(np.all(field.allows(backend.state[field.name])) for field in unit.state.fields)
    wanted, kept = from_words(arguments, unit.params), backend.params.copy()
    for code, field in enumerate(unit.params.fields, start=1):
        if not field.allows(wanted[field.name][0]):
            return code
    backend.params[:] = wanted
    if operation == Operation.INIT:
        backend.reset()
        backend.params[:] = kept
    return 0
