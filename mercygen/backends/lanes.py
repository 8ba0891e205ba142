"""Many recordings, or the pieces of a long one, side by side in SIMD lanes, with unchanged bits."""

import operator
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np

from mercygen.backends.base import Array
from mercygen.backends.native import (
    NativeBackend,
    addresses,
    feed_types,
    in_place,
    kernel,
    pointer,
    processor_flags,
)
from mercygen.codegen.lanes_printer import obstacle
from mercygen.language.inputs import AllFinite, Feed, arrays_of, spelt_out
from mercygen.language.model import Model
from mercygen.language.scalars import Scalar
from mercygen.language.tree import Field

GROUPS = 3  # vectors in flight, which hide each other's latency
MIN_LANES = 4
MIN_SAMPLES = 100_000  # less work than this does not repay building the lanes
MAX_STATE_BYTES = 1024  # the lanes' state is on the stack
STRIDE = 4096 + 64  # steps between checkpoints; not a power of two, or the lanes would share cache sets
MIN_PIECE = 12_000  # steps; a guessed state needs some thousands to be forgotten


def declines(model: Model) -> str | None:
    """Why the lanes cannot run this model. Its recordings then run one after the other."""
    unit = model.unit
    if max(unit.state.dtype.itemsize, unit.params.dtype.itemsize) > MAX_STATE_BYTES:
        return f"its state or its parameters take over {MAX_STATE_BYTES:,} bytes"
    return obstacle(unit)


def suits(model: Model, samples: int) -> bool:
    return samples >= MIN_SAMPLES and declines(model) is None


def run_many(
    model: Model, recordings: Sequence[Sequence[Feed]], columns: Sequence[Field], workers: int
) -> list[dict[str, Array]]:
    """Each recording from a cold start. The results are views of one array for each column."""
    recordings = [in_place(model, feeds) for feeds in recordings]
    if len(set(map(feed_types, recordings))) > 1:
        recordings = [spelt_out(model.unit, feeds) for feeds in recordings]
    lanes = _Lanes(model, feed_types(recordings[0]), columns)
    arrays = list(map(arrays_of, recordings))
    counts = np.array([len(each[0]) for each in arrays], np.uintp)
    edges = np.concatenate([np.zeros(1, np.uintp), np.cumsum(counts)])
    results = {column.name: np.empty(int(edges[-1]), column.type.dtype) for column in columns}
    streams = np.column_stack(
        [
            addresses([values for each in arrays for values in each]).reshape(len(arrays), -1),
            *(values.ctypes.data + edges[:-1] * values.itemsize for values in results.values()),
        ]
    )

    # A recording that would be left running alone is cut into pieces instead.
    is_long = counts > max(MIN_LANES * 2 * MIN_PIECE, int(edges[-1]) // (2 * MIN_LANES))
    order = np.flatnonzero(~is_long)[np.argsort(counts[~is_long], kind="stable")]
    shares = [order[worker::workers] for worker in range(workers)]
    tasks = [partial(lanes.run_in_pieces, int(counts[at]), streams[at]) for at in np.flatnonzero(is_long)]
    tasks += [partial(lanes.run_cold, counts[share], streams[share]) for share in shares if len(share)]
    with ThreadPoolExecutor(workers) as pool:  # cffi releases the interpreter's lock
        running = (pool.map if workers > 1 else map)(operator.call, tasks)
        views = [
            {name: values[start:stop] for name, values in results.items()}
            for start, stop in pairwise(edges.tolist())
        ]
        list(running)
    return views


class _Lanes:
    def __init__(self, model: Model, types: tuple[Scalar | AllFinite, ...], columns: Sequence[Field]) -> None:
        flags = processor_flags()
        vector_bytes = 64 if "-mavx512f" in flags else 32 if "-mavx2" in flags else 16
        self.width = vector_bytes // model.unit.real.dtype.itemsize
        self.kernel = kernel(
            model,
            "host/lanes.c.j2",
            "run_lanes",
            "void *, size_t, void *",
            types=types,
            columns=tuple(columns),
            width=self.width,
            groups=GROUPS,
            min_lanes=MIN_LANES,
        )
        streams = [kind for kind in types if isinstance(kind, Scalar)] + [column.type for column in columns]
        self.sizes = np.array([kind.dtype.itemsize for kind in streams], np.uintp)
        backend = NativeBackend(model)
        backend.reset()
        self.params = backend.params
        self.cold = backend.state.view(np.uint8)  # as bytes, so that comparing states compares bits

    def run(self, states: Array, counts: Array, streams: Array) -> None:
        jobs = np.empty((len(counts), 2 + len(self.sizes)), np.uintp)
        jobs[:, 0] = states.ctypes.data + np.arange(len(states), dtype=np.uintp) * states.strides[0]
        jobs[:, 1] = counts
        jobs[:, 2:] = streams
        self.kernel(pointer(jobs), len(jobs), pointer(self.params))

    def run_cold(self, counts: Array, streams: Array) -> None:
        self.run(np.tile(self.cold, (len(counts), 1)), counts, streams)

    def run_in_pieces(self, count: int, streams: Array) -> None:
        """Start each lane at its own point from a guess, the cold state, and let it run into the next piece.

        A lane overwrites what it finds, and stops at the first checkpoint where its state has the
        very bits that were left there: what follows is then right already. The first lane starts
        from the truth, so the result is exact for any model. It is fast for one that forgets.
        """
        starts = np.arange(0, count, STRIDE, dtype=np.uintp)
        counts, rows = np.minimum(count - starts, STRIDE), streams + starts[:, None] * self.sizes
        checkpoints = np.tile(self.cold, (len(starts) + 1, 1))
        is_done = np.zeros(len(starts) + 1, bool)  # whether a stride was run from its checkpoint
        is_done[-1] = True

        def advance(heads: Array) -> Array:
            states = checkpoints[heads]
            self.run(states, counts[heads], rows[heads])
            is_done[heads] = True
            after = heads + 1
            is_done[after] &= (checkpoints[after] == states).all(axis=1) | (after == len(starts))
            checkpoints[after] = states
            return after[~is_done[after]]  # type: ignore[no-any-return]

        pieces = min(count // MIN_PIECE, GROUPS * self.width)
        pieces -= pieces % self.width * (pieces > self.width)
        heads = np.arange(pieces) * len(starts) // pieces
        # A model that forgets too slowly may waste no more than running alone would take.
        budget = len(starts) * MIN_LANES * 2
        while len(heads) >= MIN_LANES and budget > 0:
            budget -= max(len(heads), 2 * self.width)
            heads = advance(heads)
        while not is_done.all():
            advance(np.array([is_done.argmin()]))
