"""Saccade F1 of `mercy` beside its rivals; other trackers and rates; units; recovery; the frozen status.

`--ihmm` adds pymovements' I-HMM, which takes several minutes.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from trials import MAIN, RATE, GazeSet, load, other_rates, other_trackers, recovery, row

from mercygen import Classifier
from mercygen.analysis.scoring import Score, compare, score
from mercygen.logs.trace import Reals
from mercygen.models.labels import FIXATION, SACCADE, STATUS_FROZEN
from mercygen.project.settings import Settings

UNITS_PER_DEGREE = {"lund": 32.0, "lund_coarse": 32.0, "irf": 1.0}
MERCY = Classifier(Settings(algorithm="mercy"))


def f1(gaze: GazeSet, algorithm: str, **parameters: float) -> float:
    settings = Settings(algorithm=algorithm, rate=gaze.rate, parameters=parameters)
    return score(gaze.recordings, Classifier(settings)).f1


def pymovements_f1(gaze: GazeSet, detect: Callable[[Reals], Any], finds: int) -> float:
    """`detect` takes velocities per step and finds events of one kind. Other moves are of the other kind."""
    total = Score()
    for x, y, truth in gaze.recordings:
        velocity = np.diff(np.column_stack([x, y]), axis=0, prepend=np.nan)
        label = np.full(len(x), FIXATION + SACCADE - finds)
        for onset, offset in detect(velocity).frame.select("onset", "offset").iter_rows():
            label[int(onset) : int(offset) + 1] = finds
        total += compare(truth, label * np.isfinite(velocity).all(axis=1))
    return total.f1


def rivals(gaze: GazeSet) -> dict[str, float]:
    import pymovements

    events: Any = pymovements.events
    found = {"mercy": f1(gaze, "mercy"), "best fixed threshold, in hindsight": gaze.hindsight}
    found |= {name: f1(gaze, name) for name in ("mercy-2016", "bmm", "ivt", "idt")}
    if degree := UNITS_PER_DEGREE.get(gaze.name):
        found["idt, 1°"] = f1(gaze, "idt", max_dispersion=degree)
        found["pymovements ivt, 20°/s"] = pymovements_f1(
            gaze, lambda v: events.ivt(v * RATE / degree, minimum_duration=0), FIXATION
        )
    with suppress(ValueError):  # it refuses coordinates that mostly do not move
        found["pymovements microsaccades"] = pymovements_f1(
            gaze, lambda v: events.microsaccades(v, minimum_duration=0), SACCADE
        )
    if "--ihmm" in sys.argv:
        found["pymovements ihmm"] = pymovements_f1(
            gaze,
            lambda v: events.ihmm(v, minimum_duration=1, reestimation=True, reestimation_max_iters=20),
            FIXATION,
        )
    return found


def changed_by_units(gaze: GazeSet) -> float:
    """The largest share of labels that a factor on the coordinates changes."""
    plain, *scaled = (
        np.concatenate(
            [each.label for each in MERCY.classify_many((x * k, y * k) for x, y, _ in gaze.recordings)]
        )
        for k in (1.0, *np.geomspace(1e-4, 1e4, 12))
    )
    return max(float(np.mean(labels != plain)) for labels in scaled)


def seconds_to_frozen(gaze: GazeSet) -> Reals:
    """For each recording, when its last position is held."""
    ends = [(x[np.isfinite(x)], y[np.isfinite(x)]) for x, y, _ in gaze.recordings]
    held = MERCY.classify_many((np.pad(x, (0, 500), "edge"), np.pad(y, (0, 500), "edge")) for x, y in ends)
    return np.array([np.sum(each.columns["status"][-500:] != STATUS_FROZEN) / RATE for each in held])


def main() -> None:
    sets = [load(name) for name in MAIN]
    columns = [rivals(gaze) for gaze in sets]
    row("Saccade F1", *MAIN)
    for name in columns[0]:
        row(name, *(column.get(name, "-") for column in columns))
    scores = [score(gaze.recordings, MERCY) for gaze in sets]
    for measure in ("precision", "recall", "kappa", "event_f1"):
        row(f"mercy: {measure}", *(getattr(each, measure) for each in scores))
    row("mercy: labels changed by units", *(f"{changed_by_units(gaze):.4%}" for gaze in sets))
    row("mercy: seconds to frozen", *(f"{s.min():.1f}-{s.max():.1f}" for s in map(seconds_to_frozen, sets)))

    row("\nOther trackers and rates", "mercy", "hindsight", "difference", "frozen")
    for gaze in (*other_trackers(), *other_rates(), *(load("lund_native", rate) for rate in (10.0, 120.0))):
        results = Classifier(Settings(rate=gaze.rate)).classify_many((x, y) for x, y, _ in gaze.recordings)
        frozen = sum(int(np.sum(each.status == STATUS_FROZEN)) for each in results)
        ours = f1(gaze, "mercy")
        row(gaze.name, ours, gaze.hindsight, f"{ours - gaze.hindsight:+.3f}", str(frozen))

    row("\nRecovery: mean and worst change in F1", *MAIN)
    changes = [recovery(gaze, MERCY, places=24) for gaze in sets]
    for name in changes[0]:
        row(name, *(f"{each[name].mean():+.3f} {each[name].min():+.3f}" for each in changes))
    trials = [np.array(list(each.values())) for each in changes]
    row("trials that lose over 0.05", *(f"{np.sum(each < -0.05)} of {each.size}" for each in trials))


if __name__ == "__main__":
    main()
