"""How well a calibration fits."""

import numpy as np
from scipy.special import ndtr

from mercygen.analysis.bmm.mixture import Mixture, Reals
from mercygen.analysis.calibration import PAPER, Calibration
from mercygen.report.page import Block, Page, Picture, Section, Table


def calibration_page(calibration: Calibration, rate: float, pictures: bool = True) -> Page:
    threshold, speeds = calibration.threshold, calibration.speeds
    verdict = (
        f"The initial threshold is {threshold:.4g} gaze units per step at {rate:g} Hz. "
        f"Of {len(speeds):,} speeds, {np.mean(speeds >= threshold):.1%} reach it."
    )
    fit: list[Block] = [_shares(calibration), *([_histogram(calibration)] if pictures else [])]
    sections = [Section("Initial values", [_values(calibration)]), Section("Fit", fit)]
    return Page("Calibration of mercy-2016", verdict, None, sections)


def _values(calibration: Calibration) -> Table:
    rows = [
        [
            name.replace("_", " "),
            f"{value:.5g}",
            "{:.4g} to {:.4g}".format(*np.quantile(fits, [0.25, 0.75])),
            f"{paper:g}",
        ]
        for name, value, fits, paper in zip(
            Mixture._fields, calibration.mixture, calibration.fits, PAPER, strict=True
        )
    ]
    return Table(
        ["Parameter", "Average", "Middle half of the fits", "The paper's camera"],
        rows,
        f"Fits of {len(calibration.fits.fixation_mean):,} of {calibration.segments:,} random segments "
        f"of {calibration.segment_seconds:g} s, seed {calibration.seed}.",
    )


def _class_shares(mixture: Mixture, edges: Reals) -> list[Reals]:
    """What each class puts between neighbouring edges."""
    return [
        weight * np.diff(ndtr((edges - mean) / np.sqrt(variance)))
        for mean, variance, weight in (mixture[:3], mixture[3:])
    ]


def _shares(calibration: Calibration) -> Table:
    inner = calibration.threshold * np.array([0.25, 0.5, 1.0, 4.0, 16.0])
    edges = np.r_[-np.inf, inner, np.inf]
    names = [f"below {inner[0]:.3g}", *(f"from {edge:.3g}" for edge in inner)]
    observed = np.histogram(calibration.speeds, edges)[0] / len(calibration.speeds)
    shares = zip(observed, *_class_shares(calibration.mixture, edges), strict=True)
    return Table(
        ["Speed", "Observed", "Fitted fixations", "Fitted saccades"],
        [[name, *(f"{share:.1%}" for share in row)] for name, row in zip(names, shares, strict=True)],
        "The first row includes what the Gaussians put below zero.",
    )


def _histogram(calibration: Calibration) -> Picture:
    from mercygen.report import plots

    edges = np.geomspace(calibration.threshold / 100, calibration.threshold * 100, 81)
    observed = np.histogram(calibration.speeds, edges)[0] / len(calibration.speeds)
    with plots.figure(3.2) as drawn:
        axes = drawn.subplots()
        axes.stairs(100 * observed, edges, fill=True, color=plots.GREY, label="observed")
        for name, shares in zip(
            ("fixations", "saccades"), _class_shares(calibration.mixture, edges), strict=True
        ):
            axes.plot(np.sqrt(edges[:-1] * edges[1:]), 100 * shares, label=f"fitted {name}")
        axes.axvline(calibration.threshold, color=plots.INK, linestyle="--", label="threshold")
        axes.set(xscale="log", xlabel="speed (gaze units per step)", ylabel="% of speeds")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend()
        return plots.picture(drawn, "The speeds, and the two weighted Gaussians.")
