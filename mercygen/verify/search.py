"""Find steps in which each comparison of a model ties, and only just goes either way.

A candidate is a row of parameters, state and inputs, all in range. Each generation changes a few cells
of the best rows so far, and where a comparison then goes the other way, bisects between the two rows.
Cells are held as ranks: integers that count the values of their type in order, without the subnormals.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mercygen.backends.base import Array
from mercygen.language import tree
from mercygen.verify.operands import Steps, start_cells

GENERATIONS = 12
POPULATION = 1500
KEPT = 8  # rows for each outcome of each comparison
MAX_WORK = 400_000  # operations on a population, which ends the search early in a very large model


def near_ties(unit: tree.Unit, seeds: Sequence[Array], constants: Sequence[Any]) -> list[Array]:
    """`seeds` are ordinary steps to start from. They and the result have one column for each start cell."""
    return _Search(unit, seeds, constants).run()


class _Search:
    def __init__(self, unit: tree.Unit, seeds: Sequence[Array], constants: Sequence[Any]) -> None:
        self.unit, self.cells = unit, start_cells(unit)
        self.random = np.random.default_rng(2016)
        self.low, self.high = np.array([_ranks(_limits(cell)) for cell in self.cells]).T
        self.seeds = np.column_stack([_ranks(column) for column in seeds]).clip(self.low, self.high)
        sizes = np.array([0, *(_ranks(np.array([value]))[0] for value in constants)])
        self.constants = np.concatenate([sizes, -sizes])
        self.work = 0

    def run(self) -> list[Array]:
        best = self._best(self.seeds)
        for _ in range(GENERATIONS):
            if self.work > MAX_WORK:
                break
            pool = np.vstack([best, self.seeds[self.random.integers(len(self.seeds), size=len(best) + 1)]])
            parents = pool[self.random.integers(len(pool), size=POPULATION)]
            children = self._changed(parents)
            best = self._best(np.vstack([best, children, *self._bisected(parents, children)]))
        return self._columns(best)

    def _columns(self, rows: Array) -> list[Array]:
        return [_values(ranks, cell.type) for ranks, cell in zip(rows.T, self.cells, strict=True)]

    def _gaps(self, rows: Array, check: bool = False) -> Array:
        """One line for each comparison, and a spare one, so that a model may have none."""
        steps = Steps(self.unit, self._columns(rows), check)
        self.work += steps.work
        return np.where(steps.unportable, np.nan, [*steps.gaps.values(), np.full(len(rows), np.nan)])

    def _changed(self, rows: Array) -> Array:
        """A new value is a limit, a constant of the model, another cell's value, a nearby value or any."""
        random, shape = self.random, rows.shape
        reach = 2.0 ** random.uniform(0, np.finfo(self.unit.real.dtype).nmant + 3, shape)
        values = [
            np.where(random.random(shape) < 0.5, self.low, self.high),
            random.choice(self.constants, shape) + random.integers(-1, 2, shape),
            random.permuted(rows, axis=1),
            rows + (reach * random.choice([-1, 1], shape)).astype(np.int64),
            random.integers(self.low, self.high, shape, endpoint=True),
        ]
        chosen = np.choose(random.integers(len(values), size=shape), values).clip(self.low, self.high)
        lots = random.random(shape)
        share = random.choice([0.0, 0.0, 0.1, 0.5], (len(rows), 1))
        return np.where((lots < share) | (lots == lots.min(axis=1, keepdims=True)), chosen, rows)

    def _bisected(self, near: Array, far: Array) -> tuple[Array, Array]:
        """Neighbouring rows between these, on the two sides of one comparison."""
        sides = np.sign(self._gaps(near))
        flips = abs(sides - np.sign(self._gaps(far))) > 0
        # A comparison that seldom flips gets first choice.
        sites = (flips * self.random.random(flips.shape) / (1 + flips.sum(axis=1, keepdims=True))).argmax(
            axis=0
        )
        pairs = np.flatnonzero(flips.any(axis=0))
        near, far, sites, sides = near[pairs], far[pairs], sites[pairs], sides[sites[pairs], pairs]
        for _ in range(8 * self.unit.real.dtype.itemsize):
            middle = (near >> 1) + (far >> 1) + (near & far & 1)
            stays = np.sign(self._gaps(middle)[sites, np.arange(len(pairs))]) == sides
            near, far = np.where(stays[:, None], middle, near), np.where(stays[:, None], far, middle)
        return near, far

    def _best(self, rows: Array) -> Array:
        """For each comparison, rows that tie, the nearest on either side, and a few others on either side."""
        rows = self.random.permutation(np.unique(rows, axis=0))
        kept: set[int] = set()
        for gaps in self._gaps(rows, check=True):
            for side in (-1, 0, 1):
                found = np.flatnonzero(np.sign(gaps) == side)
                kept |= {*found[np.argsort(abs(gaps[found]), kind="stable")[:KEPT]], *found[: KEPT // 2]}
        return rows.take(sorted(kept), axis=0)


def _limits(cell: tree.Field) -> Array:
    kind = cell.type
    if cell.range:
        return np.array(cell.range, kind.dtype)
    if kind.is_real:
        return np.array([np.finfo(kind.dtype).min, np.finfo(kind.dtype).max])
    return np.array([0, 1 if kind == tree.BOOL else np.iinfo(kind.dtype).max], kind.dtype)


def _ranks(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values.astype(np.uint64).clip(max=np.iinfo(np.int64).max).astype(np.int64)
    subnormals = 2 ** np.finfo(values.dtype).nmant - 1
    sizes = np.maximum(abs(values).view(f"i{values.itemsize}").astype(np.int64) - subnormals, 0)
    return np.asarray(np.where(values < 0, -sizes, sizes))


def _values(ranks: Array, kind: tree.Scalar) -> Array:
    if not kind.is_real:
        return ranks.astype(kind.dtype)
    subnormals = 2 ** np.finfo(kind.dtype).nmant - 1
    sizes = np.where(ranks == 0, 0, abs(ranks) + subnormals).astype(kind.bits.dtype).view(kind.dtype)
    return np.where(ranks < 0, -sizes, sizes)
