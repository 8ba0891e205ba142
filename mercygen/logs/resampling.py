"""From a tracker's own times to one sample for each step of the model."""

import numpy as np

from mercygen.logs.trace import Recording, Trace


def resample(trace: Trace, rate: float) -> list[Recording]:
    """The recordings of `trace` at `rate` steps per second."""
    recordings = []
    for name, rows in trace.recordings.items():
        t = trace.t[rows]
        steps = t[0] + np.arange(round((t[-1] - t[0]) * rate) + 1) / rate
        nearest = np.searchsorted((t[1:] + t[:-1]) / 2, steps)
        label = None if trace.label is None else trace.label[rows][nearest]
        recordings.append(Recording(name, steps, trace.x[rows][nearest], trace.y[rows][nearest], label))
    return recordings
