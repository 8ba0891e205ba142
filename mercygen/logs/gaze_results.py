"""What can be said of a run whose model labels gaze: its labels and its events, counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError
from mercygen.language.gaze import LABEL, STATUS, has_gaze, label_field
from mercygen.language.tree import Unit
from mercygen.logs.result_tables import LABEL_WORDS, Columns
from mercygen.logs.trace import Recording
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE, STATUS_WARMING_UP

UNDECIDED = LABEL_WORDS[NO_DECISION]

Detector = Callable[[NDArray[Any], NDArray[Any], NDArray[Any]], Columns]


@dataclass(frozen=True)
class EventCount:
    """Of fixations, or of saccades."""

    count: int
    mean_duration: float | None  # seconds


def label_column(unit: Unit | None) -> str | None:
    """The output that holds the labels. An algorithm that is no model, and so has no unit, has `label`."""
    if unit is None:
        return LABEL
    found = label_field(unit)
    return found.name if found else None


def require_events(unit: Unit | None) -> None:
    if unit is not None and not (has_gaze(unit) and label_field(unit)):
        raise InputError("This model has no events: they need the inputs x, y and valid, and a `label`.")


def count_labels(outputs: Sequence[Columns], column: str) -> dict[str, int]:
    return {
        word: sum(int(np.count_nonzero(each[column] == code)) for each in outputs)
        for code, word in enumerate(LABEL_WORDS)
    }


def count_still_warming(outputs: Sequence[Columns], column: str) -> int:
    """The recordings that were over before the model made its first decision."""
    status = column.removesuffix(LABEL) + STATUS
    return sum(
        not each[column].any() and bool(np.any(each.get(status) == STATUS_WARMING_UP)) for each in outputs
    )


def find_events(
    recordings: Sequence[Recording], outputs: Sequence[Columns], column: str, detect: Detector
) -> list[Columns]:
    """Those of each recording, or none at all without gaze."""
    pairs = zip(recordings, outputs, strict=True)
    return [detect(recording.x, recording.y, each[column]) for recording, each in pairs if recording.has_gaze]


def count_events(events: Sequence[Columns]) -> dict[str, EventCount]:
    counts = {}
    for kind in (FIXATION, SACCADE) if events else ():
        durations = np.concatenate([each["duration"][each["kind"] == kind] for each in events])
        mean = float(durations.mean(dtype=np.float64)) if len(durations) else None
        counts[LABEL_WORDS[kind]] = EventCount(len(durations), mean)
    return counts
