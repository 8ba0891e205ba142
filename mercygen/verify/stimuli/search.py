"""Find steps in which each comparison of a model ties, and only just goes either way.

A candidate is a row of parameters, state and inputs, the first two in range. Each generation changes a few
cells of the best rows so far, and where a comparison then goes the other way, bisects between the two rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mercygen.backends.base import Array
from mercygen.backends.reference import ReferenceBackend
from mercygen.language.model import Model
from mercygen.toolchain.compiler import Compiler
from mercygen.verify import answers, script
from mercygen.verify.script import Words
from mercygen.verify.stimuli import values
from mercygen.verify.stimuli.cells import Cells, ranks
from mercygen.verify.stimuli.signals import Signal, odd_values, resized, steps
from mercygen.verify.stimuli.watcher import Watcher

GENERATIONS = 12  # at least; it goes on while it finds new outcomes
PATIENCE = 6  # generations without one
POPULATION = 1500
KEPT = 8  # rows for each outcome of each comparison
MAX_WORK = 3_000_000_000  # some seconds. It ends the search early in a very large model.
MAX_PLANTED = 2000  # steps of each stimulus
MAX_PLANTED_ELEMENTS = 20_000_000
SEED_STEPS = 750  # of each signal


class Search:
    def __init__(
        self, model: Model, compiler: Compiler, signals: Sequence[Signal], random: np.random.Generator
    ) -> None:
        self.unit, self.random = model.unit, random
        self.cells, self.watcher = Cells(model.unit), Watcher(model, compiler)
        self.seeds = np.vstack([rows for each in signals for rows in self._visited(model, each)])
        sizes = np.array([0, *(ranks(np.array([value]))[0] for value in values.constants(self.unit))])
        self.constants = np.concatenate([sizes, -sizes])
        self.planted = min(MAX_PLANTED, 100 + MAX_PLANTED_ELEMENTS // (answers.array_elements(self.unit) + 1))
        self.stopped_early: str | None = None

    def _visited(self, model: Model, signal: Signal) -> Iterator[Array]:
        """The rows of the signal's first steps."""
        reference = ReferenceBackend(model.with_parameters(signal.parameters))
        reference.reset()
        inputs, done = (
            script.step_inputs(self.unit, steps(self.unit, resized(signal.inputs, SEED_STEPS + 1))),
            1,
        )
        for _, states in answers.traced(reference, [each[:-1] for each in inputs]):
            yield self.cells.of_steps(
                reference.params, states, [each[done : done + len(states)] for each in inputs]
            )
            done += len(states)

    def unusual_states(self) -> Words:
        """Steps from states and parameters that are in range, but would take hours or luck to reach."""
        random, count = self.random, self.planted
        rows = self.seeds[random.integers(len(self.seeds), size=count)]
        anything = np.column_stack(
            [ranks(values.any_values(each, random, count)) for each in self.cells.fields]
        )
        rows = np.where(
            random.random(rows.shape) < random.choice([0.0, 0.1, 0.5], (count, 1)), anything, rows
        )
        scripts = self.cells.scripts(self._changed(rows))
        for column, each in enumerate(self.unit.inputs, start=1):
            odd = np.flatnonzero(random.random(count) < 0.2 / len(self.unit.inputs))
            scripts[odd, -1, column] = script.words_of(
                random.choice(odd_values(each, self.unit), len(odd)), self.unit
            )
        return scripts[self.watcher.gaps(scripts)[1]].reshape(-1, self.watcher.width)

    def near_ties(self) -> Words:
        best, found = self._best(self.seeds, KEPT)
        generation, last = 0, GENERATIONS
        while generation < last and self.watcher.sites:
            if self.watcher.work > MAX_WORK:
                self.stopped_early = (
                    f"It stopped after {generation} of {last} generations, since the model is very large. "
                    f"Of its comparisons' {3 * self.watcher.sites:,} outcomes, it had found {found:,}."
                )
                break
            pool = np.vstack([best, self.seeds[self.random.integers(len(self.seeds), size=len(best) + 1)]])
            parents = pool[self.random.integers(len(pool), size=POPULATION)]
            children, before = self._changed(parents), found
            best, found = self._best(np.vstack([best, children, *self._bisected(parents, children)]), KEPT)
            generation += 1
            last = max(last, generation + PATIENCE) if found > before else last
        for kept in range(KEPT, 0, -1):
            if len(best) > self.planted:
                best, _ = self._best(best, kept)
        return self.cells.scripts(best).reshape(-1, self.watcher.width)

    def _gaps(self, rows: Array) -> Array:
        return self.watcher.gaps(self.cells.scripts(rows))[0]

    def _changed(self, rows: Array) -> Array:
        """A new value is a limit, a constant of the model, another cell's value, a nearby value or any."""
        random, shape, low, high = self.random, rows.shape, self.cells.low, self.cells.high
        bits = np.where(
            self.cells.is_real, np.finfo(self.unit.real.dtype).nmant + 3, np.log2(high + 1.0 - low)
        )
        reach = 2.0 ** (random.random(shape) * bits.clip(max=62))
        choices = [
            np.where(random.random(shape) < 0.5, low, high),
            random.choice(self.constants, shape) + random.integers(-1, 2, shape),
            random.permuted(rows, axis=1),
            rows + (reach * random.choice([-1, 1], shape)).astype(np.int64),
            random.integers(low, high, shape, endpoint=True),
        ]
        chosen = np.choose(random.integers(len(choices), size=shape), choices).clip(low, high)
        lots = random.random(shape)
        share = random.choice([0.0, 0.0, 0.1, 0.5], (len(rows), 1))
        return np.where((lots < share) | (lots == lots.min(axis=1, keepdims=True)), chosen, rows)

    def _bisected(self, near: Array, far: Array) -> tuple[Array, Array]:
        """Neighbouring rows between these, on the two sides of one comparison."""
        sides = np.sign(self._gaps(near))
        flips = abs(sides - np.sign(self._gaps(far))) > 0
        # A comparison that seldom flips gets first choice.
        sites = (flips * self.random.random(flips.shape) / (1 + flips.sum(axis=0))).argmax(axis=1)
        pairs = np.flatnonzero(flips.any(axis=1))
        near, far, sites, sides = near[pairs], far[pairs], sites[pairs], sides[pairs, sites[pairs]]
        apart = np.arange(len(pairs))
        for _ in range(8 * self.unit.real.dtype.itemsize):
            first, second = near[apart], far[apart]
            middle = (first >> 1) + (second >> 1) + (first & second & 1)
            stays = np.sign(self._gaps(middle)[np.arange(len(apart)), sites[apart]]) == sides[apart]
            near[apart[stays]], far[apart[~stays]] = middle[stays], middle[~stays]
            apart = apart[(abs(first - second) > 1).any(axis=1)]
        return near, far

    def _best(self, rows: Array, count: int) -> tuple[Array, int]:
        """For each comparison, rows that tie, the nearest on either side, and a few others on either side.

        Also how many of those outcomes there are.
        """
        distinct = {row.tobytes(): index for index, row in enumerate(rows)}
        rows = rows[self.random.permutation(list(distinct.values()))]
        all_gaps, portable = self.watcher.gaps(self.cells.scripts(rows))
        all_gaps[~portable] = np.nan
        kept: set[int] = set()
        outcomes = 0
        for gaps in np.ascontiguousarray(all_gaps.T):
            for found in (np.flatnonzero(gaps < 0), np.flatnonzero(gaps == 0), np.flatnonzero(gaps > 0)):
                kept |= {*found[np.argsort(abs(gaps[found]), kind="stable")[:count]], *found[: count // 2]}
                outcomes += len(found) > 0
        return rows.take(sorted(kept), axis=0), outcomes
