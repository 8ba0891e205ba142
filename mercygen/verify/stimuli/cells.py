"""All that decides a step, as a row of ranks: integers that count the values of a type in order.

The subnormal numbers have no rank. A cell is a scalar, an element of a short array, or all of a long one.
"""

from collections.abc import Sequence

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.language.tree import Unit
from mercygen.verify import script
from mercygen.verify.script import Command, Words
from mercygen.verify.stimuli.values import limits, type_limits

SHORT_ARRAY = 32


class Cells:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.kept = unit, script.kept_fields(unit)
        self.places = [  # as PUT takes them: field, start and count
            (number, start, length if length > SHORT_ARRAY else 1)
            for number, length in enumerate(each.length or 1 for _, each in self.kept)
            for start in range(1 if length > SHORT_ARRAY else length)
        ]
        planted = [self.kept[number][1] for number, _, _ in self.places]
        self.fields = [*planted, *unit.inputs]
        ends = [*map(limits, planted), *(type_limits(each.type) for each in unit.inputs)]
        self.low, self.high = np.array(list(map(ranks, ends))).T
        self.is_real = np.array([each.type.is_real for each in self.fields])
        # Every script is this one with other words.
        places = np.array(self.places, np.int64).reshape(-1, 3).T
        calls = (script.commands(unit, each) for each in (Command.SET_PARAMS, Command.STEP))
        self.blank = np.vstack([script.commands(unit, Command.PUT, *places), *calls])

    def of_steps(self, params: Records, states: Records, inputs: Sequence[Array]) -> Array:
        """The rows of steps that began in these states."""
        owners = {"params": np.broadcast_to(params, len(states)), "state": states}
        columns = [
            owners[owner][each.name].reshape(len(states), -1)[:, start]
            for number, start, _ in self.places
            for owner, each in [self.kept[number]]
        ]
        return np.column_stack(list(map(ranks, (*columns, *inputs)))).clip(self.low, self.high)

    def scripts(self, rows: Array) -> Words:
        """For each row, a script that plants it and takes its step."""
        real, planted = self.unit.real, len(self.places)
        sizes = np.where(rows == 0, 0, abs(rows) + 2 ** np.finfo(real.dtype).nmant - 1)
        signs = (rows >> 63) << (8 * real.dtype.itemsize - 1)
        words = np.where(self.is_real, sizes | signs, rows).astype(real.bits.dtype)
        scripts = np.tile(self.blank, (len(rows), 1, 1))
        scripts[:, :planted, 4] = words[:, :planted]
        scripts[:, -1, 1 : 1 + len(self.unit.inputs)] = words[:, planted:]
        return scripts


def ranks(values: Array) -> Array:
    if values.dtype == np.uint64:
        return values.clip(max=np.iinfo(np.int64).max).astype(np.int64)
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    subnormals = 2 ** np.finfo(values.dtype).nmant - 1
    sizes = np.maximum(abs(values).view(f"i{values.itemsize}").astype(np.int64) - subnormals, 0)
    return np.asarray(np.where(values < 0, -sizes, sizes))
