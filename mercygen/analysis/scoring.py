"""How well an algorithm finds the saccades of labelled recordings, by sample and by event."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from math import isnan, nan
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mercygen.analysis.bmm.mixture import speeds
from mercygen.classifier import Classifier
from mercygen.errors import InputError
from mercygen.language.gaze import has_gaze, label_field
from mercygen.logs import Recording, find_logs, load_recordings
from mercygen.logs.trace import Flags, Indices, Labels, Reals
from mercygen.models.labels import FIXATION, SACCADE
from mercygen.project.models import load_model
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


def score(recordings: Sequence[Labelled] | Sequence[Recording], classifier: Classifier) -> Score:
    """The pooled score, with a cold start for each recording. A `Recording` brings any further inputs."""
    given = [
        (each.by_name(), each.label) if isinstance(each, Recording) else (each[:2], each[2])
        for each in recordings
    ]
    pairs = zip(given, classifier.classify_many(inputs for inputs, _ in given), strict=True)
    return sum((compare(truth, result.label) for (_, truth), result in pairs if truth is not None), Score())


def score_fixed(recordings: Sequence[Labelled], threshold: float) -> Score:
    """The pooled score of one speed threshold."""
    labels = (np.where(speeds(x, y) >= threshold, SACCADE, FIXATION) for x, y, _ in recordings)
    return sum((compare(each[2], label) for each, label in zip(recordings, labels, strict=True)), Score())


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
    """The gaze and labels of these logs at the model's rate."""
    return as_labelled(read_labelled(files, settings))


def read_labelled(files: Iterable[Path], settings: Settings) -> list[Recording]:
    """With every input of the settings' model. Each log must have labels."""
    recordings: list[Recording] = []
    for file in files:
        _, parts = load_recordings(file, settings)
        if not has_labels(parts):
            raise InputError(no_labels(file))
        recordings += parts
    return recordings


def as_labelled(recordings: Iterable[Recording]) -> list[Labelled]:
    return [(each.x, each.y, each.label) for each in recordings if each.label is not None]


def has_labels(recordings: Iterable[Recording]) -> bool:
    return any(each.label is not None and each.label.any() for each in recordings)


def no_labels(file: Path) -> str:
    return (
        f"{file} has no labels to score against. It needs a column that says fixation or saccade; "
        "name it with --label. Labels that mercygen itself wrote never count as the truth."
    )


def require_gaze(settings: Settings, command: str) -> None:
    """The built-in algorithms all label gaze. A user's model may do anything."""
    if settings.model is None:
        return
    unit = load_model(settings).unit
    if not (has_gaze(unit) and label_field(unit)):
        lack = "has no output `label`" if has_gaze(unit) else "takes no gaze (the inputs x, y and valid)"
        raise InputError(f"`{command}` is for models that label gaze, and {settings.model} {lack}.")


def figure(value: float) -> str:
    """A measure, for a table."""
    return "-" if isnan(value) else f"{value:.3f}"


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
