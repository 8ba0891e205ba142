"""What tuning `mercy` to a tracker gained."""

from collections.abc import Sequence

from mercygen.analysis.scoring import figure
from mercygen.analysis.tuning import SPREAD_FACTORS, Tuned
from mercygen.report.page import Block, Page, Picture, Section, Table


def tuning_page(tuned: Tuned, names: Sequence[str], pictures: bool = True) -> Page:
    """`names` are those of the recordings."""
    values = " and ".join(f"{name} = {value:g}" for name, value in tuned.parameters.items())
    change = f"from {tuned.f1_before:.3f} to {tuned.f1_left_out:.3f} on data that was left out"
    if tuned.gain > 0:
        verdict = f"Tuning raises F1 {change}. It chose {values}."
    else:
        verdict = f"Tuning does not help: F1 goes {change}. The parameters stay as they were."
    if len(names) < len(tuned.parts):
        names = [f"{names[0]}, stretch {number}" for number in range(1, len(tuned.parts) + 1)]
    rows = [
        [name, f"{part.saccade_steps:,}", figure(part.before), figure(part.after)]
        for name, part in zip(names, tuned.parts, strict=True)
    ]
    steps = sum(part.saccade_steps for part in tuned.parts)
    rows.append(["All", f"{steps:,}", figure(tuned.f1_before), figure(tuned.f1_left_out)])
    caption = (
        "Each row is scored with the values that the other rows chose. "
        f"The best fixed threshold, chosen from all the labels, has {tuned.f1_fixed:.3f}."
    )
    blocks: list[Block] = [Table(["Left out", "Saccade steps", "F1 before", "F1 tuned"], rows, caption)]
    if pictures:
        blocks.append(_curves(tuned))
    return Page("Calibration of mercy", verdict, None, [Section("Gain", blocks)])


def _curves(tuned: Tuned) -> Picture:
    from mercygen.report import plots

    with plots.figure(3.2) as drawn:
        axes = drawn.subplots()
        for window, f1 in tuned.curves.items():
            axes.plot(SPREAD_FACTORS, f1, label=f"window = {window:g} s")
        axes.axhline(tuned.f1_fixed, color=plots.INK, linestyle="--", label="best fixed threshold")
        axes.set(xlabel="spread_factor", ylabel="saccade F1")
        axes.legend()
        return plots.picture(drawn, "F1 of all the recordings, for each value that was tried.")
