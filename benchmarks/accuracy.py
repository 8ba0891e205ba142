"""`mercy` on the labelled sets: F1 beside its rivals, events, units, statuses and recovery.

`--pymovements` adds that library's detectors. `mercygen refit` gives the scores on what was left out.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mercygen import Classifier
from mercygen.analysis import robustness
from mercygen.analysis.fitting.sets import GazeSet, real_sets
from mercygen.analysis.scoring import Score, compare, figure, load_labelled, score
from mercygen.logs.trace import Labels, Reals
from mercygen.models.labels import FIXATION, SACCADE, STATUS_FROZEN, STATUS_IMPLAUSIBLE
from mercygen.project.settings import Settings
from mercygen.report.page import Table
from mercygen.report.terminal import show_blocks

SHARED = Path(__file__).resolve().parents[2] / "shared"
PLACES = 24


def classifier(gaze: GazeSet, algorithm: str = "mercy") -> Classifier:
    return Classifier(Settings(algorithm=algorithm, rate=gaze.rate))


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


def rivals(gaze: GazeSet) -> dict[str, str]:
    found = {"best fixed threshold": gaze.fixed[0]}
    found |= {
        name: score(gaze.recordings, classifier(gaze, name)).f1 for name in ("mercy", "mercy-2016", "bmm")
    }
    if "--pymovements" in sys.argv:
        import pymovements

        events: Any = pymovements.events
        with suppress(ValueError):  # it refuses coordinates that mostly do not move
            found["pymovements microsaccades"] = pymovements_f1(
                gaze, lambda velocity: events.microsaccades(velocity, minimum_duration=0), SACCADE
            )
    return {name: figure(f1) for name, f1 in found.items()}


def run_lengths(label: Labels, kind: int) -> Reals:
    return np.diff(np.flatnonzero(np.diff(np.r_[0, label == kind, 0])))[::2].astype(float)


def events(gaze: GazeSet) -> dict[str, str]:
    mercy = classifier(gaze)
    labels = [mercy.classify(x, y).label for x, y, _ in gaze.recordings]
    found = [mercy.events(x, y, label) for (x, y, _), label in zip(gaze.recordings, labels, strict=True)]
    fixations, saccades = (
        np.concatenate([each["duration"][each["kind"] == kind] for each in found])
        for kind in (FIXATION, SACCADE)
    )
    true_fixations, true_saccades = (
        np.concatenate([run_lengths(truth, kind) for _, _, truth in gaze.recordings]) / gaze.rate
        for kind in (FIXATION, SACCADE)
    )
    runs = sum(len(run_lengths(label, SACCADE)) for label in labels)
    return {
        "runs of saccade labels": f"{runs / len(true_saccades) - 1:+.0%}",
        "saccade events": f"{len(saccades) / len(true_saccades) - 1:+.0%}",
        "fixation events": f"{len(fixations) / len(true_fixations) - 1:+.0%}",
        "mean fixation, ms": f"{1000 * fixations.mean():.0f}",
        "the labels', ms": f"{1000 * true_fixations.mean():.0f}",
        "80 ms or less": f"{np.mean(fixations < 0.081):.0%}",
        "the labels'": f"{np.mean(true_fixations < 0.081):.0%}",
    }


def units_and_statuses(gaze: GazeSet) -> dict[str, str]:
    mercy = classifier(gaze)
    plain, *scaled = (
        np.concatenate([mercy.classify(x * factor, y * factor).label for x, y, _ in gaze.recordings])
        for factor in (1.0, *np.geomspace(1e-4, 1e4, 12))
    )
    status = np.concatenate([mercy.classify(x, y).columns["status"] for x, y, _ in gaze.recordings])
    return {
        "labels changed by units": f"{max(np.mean(labels != plain) for labels in scaled):.3%}",
        "frozen or implausible": f"{np.isin(status, (STATUS_FROZEN, STATUS_IMPLAUSIBLE)).mean():.3%}",
    }


def seconds_ok(gaze: GazeSet) -> dict[str, str]:
    found = robustness.seconds_ok(gaze, classifier(gaze), PLACES)
    return {name: f"{seconds.max():.1f}" for name, seconds in found.items()}


def recovery(gaze: GazeSet) -> dict[str, str]:
    found = robustness.recovery(gaze, classifier(gaze), PLACES)
    late = np.mean(np.array(list(found.values())) < -0.05)
    return {name: f"{each.mean():+.3f}" for name, each in found.items()} | {"lose over 0.05": f"{late:.0%}"}


def main() -> None:
    sets = real_sets(SHARED / "gaze")
    tables: Mapping[str, Callable[[GazeSet], dict[str, str]]] = {
        "Saccade F1": rivals,
        "Against the labels": events,
        "Share of steps": units_and_statuses,
        "Most seconds of ok": seconds_ok,
        "Mean change in F1": recovery,
    }
    for title, measure in tables.items():
        columns = [measure(gaze) for gaze in sets]
        rows = [[name, *(column.get(name, "-") for column in columns)] for name in columns[0]]
        show_blocks([Table([title, *(gaze.name for gaze in sets)], rows)])
    excursions = load_labelled([SHARED / "cases" / "excursions.csv"], Settings())
    print(f"Saccade F1 with excursions off the image: {score(excursions, Classifier(Settings())).f1:.3f}")


if __name__ == "__main__":
    main()
