"""Judgements, entered into a replay's result: counts, latency, what was compared, and the table of steps."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from mercygen.backends.base import Array
from mercygen.hil_harness.bus.alignment import Alignment
from mercygen.hil_harness.bus.expectation import Bounds
from mercygen.hil_harness.bus.gaze import OtherRate
from mercygen.hil_harness.bus.judge import Judgement
from mercygen.hil_harness.bus.running import Running
from mercygen.hil_harness.bus.streams import Fit, Stream
from mercygen.hil_harness.device import Observed
from mercygen.hil_harness.result import Replay, WrongAnswer
from mercygen.language.scalars import BOOL
from mercygen.logs.trace import Flags, Indices, Reals
from mercygen.report.page import Section, Table
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_fields import BusOutput

_MOST_PAGES = 32  # frames of a multiplexed message that may pass without one of its outputs
_OFTEN = 20  # frames in which a value is due, before its absence counts
_KINDS = {"exact": "To its resolution", "bounded": "Between bounds", "not_compared": "Not compared"}


class Findings:
    def __init__(self, result: Replay, layout: BusLayout, haste: float, shows_the_camera: bool) -> None:
        """`haste` is how much quicker than real time the captures' clock runs.

        With `shows_the_camera`, the captures decide what rate the unit's camera has.
        """
        self._shows_the_camera = shows_the_camera
        self._result, self._layout, self._haste = result, layout, haste
        self._latencies: list[Reals] = []
        self._steps = {each.field.name: Counter(dict.fromkeys(_KINDS, 0)) for each in layout.outputs}
        self._was_running = False
        self._varies = False

    def enter(self, found: Judgement) -> None:
        result, fit = self._result, found.fit
        answered = np.ones(len(fit.bounds.value), np.bool_)
        compared, outputs = ~answered, {}
        for column, held, is_own in fit.said():
            output = self._layout.outputs[column]
            outputs[output.field.name] = _typed(output, held)
            answered &= ~np.isnan(held)
            compared |= self._count_compared(output, fit.bounds, column, is_own)
        for stream, alignment in fit.pairs:
            self._latencies.append(alignment.latencies * 1000 / self._haste)
            for output, column, raw in zip(stream.outputs, stream.columns, stream.raw.T, strict=True):
                result.problems += _absences(
                    output, raw[: len(alignment.t)], alignment, fit.bounds.value[:, column]
                )
        answered[self._count_faults(fit)] = False
        if found.running:
            self._note_running(found.running)
        if found.other_rate:
            self._enter_other_rate(found.other_rate)
        self._varies |= bool((np.ptp(fit.bounds.value, axis=0) > 0).any())
        result.notes += [each for each in found.notes if each not in result.notes]
        result.observed.append(Observed(result.steps, fit.bounds.plan.inputs, outputs, answered))
        result.steps += len(answered)
        result.compared += int(compared.sum())
        result.reference = found.reference

    def _count_faults(self, fit: Fit) -> Indices:
        """Gives the steps that have no answer in time."""
        result, first = self._result, self._result.steps
        jumps = [self._check_protection(stream, alignment, first) for stream, alignment in fit.pairs]
        missing = _union([*jumps, *(each.missing_steps for _, each in fit.pairs)])
        wrong = _union(each.wrong_steps for _, each in fit.pairs)
        late = _union(each.late_steps for _, each in fit.pairs)
        result.count("mismatches", first + wrong)
        result.count("late", first + late)
        result.count("missing", first + missing)
        if result.local:
            result.count_slow(late, [])
        if len(wrong) and result.first_mismatch is None:
            result.first_mismatch = _wrong_answer(fit, int(wrong[0]), first)
        # A late answer looks like a timer that is too long, so it must not meet a requirement.
        return missing if result.allowed("late") is None else np.union1d(missing, late)

    def _enter_other_rate(self, rates: OtherRate) -> None:
        """Off its rate, the stage gives other steps than the desk, however well the unit runs it."""
        text = (
            f"The camera sends at {rates.sent:g} Hz, but the unit expects {rates.counted:g} Hz, "
            "so its steps are not those of classify."
        )
        remedy = f"rate = {rates.sent:g} in [camera], and generate again."
        if not self._shows_the_camera:
            self._result.not_checked["The camera's stated rate"] = (
                f"{text} If this log is from the unit's camera, set {remedy}"
            )
        elif (problem := f"{text} Set {remedy}") not in self._result.problems:
            self._result.problems.append(problem)

    def _note_running(self, running: Running) -> None:
        self._was_running = True
        self._result.not_checked["Small errors of a running unit"] = (
            "The unit did not start in the model's initial state, so it was taken as already running. "
            f"From {running.first / self._layout.model.unit.rate:.1f} s on, it was compared with the model "
            "started from the states that fit its answers. Another state can hide a small error."
        )

    def conclude(self) -> None:
        result, budget = self._result, self._layout.latency * 1000
        latencies = np.concatenate([[], *self._latencies])
        figures = [float(each(latencies)) if len(latencies) else None for each in (np.min, np.median, np.max)]
        least, median, most = (None if each is None else round(each, 3) for each in figures)
        result.details |= {
            "latency_ms": median,
            "latency": {"min_ms": least, "median_ms": median, "max_ms": most, "budget_ms": budget},
            "already_running": self._was_running,
            "outputs": self._steps,
        }
        if unmapped := [
            each.name for each in self._layout.model.unit.output.fields if each.name not in self._steps
        ]:
            result.not_checked["Outputs that are not on the bus"] = f"They are: {', '.join(unmapped)}."
        if result.steps and not self._varies:
            result.not_checked["A stuck unit"] = (
                "No output of the model changes on a log that was played, so a stuck unit would pass it too."
            )
        if most is not None:
            result.remarks["late"] = (
                f"The latency is {median:.0f} ms, and up to {most:.0f} ms, with {budget:g} ms allowed."
            )
        result.comparison = self._comparison(median)
        if result.steps:
            result.sections.append(self._section(least, median, most))

    def _comparison(self, latency: float | None) -> str:
        text = "with each output within its signal's resolution"
        text += "" if latency is None else f" after {latency:.0f} ms"
        if self._was_running:
            text += f", in the {self._result.compared:,} steps that could be compared of a running unit"
        if bounded := max(each["bounded"] for each in self._steps.values()):
            unknown = "past" if self._was_running else "timing"
            text += f" ({bounded:,} steps only between the bounds that its unknown {unknown} allows)"
        return text

    def _section(self, *latency: float | None) -> Section:
        rows = [
            (
                each.field.name,
                each.signal.name,
                *(f"{self._steps[each.field.name][kind]:,}" for kind in _KINDS),
            )
            for each in self._layout.outputs
        ]
        times = [
            f"{each:.1f} ms" if each is not None else "not seen"
            for each in (*latency, self._layout.latency * 1000)
        ]
        return Section(
            "Bus",
            [
                Table(
                    ("Output", "Signal", *_KINDS.values()),
                    rows,
                    "Steps. A bus carries no bits of the model's own.",
                ),
                Table(
                    ("Time", "Least", "Median", "Most", "Budget"),
                    [("Latency", *times)],
                    "From the last frame that a step needs to the first that shows it.",
                ),
            ],
        )

    def _count_compared(self, output: BusOutput, bounds: Bounds, column: int, is_own: Flags) -> Flags:
        compared: Flags = is_own & ~np.isinf(bounds.low[:, column])
        tight = compared & bounds.is_tight[:, column]
        counts = (int(each.sum()) for each in (tight, compared & ~tight, ~compared))
        self._steps[output.field.name].update(dict(zip(_KINDS, counts, strict=True)))
        return compared

    def _check_protection(self, stream: Stream, alignment: Alignment, first: int) -> Indices:
        """Counts the frames that a receiver would ignore. Gives the steps at which the counter jumps."""
        ready, checked = alignment.expected.ready, stream.checked
        during = (stream.every_t >= ready[0]) & (stream.every_t <= alignment.expected.due[-1])
        steps = np.maximum(np.searchsorted(ready, stream.every_t, "right") - 1, 0)
        self._result.count("corrupt", first + steps[checked.corrupt & during])
        if stream.message.protection.counter:
            self._result.count("duplicate", first + steps[checked.repeated & during])
        jumps: Indices = steps[(checked.skipped > 0) & during]
        return jumps[:0] if len(alignment.missing_steps) else jumps


def _union(steps: Iterable[Indices]) -> Indices:
    return np.unique(np.concatenate(list(steps)))


def _absences(output: BusOutput, raw: Reals, alignment: Alignment, value: Reals) -> list[str]:
    """A multiplexed or a slow message may leave steps out. That must not let an output stand still."""
    carrying, name = np.flatnonzero(~np.isnan(raw)), output.signal.name
    if not len(carrying):
        return [f"The unit never sent {output.source} (0x{output.message.id:X})."]
    if (gap := int(np.diff(carrying, prepend=-1, append=len(raw)).max()) - 1) > _MOST_PAGES:
        return [f"The unit left {name} out of {gap:,} frames in a row."]
    if (
        (output.field.choices or output.field.type == BOOL)
        and alignment.stride > 1
        and not len(alignment.wrong_steps)
    ):
        shown = raw[carrying[alignment.inside[carrying]]]
        for level, count in zip(*np.unique(value, return_counts=True), strict=True):
            due, seen = count * len(shown) / len(value), np.count_nonzero(np.abs(shown - level) < 1)
            if due >= _OFTEN and seen < due / 3:
                return [
                    f"{name} is {_shown(output, level)} in {seen:,} frames, where about {due:,.0f} are due."
                ]
    return []


def _typed(output: BusOutput, raw: Reals) -> Array:
    """A real that is not available is NaN."""
    kind = output.field.type
    values = (
        output.signal.meaning.physical(raw) if kind.is_real else np.nan_to_num(np.rint(output.value_of(raw)))
    )
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(kind.dtype)


def _wrong_answer(fit: Fit, step: int, first: int) -> WrongAnswer:
    stream, alignment = next(pair for pair in fit.pairs if step in pair[1].wrong_steps)
    frame, own = np.argwhere(alignment.wrong & (alignment.shown == step)[:, None])[0]
    output, expected = stream.outputs[own], fit.bounds.value[step, stream.columns[own]]
    return WrongAnswer(
        first + step, output.field.name, _shown(output, expected), _shown(output, stream.raw[frame, own])
    )


def _shown(output: BusOutput, raw: float) -> str:
    value, choices = float(output.value_of(np.array(raw))), output.field.choices
    if output.field.type.is_real and np.isnan(output.signal.meaning.physical(np.array([raw]))[0]):
        return "not available"
    return f"{value:g} ({choices[int(value)]})" if value in range(len(choices)) else f"{value:.9g}"
