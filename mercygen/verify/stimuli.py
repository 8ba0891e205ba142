"""The built-in stimuli. They come from the model's own description, so they suit a user's model too."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mercygen import simulate
from mercygen.backends import script
from mercygen.backends.base import Array, Records
from mercygen.backends.reference import ReferenceBackend
from mercygen.backends.script import Operation, Words
from mercygen.language import tree
from mercygen.language.model import Model
from mercygen.language.tree import Field, Struct
from mercygen.toolchain.cache import cached, generator_digest
from mercygen.verify.operands import Steps, start_cells
from mercygen.verify.search import near_ties

STRETCH = 750  # steps of each kind of signal: 30 s at 25 Hz
TIES = 12
ODD_STATES = 1200
_PLANTED_STATES = ("state limits", "unusual states", "ties at every comparison")


@dataclass(frozen=True)
class Stimulus:
    """A script that sets its own parameters and state first."""

    name: str
    script: Words
    reachable: bool = True  # whether only init and step made its states, which must then stay in range
    first_step: int = 0  # of a recording that comes in parts


def cold_start(model: Model) -> Words:
    unit = model.unit
    defaults = script.commands(unit, Operation.DEFAULT_PARAMS)
    clear = script.commands(unit, Operation.CLEAR)
    return np.vstack([clear, defaults, script.with_params(unit, Operation.INIT, model.params_record())])


def built_in(model: Model) -> list[Stimulus]:
    """The same for the same model, so they are made once and kept in the cache."""

    def make(path: Path) -> None:
        with np.errstate(all="ignore"):
            scripts: dict[str, Any] = dict(_Stimuli(model).all())
        np.savez(path, **scripts)

    makers = [Path(simulate.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    key = (model.hash, generator_digest(), np.__version__, *(path.read_bytes() for path in makers))
    with np.load(cached(key, ".npz", make)) as scripts:
        return [Stimulus(name, words, name not in _PLANTED_STATES) for name, words in scripts.items()]


class _Stimuli:
    def __init__(self, model: Model) -> None:
        self.model, self.unit = model, model.unit
        self.real = model.unit.real.dtype.type
        self.random = np.random.default_rng(2016)
        self.reference = ReferenceBackend(model)
        self.reference.reset()
        drive = simulate.simulate_drive(STRETCH / model.unit.rate, model.unit.rate, seed=1, task_seconds=8.0)
        self.x, self.y = drive.x, drive.y
        self.last = drive.label if model.unit.inputs[-1].choices else np.isfinite(drive.x)
        typed = [
            values.astype(field.type.dtype)
            for values, field in zip((self.x, self.y, self.last), self.unit.inputs, strict=True)
        ]
        self.visited = self.reference.trace(typed)[1]
        nodes = (node for function in self.unit.functions for node in tree.walk(function.body))
        self.constants = list(dict.fromkeys(n for n in nodes if isinstance(n, tree.Literal | tree.Constant)))

    def all(self) -> Iterator[tuple[str, Words]]:
        start, x, y = cold_start(self.model), self.x, self.y
        yield "self-test", np.vstack([start, script.commands(self.unit, Operation.SELF_TEST)])
        for name, parts in {
            "simulated drive": [self._steps(x, y)],
            "other units": [self._steps(x * 1e-4, y * 1e-4), self._steps(x * 1e4, y * 1e4)],
            "coarse coordinates": [self._steps(np.round(x / 4), np.round(y / 4))],
            "frozen tracker": [
                self._still(1.0),
                self._steps(x, y),
                self._still(7.0),
                self._steps(x[:200], y[:200]),
            ],
            "lost samples": list(self._lost()),
            "extremes": [self._steps(x[:50], y[:50]), self._extremes(), self._steps(x[:200], y[:200])],
            "parameter changes": list(self._parameter_changes()),
        }.items():
            yield name, np.vstack([start, *parts])
        if self.unit.output.get("label"):
            yield "ties at the threshold", np.vstack([start, *self._ties()])
        ordinary = [self._steps(x, y), self._steps(np.round(x / 4), np.round(y / 4)), self._still(0.0)[:200]]
        planted = (self._state_limits(), self._portable(list(self._odd_states())), self._near_ties(ordinary))
        for name, words in zip(_PLANTED_STATES, planted, strict=True):
            yield name, np.vstack([start, *words])

    def _steps(self, x: Array, y: Array, last: Array | None = None) -> Words:
        return script.steps(self.unit, [x, y, np.resize(self.last, len(x)) if last is None else last])

    def _still(self, position: float) -> Words:
        return self._steps(np.full(STRETCH, position), np.full(STRETCH, position), np.ones(STRETCH))

    def _lost(self) -> Iterator[Words]:
        """Each way of being lost alone, then a long loss."""
        x, y = np.nan_to_num(self.x[:300]), np.nan_to_num(self.y[:300])
        gaps = self.random.random((3, len(x))) < 0.1
        yield self._steps(
            np.where(gaps[0], np.nan, x),
            np.where(gaps[1], np.nan, y),
            np.where(gaps[2], 0, np.maximum(self.last[:300], 1)),
        )
        yield self._steps(np.zeros(STRETCH), np.zeros(STRETCH), np.zeros(STRETCH))
        yield self._steps(x[:100], y[:100])

    def _extremes(self) -> Words:
        limits = np.finfo(self.real)
        sizes = [
            0.0,
            limits.smallest_subnormal,
            limits.smallest_normal,
            1e-20,
            1.0,
            1e6,
            1e19,
            limits.max,
            np.inf,
            np.nan,
        ]
        sizes += [
            size
            for node in self.constants
            if node.type.is_real and not 1e-6 < abs(node.value) < 1e6
            for size in _around(node.value)
        ]
        values = np.array(sizes, self.real)
        values = np.concatenate([values, -values])
        # Along each axis, along both, and jumping between opposite corners.
        alternating = np.ravel(np.column_stack([values, -values]))
        x = np.concatenate([values, np.zeros_like(values), values, alternating])
        y = np.concatenate([np.zeros_like(values), values, values, alternating])
        return self._steps(x, y, np.ones(len(x)))

    def _parameter_changes(self) -> Iterator[Words]:
        unit = self.unit
        for field in unit.params.fields:
            inside = [*_limits(field), self._any_value(field), self._any_value(field)]
            for value in (*_outside(field), *inside):
                params = _changed(self.model.params_record(), unit.params, field, value)
                count = 20 if field.allows(value) else 1
                for operation in (Operation.SET_PARAMS, Operation.INIT):
                    at = self.random.integers(STRETCH - count)
                    yield script.with_params(unit, operation, params)
                    yield self._steps(
                        self.x[at : at + count], self.y[at : at + count], self.last[at : at + count]
                    )
            yield cold_start(self.model)
        everything_wrong = self.model.params_record()
        for field in unit.params.fields:
            for value in _outside(field)[:1]:
                everything_wrong[field.name] = value
        yield script.with_params(unit, Operation.SET_PARAMS, everything_wrong)

    def _ties(self) -> Iterator[Words]:
        """From the origin, the two neighbouring moves between which the label changes."""
        unit, bits = self.unit, self.unit.real.bits.dtype.type
        for at in np.linspace(1, STRETCH - 1, TIES).astype(int):
            centre_x, centre_y = np.nan_to_num(self.x[at]), np.nan_to_num(self.y[at])
            self.reference.reset()
            lead = [
                (self.x[: at + 1] - centre_x)[-100:].astype(self.real),
                (self.y[: at + 1] - centre_y)[-100:].astype(self.real),
            ]
            self.reference.trace([*lead, np.isfinite(lead[0])], with_states=False)
            self.reference.step(0.0, 0.0, True)
            state = self.reference.state.copy()
            low, high = (int(self.real(move).view(bits)) for move in (1e-6, 1e6))
            slow = self._label(state, 1e-6)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (middle, high)
                    if self._label(state, bits(middle).view(self.real)) == slow
                    else (low, middle)
                )
            for move in np.array([low, high, high + 1], bits).view(self.real):
                yield script.set_state(unit, state)
                yield self._steps(np.array([move]), np.zeros(1), np.ones(1))

    def _label(self, state: Records, move: Any) -> Any:
        self.reference.state[:] = state
        return self.reference.trace([np.array([move], self.real), np.zeros(1, self.real), np.ones(1, bool)])[
            0
        ]["label"][0]

    def _state_limits(self) -> Iterator[Words]:
        """Each field at and just past its limits, for the validity check."""
        for cell in self.unit.state.cells:
            for value in (*_outside(cell), *_limits(cell)):
                yield script.set_state(self.unit, _changed(self.visited[-1:], self.unit.state, cell, value))

    def _odd_states(self) -> Iterator[Words]:
        """A few steps from states and parameters that are in range, but would take hours or luck to reach."""
        unit = self.unit
        for _ in range(ODD_STATES):
            at = self.random.integers(STRETCH - 3)
            share = self.random.choice([0.1, 0.3, 1.0])
            state = self._scrambled(self.visited[at : at + 1], unit.state, share)
            params = self._scrambled(self.model.params_record(), unit.params, share)
            x, y = self.x[at + 1 : at + 4], self.y[at + 1 : at + 4]
            if self.random.random() < 0.5:
                x, y = self.random.choice([0.0, 1.0, -1.0], (2, 3)) * 10.0 ** self.random.integers(-12, 10)
            last = self.random.integers(5, size=3) if unit.inputs[-1].choices else self.random.random(3) < 0.9
            yield np.vstack(
                [
                    script.with_params(unit, Operation.SET_PARAMS, params),
                    script.set_state(unit, state),
                    self._steps(x, y, last),
                ]
            )

    def _portable(self, parts: list[Words]) -> list[Words]:
        """Without those that make NaN or subnormal numbers, as a state that is never reached may."""
        unportable = Steps(self.unit, self._starts(np.vstack(parts)), check=True).unportable
        return [
            part for part, bad in zip(parts, unportable.reshape(len(parts), -1), strict=True) if not bad.any()
        ]

    def _starts(self, words: Words) -> list[Array]:
        """The parameters, the state and the inputs with which each step of a script begins."""
        unit, rows = self.unit, np.flatnonzero(words[:, 0] == Operation.STEP)
        before = script.play(self.reference, words)[rows - 1, 1 + len(unit.output.cells) :]
        state, params = np.hsplit(before, [len(unit.state.cells)])
        columns = np.hstack([params, state, words[rows, 1 : 1 + len(unit.inputs)]]).T
        return [script.values_of(*pair) for pair in zip(columns, start_cells(unit), strict=True)]

    def _near_ties(self, ordinary: list[Words]) -> Iterator[Words]:
        unit = self.unit
        seeds = self._starts(np.vstack([cold_start(self.model), *ordinary]))
        found = near_ties(unit, seeds, [node.value for node in self.constants])
        ends = np.cumsum([len(unit.params.cells), len(unit.state.cells)])
        arguments = np.hsplit(script.columns_to_words(found, unit), ends)
        operations = (Operation.SET_PARAMS, Operation.SET_STATE, Operation.STEP)
        yield from np.stack(
            [script.commands(unit, *pair) for pair in zip(operations, arguments, strict=True)], 1
        )

    def _scrambled(self, record: Records, struct: Struct, share: float) -> Records:
        record = record.copy()
        cells = record.view(struct.cell_dtype)
        for cell in struct.cells:
            if self.random.random() < share:
                # Equal fields make the differences vanish that guards look for.
                twins = [
                    cells[other.name][0]
                    for other in struct.cells
                    if other != cell and other.range == cell.range and other.type == cell.type
                ]
                known = [node.value for node in self.constants if node.type == cell.type]
                near = [
                    value
                    for value in _around(self._pick(known or [cell.default]))
                    if cell.allows(value) and _is_normal(value)
                ]
                cells[cell.name] = self._pick(
                    self._pick(
                        [each for each in (_limits(cell), twins, near, [self._any_value(cell)]) if each]
                    )
                )
        return record

    def _pick(self, choices: list[Any]) -> Any:
        return choices[self.random.integers(len(choices))]

    def _any_value(self, field: Field) -> Any:
        """In range, and as likely to be small as large."""
        low, high = _limits(field)
        if field.type == tree.BOOL:
            return self._pick([low, high])
        largest = max(abs(float(low)), abs(float(high)), 1e-12)
        smallest = max(float(low), min(1e-12, largest) if field.type.is_real else 0.5)
        size = np.exp(self.random.uniform(np.log(min(smallest, largest)), np.log(largest)))
        value = -size if low < 0 and self.random.random() < 0.5 else size
        return low if value <= low else high if value >= high else field.type.dtype.type(value)


def _limits(field: Field) -> list[Any]:
    return list(field.range or (np.False_, np.True_))


def _is_normal(value: Any) -> bool:
    return not (isinstance(value, np.floating) and 0 < abs(value) < np.finfo(type(value)).smallest_normal)


def _around(value: Any) -> list[Any]:
    """A value between its two neighbours."""
    kind = type(value)
    if isinstance(value, np.bool_):
        return [value]
    if isinstance(value, np.floating):
        return [np.nextafter(value, kind(-np.inf)), value, np.nextafter(value, kind(np.inf))]
    return [value - kind(1), value, value + kind(1)]


def _outside(field: Field) -> list[Any]:
    """The nearest values that the range excludes. Not subnormal ones, which flush-to-zero would admit."""
    if field.range is None:
        return []
    low, high = field.range
    values = [_around(low)[0], _around(high)[-1]]
    if field.type.is_real:
        smallest = np.finfo(type(low)).smallest_normal
        values = [value if _is_normal(value) else np.copysign(smallest, value) for value in values]
        values.append(type(low)(np.nan))
    return [value for value in values if not field.allows(value)]


def _changed(record: Records, struct: Struct, cell: Field, value: Any) -> Records:
    record = record.copy()
    record.view(struct.cell_dtype)[cell.name] = value
    return record
