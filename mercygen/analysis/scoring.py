"""How well an algorithm finds the saccades of labelled recordings, by sample and by event."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from math import nan
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mercygen.analysis.bmm.mixture import speeds
from mercygen.classifier import Classifier
from mercygen.errors import InputError
from mercygen.logs import find_logs, load_recordings
from mercygen.logs.trace import Flags, Indices, Labels, Reals
from mercygen.models.labels import FIXATION, SACCADE
from mercygen.project.settings import Settings

# x, y and the true labels of one recording, at the model's rate.
Labelled = tuple[Reals, Reals, Labels]


@dataclass(frozen=True)
class Score:
    """Counts for the saccade class. Adding two pools them. A measure with nothing to count is NaN."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    correct_rejections: int = 0
    true_events: int = 0
    found_events: int = 0
    matched_events: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def samples(self) -> int:
        return self.hits + self.false_alarms + self.misses + self.correct_rejections

    @property
    def precision(self) -> float:
        return _ratio(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> float:
        return _ratio(self.hits, self.hits + self.misses)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    @property
    def kappa(self) -> float:
        """Cohen's kappa of saccade against not saccade."""
        found, true = self.hits + self.false_alarms, self.hits + self.misses
        return _ratio(
            2 * (self.hits * self.correct_rejections - self.false_alarms * self.misses),
            found * (self.samples - true) + true * (self.samples - found),
        )

    @property
    def event_f1(self) -> float:
        return _ratio(2 * self.matched_events, self.true_events + self.found_events)


def compare(truth: ArrayLike, label: ArrayLike) -> Score:
    """Score one recording. Samples with no true label are left out; no decision is not a saccade.

    An event is a run of saccade samples. A found event matches at most one true event, which it must
    overlap, and the other way round. One that lies wholly in unlabelled samples is left out.
    """
    truth, label = np.asarray(truth), np.asarray(label)
    if truth.ndim != 1 or truth.shape != label.shape:
        raise InputError(f"There are {truth.size} true labels but {label.size} to score.")
    saccade, fixation, found = truth == SACCADE, truth == FIXATION, label == SACCADE
    hit = saccade & found
    true_event, found_event = _number_runs(saccade), _number_runs(found)
    return Score(
        hits=int(np.count_nonzero(hit)),
        false_alarms=int(np.count_nonzero(fixation & found)),
        misses=int(np.count_nonzero(saccade & ~found)),
        correct_rejections=int(np.count_nonzero(fixation & ~found)),
        true_events=int(true_event.max(initial=0)),
        found_events=int(_starts(found_event[found & (saccade | fixation)]).sum()),
        matched_events=_match(true_event[hit], found_event[hit]),
    )


def score(recordings: Sequence[Labelled], classifier: Classifier) -> Score:
    """The pooled score, with a cold start for each recording."""
    results = classifier.classify_many((x, y) for x, y, _ in recordings)
    pairs = zip(recordings, results, strict=True)
    return sum((compare(truth, result.label) for (_, _, truth), result in pairs), Score())


def best_fixed_threshold(recordings: Sequence[Labelled]) -> tuple[float, float]:
    """The highest F1 of any one speed threshold, chosen in hindsight, and that threshold."""
    speed = np.concatenate([speeds(x, y) for x, y, _ in recordings])
    truth = np.concatenate([truth for _, _, truth in recordings])
    counted = np.isin(truth, (FIXATION, SACCADE)) & np.isfinite(speed)
    if not counted.any():
        raise InputError("No labelled sample has a speed.")
    # Fastest first, with equal speeds together.
    negated, group = np.unique(-speed[counted], return_inverse=True)
    hits = np.cumsum(np.bincount(group, truth[counted] == SACCADE))
    f1 = 2 * hits / (np.cumsum(np.bincount(group)) + np.count_nonzero(truth == SACCADE))
    return float(f1.max()), float(-negated[f1.argmax()])


def find_sets(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Logs by set: each folder that holds logs is a set, and so is each log that is named itself."""
    paths = list(paths)
    named = set(paths)
    sets: dict[Path, list[Path]] = {}
    for file in find_logs(paths):
        sets.setdefault(file if file in named else file.parent, []).append(file)
    names = [path.resolve().name for path in sets]
    return {
        name if names.count(name) == 1 else str(path): files
        for name, (path, files) in zip(names, sets.items(), strict=True)
    }


def load_labelled(files: Iterable[Path], settings: Settings) -> list[Labelled]:
    """The recordings of these logs at the model's rate. Every log must have labels."""
    recordings: list[Labelled] = []
    for file in files:
        trace, parts = load_recordings(file, settings)
        if trace.label is None or not trace.label.any():
            raise InputError(
                f"{file} has no labels to score against. It needs a column that says fixation or saccade; "
                "name it with --label."
            )
        recordings += [(part.x, part.y, part.label) for part in parts if part.label is not None]
    return recordings


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else nan


def _number_runs(flags: Flags) -> Indices:
    """For each sample, how many runs have begun."""
    return np.cumsum(flags & _starts(flags), dtype=np.intp)


def _starts(values: Flags | Indices) -> Flags:
    starts: Flags = np.diff(values, prepend=values.dtype.type(0)) != 0
    return starts


def _match(true_event: Indices, found_event: Indices) -> int:
    """The most one-to-one pairs among these overlaps. In order of time, taking the earliest is best."""
    overlaps = _starts(true_event) | _starts(found_event)
    matched = last_true = last_found = 0
    for true, found in zip(true_event[overlaps].tolist(), found_event[overlaps].tolist(), strict=True):
        if true != last_true and found != last_found:
            matched, last_true, last_found = matched + 1, true, found
    return matched
