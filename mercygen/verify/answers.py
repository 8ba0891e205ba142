"""What a player of a script answers, and how a backend in Python gives the same.

After each call come its return value and every scalar of the output, the parameters and the state. Of an
array come the elements that have changed. So every bit counts, and a large ring costs a few words a step.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.language.tree import Field, Unit
from mercygen.verify import script
from mercygen.verify.script import Command, Words

RUN_WIDTH = 4  # a run of changed elements that now hold one word, as for PUT: field, start, count, word
_TRACED_BYTES = 4 << 20  # of whole states at a time
_TRACED_STEPS = 8192


@dataclass(frozen=True)
class Answers:
    rows: Words  # for each call: the return value, the `scalars`, and how many runs it made
    runs: Words
    most_instructions: int = 0  # of a step, where they are counted

    def __getitem__(self, calls: slice) -> "Answers":
        first, count = (int(rows[:, -1].sum()) for rows in (self.rows[: calls.start or 0], self.rows[calls]))
        return Answers(self.rows[calls], self.runs[first : first + count])

    @property
    def digest(self) -> str:
        found = hashlib.sha256(repr((self.rows.shape, self.runs.shape)).encode())
        for words in (self.rows, self.runs):
            found.update(np.ascontiguousarray(words).data)
        return found.hexdigest()

    @property
    def calls_of_runs(self) -> Array:
        return np.repeat(np.arange(len(self.rows)), self.rows[:, -1].astype(np.intp))


def joined(parts: Sequence[Answers]) -> Answers:
    return Answers(np.vstack([each.rows for each in parts]), np.vstack([each.runs for each in parts]))


def scalars(unit: Unit) -> list[tuple[str, Field]]:
    """The fields in a row, with their struct's name in C."""
    outputs = [("out", each) for each in unit.output.fields]
    return outputs + [(owner, each) for owner, each in script.kept_fields(unit) if not each.length]


def arrays(unit: Unit) -> dict[int, tuple[str, Field]]:
    """The fields in runs, by number."""
    return {number: pair for number, pair in enumerate(script.kept_fields(unit)) if pair[1].length}


def row_width(unit: Unit) -> int:
    return len(scalars(unit)) + 2


def array_elements(unit: Unit) -> int:
    return sum(each.length or 0 for _, each in arrays(unit).values())


def calls(words: Words) -> Words:
    """The rows of a script that have an answer."""
    return np.asarray(words[words[:, 0] > Command.PUT])


def call_count(words: Words) -> int:
    return int(np.count_nonzero(words[:, 0] > Command.PUT))


def traced(backend: TracingBackend, inputs: Sequence[Array]) -> Iterator[tuple[Records, Records]]:
    """The outputs and states, in pieces of a bounded size."""
    size = _records_at_once(backend.unit)
    for start in range(0, len(inputs[0]), size):
        yield backend.trace([values[start : start + size] for values in inputs])


def play(backend: TracingBackend, words: Words) -> Answers:
    """The backend is left as the script leaves it."""
    unit, player = backend.unit, _Player(backend)
    is_step = words[:, 0] == Command.STEP
    starts = np.flatnonzero(~is_step | ~np.r_[False, is_step[:-1]])
    for (start, stop), (command, *arguments) in zip(
        pairwise([*starts.tolist(), len(words)]), words[starts, :5].tolist(), strict=True
    ):
        if command == Command.PUT:
            player.put(*arguments)
        elif command == Command.STEP:
            for outputs, states in traced(backend, script.step_inputs(unit, words[start:stop])):
                player.note(0, outputs, states)
        elif command == Command.CLEAR:
            player.clear()
        else:
            player.note(
                player.call(Command(command), arguments[0]), np.zeros(1, unit.output.dtype), backend.state
            )
    player.encode()
    return joined(player.answers)


def _records_at_once(unit: Unit) -> int:
    return min(
        _TRACED_BYTES // (unit.state.dtype.itemsize + unit.params.dtype.itemsize + 1) + 1, _TRACED_STEPS
    )


