"""From a tracker's own times to the model's steps, through the camera stage that the unit runs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mercygen.backends import make_backend
from mercygen.errors import InputError
from mercygen.language.model import Model
from mercygen.language.tree import Unit
from mercygen.logs.options import MAX_STEPS
from mercygen.logs.timeline import period
from mercygen.logs.trace import CameraSamples, Flags, Indices, Labels, Reals, Recording, Trace
from mercygen.models.camera import MAX_CONFIDENCE, PARTS, QUEUE, STATUS_OFF_RATE
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE
from mercygen.project.models import load_camera
from mercygen.project.settings import Settings

SAME_RATE = 0.005  # clocks within this share of each other count as one rate
LEAST_SACCADE = 0.010  # seconds of saccade that make a step one
_WHOLE_RATE = 0.0015  # 29.97 Hz counts as 30
_OTHER_CAMERA = 0.1  # a log further from the configured rate is not of that camera
_FASTEST_CAMERA = 130  # a faster tracker is a laboratory's, and feeds no unit
EXACT = 1e-6  # seconds
_PIECE = 1 << 14  # samples whose calls fit the processor's cache
_STEP_COLUMNS = ("valid", "gaze_x", "gaze_y", "step_stamp", "taken")
_COLUMNS = (*_STEP_COLUMNS, "ready", "status", "ahead")

Columns = dict[str, NDArray[Any]]


class Steps(NamedTuple):
    """What the camera stage makes of one unbroken stretch of samples."""

    t: Reals
    x: Reals  # NaN where lost
    y: Reals
    source: Indices  # for each step, the newest sample that it needed
    places: Reals  # for each sample, where it lies among the steps: 2.5 is between the third and fourth
    off_rate: bool  # whether the camera left its rate, so that its stamps were followed


def resample(
    trace: Trace, rate: float, tolerance: float | None = None, settings: Settings | None = None
) -> list[Recording]:
    """The recordings of `trace` at `rate` steps per second, as a unit with these settings makes them.

    A recording that has this rate already keeps its values, one step to a row. Any other is interpolated
    linearly, across holes of up to twice `tolerance`, which is half a step unless given.
    """
    if not 1 <= rate <= 2000:
        raise InputError(f"The rate must be from 1 to 2,000 steps a second, not {rate}.")
    if trace.duration * rate > MAX_STEPS:
        raise InputError(
            f"{trace.name}: {trace.duration / 3600:,.0f} hours at {rate:g} Hz "
            f"are over the limit of {MAX_STEPS:,} steps."
        )
    settings = settings or Settings()
    camera = settings.camera | {"radians": trace.radians}
    if tolerance := tolerance or trace.tolerance:
        camera["bridge"] = 2 * tolerance
    # One prefix for all, so that the stage is built once.
    settings = Settings(dtype=settings.dtype, rate=rate, camera=camera)
    return [_resample(trace, name, settings) for name in trace.recordings]


def camera_rate(measured: float, samples: int, settings: Settings) -> float:
    """The rate to count frames at: the configured one, or else the round one nearest the log's."""
    given = settings.camera.get("rate")
    if (
        given is not None
        and abs(measured / float(load_camera(settings).parameters["rate"]) - 1) < _OTHER_CAMERA
    ):
        return float(given)
    for rate, share in ((settings.rate, SAME_RATE), (round(measured), _WHOLE_RATE)):
        if abs(rate / measured - 1) < share + min(1 / samples, 0.03):
            return float(rate)
    return round(measured, 2)


def resampling_notes(trace: Trace, recordings: list[Recording], settings: Settings) -> Iterator[str]:
    """What a user should know about the steps of this log."""
    given, own = settings.camera.get("rate"), camera_rate(trace.rate, len(trace.t), settings)
    if given is not None and own != given:
        yield f"taken at its own rate, since it is not the {given:g} Hz of [camera]"
    if given is None and settings.rate != own <= _FASTEST_CAMERA and not settings.camera.get("exact_stamps"):
        yield f"a unit needs [camera] rate = {own:g} to make the same steps"
    if trace.rate < 0.9 * settings.rate:
        yield f"slower than the model, so steps are interpolated (--rate {trace.rate:.3g} avoids that)"
    if (steps := sum(len(each.t) for each in recordings)) != len(trace.t):
        lost = sum(np.isnan(each.x).sum() for each in recordings) / steps
        if lost > 0.2 + 2 * trace.lost / len(trace.t):
            yield f"holes between its times lose {lost:.0%} of steps (--log-rate spaces rows evenly)"


