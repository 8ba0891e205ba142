"""Table 2 of the MERCY paper, on labelled recordings of one tracker at 25 Hz."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mercygen.analysis.calibration import PAPER, calibrate
from mercygen.analysis.scoring import Labelled, Score, compare, score
from mercygen.classifier import Classifier, Result
from mercygen.logs.trace import Labels
from mercygen.models.labels import FIXATION
from mercygen.project.settings import Settings

# Recall, precision and F1.
PAPER_ROWS = {"I-DT": (0.73, 0.66, 0.69), "BMM": (0.86, 0.67, 0.75), "MERCY": (0.91, 0.75, 0.82)}
PAPER_DISPERSION = 15.0


@dataclass(frozen=True)
class Row:
    name: str
    paper: str  # the row of the paper that it repeats, or empty
    recall: float
    precision: float
    f1: float


def table_2(recordings: Sequence[Labelled], seed: int = 0) -> list[Row]:
    """The paper's settings as printed, and carried to this tracker's unit. No setting sees the labels."""

    def online(settings: Settings) -> Score:
        return score(recordings, Classifier(settings))

    def offline_idt(dispersion: float) -> Score:
        idt = Classifier(Settings(algorithm="idt", parameters={"max_dispersion": dispersion}))
        return sum(
            (compare(truth, offline_labels(idt.classify(x, y, True))) for x, y, truth in recordings), Score()
        )

    calibration = calibrate(((x, y) for x, y, _ in recordings), seed=seed)
    dispersion = PAPER_DISPERSION * calibration.threshold / float(PAPER.crossing())
    scores = [
        ("idt, 15 units as printed", "", offline_idt(PAPER_DISPERSION)),
        (f"idt, scaled to {dispersion:.3g} units", "I-DT", offline_idt(dispersion)),
        ("bmm", "BMM", online(Settings(algorithm="bmm"))),
        ("mercy-2016, initial values as printed", "", online(Settings(algorithm="mercy-2016"))),
        ("mercy-2016, calibrated", "MERCY", online(calibration.applied_to(Settings()))),
        ("mercy", "", online(Settings(algorithm="mercy"))),
    ]
    return [Row(name, paper, found.recall, found.precision, found.f1) for name, paper, found in scores]


def offline_labels(idt: Result) -> Labels:
    """The labels of I-DT with look-ahead: each fixation gets back the moves before it was recognised."""
    label, backdated = idt.label.copy(), idt.columns["backdated"]
    for age in range(1, int(backdated.max(initial=0)) + 1):
        label[np.flatnonzero(backdated >= age) - age] = FIXATION
    return label
