"""Section 4.2 of the MERCY paper on a user's drives: how gaze differs by group and by task."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.analysis.bmm.mixture import Mixture, Reals, speeds
from mercygen.analysis.measures import UNITS, event_measures
from mercygen.analysis.scoring import require_gaze
from mercygen.analysis.statistics import Comparison, compare_groups, holm, inner_mean, normality
from mercygen.analysis.study_table import Drive, name_key
from mercygen.classifier import Classifier, Result
from mercygen.errors import InputError, unknown
from mercygen.logs import Recording, load_recordings
from mercygen.models.labels import NO_DECISION, STATUS_OK
from mercygen.project.settings import Settings
from mercygen.report.gaze_columns import plain_columns

STATISTICS: dict[str, Callable[[Reals], float]] = {
    "mean": np.mean,
    "median": np.median,
    "variance": np.var,
    "minimum": np.min,
    "maximum": np.max,
}
MIN_SECONDS = 10.0  # of classified gaze for a subject: one of the paper's windows
MAX_GROUPS = 20
MAX_TASKS = 50
CURVE_POINTS = 400
_BATCH = 8  # subjects that are classified side by side

Loader = Callable[[Drive], list[Recording]]
Columns = dict[str, Reals]
Summary = dict[str, dict[str, float]]  # parameter -> statistic -> value


@dataclass(frozen=True)
class Subject:
    """Thresholds are means over the inner 95% of the subject's steps."""

    name: str
    group: str
    seconds: float
    threshold: float
    task_thresholds: dict[str, float]
    parameters: Summary
    measures: dict[str, float]
    task_measures: dict[str, dict[str, float]]  # by task, then by measure


@dataclass(frozen=True)
class Group:
    name: str
    thresholds: list[float]  # one for each subject
    parameters: Summary  # averaged over the subjects
    ks_statistic: float
    ks_p: float


@dataclass(frozen=True)
class Curve:
    """The threshold through one drive, averaged over equal spans of time."""

    group: str
    t: Reals
    threshold: Reals


@dataclass(frozen=True)
class Measure:
    """One figure of the events. Each list has a value for each subject who has such events."""

    unit: str
    groups: dict[str, list[float]]
    tasks: dict[str, list[float]]
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Study:
    subjects: list[Subject]
    groups: list[Group]
    tasks: dict[str, list[float]]  # a threshold for each subject who did the task
    comparisons: list[Comparison]
    curves: list[Curve]
    measures: dict[str, Measure]


def study(
    drives: Sequence[Drive],
    settings: Settings,
    only_tasks: Iterable[str] = (),
    *,
    load: Loader | None = None,
    progress: Callable[[str, float, float], None] = lambda doing, done, total: None,
) -> Study:
    """Classify every drive from a cold start. With `only_tasks`, steps outside those are not counted.

    `load` gives a drive's samples, if they are not to be read from its log.
    """
    tasks = list(dict.fromkeys(interval.task for drive in drives for interval in drive.intervals))
    chosen = _chosen_tasks(only_tasks, tasks)
    counted = [d for d in drives if not chosen or any(interval.task in chosen for interval in d.intervals)]
    _check_design(drives, counted, tasks)
    require_gaze(settings, "study")
    classifier = Classifier(settings)

    subjects, curves = [], []
    read = load or (lambda drive: load_recordings(drive.log, settings)[1])
    for own in _classified(counted, classifier, read):
        steps, events = zip(*(_counted(*each, classifier, tasks, chosen) for each in own), strict=True)
        subjects.append(_subject(own[0][0], _joined(steps), _joined(events), tasks, settings.rate))
        curves += [_curve(subjects[-1].group, each) for each in steps if len(each["t"])]
        progress("Classifying", len(curves), len(counted))

    groups = [_group(name, subjects) for name in dict.fromkeys(subject.group for subject in subjects)]
    by_task = {
        task: [s.task_thresholds[task] for s in subjects if task in s.task_thresholds] for task in tasks
    }
    comparisons = compare_groups({group.name: np.array(group.thresholds) for group in groups})
    by_task = {task: each for task, each in by_task.items() if each}
    return Study(subjects, groups, by_task, comparisons, curves, _measures(subjects, list(by_task)))


