"""The self-test that goes onto the target: a short trace, and the hash that the Python model gives for it."""

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.backends.reference import ReferenceBackend
from mercygen.codegen.render import render
from mercygen.language.model import Model
from mercygen.language.tree import Field, Struct, Unit

STEPS = 96
# One step of FNV-1a for each 32 bits, with a shift that carries high bits down as well.
HASH = {"start": 0x811C9DC5, "prime": 0x01000193, "shift": 15}
# A larger struct is static, since a task's stack is small. Such a state is hashed once, at the end.
MAX_STACK_BYTES = 512

_HOLD = 7  # steps for which an input stays near one level
_PRIMES = (7919, 3571, 6007, 4483, 5281, 2749, 8191)
_FREE_RANGE = (0.0, 200.0)  # for a real that has no range of its own, or a vast one


def self_test_source(model: Model) -> str:
    unit = model.unit
    every_step = unit.state.dtype.itemsize <= MAX_STACK_BYTES
    # The bits of a NaN differ between processors. A model that lets one through is spared them.
    for awkward in (True, False):
        inputs = [_trace(field, index, awkward) for index, field in enumerate(unit.inputs)]
        reference = ReferenceBackend(model)
        reference.reset()
        outputs, states = reference.trace(inputs, every_step)
        seen = {unit.output.name: outputs, unit.state.name: states if every_step else reference.state}
        if not any(np.isnan(each[name]).any() for each in seen.values() for name in each.dtype.names or ()):
            break
    words = [_words(seen[struct.name], struct, unit) for struct in (unit.output, unit.state)]
    in_order = np.hstack(words) if every_step else np.concatenate([each.ravel() for each in words])
    return render(
        "c/self_test.c.j2",
        model,
        rows=np.column_stack([_as_words(values, unit) for values in inputs]),
        every_step=every_step,
        max_stack_bytes=MAX_STACK_BYTES,
        hash=HASH,
        expected=_hash(in_order),
    )


def _trace(field: Field, index: int, awkward: bool) -> Array:
    """Levels and jumps with full mantissas. If `awkward`, later samples are not finite or are subnormal.

    Integer arithmetic makes it the same on every platform and with every NumPy.
    """
    dtype, prime = field.type.dtype, _PRIMES[index % len(_PRIMES)] + index
    step = np.arange(STEPS, dtype=np.int64)
    level = (step // _HOLD + 1) ** 2 * prime % 211
    if dtype.kind == "b":
        return np.asarray((step + 11 * index) % 24 != 23)
    if field.choices:
        return ((step // _HOLD + index) % len(field.choices)).astype(dtype)
    if field.type.is_integer:
        low, high = map(int, field.range or (np.iinfo(dtype).min, np.iinfo(dtype).max))
        if high - low >= 1 << 31:  # most likely a clock or a counter, so it rises
            return (step * 40_009 + step**2 * prime % 997 + max(low, 0)).astype(dtype)
        return (low + level * (high - low) // 210).astype(dtype)
    bottom, top = map(float, field.range or _FREE_RANGE)
    if top - bottom > 1e6 and bottom <= _FREE_RANGE[0] and _FREE_RANGE[1] <= top:
        bottom, top = _FREE_RANGE
    share = (level * 1000 + step**3 * (prime % 613) % 997) / 211_009
    values: Array = (bottom * (1 - share) + top * share).astype(dtype)
    if awkward:
        first = 60 + 5 * (index % 2)
        tiny = np.finfo(dtype).smallest_subnormal
        values[[first, first + 10, 80, 81]] = np.nan, (-1) ** index * np.inf, tiny, 0.0
    return values


def _words(records: Records, struct: Struct, unit: Unit) -> Array:
    """One row for each record, in the order in which the C hashes its fields."""
    columns = [_as_words(records[field.name], unit).reshape(len(records), -1) for field in struct.fields]
    return np.hstack([np.empty((len(records), 0), unit.real.bits.dtype), *columns])


def _as_words(values: Array, unit: Unit) -> Array:
    word = unit.real.bits.dtype
    return np.ascontiguousarray(values).view(word) if values.dtype.kind == "f" else values.astype(word)


def _hash(words: Array) -> int:
    digest = HASH["start"]
    for half in np.ascontiguousarray(words, words.dtype.newbyteorder("<")).view("<u4").ravel().tolist():
        digest = (digest ^ half) * HASH["prime"] % 2**32
        digest ^= digest >> HASH["shift"]
    return digest