def _resample(trace: Trace, name: str, settings: Settings) -> Recording:
    rows, rate = trace.recordings[name], settings.rate
    t, x, y = trace.t[rows], trace.x[rows], trace.y[rows]
    label = None if trace.label is None else trace.label[rows]
    measured = trace.rate
    if len(trace.recordings) > 1 and abs((own := 1 / period(np.diff(t))) / measured - 1) > 0.002 + 2 / len(t):
        measured = float(np.clip(own, 1, 20_000))
    counted = camera_rate(measured, len(t), settings)

    samples = CameraSamples(t, (x, y), (), counted)
    if trace.direction is not None:
        side, up, ahead = trace.direction[rows].T
        side = np.where(np.isnan(x), np.nan, side)
        samples = samples._replace(direction=(side, up, ahead))
        steps = run_stage(t, side, up, settings, counted, ahead)
    elif counted == rate and "bridge" not in settings.camera and np.abs(np.diff(t) - 1 / rate).max() < EXACT:
        # The stage would give these rows back, and so need not be loaded.
        return Recording(name, t, x, y, label, samples=samples)
    else:
        steps = run_stage(t, x, y, settings, counted)

    if label is not None and counted == rate and not steps.off_rate:
        places = np.rint(steps.places).astype(np.intp).clip(max=len(steps.t) - 1)
        label, labels = np.full(len(steps.t), NO_DECISION), label
        label[places] = labels
    elif label is not None:
        oscillation = np.zeros(len(t), bool) if trace.oscillation is None else trace.oscillation[rows]
        grid = np.arange(len(steps.t)) / rate
        label = label_steps(
            np.maximum.accumulate(steps.places) / rate, label, oscillation, grid, 1 / counted, rate
        )
    return Recording(name, steps.t, steps.x, steps.y, label, samples=samples)


def run_stage(
    t: Reals, x: Reals, y: Reals, settings: Settings, camera_rate: float, z: Reals | None = None
) -> Steps:
    """The steps for samples that came at the times `t`, with NaN where lost. With `z` they are directions."""
    model = load_camera(settings).with_parameters({"rate": camera_rate, "direction": z is not None})
    # The steps do not depend on the number of calls. Only a backlog that fills the queue needs more.
    repeats = 1
    while (played := _play(model, t, (x, y) if z is None else (x, y, z), repeats)) is None:
        repeats *= 4
    steps, places, off_rate = played

    source = np.maximum(steps["taken"].astype(np.intp) - 1, 0)
    gaze = []
    for given, made in ((x[source], steps["gaze_x"]), (y[source], steps["gaze_y"])):
        # A step that is a sample keeps the digits that float32 has no room for.
        with np.errstate(over="ignore"):
            values = np.where(made == given.astype(made.dtype), given, made)
        values[~steps["valid"]] = np.nan
        gaze.append(values)
    times = _step_times(float(t[0]), steps["step_stamp"], settings.rate)
    return Steps(times, gaze[0], gaze[1], source, places, off_rate or bool(model.parameters["exact_stamps"]))


def unit_calls(samples: CameraSamples, unit: Unit, takes_direction: bool) -> list[NDArray[Any]]:
    """The inputs of a folder's stage, on a unit whose task gets these samples and then a silence."""
    gaze = samples.angles
    if takes_direction:
        # Any gaze is a direction as a point on a plane ahead.
        gaze = samples.direction or (*gaze, np.ones(len(samples.t)))
    ticks_per_second = unit.rate * (1 if samples.rate >= unit.rate else 2)
    pieces = _calls(samples.t, gaze, unit.real.dtype, ticks_per_second, 2 * QUEUE, 1)
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def _play(
    model: Model, t: Reals, gaze: tuple[Reals, ...], repeats: int
) -> tuple[Columns, Reals, bool] | None:
    """The steps up to the last sample, the samples' places, and whether the camera left its rate."""
    unit, backend = model.unit, make_backend(model)
    columns = [each for each in (*unit.output.fields, *unit.state.fields) if each.name in _COLUMNS]
    rate, silence, bridge = (float(model.parameters[name]) for name in ("rate", "silence", "bridge"))
    ticks_per_second = max(2 * unit.rate, 50.0)
    after = int(3 * max(silence, bridge, 1.5 / rate) * ticks_per_second) + 2 * QUEUE * repeats
    parts: list[Columns] = []
    places = np.empty(len(t))
    taken = given = worst = 0
    for inputs in _calls(t, gaze, unit.real.dtype, ticks_per_second, after, repeats):
        calls = backend.run(inputs, columns)
        worst = max(worst, int(calls["status"].max()))
        ready = np.flatnonzero(calls["ready"])
        parts.append({name: calls[name][ready] for name in _STEP_COLUMNS})
        # A call takes one sample at most, and says how far that lies beyond the next step.
        steps = np.repeat(
            np.arange(given, given + len(ready) + 1.0), np.diff(np.r_[0, ready, len(inputs[0])])
        )
        steps += calls["ahead"] / np.float64(round(PARTS * rate))
        takes = np.r_[calls["taken"][0] > taken, calls["taken"][1:] > calls["taken"][:-1]]
        places[taken : calls["taken"][-1]] = steps[takes]
        taken, given = int(calls["taken"][-1]), given + len(ready)
    if taken < len(t) or given <= places[-1]:
        return None
    whole = {name: np.concatenate([part[name] for part in parts])[: int(places[-1]) + 1] for name in parts[0]}
    return whole, places, worst == STATUS_OFF_RATE