def _chosen_tasks(names: Iterable[str], tasks: Sequence[str]) -> list[str]:
    known = {name_key(task): task for task in tasks}
    chosen = []
    for name in names:
        if name_key(name) not in known:
            raise unknown("task", name, tasks)
        chosen.append(known[name_key(name)])
    return chosen


def _check_design(drives: Sequence[Drive], counted: Sequence[Drive], tasks: Sequence[str]) -> None:
    sizes = Counter(group for _, group in {(drive.subject, drive.group) for drive in counted})
    groups = list(dict.fromkeys(drive.group for drive in drives))
    if len(groups) > MAX_GROUPS or len(tasks) > MAX_TASKS:
        raise InputError(
            f"There are {len(groups)} groups and {len(tasks)} tasks. "
            f"The limits are {MAX_GROUPS} and {MAX_TASKS}."
        )
    for group in groups:
        if sizes[group] < 2 <= len(groups):
            raise InputError(
                f"Too little data: each group needs 2 subjects, and {group!r} has {sizes[group]}"
                + ("." if len(counted) == len(drives) else " with the chosen tasks.")
            )


def _classified(
    drives: Sequence[Drive], classifier: Classifier, load: Loader
) -> Iterator[list[tuple[Drive, list[Recording], list[Result]]]]:
    """One subject's drives at a time. Only a few subjects' samples are ever in memory."""
    by_subject: dict[str, list[Drive]] = {}
    for drive in drives:
        by_subject.setdefault(drive.subject, []).append(drive)
    waiting = iter(by_subject.values())
    while batch := [[(drive, load(drive)) for drive in own] for own in islice(waiting, _BATCH)]:
        gaze = [part.by_name() for own in batch for _, parts in own for part in parts]
        results = iter(classifier.classify_many(gaze, details=True))
        for own in batch:
            yield [(drive, parts, list(islice(results, len(parts)))) for drive, parts in own]


