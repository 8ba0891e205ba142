"""Recordings in SIMD lanes, with unchanged bits. templates/host/lanes.c.j2 is the other half."""

import operator
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from mercygen.backends.base import Array
from mercygen.backends.native import (
    NativeBackend,
    feed_types,
    in_place,
    kernel,
    pointer,
    processor_flags,
    shared_ffi,
)
from mercygen.codegen.lanes import printer
from mercygen.codegen.lanes.flatten import NoGraph, flatten
from mercygen.codegen.lanes.graph import Graph
from mercygen.codegen.lanes.schedule import groups_for
from mercygen.codegen.lanes.stages import staging
from mercygen.language.inputs import AllFinite, Feed, arrays_of, spelt_out
from mercygen.language.model import Model
from mercygen.language.scalars import Scalar
from mercygen.language.tree import Field

MIN_SAMPLES = 30_000  # less work than this does not repay building the lanes
# In steps, for each vector in flight, since a short step gains less from pieces.
MIN_PIECE = 5000
FORGETTING = 4 * MIN_PIECE  # until a piece's guessed state has become the true one
ENOUGH_RECORDINGS = 5  # so many always run side by side
MAX_STATE_BYTES = 1024  # the lanes' state is on the stack

_reasons: dict[str, str | None] = {}
_graphs: dict[tuple[str, tuple[str, ...] | None], Graph] = {}


def declines(model: Model) -> str | None:
    """Why the lanes cannot run this model. Its recordings then run one after the other."""
    if model.source_hash not in _reasons:
        _reasons[model.source_hash] = _obstacle(model)
    return _reasons[model.source_hash]


def suits(model: Model, samples: int) -> bool:
    return samples >= MIN_SAMPLES and declines(model) is None


def run_many(
    model: Model, recordings: Sequence[Sequence[Feed]], columns: Sequence[Field], workers: int
) -> list[dict[str, Array]]:
    """Each recording from a cold start. The results are views of one array."""
    recordings = [in_place(model, feeds) for feeds in recordings]
    if len(set(map(feed_types, recordings))) > 1:
        recordings = [spelt_out(model.unit, feeds) for feeds in recordings]
    lanes = _Lanes(model, feed_types(recordings[0]), columns)
    inputs = list(map(arrays_of, recordings))
    edges = [0, *accumulate(len(arrays[0]) for arrays in inputs)]
    results = _empty_columns(columns, edges[-1])
    views = [
        {name: values[start:stop] for name, values in results.items()} for start, stop in pairwise(edges)
    ]
    jobs = [[*arrays, *view.values()] for arrays, view in zip(inputs, views, strict=True)]
    jobs.sort(key=lambda arrays: len(arrays[0]))

    cut = worth_cutting([len(arrays[0]) for arrays in reversed(jobs)], lanes.count, lanes.groups)
    whole = jobs[: len(jobs) - cut]
    tasks = [partial(lanes.run_in_pieces, arrays) for arrays in jobs[len(whole) :]]
    tasks += [partial(lanes.run, whole[worker::workers]) for worker in range(min(workers, len(whole)))]
    if workers == 1:
        list(map(operator.call, tasks))
    else:
        with ThreadPoolExecutor(workers) as pool:  # cffi releases the interpreter's lock
            list(pool.map(operator.call, tasks))
    return views


def worth_cutting(lengths: Sequence[int], lanes: int, groups: int) -> int:
    """How many of these recordings, the longest first, are quicker in pieces than side by side."""
    total, forgetting = sum(lengths), groups * FORGETTING
    candidates = sum(length > lanes * groups * MIN_PIECE for length in lengths)
    before, longest_left = [0, *accumulate(lengths)], [*lengths, 0]

    def steps(cut: int) -> int:
        return cut * forgetting + max(total // lanes, before[cut] // lanes + longest_left[cut])

    return min(range(candidates + 1), key=steps)


def vector_bytes() -> int:
    flags = processor_flags()
    return 64 if "-mavx512f" in flags else 32 if "-mavx2" in flags else 16


def _empty_columns(columns: Sequence[Field], count: int) -> dict[str, Array]:
    """In one block, since the system maps a large one with far fewer page faults."""
    room = -(-count // 8) * 8  # so that every column starts aligned
    edges = [0, *accumulate(room * column.type.dtype.itemsize for column in columns)]
    block = np.empty(edges[-1], np.uint8)
    return {
        column.name: block[start:stop].view(column.type.dtype)[:count]
        for column, (start, stop) in zip(columns, pairwise(edges), strict=True)
    }


def _obstacle(model: Model) -> str | None:
    if max(model.unit.state.dtype.itemsize, model.unit.params.dtype.itemsize) > MAX_STATE_BYTES:
        return f"its state or its parameters take over {MAX_STATE_BYTES:,} bytes"
    try:
        _graph(model)
    except NoGraph as reason:
        return str(reason)
    return None


def _graph(model: Model, columns: tuple[str, ...] | None = None) -> Graph:
    """All of the step, or what these columns need."""
    key = model.source_hash, columns
    if key not in _graphs:
        _graphs[key] = flatten(model.unit) if columns is None else _graph(model).only(columns)
    return _graphs[key]


class _Lanes:
    """The model, built for these inputs and columns. A job is a recording's arrays: inputs, then columns."""

    def __init__(self, model: Model, types: tuple[Scalar | AllFinite, ...], columns: Sequence[Field]) -> None:
        graph = _graph(model, tuple(column.name for column in columns))
        groups = groups_for(graph.operations, (2, 3))
        width = vector_bytes() // model.unit.real.dtype.itemsize
        self.groups, self.count = groups, groups * width
        self._function = partial(
            kernel,
            model,
            "host/lanes.c.j2",
            derived=lambda: {"graph": graph, "staging": staging(graph), "lanes": printer},
            types=types,
            columns=tuple(columns),
            width=width,
            groups=groups,
        )
        self._run_jobs = self._function("run_jobs_", "void *, size_t, void *")
        self._cold = NativeBackend(model)
        self._cold.reset()

    def run(self, jobs: Sequence[Sequence[Array]]) -> None:
        states = self._cold.state.repeat(len(jobs))
        self._run_jobs(_table(jobs, states), len(jobs), pointer(self._cold.params))

    def run_in_pieces(self, job: Sequence[Array]) -> None:
        state = self._cold.state.copy()
        self._function("run_in_pieces_", "void *, void *")(_table([job], state), pointer(self._cold.params))


def _table(jobs: Sequence[Sequence[Array]], states: Array) -> object:
    """As the C reads them. The arrays must be kept alive while it does."""
    ffi, words = shared_ffi(), []
    for at, job in enumerate(jobs):
        words += [pointer(states[at:]), ffi.cast("void *", len(job[0])), *map(pointer, job)]
    return ffi.new("void *[]", words)
