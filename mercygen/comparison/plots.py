"""Pictures of the stretches in which most changed."""

import numpy as np

from mercygen.comparison.result import Excerpt
from mercygen.report.page import Picture
from mercygen.report.plots import BLUE, GREY, INK, ORANGE, VERMILION, figure, picture

_ROW_INCHES = 1.25


def stretch_picture(stretch: Excerpt) -> Picture:
    rows = 1 + len(stretch.outputs)
    lead, (old, new) = next(iter(stretch.outputs.items()))
    with figure(0.5 + _ROW_INCHES * rows) as drawn:
        top, *others = drawn.subplots(rows, sharex=True)
        for (name, values), colour in zip(stretch.inputs.items(), (INK, GREY), strict=False):
            top.plot(stretch.t, values.astype(float), color=colour, linewidth=1.0, label=name)
        top.legend(loc="upper left", bbox_to_anchor=(1, 1))
        for axes, (name, both) in zip(others, stretch.outputs.items(), strict=True):
            for values, side, colour, width in zip(
                both, ("old", "new"), (BLUE, VERMILION), (2.4, 1.0), strict=True
            ):
                axes.step(
                    stretch.t, values.astype(float), where="mid", color=colour, linewidth=width, label=side
                )
            axes.set_title(name, loc="left", fontsize=9)
            if choices := stretch.choices[name]:
                axes.set_yticks(range(len(choices)), [each.lower().replace("_", " ") for each in choices])
        if old.dtype.kind != "f":
            for axes in (top, others[0]):
                for time in stretch.t[np.flatnonzero(old != new)]:
                    axes.axvline(time, color=ORANGE, alpha=0.35, linewidth=3, zorder=0)
        others[0].legend(loc="upper left", bbox_to_anchor=(1, 1))
        others[-1].set_xlabel("Time in the log (s)")
        others[-1].xaxis.set_major_formatter("{x:.10g}")
        caption = (
            f"{stretch.recording}: {lead} differs in {stretch.changed:,} of these {len(stretch.t):,} steps."
        )
        return picture(drawn, caption)
