"""The picture of a violation."""

from mercygen.hil_harness.requirements.outcome import Excerpt, Violation
from mercygen.language.scalars import BOOL
from mercygen.project.tables.requirements import Requirement
from mercygen.report import plots
from mercygen.report.page import Picture

_MAX_SIGNALS, _MAX_CHOICES = 10, 8
_TRUTHS = ("false", "true")


def violation_picture(requirement: Requirement, violation: Violation, excerpt: Excerpt) -> Picture:
    """The signals that the requirement names, and under them its conditions."""
    rows = [
        (
            f"{field.name}\n{field.unit}".strip(),
            values,
            _TRUTHS if field.type == BOOL else field.choices,
            plots.INK,
        )
        for field, values in excerpt.signals[:_MAX_SIGNALS]
    ]
    rows += [(key, truth, _TRUTHS, plots.BLUE) for key, truth in excerpt.conditions.items()]
    heights = [
        max(0.55, 0.2 * len(names)) if 0 < len(names) <= _MAX_CHOICES else 0.9 for _, _, names, _ in rows
    ]
    delay = requirement.within
    with plots.figure(0.5 + sum(heights)) as drawn:
        panels = drawn.subplots(len(rows), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (title, values, names, colour) in zip(panels, rows, strict=True):
            axes.plot(excerpt.times, values, color=colour, linewidth=1.0, drawstyle="steps-post")
            axes.axvspan(
                violation.at + delay, violation.until + delay, color=plots.VERMILION, alpha=0.25, linewidth=0
            )
            if delay:
                axes.axvline(violation.at, color=plots.VERMILION, linestyle="--")
            if 0 < len(names) <= _MAX_CHOICES:
                axes.set(yticks=range(len(names)), yticklabels=names, ylim=(-0.4, len(names) - 0.6))
            axes.set_ylabel(title, rotation=0, horizontalalignment="right", verticalalignment="center")
        panels[-1].set(xlabel="s", xlim=(excerpt.times[0], max(excerpt.times[-1], excerpt.times[0] + 0.1)))
        drawn.align_ylabels()
        shaded = (
            "The dashed line is the trigger, and the response is overdue in the shade."
            if delay
            else "The violation is shaded."
        )
        where = f'"{requirement.name}", violated at {violation.at:,.2f} s of {violation.log}.'
        return plots.picture(drawn, f"{where} {requirement} {shaded} A gap is unknown.")
