"""The page that `mercygen reproduce` writes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.ticker import LogLocator
from scipy.ndimage import median_filter

from mercygen.analysis.experiments import ALGORITHMS, INTERVAL, TABLE_1
from mercygen.analysis.reproduction import CLOSE_SHARE, Claim, Reading
from mercygen.analysis.table_2 import PAPER_ROWS, Row
from mercygen.report import plots
from mercygen.report.page import Block, Page, Picture, Section, Table

_CLASSES = ("Below 0.1", "Small, to 1.2", "Medium, to 2.4", "Large")
_COLOURS = {"bmm": plots.ORANGE, "mercy-2016": plots.BLUE, "mercy": plots.GREEN}

_SOURCE = (
    "The paper is Braunagel, Geisler, Stolzmann, Rosenstiel and Kasneci, ETRA 2016. Its MERCY is mercy-2016 "
    "here; mercy is this project's default. Its recordings are not public, so Table 2 can only be repeated "
    "on other recordings. Nothing is tuned to make the results agree."
)
_TABLE_1 = (
    "The paper calls beta a variance, but its text fits Table 1 only if beta is a standard deviation and e "
    "is Euler's number. We hold that reading to be meant, and show the other beside it. A negative draw "
    "counts by its magnitude. The BMM trains on 1,000 samples. mercy-2016 has a window of 250 samples, and "
    "starts with means and betas 0.5 too high.\nmercy does not aim at the crossing. It is made for real "
    "gaze, whose fixation speeds have a long tail and whose moves depend on the last two. These speeds are "
    "Gaussian and independent, so it is far from the true threshold, and gets more labels wrong."
)
_FIGURE_4 = (
    "Of 500,000 samples, every 10,000 have a new mixture, with each parameter drawn from half to one and a "
    "half times its first value in Table 1. Every 50,000, all start again. The BMM's training samples are "
    "left out. The paper does not say which values it varied around, nor how it kept the weights below 1: "
    "we draw the saccades' weight and give the rest to the fixations. The sizes of the errors depend on "
    "these choices."
)
_TABLE_2 = (
    "Scores are of the saccade class, pooled, with a cold start for each recording. No decision counts as "
    "not a saccade, which costs the BMM its 200 training samples in each. The paper chose its settings for "
    "its own camera, so the rows set beside its scores carry them to this tracker, without using the "
    "labels: MERCY is calibrated, and I-DT's 15 px are scaled as MERCY's initial threshold is. I-DT is "
    "scored offline."
)


def reproduction_page(
    readings: Mapping[str, Reading], scores: Mapping[str, Sequence[Row]], claims: Sequence[Claim], seed: int
) -> Page:
    verdict = (
        f"Of {len(claims)} claims of the paper, {sum(claim.holds for claim in claims)} hold here and "
        f"{sum(not claim.holds for claim in claims)} differ, with seed {seed}."
    )
    _, (other, other_reading) = readings.items()
    rule = (
        f"Shares agree within {100 * CLOSE_SHARE:.0f} points, and a count within a factor of two. "
        "Table 1's beta is read as a standard deviation."
    )
    sections = [
        Section("The paper's claims", [_claims(claims, rule), _SOURCE]),
        Section(
            "Table 1 and Figure 3: a changing mixture",
            [_TABLE_1, _table_1(readings), _figure_3(readings), _errors(readings)],
        ),
        Section("Figure 4: errors over 500,000 samples", [_FIGURE_4, _figure_4(readings), _counts(readings)]),
        Section("Table 2: labelled recordings", _table_2(scores)),
        Section(f"The claims with beta as a {other}", [_claims(other_reading.claims, "")]),
    ]
    return Page("The MERCY paper, reproduced", verdict, None, sections)


def _claims(claims: Sequence[Claim], caption: str) -> Table:
    rows = [
        [claim.source, claim.paper, claim.ours, "holds" if claim.holds else "DIFFERS"] for claim in claims
    ]
    return Table(["Where", "The paper", "Here", "Verdict"], rows, caption)


def _table_1(readings: Mapping[str, Reading]) -> Table:
    names = [f"{kind} {part}" for kind in ("fixation", "saccade") for part in ("mean", "beta", "weight")]
    rows = [
        [name, *(f"{value:g}" for value in values)] for name, values in zip(names, TABLE_1.T, strict=True)
    ]
    rows[0][-1] += " − i/e⁹"
    rows[4][-1] += " − i/e³"
    for name, reading in readings.items():
        truth = reading.tracking.truth
        rows.append([f"threshold, with beta as a {name}", *(f"{value:.2f}" for value in truth[::INTERVAL])])
        rows[-1][-1] += f" to {truth[-1]:.2f}"
    return Table(
        ["Interval", *"12345"],
        rows,
        "Table 1, and the thresholds that it gives. Each interval has 5,000 samples.",
    )


def _figure_3(readings: Mapping[str, Reading]) -> Picture:
    with plots.figure(5.5) as drawn:
        for axes, (name, reading) in zip(drawn.subplots(2, sharex=True), readings.items(), strict=True):
            for algorithm, threshold in reading.tracking.thresholds.items():
                shown = median_filter(threshold, 251) if algorithm == "mercy" else threshold
                axes.plot(shown, color=_COLOURS[algorithm], linewidth=0.9, label=algorithm)
            axes.plot(reading.tracking.truth, color=plots.INK, linewidth=1.2, label="true")
            axes.set(ylabel="threshold", yscale="log")
            axes.yaxis.set(major_formatter="{x:g}", minor_formatter=lambda *_: "")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.set_title(f"Beta as a {name}", loc="left")
        axes.set_xlabel("sample")
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
        return plots.picture(
            drawn, "Figure 3: the true threshold, and each algorithm's. That of mercy is a running median."
        )


def _errors(readings: Mapping[str, Reading]) -> Table:
    rows = [
        [
            name,
            algorithm,
            *(f"{error:.2f}" for error in errors),
            f"{reading.tracking.wrong_labels[algorithm]:.1%}",
        ]
        for name, reading in readings.items()
        for algorithm, errors in reading.interval_errors.items()
    ]
    return Table(
        ["Beta as a", "Algorithm", *"12345", "Wrong labels"],
        rows,
        "The threshold's mean absolute error in each interval, from sample 1,000.",
    )


def _figure_4(readings: Mapping[str, Reading]) -> Picture:
    with plots.figure(3.4) as drawn:
        for axes, (name, reading) in zip(drawn.subplots(1, 2, sharey=True), readings.items(), strict=True):
            counts = np.array([reading.error_counts[algorithm] for algorithm in ALGORITHMS]) / 1000
            for size, colour in enumerate((plots.BLUE, plots.ORANGE, plots.VERMILION), start=1):
                below = counts[:, 1:size].sum(axis=1)
                axes.bar(ALGORITHMS, counts[:, size], 0.6, below, color=colour, label=_CLASSES[size])
            axes.set_title(f"Beta as a {name}", loc="left")
        drawn.supylabel("thousands of samples", fontsize="medium")
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
        return plots.picture(drawn, "Figure 4: absolute errors of the threshold, without those below 0.1.")


def _counts(readings: Mapping[str, Reading]) -> Table:
    rows = [
        [name, algorithm, *(f"{count:,}" for count in counts)]
        for name, reading in readings.items()
        for algorithm, counts in reading.error_counts.items()
    ]
    return Table(["Beta as a", "Algorithm", *_CLASSES], rows, "Samples in each class of error.")


def _table_2(scores: Mapping[str, Sequence[Row]]) -> list[Block]:
    def numbers(*values: float) -> list[str]:
        return [f"{value:.2f}" for value in values]

    header = ["Algorithm", "Recall", "Precision", "F1"]
    if not scores:
        paper = Table(
            header, [[name, *numbers(*row)] for name, row in PAPER_ROWS.items()], "The paper's Table 2."
        )
        return ["Not repeated: it needs labelled recordings. Run: mercygen reproduce LOG... -o DIR", paper]
    tables = [
        Table(
            [*header, "The paper's recall, precision, F1"],
            [
                [
                    row.name,
                    *numbers(row.recall, row.precision, row.f1),
                    ", ".join(numbers(*PAPER_ROWS.get(row.paper, ()))),
                ]
                for row in rows
            ],
            f"On {name}.",
        )
        for name, rows in scores.items()
    ]
    return [_TABLE_2, *tables]
