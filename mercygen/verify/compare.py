"""Compare results word by word, and say where they first differ."""

from dataclasses import dataclass

import numpy as np

from mercygen.backends.script import Operation, Words, result_cells, values_of
from mercygen.language.tree import U32, Field, Unit
from mercygen.verify.stimuli import Stimulus


@dataclass(frozen=True)
class Mismatch:
    stimulus: str
    step: int  # from 0, within the stimulus
    call: str  # the C function, without its prefix
    field: str
    expected: str
    actual: str
    is_nan: bool

    def __str__(self) -> str:
        when = f"step {self.step}" if self.call == "step" else f"{self.call}() before step {self.step}"
        return f"{self.stimulus}, {when}: {self.field} is {self.actual}, and Python has {self.expected}."


_CALLS = {operation: operation.name.lower() for operation in Operation} | {Operation.SET_STATE: "state_valid"}


def compare(unit: Unit, stimulus: Stimulus, expected: Words, actual: Words) -> tuple[int, Mismatch | None]:
    """How many results differ in any bit, and the first of them."""
    differs = expected != actual
    rows = np.flatnonzero(differs.any(axis=1))
    if not len(rows):
        return 0, None
    row, column = rows[0], differs[rows[0]].argmax()
    name, cell = [("the return value", Field("", U32, "")), *result_cells(unit)][column]
    words = np.array([expected[row, column], actual[row, column]])
    values = values_of(words, cell)
    texts = [
        f"{value!s} (0x{word:0{2 * word.itemsize}x})" if cell.type.is_real else str(word)
        for value, word in zip(values, words, strict=True)
    ]
    return len(rows), Mismatch(
        stimulus.name,
        _step_number(stimulus, row),
        _CALLS[Operation(stimulus.script[row, 0])],
        name,
        texts[0],
        texts[1],
        bool(np.isnan(values).all()),
    )


def range_breach(unit: Unit, stimulus: Stimulus, results: Words) -> str | None:
    """The first time that the model leaves a range that it declares, or holds NaN."""
    breaches = []
    stepped = stimulus.script[:, 0] == Operation.STEP
    for column, (name, cell) in enumerate(result_cells(unit), start=1):
        values = values_of(results[:, column], cell)
        outside = np.flatnonzero(stepped & ~(cell.allows(values) & ~np.isnan(values)))
        if len(outside):
            limits = (
                "outside its range, {!s} to {!s}".format(*cell.range)
                if cell.range
                else "whose bits are not portable"
            )
            breaches.append((outside[0], f"{name} is {values[outside[0]]!s}, {limits}"))
    if not breaches:
        return None
    row, breach = min(breaches)
    return f"{stimulus.name}, step {_step_number(stimulus, row)}: {breach}."


def _step_number(stimulus: Stimulus, row: int) -> int:
    return stimulus.first_step + int(np.count_nonzero(stimulus.script[:row, 0] == Operation.STEP))