def _joined(parts: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def _counted(
    drive: Drive,
    parts: list[Recording],
    results: list[Result],
    classifier: Classifier,
    tasks: list[str],
    chosen: list[str],
) -> tuple[Columns, Columns]:
    """The steps that count, with their time, task, threshold and mixture, and the events that begin there."""
    moves = np.concatenate([speeds(part.x, part.y) for part in parts])
    if (moves == 0).any() and not (moves > 0).any():
        raise InputError(f"{drive.log}: The gaze is constant: it never moves. Check that x and y are gaze.")
    columns = _joined([plain_columns(each) for each in results])
    if not {"threshold", *Mixture._fields} <= set(columns):
        raise InputError(
            "A study follows the mixture, and this model has none. Use mercy, mercy-2016 or bmm."
        )
    t = np.concatenate([part.t for part in parts]) - parts[0].t[0]
    task = _task_numbers(drive, t, tasks)
    counts = (columns["label"] != NO_DECISION) & (columns.get("status", STATUS_OK) == STATUS_OK)
    if chosen:
        counts &= np.isin(task, [tasks.index(name) for name in chosen])
    kept = {"t": t, "task": task} | {name: columns[name] for name in ("threshold", *Mixture._fields)}

    found = [classifier.events(part.x, part.y, each.label) for part, each in zip(parts, results, strict=True)]
    starts = np.cumsum([0, *(len(part.t) for part in parts[:-1])])
    first_move = np.concatenate(
        [start + each["onset"] + 1 for start, each in zip(starts, found, strict=True)]
    )
    events = _joined(found) | {"task": task[first_move]}
    return _where(kept, counts), _where(events, counts[first_move])


def _where(columns: Mapping[str, NDArray[Any]], chosen: NDArray[np.bool_]) -> Columns:
    return {name: values[chosen].astype(float) for name, values in columns.items()}


def _task_numbers(drive: Drive, t: Reals, tasks: list[str]) -> Reals:
    """Each step's place in `tasks`, or -1."""
    numbers = np.full(len(t), -1.0)
    if drive.intervals and (np.diff(t) <= 0).any():
        raise InputError(f"{drive.log}: Its clock starts again, so task times are ambiguous. Split the log.")
    for start, end, task in drive.intervals:
        if start > t[-1]:
            raise InputError(
                f"{drive.log}: {task!r} starts at {start:g} s, but the log lasts {t[-1]:g} s. "
                "Times are seconds from its first sample."
            )
        numbers[slice(*np.searchsorted(t, [start - 1e-6, end - 1e-6]))] = tasks.index(task)
    return numbers


def _subject(drive: Drive, steps: Columns, events: Columns, tasks: list[str], rate: float) -> Subject:
    threshold, seconds = steps["threshold"], len(steps["t"]) / rate
    if seconds < MIN_SECONDS:
        raise InputError(
            f"Too little data: subject {drive.subject!r} has {seconds:.1f} s of classified gaze, "
            f"and {MIN_SECONDS:g} s are needed. Leave that subject out."
        )
    by_task = {task: threshold[steps["task"] == number] for number, task in enumerate(tasks)}
    task_thresholds = {task: inner_mean(values) for task, values in by_task.items() if len(values)}
    parameters = {
        name: {statistic: float(of(steps[name])) for statistic, of in STATISTICS.items()}
        for name in Mixture._fields
    }
    task_measures = {
        task: event_measures(_where(events, events["task"] == number), len(values) / rate)
        for number, (task, values) in enumerate(by_task.items())
        if len(values)
    }
    return Subject(
        drive.subject,
        drive.group,
        seconds,
        inner_mean(threshold),
        task_thresholds,
        parameters,
        event_measures(events, seconds),
        task_measures,
    )


def _measures(subjects: Sequence[Subject], tasks: Sequence[str]) -> dict[str, Measure]:
    groups: dict[str, list[dict[str, float]]] = {}
    for subject in subjects:
        groups.setdefault(subject.group, []).append(subject.measures)
    by_task = {task: [s.task_measures[task] for s in subjects if task in s.task_measures] for task in tasks}

    def values(measure: str, rows: Mapping[str, list[dict[str, float]]]) -> dict[str, list[float]]:
        return {name: [row[measure] for row in own if not isnan(row[measure])] for name, own in rows.items()}

    pairs = {
        measure: compare_groups(
            {name: np.array(own) for name, own in values(measure, groups).items() if len(own) > 1}
        )
        for measure in UNITS
    }
    # Five measures give five chances of a false finding, so they share one correction.
    adjusted = iter(holm([pair for own in pairs.values() for pair in own]))
    return {
        measure: Measure(
            unit,
            values(measure, groups),
            values(measure, by_task),
            list(islice(adjusted, len(pairs[measure]))),
        )
        for measure, unit in UNITS.items()
    }


def _curve(group: str, steps: Columns) -> Curve:
    counts, edges = np.histogram(steps["t"], min(CURVE_POINTS, len(steps["t"]) // 10 + 1))
    sums, _ = np.histogram(steps["t"], len(counts), weights=steps["threshold"])
    return Curve(group, (edges[:-1] + edges[1:]) / 2, sums / np.where(counts, counts, np.nan))


def _group(name: str, subjects: Sequence[Subject]) -> Group:
    members = [subject for subject in subjects if subject.group == name]
    thresholds = [member.threshold for member in members]
    parameters = {
        parameter: {
            each: float(np.mean([m.parameters[parameter][each] for m in members])) for each in STATISTICS
        }
        for parameter in Mixture._fields
    }
    return Group(name, thresholds, parameters, *normality(np.array(thresholds)))
