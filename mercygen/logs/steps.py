"""A log on the model's steps: gaze is resampled, and every other input is held."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mercygen.errors import InputError
from mercygen.language.tree import Field, Unit
from mercygen.logs.options import MAX_STEPS
from mercygen.logs.reading import read_log
from mercygen.logs.resampling import EXACT, SAME_RATE, resample, resampling_notes
from mercygen.logs.trace import Reals, Recording, Signal, Trace
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

_LONG_HOLD = 10  # times a signal's usual spacing, and at least a second


def load_recordings(
    path: Path | str, settings: Settings, unit: Unit | None = None, also: Iterable[str] = ()
) -> tuple[Trace, list[Recording]]:
    """A log as it was read, and its recordings on the steps of `unit`, by default the settings' model.

    `also` names further columns or signals for `Trace.signals`.
    """
    if unit is None and settings.model is not None:  # the built-in algorithms take gaze alone
        unit = load_model(settings).unit
    trace = read_log(path, settings, inputs=None if unit is None else unit.inputs, also=also)
    notes = list(trace.notes)
    if trace.has_gaze:
        recordings = resample(trace, settings.rate, settings=settings)
        notes += resampling_notes(trace, recordings, settings)
    else:
        recordings = _grids(trace, settings.rate)
    read = trace.signals.get(recordings[0].name, {})
    if unit is not None and (others := [each for each in unit.inputs if each.name in read]):
        recordings = _with_held(trace, recordings, others, settings, notes)
    return replace(trace, notes=tuple(notes)), recordings


def _grids(trace: Trace, rate: float) -> list[Recording]:
    """Steps from each recording's first row to its last. Rows at the model's rate are the steps."""
    if trace.duration * rate > MAX_STEPS:
        raise InputError(f"{trace.name} spans over the limit of {MAX_STEPS:,} steps at {rate:g} Hz.")
    recordings = []
    for name, rows in trace.recordings.items():
        t = trace.t[rows]
        if not (_keeps_pace(trace, rate) and np.diff(t).max() * rate < 1.75):
            t = np.round(t[0] + np.arange(int((t[-1] - t[0] + EXACT) * rate) + 1) / rate, 9)
        recordings.append(Recording.of(name, t, {}))
    return recordings


def _keeps_pace(trace: Trace, rate: float) -> bool:
    return abs(trace.rate / rate - 1) < SAME_RATE


def _with_held(
    trace: Trace, recordings: list[Recording], inputs: Sequence[Field], settings: Settings, notes: list[str]
) -> list[Recording]:
    held: list[dict[str, Reals]] = [{} for _ in recordings]
    for taker in inputs:
        counts: Counter[str] = Counter()
        rest, timeout = _rest(taker, settings, trace.is_from_bus)
        for recording, values in zip(recordings, held, strict=True):
            signal = trace.signals[recording.name][taker.name]
            rows = trace.t[trace.recordings[recording.name]]
            steps = recording.t
            if _keeps_pace(trace, settings.rate) and np.array_equal(signal.t, rows):
                steps = _onto_rows(steps, rows, settings.rate)
            values[taker.name] = _hold(signal, steps, rest, timeout, counts)
            counts["steps"] += len(steps)
            counts["outside"] += int(np.sum(~np.asarray(taker.allows(values[taker.name]))))
        if counts["early"] == counts["steps"]:
            source = trace.columns[taker.name]
            raise InputError(f"{trace.name}: {source!r} has no value for the input {taker.name} at any step.")
        if counts["early"]:
            notes.append(f"{taker.name} is {rest:g} for {counts['early']:,} steps before its first value")
        if counts["expired"]:
            notes.append(f"{taker.name} is {rest:g} for {counts['expired']:,} steps after it timed out")
        if counts["stale"]:
            notes.append(f"{taker.name} is held through a silence for {counts['stale']:,} steps")
        if counts["outside"]:
            notes.append(f"{taker.name} is outside the model's range in {counts['outside']:,} steps")
        if signal.unit and taker.unit and _spelling(signal.unit) != _spelling(taker.unit):
            notes.append(f"{taker.name} is in {signal.unit}, but the model takes {taker.unit}")
    return [replace(recording, signals=values) for recording, values in zip(recordings, held, strict=True)]


def _rest(taker: Field, settings: Settings, is_from_bus: bool) -> tuple[float, float]:
    """An input while it has no value, as on a unit, and the seconds after which a value expires."""
    rest = 0.0 if taker.range is None else float(min(max(0, taker.range[0]), taker.range[1]))
    if settings.bus is None or taker.name not in settings.bus.inputs:
        return rest, np.inf
    entry = settings.bus.signal_of(taker.name)
    timeout = (entry.timeout_ms or np.inf) / 1000
    if is_from_bus:  # a table's rows say nothing of how often the unit gets a frame
        from mercygen.wire.bus import timeout_of

        timeout = timeout_of(settings.bus, taker.name)
    return rest if entry.fallback is None else entry.fallback, timeout


def _onto_rows(steps: Reals, rows: Reals, rate: float) -> Reals:
    """A row at the model's rate is one step, so jitter in its time must not part its cells."""
    if len(steps) == len(rows):
        return rows
    nearest = rows[np.searchsorted(rows, steps - 0.5 / rate).clip(max=len(rows) - 1)]
    return np.where(np.abs(nearest - steps) < 0.5 / rate, nearest, steps)


def _hold(signal: Signal, steps: Reals, rest: float, timeout: float, counts: Counter[str]) -> Reals:
    """The last value that was available at each step."""
    known = ~np.isnan(signal.values)
    t = signal.t[known]
    latest = np.searchsorted(t, steps + EXACT, "right")
    age = steps - np.r_[np.inf, t][latest]
    expired = age > timeout + EXACT
    longest = max(1.0, _LONG_HOLD * float(np.median(np.diff(t)))) if len(t) > 1 else np.inf
    counts["early"] += int(np.count_nonzero(latest == 0))
    counts["expired"] += int(np.count_nonzero(expired))
    counts["stale"] += int(np.count_nonzero((age > longest) & ~expired))
    values: Reals = np.r_[rest, signal.values[known]][np.where(expired, 0, latest)]
    return values


def _spelling(unit: str) -> str:
    return re.sub(r"[\W_]", "", unit.lower().replace("°", "deg").replace("kph", "kmh"))
