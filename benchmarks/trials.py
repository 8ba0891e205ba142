"""What `mercy` is measured on: the labelled sets, other trackers made from them, and disturbances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from mercygen import Classifier
from mercygen.analysis.bmm.mixture import speeds
from mercygen.analysis.scoring import Labelled, best_fixed_threshold, compare, load_labelled
from mercygen.project.settings import Settings

GAZE = Path(__file__).resolve().parents[2] / "shared" / "gaze"
MAIN = ("lund", "lund_coarse", "hmr", "irf")
RATE = 25

Gaze = NDArray[np.complex128]  # x + iy
Change = Callable[[Gaze, np.random.Generator], Gaze]


@dataclass(frozen=True)
class GazeSet:
    name: str
    recordings: list[Labelled]
    rate: float = RATE

    @property
    def source(self) -> str:
        """lund, hmr or irf. Sets from one source hold the same eye movements."""
        return self.name.replace("_", " ").replace(",", " ").split()[0]

    @cached_property
    def hindsight(self) -> float:
        return best_fixed_threshold(self.recordings)[0]

    def changed(self, name: str, change: Change) -> "GazeSet":
        """What another tracker would have made of the same eye movements. The labels stay."""
        random = np.random.default_rng(0)
        gazes = [(change(x + 1j * y, random), truth) for x, y, truth in self.recordings]
        return GazeSet(f"{self.name}, {name}", [(z.real.copy(), z.imag.copy(), truth) for z, truth in gazes])


@cache
def load(folder: str, rate: float = RATE) -> GazeSet:
    recordings = load_labelled(sorted((GAZE / folder).glob("*.csv")), Settings(rate=rate))
    return GazeSet(folder if rate == RATE else f"{folder}, {rate:g} Hz", recordings, rate)


def other_rates() -> list[GazeSet]:
    return [load("lund_native", rate) for rate in (30.0, 50.0, 60.0)]


def other_trackers() -> list[GazeSet]:
    lund, irf = load("lund"), load("irf")
    hmr = GazeSet("hmr", [(x[:4000], y[:4000], truth[:4000]) for x, y, truth in load("hmr").recordings[::3]])
    return [
        *(lund.changed(f"{size} px steps", steps(size)) for size in (6, 12, 23, 32)),
        *(irf.changed(f"{size}° steps", steps(size)) for size in (0.25, 0.5, 1)),
        *(hmr.changed(f"steps of {size}", steps(size)) for size in (0.004, 0.008, 0.014)),
        irf.changed("0.5° steps, flicker", flicker(0.5)),
        hmr.changed("steps of 0.007, flicker", flicker(0.007)),
        lund.changed("20 px steps, flicker", flicker(20)),
        *(lund.changed(f"{size} px noise", noise(size)) for size in (5, 15)),
        irf.changed("0.3° noise", noise(0.3)),
        hmr.changed("noise of 0.005", noise(0.005)),
        lund.changed("smoothed", smoothed),
        irf.changed("smoothed", smoothed),
        irf.changed(
            "2% spikes", lambda z, random: z + _white(len(z), random) * (random.random(len(z)) < 0.02)
        ),
        irf.changed("head motion", head_motion),
        lund.changed("5% repeats", repeats),
        lund.changed("5% dropouts", lambda z, random: np.where(random.random(len(z)) < 0.05, np.nan, z)),
    ]


def steps(size: float) -> Change:
    return lambda z, _: np.round(z / size) * size


def flicker(size: float) -> Change:
    """A pupil detector in whole pixels, which now and then is out by one or two."""

    def change(z: Gaze, random: np.random.Generator) -> Gaze:
        error = 0.7 * size * _white(len(z), random) * (random.random(len(z)) < 0.06)
        return steps(size)(z + error, random)

    return change


def noise(size: float) -> Change:
    return lambda z, random: z + size * _white(len(z), random)


def smoothed(z: Gaze, _: np.random.Generator) -> Gaze:
    result: Gaze = lfilter([0.7, 0.2, 0.1], [1.0], np.r_[z[0], z[0], z])[2:]
    return result


def head_motion(z: Gaze, random: np.random.Generator) -> Gaze:
    """A drift of 5°/s on each axis that changes over half a second."""
    drift: Gaze = lfilter([np.sqrt(1 - 0.93**2)], [1.0, -0.93], _white(len(z), random))
    return z + np.cumsum(drift) * 5 / RATE


def repeats(z: Gaze, random: np.random.Generator) -> Gaze:
    return z[np.maximum.accumulate(np.arange(len(z)) * (random.random(len(z)) >= 0.05))]


def _white(count: int, random: np.random.Generator) -> Gaze:
    return random.normal(size=count) + 1j * random.normal(size=count)


def _disturbed(before: Gaze, count: int, random: np.random.Generator) -> Iterator[tuple[str, Gaze]]:
    """Each disturbance, after or in the good signal `before`."""
    seen = before[np.isfinite(before)]
    moves = speeds(seen.real, seen.imag)
    jitter = np.median(moves[moves > 0]) * _white(count, random)
    wild = _white(len(before), random) * np.std(seen) * 10.0 ** random.uniform(0, 12, len(before))
    wild[::5] = np.inf
    for name, tail in {
        "frozen": np.zeros(count),
        "lost": np.full(count, np.nan),
        "noise over the whole field": np.std(seen) * _white(count, random),
        "noise, 3 times the usual": 3 * jitter,
        "noise, 1,000 times smaller": jitter / 1000,
        "nothing but outliers": wild,
    }.items():
        yield name, np.r_[before, seen[-1] + tail]
    yield "10% outliers", np.where(random.random(len(before)) < 0.1, wild, before)
    yield "speeds rise by 4", before / 4
    yield "speeds fall by 4", before * 4


def recovery(
    gaze: GazeSet, classifier: Classifier, places: int, seconds: float = 600.0
) -> dict[str, NDArray[np.float64]]:
    """For each disturbance and place: F1 of the minute from 10 s after it, less that of a clean run."""
    random = np.random.default_rng(0)
    x, y, truth = (np.concatenate(column) for column in zip(*gaze.recordings, strict=True))
    lead, pause, minute = (round(time * gaze.rate) for time in (40, 10, 60))
    changes: dict[str, list[float]] = {}
    for end in np.linspace(lead, len(x) - pause - minute, places).astype(int):
        z = x[end - lead : end + pause + minute] + 1j * y[end - lead : end + pause + minute]
        with np.errstate(invalid="ignore"):
            pasts = {"clean": z[:lead], **dict(_disturbed(z[:lead], round(seconds * gaze.rate), random))}
        runs = [np.r_[past, z[lead:]] for past in pasts.values()]
        results = classifier.classify_many((run.real, run.imag) for run in runs)
        scored = truth[end + pause : end + pause + minute]
        clean, *others = (compare(scored, result.label[-minute:]).f1 for result in results)
        for name, f1 in zip(list(pasts)[1:], others, strict=True):
            changes.setdefault(name, []).append(f1 - clean)
    return {name: np.array(values) for name, values in changes.items()}


def row(name: str, *cells: float | str) -> None:
    """One line of a table."""
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print(name.ljust(44 + name.count("\n")), *(text.rjust(14) for text in texts), flush=True)
