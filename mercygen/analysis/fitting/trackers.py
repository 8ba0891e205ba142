"""What other trackers would have made of the same eyes, so that the fit cannot learn a set's quirks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from mercygen.analysis.fitting.sets import GazeSet
from mercygen.analysis.scoring import Labelled
from mercygen.logs.trace import Labels
from mercygen.models.labels import NO_DECISION

Gaze = NDArray[np.complex128]  # x + iy, in units of the set's best fixed threshold
Change = Callable[[Gaze, Labels, Generator], tuple[Gaze, Labels]]

PIECE = 1200  # steps that are changed at a time
PIECES = 30  # from each set, for each change


def white_noise(count: int, random: Generator) -> Gaze:
    return random.normal(size=count) + 1j * random.normal(size=count)


def _cold(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    """Only the first seconds after a start."""
    return gaze[:400], truth[:400]


def _noisy(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    return gaze + random.uniform(0.05, 0.25) * white_noise(len(gaze), random), truth


def _coarse(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    pixel = random.uniform(0.15, 0.45)
    return np.round(gaze / pixel) * pixel, truth


def _head_motion(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    """A drift that changes over half a second."""
    drift = lfilter([0.37], [1.0, -0.93], white_noise(len(gaze), random))
    return gaze + random.uniform(0.05, 0.3) * np.cumsum(drift), truth


def _smoothed(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    lag = random.uniform(0.1, 0.3)
    return (1 - lag) * gaze + lag * np.r_[gaze[0], gaze[:-1]], truth


def _dropouts(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    starts = random.random(len(gaze)) < random.uniform(0.005, 0.03)
    return np.where(np.convolve(starts, np.ones(4), "same") > 0, np.nan, gaze), truth


def _no_dropouts(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    moves = np.diff(gaze, prepend=np.nan)
    seen = np.isfinite(moves)
    return np.cumsum(moves[seen]), truth[seen]


def _excursions(gaze: Gaze, truth: Labels, random: Generator) -> tuple[Gaze, Labels]:
    """The gaze shoots off the image and comes back, as when a lid covers part of the pupil."""
    gaze, truth = gaze.copy(), truth.copy()
    for peak in np.flatnonzero(random.random(len(gaze)) < random.uniform(0.003, 0.015)).tolist():
        reach = int(random.integers(1, 9))
        steps = np.arange(max(peak - reach, 0), min(peak + reach + 1, len(gaze)))
        height = white_noise(1, random) * 10 ** random.uniform(0.7, 2.3)
        gaze[steps] += height * (1 / (1 + np.abs(steps - peak)) - 1 / (2 + reach))
        truth[steps[0] : steps[-1] + 2] = NO_DECISION
    return gaze, truth


# Each with its share of the set's weight.
CHANGES: dict[str, tuple[Change, float]] = {
    "cold": (_cold, 0.06),
    "noisy": (_noisy, 0.06),
    "coarse": (_coarse, 0.06),
    "head motion": (_head_motion, 0.06),
    "smoothed": (_smoothed, 0.06),
    "dropouts": (_dropouts, 0.06),
    "no dropouts": (_no_dropouts, 0.12),
    "excursions": (_excursions, 0.18),
}


def other_trackers(gaze: GazeSet, random: Generator) -> Iterator[GazeSet]:
    for name, (change, share) in CHANGES.items():
        chosen = np.resize(random.permutation(len(gaze.recordings)), PIECES)
        yield replace(
            gaze,
            name=f"{gaze.name}, {name}",
            weight=share * gaze.weight,
            people=[gaze.people[index] for index in chosen],
            recordings=[_changed(gaze.recordings[index], gaze.fixed[1], change, random) for index in chosen],
        )


def _changed(recording: Labelled, unit: float, change: Change, random: Generator) -> Labelled:
    x, y, truth = recording
    start = random.integers(max(len(x) - PIECE, len(x) // 4) + 1)
    piece = slice(start, start + PIECE)
    gaze, truth = change(np.asarray((x[piece] + 1j * y[piece]) / unit, np.complex128), truth[piece], random)
    return gaze.real.copy(), gaze.imag.copy(), truth
