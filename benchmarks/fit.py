"""Fit the threshold of `mercy` leaving one source out, and measure each part by taking it away.

Both work on edited copies of the real model. It takes a few minutes, and needs the package `cma`.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from trials import MAIN, GazeSet, load, other_rates, other_trackers, recovery, row

from mercygen import Classifier
from mercygen.analysis.scoring import score
from mercygen.logs.trace import Reals
from mercygen.models import mercy
from mercygen.project.settings import Settings

SOURCE = Path(mercy.__file__).read_text(encoding="utf-8")
# What is fitted, from rough guesses and not from the defaults, which have seen every set.
GUESSES = {
    "spread_factor": 1.0,
    "mean_factor": 1.0,
    "repeat_discount": 0.5,
    "pursuit_factor": 0.5,
    "hidden_move": 0.5,
    "momentum_factor": 0.1,
    "settling_factor": 0.1,
}

GAUSSIAN_CROSSING = """gap = state.saccade_mean - state.fixation_mean
    widths = sqrt(state.saccade_variance) / spread
    odds = 2.0 * log(max(state.fixation_weight / state.saccade_weight * widths, Real(1.0)))
    root = sqrt(max(gap * gap + (state.saccade_variance - state.fixation_variance) * odds, FLOOR))
    above_mean = (gap * gap + state.saccade_variance * odds) / (abs(gap) + widths * root)
    tail = 0.5 * (state.fixation_mean + above_mean)"""
# The unchosen class learns too, by the chance that the choice was wrong. That is 1/2 at the threshold.
BOTH_CLASSES = """nearness = min(speed / threshold, threshold / speed)
    doubt = gain * (1.0 - 1.0 / (1.0 + nearness * nearness * nearness * nearness))
    if saccade:
        fixation_variance = blend(fixation_variance, (speed - mean) * (speed - mean), doubt)
    else:
        weight += doubt
        deviation = speed - saccade_mean
        saccade_mean = blend(saccade_mean, speed, doubt / weight)
        saccade_variance = blend(saccade_variance, deviation * deviation, doubt / weight)
    scale = """

# A name -> regular expressions in the model's source, and what replaces them.
VARIANTS: dict[str, dict[str, str]] = {
    "as it is": {},
    "the paper's Gaussian crossing": {
        "tail = .*": GAUSSIAN_CROSSING,
        "length, usable": "length, log, usable",
    },
    "no saccade spread in the boundary": {"tail = .*": "tail = 2.0 * spread"},
    "the mean no faster than the window": {"MEAN_SPEEDUP = .*": "MEAN_SPEEDUP = Real(1.0)"},
    "classes not scaled with the mean": {r"scale \* (scale \* )?(?=saccade_|fixation_v)": ""},
    "no pursuit term": {"PURSUIT_FACTOR = .*": "PURSUIT_FACTOR = Real(0.0)"},
    "no persistence": {"PERSISTENCE_GAIN = .*": "PERSISTENCE_GAIN = Real(0.0)"},
    "no momentum": {"MOMENTUM_FACTOR = .*": "MOMENTUM_FACTOR = Real(0.0)"},
    "no settling": {"SETTLING_FACTOR = .*": "SETTLING_FACTOR = Real(0.0)"},
    "no repeat discount": {"REPEAT_DISCOUNT = .*": "REPEAT_DISCOUNT = Real(0.0)"},
    "no pull from saccades": {"SACCADE_PULL = .*": "SACCADE_PULL = Real(0.0)"},
    "no outlier limit": {"OUTLIER_RATIO = .*": "OUTLIER_RATIO = Real(1e20)"},
    "no new start": {
        "MAX_MISFIT = .*": "MAX_MISFIT = Real(1.5)",
        r"misfit = Real\(1.0\)": "misfit = Real(2.0)",
    },
    "no wide start": {"START_FIXATION_SPREAD = .*": "START_FIXATION_SPREAD = Real(0.4)"},
    "no narrow start after a repeat": {"state.fixation_variance = spread . spread(?=\n +else)": "pass"},
    "with the variance corrected for lag": {
        r"\((deviation \* deviation) \+": r"(max(\1 - state.misfit * state.misfit, Real(0.0)) +"
    },
    "with both classes updated each step": {
        "scale = ": BOTH_CLASSES,
        r"\bsaccade: bool": "saccade: bool, threshold: Real",
        r"label == SACCADE\)": "label == SACCADE, threshold)",
    },
}


def edited(edits: Mapping[str, str], path: Path) -> Path:
    source = SOURCE
    for pattern, replacement in edits.items():
        source, count = re.subn(pattern, replacement, source)
        if not count:
            raise LookupError(f"The model no longer has {pattern!r}.")
    path.write_text(source, encoding="utf-8")
    return path


def constants_as_parameters() -> dict[str, str]:
    edits = {
        r"\(state: State(?!, params)": r"\g<0>, params: Params",
        r"\(state(?=[,)])(?!, params)": r"\g<0>, params",
    }
    for name in (name for name in GUESSES if hasattr(mercy, name.upper())):
        edits[f"{name.upper()} = .*"] = ""
        edits[name.upper()] = f"params.{name}"
        edits[f"    window: Real(?#{name})"] = rf'    {name}: Real = field("", range=(0.0, 9.0))\n\g<0>'
    return edits


def classifier(model: Path, parameters: Mapping[str, float], rate: float = 25.0) -> Classifier:
    return Classifier(Settings(model=str(model), rate=rate, parameters=dict(parameters)))


def margins(model: Path, parameters: Mapping[str, float], sets: Sequence[GazeSet]) -> Reals:
    """F1 over that of the best fixed threshold, for each set."""
    return np.array(
        [score(s.recordings, classifier(model, parameters, s.rate)).f1 - s.hindsight for s in sets]
    )


def merit(model: Path, parameters: Mapping[str, float], sets: Sequence[GazeSet]) -> float:
    """The mean margin. A real set counts five times, and falling short costs more than a gain brings."""
    margin, real = margins(model, parameters, sets), np.array([each.name in MAIN for each in sets])
    shortfall = np.minimum(margin - np.where(real, 0.012, 0.003), 0.0)
    return float(np.average(margin + 1.5 * shortfall, weights=np.where(real, 5, 1)))


def fit(model: Path, sets: Sequence[GazeSet]) -> dict[str, float]:
    import cma  # type: ignore[import-untyped,import-not-found,unused-ignore]

    def values(logs: Reals) -> dict[str, float]:
        return {name: float(GUESSES[name] * np.exp(log)) for name, log in zip(GUESSES, logs, strict=True)}

    options = {"verbose": -9, "seed": 1, "maxfevals": 400, "bounds": [-2.0, [1, 1, 0.6, 1, 1, 1.6, 1.6]]}
    search = cma.CMAEvolutionStrategy(np.zeros(len(GUESSES)), 0.35, options)
    return values(search.optimize(lambda logs: -merit(model, values(logs), sets)).result.xfavorite)


def main(folder: Path) -> None:
    real, others = [load(name) for name in MAIN], [*other_trackers(), *other_rates()]
    sets, hindsight = real + others, np.array([each.hindsight for each in real])

    row("F1, with spread_factor chosen afresh", *MAIN, "other sets", "not recovered")
    for index, (name, edits) in enumerate(VARIANTS.items()):
        model = edited(edits, folder / f"variant_{index}.py")
        choices = [
            {"spread_factor": float(mercy.Params().spread_factor * 1.1**power)} for power in range(-4, 7)
        ]
        best = max(choices, key=lambda choice: merit(model, choice, sets))
        changes = np.array([[*recovery(gaze, classifier(model, best), 48, 30.0).values()] for gaze in real])
        summary = f"{margins(model, best, others).mean():+.3f}", f"{np.mean(changes < -0.05):.1%}"
        row(name, *(margins(model, best, real) + hindsight), *summary)

    model = edited(constants_as_parameters(), folder / "tunable.py")
    row("\nF1, fitted without a source", *MAIN, "its other sets")
    for source in ("lund", "hmr", "irf"):
        fitted = fit(model, [each for each in sets if each.source != source])
        unseen = margins(model, fitted, [each for each in others if each.source == source]).mean()
        row(f"without {source}", *(margins(model, fitted, real) + hindsight), f"{unseen:+.3f}")
        print("   ", ", ".join(f"{name} {value:.2f}" for name, value in fitted.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
