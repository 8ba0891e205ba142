"""How a classifier takes a failing tracker: how soon it says so, and how well it labels afterwards."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mercygen.analysis.fitting.sets import GazeSet
from mercygen.analysis.fitting.trackers import Gaze, white_noise
from mercygen.analysis.scoring import compare
from mercygen.classifier import Classifier
from mercygen.models.labels import STATUS_OK

LEAD, SCORED = 40.0, 60.0  # seconds of good gaze before a disturbance, and of scored gaze after it
PAUSE, PAUSE_AFTER_RESCALING = 10.0, 30.0  # seconds between the disturbance and the scored gaze

Figures = dict[str, NDArray[np.float64]]  # for each disturbance, one value for each place


def no_eye(before: Gaze, count: int, random: Generator) -> Iterator[tuple[str, Gaze]]:
    """Signals that no eye makes, to follow the good signal `before`."""
    seen = before[np.isfinite(before)]
    moves = np.abs(np.diff(seen))
    usual, field = np.median(moves[moves > 0]), np.std(seen)
    for name, offsets in {
        "frozen": np.zeros(count),
        "noise over the whole field": field * white_noise(count, random),
        "noise, 3 times the usual": 3 * usual * white_noise(count, random),
        "dither, 100 times smaller": usual / 100 * white_noise(count, random),
        "two alternating frames": field * (np.arange(count) % 2),
    }.items():
        yield name, seen[-1] + offsets


def seconds_ok(gaze: GazeSet, classifier: Classifier, places: int, seconds: float = 600.0) -> Figures:
    """For how long after its start a signal that is no eye last has the status ok."""
    random, count = np.random.default_rng(0), round(seconds * gaze.rate)
    found: dict[str, list[float]] = {}
    for before, _, _ in _places(gaze, places):
        for name, signal in no_eye(before, count, random):
            run = np.r_[before, signal]
            status = classifier.classify(run.real, run.imag).columns["status"][-count:]
            found.setdefault(name, []).append(np.flatnonzero(status == STATUS_OK).max(initial=0) / gaze.rate)
    return {name: np.array(values) for name, values in found.items()}


def recovery(gaze: GazeSet, classifier: Classifier, places: int, seconds: float = 600.0) -> Figures:
    """F1 of a minute that begins shortly after a disturbance, less that of an undisturbed run."""
    random = np.random.default_rng(0)
    changes: dict[str, list[float]] = {}
    for before, after, truth in _places(gaze, places):
        with np.errstate(invalid="ignore"):
            pasts = list(_disturbed(before, round(seconds * gaze.rate), random))
        runs = [np.r_[past, after] for past in (before, *(past for _, past, _ in pasts))]
        clean, *others = (classifier.classify(run.real, run.imag).label[-len(after) :] for run in runs)
        for (name, _, pause), label in zip(pasts, others, strict=True):
            scored = slice(round(pause * gaze.rate), round((pause + SCORED) * gaze.rate))
            change = compare(truth[scored], label[scored]).f1 - compare(truth[scored], clean[scored]).f1
            changes.setdefault(name, []).append(change)
    return {name: np.array(values) for name, values in changes.items()}


def _places(gaze: GazeSet, count: int) -> Iterator[tuple[Gaze, Gaze, NDArray[np.uint8]]]:
    """Spread over the set, laid end to end: the gaze before a place, that after it, and the labels after."""
    x, y, truth = (np.concatenate(column) for column in zip(*gaze.recordings, strict=True))
    path = x + 1j * y
    lead, rest = round(LEAD * gaze.rate), round((PAUSE_AFTER_RESCALING + SCORED) * gaze.rate)
    for at in np.linspace(lead, len(path) - rest, count).astype(int):
        yield path[at - lead : at], path[at : at + rest], truth[at : at + rest]


def _disturbed(before: Gaze, count: int, random: Generator) -> Iterator[tuple[str, Gaze, float]]:
    """Each disturbance, after or in the good signal, and the seconds that are allowed for it."""
    wild = white_noise(len(before), random) * np.nanstd(before) * 10.0 ** random.uniform(0, 12, len(before))
    wild[::5] = np.inf
    for name, signal in no_eye(before, count, random):
        yield name, np.r_[before, signal], PAUSE
    yield "lost", np.r_[before, np.full(count, np.nan)], PAUSE
    yield "nothing but outliers", np.r_[before, wild], PAUSE
    yield "10% outliers", np.where(random.random(len(before)) < 0.1, wild, before), PAUSE
    yield "speeds rise by 4", before / 4, PAUSE_AFTER_RESCALING
    yield "speeds fall by 4", before * 4, PAUSE_AFTER_RESCALING
