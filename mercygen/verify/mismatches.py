"""Say where answers first differ from Python's, and where Python's break the model's declarations."""

from dataclasses import dataclass

import numpy as np

from mercygen.backends.base import Array
from mercygen.language.model import Model
from mercygen.language.tree import Field, Unit
from mercygen.verify import answers, script
from mercygen.verify.answers import Answers
from mercygen.verify.bits import Difference, differing, first_difference
from mercygen.verify.script import Command, Words
from mercygen.verify.stimuli import Stimulus

_RETURNED = "the return value"
_UNPORTABLE = "whose bits are not portable"


@dataclass(frozen=True)
class Mismatch:
    stimulus: str
    step: int  # from 0, within the stimulus
    call: str  # the C function, without its prefix
    field: str
    expected: str
    actual: str
    is_nan: bool

    @classmethod
    def of(cls, stimulus: str, step: int, call: str, found: Difference) -> "Mismatch":
        return cls(stimulus, step, call, found.field, found.expected, found.actual, found.is_nan)

    def __str__(self) -> str:
        when = {"step": f"step {self.step}", "macro": "in the header"}.get(
            self.call, f"{self.call}() before step {self.step}"
        )
        return f"{self.stimulus}, {when}: {self.field} is {self.actual}, and Python has {self.expected}."


def compare(
    model: Model, stimulus: Stimulus, expected: Answers, actual: Answers
) -> tuple[int, Mismatch | None]:
    """How many calls have an answer that differs in any bit, and the first of them."""
    wrong = differing({"rows": expected.rows}, {"rows": actual.rows})
    as_many = expected.rows[:, -1] == actual.rows[:, -1]
    paired = [{"runs": each.runs[as_many[each.calls_of_runs]]} for each in (expected, actual)]
    calls = expected.calls_of_runs
    wrong[calls[as_many[calls]][differing(*paired)]] = True
    if not wrong.any():
        return 0, None
    row, rows = int(wrong.argmax()), answers.calls(stimulus.script)
    command, returned = Command(rows[row, 0]), _RETURNED
    if command == Command.MACRO:
        returned = f"{model.prefix.upper()}_{list(script.macros(model))[rows[row, 1]]}"
    wanted, given = (_after(model.unit, each, row, returned) for each in (expected, actual))
    found = first_difference(wanted, given)
    assert found
    return int(wrong.sum()), Mismatch.of(
        stimulus.name, _step(stimulus, rows, row), command.name.lower(), found
    )


def _after(unit: Unit, given: Answers, row: int, returned: str) -> dict[str, Array]:
    """All that there is after one call, by its name in C."""
    words, runs = given.rows[row : row + 1], given[: row + 1].runs
    found = {returned: words[:, 0]}
    for column, (owner, each) in enumerate(answers.scalars(unit), start=1):
        found[f"{owner}.{each.name}"] = _widely(words[:, column], each)
    for number, (owner, each) in answers.arrays(unit).items():
        elements = np.zeros((1, each.length or 0), words.dtype)
        for _, start, count, word in runs[runs[:, 0] == number].tolist():
            elements[0, start : start + count] = word
        found[f"{owner}.{each.name}"] = _widely(elements, each)
    # Code that writes outside its structs can damage even the account of its changes.
    return found | {"the number of changes": words[:, -1], "the sum of the changes": runs.sum().reshape(1)}


def _widely(words: Words, field: Field) -> Array:
    """As values, but not cut to the field's width, which the C may have changed."""
    kind = field.type.dtype.kind
    return words.view(f"{kind}{words.itemsize}") if kind in "fi" else words


def range_breach(unit: Unit, stimulus: Stimulus, given: Answers) -> str | None:
    """The first time that the model leaves a range that it declares, or holds NaN."""
    rows, breaches = answers.calls(stimulus.script), []
    stepped = np.flatnonzero(rows[:, 0] == Command.STEP)
    held = [
        (*pair, stepped, given.rows[stepped, at]) for at, pair in enumerate(answers.scalars(unit), start=1)
    ]
    for number, pair in answers.arrays(unit).items():
        mine = given.runs[:, 0] == number
        held.append((*pair, given.calls_of_runs[mine], given.runs[mine, 3]))
    for owner, each, calls, words in held:
        values = script.values_of(words, each)
        for at in np.flatnonzero(~(each.allows(values) & ~np.isnan(values)))[:1]:
            limits = "outside its range, {!s} to {!s}".format(*each.range) if each.range else _UNPORTABLE
            breaches.append((calls[at], f"{owner}.{each.name} is {values[at]!s}, {limits}"))
    for row in np.flatnonzero((rows[:, 0] == Command.STATE_VALID) & (given.rows[:, 0] == 0))[:1]:
        breaches.append((row, "the state is outside its ranges"))
    if not breaches:
        return None
    row, breach = min(breaches)
    return f"{stimulus.name}, step {_step(stimulus, rows, row)}: {breach}."


def _step(stimulus: Stimulus, calls: Words, row: int) -> int:
    return stimulus.first_step + int(np.count_nonzero(calls[:row, 0] == Command.STEP))