def _calls(
    t: Reals, gaze: tuple[Reals, ...], real: np.dtype[Any], ticks_per_second: float, after: int, repeats: int
) -> Iterator[list[NDArray[Any]]]:
    """The stage's inputs, piece by piece: the samples, with a task's ticks among them and `after` them.

    Each sample has `repeats` calls, of which the first hands it over.
    """
    tick, piece = 0, max(_PIECE // repeats, 1)
    for start in range(0, len(t), piece):
        rows = slice(start, start + piece)
        stamps = ((t[rows] - t[0]) * 1e6 + 0.5).astype(np.int64)
        if repeats > 1:
            stamps = stamps.repeat(repeats)
        end = int(stamps[-1] * ticks_per_second / 1e6) + (after if rows.stop >= len(t) else 0)
        ticks = (np.arange(tick, end) * (1e6 / ticks_per_second)).astype(np.int64)
        at_ticks = np.searchsorted(stamps, ticks, "right") + np.arange(len(ticks))
        tick = end

        fresh = np.ones(len(stamps) + len(ticks), bool)
        fresh[at_ticks] = False
        stamp, reals = np.empty(len(fresh), np.uint32), np.zeros((4, len(fresh)), real)
        stamp[fresh], stamp[at_ticks] = stamps.astype(np.uint32), ticks
        if repeats > 1:
            fresh[fresh.copy()] = np.arange(len(stamps)) % repeats == 0
        reals[-1] = MAX_CONFIDENCE  # the log's rules have lost their samples already
        with np.errstate(over="ignore"):
            for column, values in zip(reals, gaze, strict=False):
                column[fresh] = values[rows].astype(real)
        yield [stamp, fresh, *reals]


def _step_times(start: float, stamps: NDArray[np.uint32], rate: float) -> Reals:
    """Evenly spaced from the first sample, unless the camera's clock strays from that by half a step."""
    even = np.arange(len(stamps)) / rate
    t = np.cumsum(np.diff(stamps, prepend=np.uint32(0)).view(np.int32), dtype=np.int64) / 1e6
    if np.abs(t - even).max() > 0.5 / rate:
        # A frame that comes sooner shows that those before it were late.
        least = even * (1 - 2 * SAME_RATE)
        even = np.minimum.accumulate((t - least)[::-1])[::-1] + least
    return np.round(start + even, 9)


def label_steps(t: Reals, label: Labels, oscillation: Flags, steps: Reals, own: float, rate: float) -> Labels:
    """A label, of a sample or of a step, describes the interval that ends there."""
    covered = np.r_[0.0, np.diff(t)]
    covered[covered > 2.5 * own] = 0.0

    def time_in(flags: Flags) -> Reals:
        so_far: Reals = np.interp(steps, t, np.cumsum(covered * flags))
        return np.ediff1d(so_far, to_begin=0.0)

    undefined = time_in((label == NO_DECISION) & ~oscillation) > EXACT
    saccade = time_in(label == SACCADE) >= min(LEAST_SACCADE, 0.5 / rate) - EXACT
    fixation = time_in(label == FIXATION) >= 1 / rate - EXACT
    return np.select([saccade & ~undefined, fixation], [SACCADE, FIXATION]).astype(np.uint8)
