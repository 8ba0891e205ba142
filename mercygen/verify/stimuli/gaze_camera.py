"""Clocks for the camera stage. Inputs made from their types alone would be one long silence to it."""

from collections.abc import Iterator

import numpy as np

from mercygen.backends.base import Array
from mercygen.language.model import Model
from mercygen.verify.stimuli.signals import Signal

_FRAMES = 160
_BEFORE_WRAP = 2**32 - 1_000_000


def signals(model: Model) -> Iterator[Signal]:
    """A camera at the configured rate and at others, on links from steady to broken."""
    random = np.random.default_rng(0)
    rate, step_rate = float(model.parameters["rate"]), model.unit.rate
    frames = np.arange(_FRAMES, dtype=float)

    def signal(name: str, frames: Array, rate: float, **parameters: bool | float) -> Signal:
        return Signal(name, _calls(model, frames * 1e6 / rate, random), {"rate": rate, **parameters})

    def with_holes(frames: Array) -> Array:
        return frames[random.random(len(frames)) > 0.06]

    yield signal("a camera with jitter", with_holes(frames + random.uniform(0, 0.5, _FRAMES)), rate)
    yield signal(
        "a camera in bursts", with_holes(np.ceil(frames / 4) * 4 + frames % 4 / 100), 2.4 * step_rate
    )
    yield signal("a fast camera in long bursts", with_holes(np.ceil(frames / 12) * 12), 9.6 * step_rate)
    yield signal("a slow camera", with_holes(frames[:60]), max(0.4 * step_rate, 1.0))
    silences = np.cumsum(np.where(frames % 40 == 39, random.uniform(0.2, 0.8, _FRAMES) * rate, 1.0))
    yield signal("a camera that falls silent", silences, rate, direction=True)
    yield signal("a camera with no rate", np.cumsum(random.uniform(0.3, 2, 60)), rate, exact_stamps=True)
    yield signal("a camera slower than stated", 1.25 * frames[:60], rate, direction=True, radians=True)
    yield signal("a camera at half the stated rate", with_holes(2 * frames[:60]), 2.4 * step_rate)
    # At 2 Hz, the half minute until its frames are counted again takes few calls.
    recovers = np.cumsum(np.where(frames[:120] < 30, 0.6, 1.0))
    yield signal("a camera faster than stated", recovers, 2.0)


def _calls(model: Model, arrivals: Array, random: np.random.Generator) -> dict[str, Array]:
    """Each sample, and then up to three ticks before the next."""
    calls = random.integers(1, 5, len(arrivals))
    first = np.cumsum(calls) - calls
    count = int(calls.sum())
    stamps = np.interp(np.arange(count), first, arrivals).astype(np.int64) + _BEFORE_WRAP
    confidence = model.parameters["min_confidence"] + np.where(random.random(count) < 0.85, 0.25, -0.25)
    x, y, z = random.normal(0, 1, (3, count))
    values = stamps, np.isin(np.arange(count), first), x, y, z, confidence
    return {
        each.name: value.astype(each.type.dtype)
        for each, value in zip(model.unit.inputs, values, strict=True)
    }
