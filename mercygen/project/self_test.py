"""The self-test that goes onto the target: a short trace, and the hash that the Python model gives for it."""

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.backends.reference import ReferenceBackend
from mercygen.backends.script import to_words
from mercygen.codegen.render import render
from mercygen.language.model import Model

STEPS = 96
# One step of FNV-1a for each 32 bits, with a shift that carries high bits down as well.
HASH = {"start": 0x811C9DC5, "prime": 0x01000193, "shift": 15}


def self_test_source(model: Model) -> str:
    unit = model.unit
    inputs = _trace(model)
    outputs, states = _from_cold(model, inputs)
    # The bits of a NaN differ between processors. A model that lets one through is spared them.
    if any(np.isnan(each[name]).any() for each in (outputs, states) for name in each.dtype.names or ()):
        inputs[:2] = (np.nan_to_num(values, nan=1.0, posinf=1.0, neginf=1.0) for values in inputs[:2])
        outputs, states = _from_cold(model, inputs)
    words = np.hstack([to_words(outputs, unit.output, unit), to_words(states, unit.state, unit)])
    expected = HASH["start"]
    for half in np.ascontiguousarray(words, words.dtype.newbyteorder("<")).view("<u4").ravel().tolist():
        expected = (expected ^ half) * HASH["prime"] % 2**32
        expected ^= expected >> HASH["shift"]
    x, y, last = inputs
    rows = zip(x.view(words.dtype), y.view(words.dtype), last.astype(words.dtype), strict=True)
    return render("c/self_test.c.j2", model, rows=list(rows), hash=HASH, expected=expected)


def _trace(model: Model) -> list[Array]:
    """Looks and jumps with awkward mantissas, then samples that are lost, not finite or subnormal.

    Integer arithmetic makes it the same on every platform and with every NumPy.
    """
    step = np.arange(STEPS, dtype=np.int64)
    look = step // 7
    x = (look * look * 7919 % 211 * 1000 + step**3 * 613 % 997) / 1009
    y = (look * 3571 % 127 * 1000 + step**2 * 389 % 991) / 1013
    real = model.unit.real.dtype
    x[[60, 70, 80, 81]] = np.nan, np.inf, np.finfo(real).smallest_subnormal, 0.0
    y[[65, 75]] = -np.inf, np.nan
    last = model.unit.inputs[-1]
    values = 1 + (step % 7 == 0) if last.choices else step != 50
    return [x.astype(real), y.astype(real), values.astype(last.type.dtype)]


def _from_cold(model: Model, inputs: list[Array]) -> tuple[Records, Records]:
    reference = ReferenceBackend(model)
    reference.reset()
    return reference.trace(inputs)
