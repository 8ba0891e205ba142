"""The pictures of a replay."""

from collections.abc import Sequence

import numpy as np

from mercygen.classifier import Classifier
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.timing import Histogram
from mercygen.language import gaze
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode
from mercygen.report import plots
from mercygen.report.gaze import gaze_sections
from mercygen.report.page import Picture, Section

_MERGED_BINS = 20  # in one bar
_MAX_SIGNALS, _MAX_STEPS = 12, 15_000


def histograms(timings: Sequence[tuple[str, Histogram, float | None]]) -> Picture:
    with plots.figure(2.6) as drawn:
        panels = drawn.subplots(1, len(timings), squeeze=False)[0]
        for axes, (name, histogram, budget) in zip(panels, timings, strict=True):
            counts = histogram.counts.reshape(-1, _MERGED_BINS).sum(axis=1)
            first, last = np.flatnonzero(counts)[[0, -1]]
            axes.stairs(
                counts[first : last + 1], histogram.edges_ms[::_MERGED_BINS][first : last + 2], fill=True
            )
            if budget is not None:
                axes.axvline(budget, color=plots.VERMILION, linestyle="--")
            axes.set(title=name, xlabel="ms", ylabel="steps", xscale="log", yscale="log", ylim=(0.7, None))
        return plots.picture(drawn, "The times of all steps. A dashed line is a budget.")


def signal_sections(result: Replay, code: GeneratedCode) -> list[Section]:
    """What the device ran on and said. Gaze is also shown as the model classifies it, unless it was tuned."""
    if not result.observed:
        return []
    sections, unit = [Section("Signals", [_signals(result)])], code.model.unit
    is_classified = gaze.has_gaze(unit) and gaze.label_field(unit) and len(unit.inputs) == 3
    if is_classified and not result.tuning:
        recordings = [
            Recording(
                f"From step {each.first:,}",
                (each.first + np.arange(len(each.answered))) / result.pace.rate,
                np.where(each.inputs[gaze.VALID], each.inputs[gaze.X], np.nan),
                np.where(each.inputs[gaze.VALID], each.inputs[gaze.Y], np.nan),
            )
            for each in result.observed
        ]
        sections += gaze_sections(recordings, Classifier(code.settings))
    return sections


def _signals(result: Replay) -> Picture:
    table = result.observed[0].head(_MAX_STEPS)
    times = (table.first + np.arange(len(table.answered))) / result.pace.rate
    outputs = [
        (name, np.where(table.answered, values, np.nan), plots.BLUE) for name, values in table.outputs.items()
    ]
    inputs = [(name, values, plots.INK) for name, values in table.inputs.items()]
    shown = [*outputs[: max(_MAX_SIGNALS - len(inputs), _MAX_SIGNALS // 2)], *inputs][:_MAX_SIGNALS]
    marks = [
        each.step / result.pace.rate for each in result.tuning if 0 < each.step - table.first < len(times)
    ]
    with plots.figure(0.5 + 0.75 * len(shown)) as drawn:
        panels = drawn.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for axes, (name, values, colour) in zip(panels, shown, strict=True):
            axes.plot(times, values, color=colour, linewidth=0.8, drawstyle="steps-post")
            axes.vlines(marks, 0, 1, transform=axes.get_xaxis_transform(), color=plots.ORANGE, linewidth=0.8)
            axes.set_ylabel(name, rotation=0, horizontalalignment="right", verticalalignment="center")
        panels[-1].set_xlabel("s")
        caption = f"The first {len(times):,} steps: the device's outputs in blue, and its inputs in black."
        return plots.picture(drawn, caption + (" Orange lines are parameter changes." if marks else ""))
