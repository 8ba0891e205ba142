"""A seeded simulator of a driver's gaze, for the demo and for tests. Its labels are the simulator's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE


@dataclass(frozen=True)
class Task:
    """A viewing behaviour. Angles are in degrees."""

    name: str
    centre: tuple[float, float]
    spread: tuple[float, float]  # of the points that are looked at
    fixation: float  # typical seconds
    pursuit: float  # the share of fixations that follow something
    noise: float


TASKS = (
    Task("road", (0.0, 0.0), (6.0, 2.0), 0.40, 0.20, 0.05),
    Task("mirrors", (-5.0, 3.0), (16.0, 4.0), 0.30, 0.05, 0.07),
    Task("reading", (20.0, -15.0), (3.0, 1.0), 0.25, 0.00, 0.04),
    Task("video", (20.0, -15.0), (4.0, 2.5), 0.50, 0.35, 0.05),
)


@dataclass(frozen=True)
class Drive:
    t: NDArray[np.float64]
    x: NDArray[np.float64]  # NaN in a blink
    y: NDArray[np.float64]
    label: NDArray[np.uint8]  # of the move that ends at each sample; no decision where it is mixed
    tasks: tuple[tuple[str, float, float], ...]  # name, start and end in seconds


def simulate_drive(
    seconds: float = 60.0,
    rate: float = 25.0,
    seed: int = 0,
    *,
    scale: float = 10.0,
    task_seconds: float = 30.0,
    tasks: Sequence[Task] = TASKS,
) -> Drive:
    """Fixations, pursuit, saccades and blinks through changing tasks, at `scale` units per degree."""
    random = np.random.default_rng(seed)
    t = np.arange(round(seconds * rate)) / rate
    periods = np.arange(int(seconds // task_seconds) + 1)
    order = np.concatenate([random.permutation(len(tasks)) for _ in periods[:: len(tasks)]])[: len(periods)]

    # Each task's period is filled with looks: a dwell that may drift, then a saccade to the next point.
    knots, points, noise = [], [], []
    for period, task in ((period, tasks[index]) for period, index in enumerate(order)):
        count = int(task_seconds / 0.1) + 2
        dwell = np.clip(random.lognormal(np.log(task.fixation), 0.45, count), 0.1, 2.0)
        start = random.normal(task.centre, task.spread, (count, 2))
        speed = np.where(random.random(count) < task.pursuit, 4.0, 0.25)
        end = start + random.normal(0.0, 1.0, (count, 2)) * (speed * dwell)[:, None]
        amplitude = np.hypot(*(np.roll(start, -1, axis=0) - end).T)
        flight = 0.021 + 0.0022 * amplitude  # the main sequence
        edges = np.cumsum(np.column_stack([np.roll(flight, 1), dwell]).ravel())
        kept = max(int(np.searchsorted(edges[::2], task_seconds - 0.05)), 1) * 2
        knots.append(period * task_seconds + np.minimum(edges[:kept], task_seconds))
        points.append(np.stack([start, end], axis=1).reshape(-1, 2)[:kept])
        noise.append(task.noise)
    times, path = np.concatenate(knots), np.concatenate(points)

    place = np.interp(t, times, np.arange(len(times)))
    segment, progress = np.divmod(place, 1.0)
    eased = np.where(segment % 2 == 1, segment + progress**2 * (3.0 - 2.0 * progress), place)
    jitter = random.normal(0.0, 1.0, (2, len(t))) * np.array(noise)[(t // task_seconds).astype(int)]
    x, y = (
        scale * (np.interp(eased, np.arange(len(times)), path[:, axis]) + jitter[axis]) for axis in (0, 1)
    )

    flown = np.cumsum(np.diff(times, prepend=times[0]) * (np.arange(len(times)) % 2 == 0))
    in_flight = np.diff(np.interp(t, times, flown), prepend=0.0)
    label = np.select(
        [in_flight >= min(0.01, 0.5 / rate), in_flight < 1e-9], [SACCADE, FIXATION], NO_DECISION
    ).astype(np.uint8)

    blinks = np.cumsum(0.5 + random.exponential(4.0, int(2 * seconds) + 1))
    latest = np.searchsorted(blinks, t) - 1
    closed = (latest >= 0) & (t - blinks[latest] < random.uniform(0.1, 0.25, len(blinks))[latest])
    x[closed] = y[closed] = np.nan
    label[closed | np.roll(closed, 1)] = NO_DECISION
    label[:1] = NO_DECISION

    spans = [
        (tasks[index].name, period * task_seconds, min((period + 1) * task_seconds, seconds))
        for period, index in enumerate(order)
    ]
    return Drive(t, x, y, label, tuple(span for span in spans if span[1] < span[2]))
