"""What a classifier made of a recording, in pictures whose size does not depend on its length."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from mercygen.backends.base import Array
from mercygen.classifier import Classifier, Result
from mercygen.logs import Recording
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE, STATUSES
from mercygen.report.gaze_columns import plain_columns
from mercygen.report.page import Block, Page, Picture, Section, Table
from mercygen.report.plots import BLUE, GREEN, GREY, INK, PURPLE, VERMILION, figure, picture

CLOSE_UP_STEPS = 250
BINS = 600  # across the page
MAX_PLOTTED = 6  # recordings on one page, which keeps it under 5 MB
_CLASSES = (("fixation", FIXATION, BLUE), ("saccade", SACCADE, VERMILION))


def gaze_sections(recordings: Iterable[Recording], classifier: Classifier) -> list[Section]:
    """A table of all the recordings, and pictures of the first few."""
    rows = []
    sections: list[Section] = []
    for recording in recordings:
        result = Result(plain_columns(classifier.run(recording.by_name(), details=True)))
        events = classifier.events(recording.x, recording.y, result.label)
        rows.append(_summary(recording, result, events, classifier.settings.rate))
        if len(sections) < MAX_PLOTTED and result.label.any() and "threshold" in result.columns:
            sections.append(Section(recording.name, _pictures(recording, result, events)))
    header = [
        "Recording",
        "Duration",
        "Fixation",
        "Saccade",
        "No decision",
        "Fixations",
        "Median fixation",
        "Status not ok",
    ]
    caption = "Shares of the steps."
    if len(rows) > MAX_PLOTTED:
        caption += f" The first {MAX_PLOTTED} recordings are drawn below."
    return [Section("Gaze", [Table(header, rows, caption)]), *sections]


def gaze_page(
    verdict: str, recordings: Iterable[Recording], classifier: Classifier, notes: Iterable[str] = ()
) -> Page:
    """`notes` say what was read."""
    sections = gaze_sections(recordings, classifier)
    if said := list(notes):
        sections.append(Section("What was read", said))
    return Page("Fixations and saccades", verdict, None, sections)


def _summary(recording: Recording, result: Result, events: Mapping[str, Array], rate: float) -> list[str]:
    steps = max(len(result.label), 1)
    durations = events["duration"][events["kind"] == FIXATION]
    counts = (
        np.bincount(result.status, minlength=len(STATUSES))
        if result.status is not None
        else [0] * len(STATUSES)
    )
    doubts = [
        f"{count / steps:.1%} {name[7:].lower().replace('_', ' ')}"
        for name, count in zip(STATUSES[1:], counts[1:], strict=False)
        if count
    ]
    return [
        recording.name,
        f"{len(result.label) / rate:,.1f} s",
        *(
            f"{np.count_nonzero(result.label == label) / steps:.1%}"
            for label in (FIXATION, SACCADE, NO_DECISION)
        ),
        f"{len(durations):,}",
        f"{1000 * np.median(durations):.0f} ms" if len(durations) else "",
        ", ".join(doubts),
    ]


def _pictures(recording: Recording, result: Result, events: Mapping[str, Array]) -> list[Block]:
    with np.errstate(all="ignore"):
        moves = np.hypot(np.diff(recording.x, prepend=np.nan), np.diff(recording.y, prepend=np.nan))
    speed = result.columns.get("speed", moves).astype(float)
    speed[result.label == NO_DECISION] = np.nan
    # The stretch with the most decisions, and of those the latest, when the classifier has settled.
    decided = np.r_[0, np.cumsum(result.label != NO_DECISION)]
    width = min(CLOSE_UP_STEPS, len(speed))
    stop = len(speed) - int((decided[width:] - decided[:-width])[::-1].argmax())
    window = slice(stop - width, stop)
    pictures = [
        _close_up(recording, result, speed, window),
        _mixture_and_path(recording, result, events, speed, window),
    ]
    return [_overview(recording, result, speed, window), *pictures] if width < len(speed) else list(pictures)


def _overview(recording: Recording, result: Result, speed: Array, window: slice) -> Picture:
    starts = np.unique(np.arange(BINS) * len(speed) // BINS)
    times = recording.t[starts] - recording.t[0]
    scale, unit = (60.0, "min") if times[-1] > 600 else (1.0, "s")

    def envelope(axes: Axes, values: Array, colour: str, label: str, alpha: float) -> None:
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        axes.fill_between(
            times / scale, low, high, step="post", color=colour, alpha=alpha, linewidth=0.8, label=label
        )

    with figure(4.2) as drawn:
        gaze, speeds, shares = drawn.subplots(3, 1, sharex=True, height_ratios=[3, 3, 1])
        envelope(gaze, recording.x, GREEN, "x", 0.7)
        envelope(gaze, recording.y, PURPLE, "y", 0.7)
        gaze.set(ylabel="gaze", ylim=_inner_range(np.r_[recording.x, recording.y]))
        floor = _speed_axis(speeds, speed, result.threshold)
        for name, label, colour in _CLASSES:
            envelope(
                speeds, np.where(result.label == label, np.maximum(speed, floor), np.nan), colour, name, 0.5
            )
        counts = np.diff(starts, append=len(speed))
        speeds.plot(
            times / scale,
            np.add.reduceat(result.threshold, starts, dtype=float) / counts,
            color=INK,
            linewidth=0.9,
            label="threshold",
        )
        parts = [
            np.add.reduceat(result.label == label, starts, dtype=int) / counts
            for label in (FIXATION, SACCADE, NO_DECISION)
        ]
        shares.stackplot(times / scale, parts, colors=[BLUE, VERMILION, GREY], step="post", linewidth=0)
        shares.set(
            ylabel="share", xlabel=f"time ({unit})", xlim=(0, times[-1] / scale), ylim=(0, 1), yticks=[]
        )
        gaze.axvspan(
            *(recording.t[window][[0, -1]] - recording.t[0]) / scale, color=GREY, alpha=0.5, zorder=0
        )
        drawn.legend(loc="outside upper right", ncols=5)
        return picture(
            drawn,
            "The whole recording: the range of gaze and speed, and the share of each label, "
            "grey for no decision. The shaded stretch follows.",
        )


def _close_up(recording: Recording, result: Result, speed: Array, window: slice) -> Picture:
    times, labels = recording.t[window] - recording.t[0], result.label[window]
    with figure(3.6) as drawn:
        gaze, speeds = drawn.subplots(2, 1, sharex=True)
        gaze.plot(times, recording.x[window], color=GREEN, label="x")
        gaze.plot(times, recording.y[window], color=PURPLE, label="y")
        gaze.set(ylabel="gaze", ylim=_inner_range(np.r_[recording.x[window], recording.y[window]]))
        floor = _speed_axis(speeds, speed[window], result.threshold[window])
        for name, label, colour in _CLASSES:
            chosen = labels == label
            speeds.plot(
                times[chosen],
                np.maximum(speed[window][chosen], floor),
                ".",
                color=colour,
                label=name,
                clip_on=False,
            )
        speeds.step(times, result.threshold[window], where="mid", color=INK, linewidth=0.9, label="threshold")
        speeds.set_xlabel("time (s)")
        drawn.legend(loc="outside upper right", ncols=5)
        return picture(
            drawn, "Each step's speed against the threshold. Speeds of zero lie on the bottom edge."
        )


def _mixture_and_path(
    recording: Recording, result: Result, events: Mapping[str, Array], speed: Array, window: slice
) -> Picture:
    with figure(3.4) as drawn:
        mixture, path = drawn.subplots(1, 2)
        _densities(mixture, result, speed, window)
        x, y = recording.x[window], recording.y[window]
        path.plot(x, y, ".-", color=GREY, linewidth=0.7, markersize=2, zorder=1)
        inside = (
            (events["kind"] == FIXATION) & (events["onset"] >= window.start) & (events["onset"] < window.stop)
        )
        centres = np.column_stack([events["x"][inside], events["y"][inside]])
        path.scatter(
            *centres.T,
            s=np.minimum(400 * events["duration"][inside], 1200),
            color=BLUE,
            alpha=0.35,
            linewidth=0,
        )
        sizes = 2 * events["spread"][inside]
        path.add_collection(
            EllipseCollection(
                sizes,
                sizes,
                0,
                units="xy",
                offsets=centres,
                offset_transform=path.transData,
                facecolors="none",
                edgecolors=BLUE,
            )
        )
        for number, centre in enumerate(centres[:40], start=1):
            path.annotate(str(number), centre, fontsize=7, xytext=(4, 4), textcoords="offset points")
        path.set(xlabel="x", ylabel="y", xlim=_inner_range(x), ylim=_inner_range(y))
        return picture(
            drawn,
            "Left: the speeds of that stretch, with the model's weighted densities and its median threshold. "
            "Right: its scan path. A disc's area is a fixation's duration; a ring's radius is its spread.",
        )


def _densities(axes: Axes, result: Result, speed: Array, window: slice) -> None:
    low, high = _speed_range(speed[window], result.threshold[window])
    edges = np.geomspace(low, high, 40)
    speeds, labels = np.clip(speed[window], low, high), result.label[window]
    decided = np.count_nonzero(labels)
    grid = np.geomspace(low, high, 400)
    tallest = 0.0
    for name, label, colour in _CLASSES:
        shares = np.histogram(speeds[labels == label], edges)[0] / decided
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.35, label=name)
        tallest = max(tallest, shares.max())
        if all(f"{name}_{part}" in result.columns for part in ("mean", "variance", "weight")):
            mean, variance, weight = (
                float(result.columns[f"{name}_{part}"][window.stop - 1])
                for part in ("mean", "variance", "weight")
            )
            with np.errstate(all="ignore"):
                density = (
                    weight * np.exp(-0.5 * (grid - mean) ** 2 / variance) / np.sqrt(2 * np.pi * variance)
                )
            axes.plot(
                grid, density * grid * np.log(edges[1] / edges[0]), color=colour
            )  # per bin of the log axis
    axes.axvline(float(np.median(result.threshold[window])), color=INK, linewidth=0.9, label="threshold")
    axes.set(
        xscale="log", xlabel="speed (gaze/step)", ylabel="share", xlim=(low, high), ylim=(0, 1.6 * tallest)
    )
    axes.legend()


def _speed_axis(axes: Axes, speed: Array, threshold: Array) -> float:
    low, high = _speed_range(speed, threshold)
    axes.set(yscale="log", ylim=(low, high), ylabel="speed (gaze/step)")
    return low


def _speed_range(speed: Array, threshold: Array) -> tuple[float, float]:
    """Around the threshold, without letting zeros or a wild outlier flatten the rest."""
    usable = threshold[np.isfinite(speed) & np.isfinite(threshold) & (threshold > 0)]
    middle = float(np.median(usable)) if len(usable) else 1.0
    fastest = float(np.max(speed, where=np.isfinite(speed), initial=middle))
    return middle / 100, 2 * min(fastest, 1000 * middle)


def _inner_range(values: Array) -> tuple[Any, Any]:
    """All the values, unless a few lie far from the others."""
    finite = values[np.abs(values) < 1e30]
    if not len(finite):
        return 0.0, 1.0
    lowest, low, high, highest = np.percentile(finite, [0, 2, 98, 100])
    low, high = max(lowest, low - (high - low)), min(highest, high + (high - low))
    margin = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
    return low - margin, high + margin
