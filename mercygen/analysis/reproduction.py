"""The MERCY paper's results beside ours, claim by claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mercygen.analysis import experiments
from mercygen.analysis.experiments import INTERVAL, READINGS, Tracking
from mercygen.analysis.table_2 import PAPER_ROWS, Row

CLOSE_SHARE = 0.1  # the paper gives Figure 4's shares only as thirds and quarters


@dataclass(frozen=True)
class Claim:
    source: str
    paper: str
    ours: str
    holds: bool


@dataclass(frozen=True)
class Reading:
    """The artificial experiments under one reading of Table 1's beta."""

    tracking: Tracking
    interval_errors: dict[str, list[float]]
    error_counts: dict[str, list[int]]
    claims: list[Claim]


def run_readings(seed: int = 0) -> dict[str, Reading]:
    """Figures 3 and 4. The first reading is the one that we hold to be meant."""
    readings = {}
    for name in READINGS:
        tracking, counts = experiments.figure_3(name, seed), experiments.figure_4(name, seed)
        errors = experiments.interval_errors(tracking)
        readings[name] = Reading(
            tracking, errors, counts, [*_tracking_claims(tracking), *_count_claims(counts)]
        )
    return readings


def _tracking_claims(tracking: Tracking) -> list[Claim]:
    def more_accurate(paper: str, first: int, last: int) -> Claim:
        part = slice((first - 1) * INTERVAL, last * INTERVAL)
        mercy, bmm = (float(np.nanmean(tracking.errors(name)[part])) for name in ("mercy-2016", "bmm"))
        return Claim("Figure 3", paper, f"mean error {mercy:.3f}, the BMM's {bmm:.3f}", mercy < bmm)

    start, before, after = tracking.thresholds["mercy-2016"][0], *tracking.truth[[-INTERVAL, -1]]
    return [
        Claim("Figure 3", "MERCY's threshold starts at 4.", f"{start:.2f}", round(float(start)) == 4),
        Claim(
            "Figure 3",
            "The true threshold falls through interval 5.",
            f"from {before:.2f} to {after:.2f}",
            bool(after < before),
        ),
        more_accurate("MERCY is more accurate than the BMM up to sample 15,000.", 1, 3),
        more_accurate("MERCY follows the step into interval 4 better.", 4, 4),
        more_accurate("MERCY follows the drift in interval 5 better.", 5, 5),
    ]


def _count_claims(counts: Mapping[str, Sequence[int]]) -> list[Claim]:
    def shares(paper: str, name: str, expected: Sequence[float]) -> Claim:
        found = np.array(counts[name][1:]) / sum(counts[name][1:])
        ours = "{:.0%} small, {:.0%} medium, {:.0%} large".format(*found)
        return Claim("Figure 4", paper, ours, bool(np.abs(found - expected).max() <= CLOSE_SHARE))

    (mercy, mercy_above), (bmm, bmm_above) = (
        (sum(counts[n][1:]), sum(counts[n][2:])) for n in ("mercy-2016", "bmm")
    )
    tiny = counts["mercy-2016"][0]
    return [
        Claim(
            "Figure 4",
            "MERCY makes fewer and smaller errors than the BMM.",
            f"{mercy:,} against {bmm:,}; above 1.2, {mercy_above:,} against {bmm_above:,}",
            mercy < bmm and mercy_above < bmm_above,
        ),
        shares(
            "MERCY's errors are three quarters small and one quarter medium.", "mercy-2016", [0.75, 0.25, 0.0]
        ),
        shares("The BMM's errors fall into three nearly equal classes.", "bmm", [1 / 3] * 3),
        Claim("Figure 4", "25,000 of MERCY's errors are below 0.1.", f"{tiny:,}", 12_500 <= tiny <= 50_000),
    ]


def ranking_claim(name: str, rows: Sequence[Row]) -> Claim:
    """Other recordings cannot give the paper's scores, but they can give its order."""
    scores = {row.paper: row.f1 for row in rows if row.paper}
    paper, ours = (
        {each: row[-1] for each, row in PAPER_ROWS.items()},
        {each: scores[each] for each in PAPER_ROWS},
    )
    claimed, found = (", ".join(f"{each} {f1:.2f}" for each, f1 in side.items()) for side in (paper, ours))
    return Claim(
        f"Table 2, on {name}",
        f"F1 rises in this order: {claimed}.",
        found,
        bool((np.diff(list(ours.values())) > 0).all()),
    )
