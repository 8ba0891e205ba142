"""What all plots share: size, colours and the way into a report."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter

from mercygen.report.page import Picture

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, GREY, INK = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#b8bec6",
    "#1f2933",
)


@contextmanager
def figure(height: float) -> Iterator[Figure]:
    """A figure as wide as the page and `height` inches high. Draw, and call `picture`, inside the block."""
    style: Any = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, INK]),
        "font.size": 9,
        "legend.frameon": False,
        "text.parse_math": False,  # a dollar sign in a user's name stays one
    }
    with matplotlib.rc_context(style):
        yield Figure(figsize=(10.0, height), layout="constrained")


def picture(drawn: Figure, caption: str) -> Picture:
    for axis in (axis for axes in drawn.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):  # its labels would be unparsed maths
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter())
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawn.savefig(png, format="png", dpi=150, metadata={"Software": None})
    return Picture(png.getvalue(), caption)
