"""What a study compares besides the threshold: figures of a subject's fixations and saccades."""

from collections.abc import Mapping
from math import nan

import numpy as np

from mercygen.analysis.bmm.mixture import Reals
from mercygen.analysis.statistics import inner_mean
from mercygen.models.labels import FIXATION, SACCADE

UNITS = {
    "fixation_duration": "s",
    "fixation_rate": "1/s",
    "saccade_amplitude": "gaze",
    "fixation_dispersion": "gaze",
    "gaze_dispersion": "gaze",
}


def event_measures(events: Mapping[str, Reals], seconds: float) -> dict[str, float]:
    """Of the events in so many seconds of classified gaze. A measure without its events is NaN."""
    fixation, saccade = events["kind"] == FIXATION, events["kind"] == SACCADE
    x, y = events["x"][fixation], events["y"][fixation]
    distances = np.hypot(x - np.median(x), y - np.median(y)) if len(x) else x
    return {
        "fixation_duration": _mean(events["duration"][fixation]),
        "fixation_rate": len(x) / seconds,
        "saccade_amplitude": _mean(events["amplitude"][saccade]),
        "fixation_dispersion": _mean(events["spread"][fixation]),
        "gaze_dispersion": _mean(distances),
    }


def _mean(values: Reals) -> float:
    """One wild sample can make an event a million pixels long, so the ends do not count."""
    return inner_mean(values) if len(values) else nan
