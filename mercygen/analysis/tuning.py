"""Tune `mercy` to one tracker's labelled recordings, and measure the gain on those that were left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from mercygen.analysis.calibration import ALGORITHM
from mercygen.analysis.scoring import Labelled, best_fixed_threshold, has_labels, no_labels
from mercygen.classifier import Classifier
from mercygen.errors import InputError, unknown
from mercygen.logs import Recording
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE
from mercygen.models.mercy import USUAL_SPREAD_FACTOR
from mercygen.project.settings import Settings, dotted
from mercygen.report.gaze_columns import plain_columns

# The algorithms that can be tuned, and what the names of mercy's parameters start with in each.
TUNABLE = {"mercy": "", "mercy-events": "classifier."}
WINDOWS = (3.0, 6.0, 12.0, 24.0)
SPREAD_FACTORS = np.round(USUAL_SPREAD_FACTOR * 2 ** (np.arange(-11, 31) / 12), 2)
MIN_STEPS = 50  # of each label
PARTS_OF_ONE = 5  # a single recording is left out in this many stretches

Counts = NDArray[np.int64]  # the last axis: twice the hits, and the saccades that were found or true


@dataclass(frozen=True)
class LeftOut:
    """F1 of one recording, or stretch. It is NaN where there is nothing to count."""

    saccade_steps: int
    before: float
    after: float  # with the values that the others chose


@dataclass(frozen=True)
class Tuned:
    settings: Settings  # with the chosen values, or as they were if those did not help
    parameters: dict[str, float]  # that all the recordings chose
    f1_before: float
    f1_left_out: float
    f1_fixed: float  # of the best fixed threshold in hindsight
    parts: list[LeftOut]
    curves: dict[float, list[float]]  # for each window, F1 at each of `SPREAD_FACTORS`

    @property
    def gain(self) -> float:
        return self.f1_left_out - self.f1_before


def wants_tuning(settings: Settings, logs: Mapping[Path, Sequence[Recording]], is_asked_for: bool) -> bool:
    """Whether to tune mercy, which needs labels, rather than find the initial values of mercy-2016."""
    if settings.model is not None or settings.algorithm not in TUNABLE:
        if is_asked_for and settings.algorithm != ALGORITHM:
            raise unknown("algorithm to calibrate", settings.algorithm, [*TUNABLE, ALGORITHM])
        return False
    bare = [file for file, recordings in logs.items() if not has_labels(recordings)]
    if bare and (is_asked_for or len(bare) < len(logs)):
        raise InputError(f"{no_labels(bare[0])} Leave it out, or calibrate with --algorithm {ALGORITHM}.")
    return not bare


def tune(recordings: Sequence[Labelled], settings: Settings) -> Tuned:
    """Choose `spread_factor` and `window`. Each recording is scored with what the others chose."""
    for label, name in ((SACCADE, "saccade"), (FIXATION, "fixation")):
        if (count := sum(int(np.sum(truth == label)) for _, _, truth in recordings)) < MIN_STEPS:
            raise InputError(
                f"Too little data: {count} steps are labelled {name}, and {MIN_STEPS} are needed."
            )
    fixed, _ = best_fixed_threshold(recordings)
    before = _counts(recordings, settings, np.ones(1))[:, 0]
    scales = SPREAD_FACTORS / USUAL_SPREAD_FACTOR
    tried = np.stack(
        [
            _counts(recordings, _with(settings, window=window, spread_factor=USUAL_SPREAD_FACTOR), scales)
            for window in WINDOWS
        ],
        axis=1,
    )

    total = tried.sum(axis=0)
    after = np.array([own[_best(total - own)] for own in tried])
    window, factor = _best(total)
    chosen = {"window": WINDOWS[window], "spread_factor": float(SPREAD_FACTORS[factor])}
    f1_before, f1_after = float(_f1(before.sum(axis=0))), float(_f1(after.sum(axis=0)))
    parts = [
        LeftOut(int(np.sum(recordings[index][2][part] == SACCADE)), float(old), float(new))
        for (index, part), old, new in zip(_parts(recordings), _f1(before), _f1(after), strict=True)
    ]
    return Tuned(
        _with(settings, **chosen) if f1_after > f1_before else settings,
        chosen,
        f1_before,
        f1_after,
        fixed,
        parts,
        dict(zip(WINDOWS, _f1(total).tolist(), strict=True)),
    )


def _with(settings: Settings, **values: float) -> Settings:
    named = {TUNABLE[settings.algorithm] + name: value for name, value in values.items()}
    return replace(settings, parameters=dotted(settings.parameters) | named)


def _parts(recordings: Sequence[Labelled]) -> list[tuple[int, slice]]:
    if len(recordings) > 1:
        return [(index, slice(None)) for index in range(len(recordings))]
    size = -(-len(recordings[0][0]) // PARTS_OF_ONE)
    return [(0, slice(part * size, (part + 1) * size)) for part in range(PARTS_OF_ONE)]


def _counts(recordings: Sequence[Labelled], settings: Settings, scales: NDArray[np.float64]) -> Counts:
    """For each part and each scale on the threshold. mercy never sees its labels, so one run serves all."""
    results = Classifier(settings).classify_many([(x, y) for x, y, _ in recordings], details=True)
    counts = []
    for index, part in _parts(recordings):
        columns, truth = plain_columns(results[index]), recordings[index][2][part]
        ratio = columns["speed"][part].astype(float) / columns["threshold"][part]
        hits, found = (
            len(chosen) - np.searchsorted(np.sort(chosen), scales)
            for chosen in (ratio[truth == SACCADE], ratio[truth != NO_DECISION])
        )
        counts.append(np.column_stack([2 * hits, found + np.sum(truth == SACCADE)]))
    return np.array(counts)


def _f1(counts: Counts) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.asarray(counts[..., 0] / counts[..., 1])


def _best(counts: Counts) -> tuple[int, int]:
    """The indices of window and factor. A broad peak carries over better than a narrow one."""
    smooth = convolve1d(np.nan_to_num(_f1(counts)), [1.0, 2.0, 3.0, 2.0, 1.0], mode="nearest")
    window, factor = np.unravel_index(smooth.argmax(), smooth.shape)
    return int(window), int(factor)