class _Player:
    def __init__(self, backend: TracingBackend) -> None:
        self.backend, self.unit = backend, backend.unit
        self.wanted = np.zeros_like(backend.params)
        owners = {"params": self.wanted, "state": backend.state}
        self.elements = [
            owners[owner][each.name].reshape(-1).view(f"u{each.type.dtype.itemsize}")
            for owner, each in script.kept_fields(self.unit)
        ]
        # Records wait here to be encoded together. The first holds what came before them.
        size = 1 + _records_at_once(self.unit)
        structs = {"out": self.unit.output, "params": self.unit.params, "state": self.unit.state}
        self.waiting = {owner: np.zeros(size, struct.dtype) for owner, struct in structs.items()}
        self.codes, self.filled = np.zeros(size, self.unit.real.bits.dtype), 1
        self.answers: list[Answers] = []

    def clear(self) -> None:
        self.encode()
        for records in (self.wanted, self.backend.params, self.backend.state, *self.waiting.values()):
            records[:1] = np.zeros(1, records.dtype)

    def put(self, number: int, start: int, count: int, word: int) -> None:
        elements = self.elements[number]
        elements[start : start + count] = word % 256**elements.itemsize

    def call(self, command: Command, argument: int) -> int:
        """Gives the return value."""
        backend, unit = self.backend, self.unit
        match command:
            case Command.DEFAULT_PARAMS:
                backend.params[:] = self.wanted[:] = backend.model.params_record()
                return 0
            case Command.STATE_VALID:
                return _first_outside(unit.state.fields, backend.state) == 0
            case Command.SELF_TEST:
                return True
            case Command.MACRO:
                return list(script.macros(backend.model).values())[argument]
        code, in_force = _first_outside(unit.params.fields, self.wanted), backend.params.copy()
        if code == 0:
            backend.params[:] = self.wanted
            if command == Command.INIT:
                backend.reset()
                backend.params[:] = in_force
        return code

    def note(self, code: int, outputs: Records, states: Records) -> None:
        if self.filled + len(outputs) > len(self.codes):
            self.encode()
        rows = slice(self.filled, self.filled + len(outputs))
        self.codes[rows], self.filled = code, rows.stop
        for owner, records in (("out", outputs), ("params", self.backend.params), ("state", states)):
            self.waiting[owner][rows] = records

    def encode(self) -> None:
        unit, waiting = self.unit, {owner: records[: self.filled] for owner, records in self.waiting.items()}
        found = [
            _runs(number, waiting[owner][each.name], unit) for number, (owner, each) in arrays(unit).items()
        ]
        runs = np.vstack([np.empty((0, 1 + RUN_WIDTH), self.codes.dtype), *found])
        runs = runs[np.argsort(runs[:, 0], kind="stable")]
        columns = [script.words_of(waiting[owner][each.name][1:], unit) for owner, each in scalars(unit)]
        counts = np.bincount(runs[:, 0].astype(np.intp), minlength=self.filled - 1).astype(runs.dtype)
        self.answers.append(
            Answers(np.column_stack([self.codes[1 : self.filled], *columns, counts]), runs[:, 1:])
        )
        for records in waiting.values():
            records[0] = records[-1]
        self.filled = 1


def _first_outside(fields: Sequence[Field], record: Records) -> int:
    """The number, from 1, of the first field that is out of its range, or else 0."""
    outside = (
        number for number, each in enumerate(fields, 1) if not np.all(each.allows(record[each.name][0]))
    )
    return next(outside, 0)


def _runs(number: int, values: Array, unit: Unit) -> Words:
    """The changes from each row of an array to the next. Each run is led by its call."""
    bits = values.view(f"u{values.itemsize}")
    call, element = np.divmod(np.flatnonzero(bits[1:] != bits[:-1]), bits.shape[1])
    words = script.words_of(values[call + 1, element], unit)
    starts = np.ones(len(call), bool)
    starts[1:] = (np.diff(call) != 0) | (np.diff(element) != 1) | (words[1:] != words[:-1])
    firsts = np.flatnonzero(starts)
    columns = call[firsts], np.full(len(firsts), number), element[firsts], np.diff(np.r_[firsts, len(call)])
    return np.column_stack([*(each.astype(words.dtype) for each in columns), words[firsts]])
