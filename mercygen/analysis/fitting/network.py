"""The network of `mercy` over arrays: how it is trained, and how its weights are written as a model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from mercygen.models import mercy_weights
from mercygen.models.mercy_network import MAX_ROOT, MIN_ROOT, UNITS

Values = NDArray[np.floating[Any]]

STEPS = 5000
BATCH = 2048
LEARNING_RATE = 0.03
DECAY = 4e-4  # of the squared weights, on standardised cues
# A step counts as a saccade by a sigmoid of log(speed / threshold), which grows this much sharper.
SHARPNESS = (3.0, 9.0)
# F1 has no gradient far from the threshold. A little cross-entropy supplies it.
ENTROPY_WEIGHT, ENTROPY_SHARPNESS = 0.2, 4.0
# Plain F1 would trade several false saccades for a true one, and so count too many.
FALSE_ALARM_COST = 1.05
DIGITS = 5

_HEADING = '"""The weights of `mercy`'
_UNIT_GAIN = 0.25  # a root of 1 + this is a factor of about e


@dataclass(frozen=True)
class Examples:
    """Labelled moves in random order. Each set has as many as its weight says."""

    cues: Values
    excess: Values  # log(speed / boundary)
    saccade: Values  # 1 or 0
    sets: NDArray[np.intp]


@dataclass(frozen=True)
class Network:
    hidden: Values  # for each unit: its bias, a weight for the fast share of the rate, and one for each cue
    output: Values
    base: float

    def factor(self, cues: Values) -> Values:
        """`mercy_network.threshold_factor` for each row, which is the fast share and then the cues."""
        level = cues @ self.hidden[:, 1:].T + self.hidden[:, 0]
        factor: Values = np.clip(self.base + (level + np.abs(level)) @ self.output, MIN_ROOT, MAX_ROOT) ** 4
        return factor

    def source(self, seed: int) -> str:
        def row(values: Values) -> str:
            texts = [f"{value:8.{DIGITS}f}," for value in values]
            return "\n     ".join(" ".join(texts[at : at + 8]) for at in range(0, len(texts), 8))[:-1]

        hidden = "".join(f"    [{row(unit[2:])}],\n" for unit in self.hidden)
        return (
            f"{_HEADING}, written by `mercygen refit --seed {seed}`. "
            'docs/mercy.md names the data."""\n\n'
            "from mercygen.subset import Real\n\n"
            "# fmt: off\n"
            "# For each unit: its bias, and what a fast rate adds to that.\n"
            f"BIASES = [{row(self.hidden[:, 0])}]\n"
            f"FAST_BIASES = [{row(self.hidden[:, 1])}]\n"
            "# For each unit, a weight for each cue.\n"
            f"HIDDEN = [\n{hidden}]\n"
            "# What each unit adds to the base.\n"
            f"OUTPUT = [{row(self.output)}]\n"
            f"BASE = Real({self.base:.{DIGITS}f})\n"
        )


IN_USE = Network(
    np.column_stack([mercy_weights.BIASES, mercy_weights.FAST_BIASES, mercy_weights.HIDDEN]),
    np.array(mercy_weights.OUTPUT),
    float(mercy_weights.BASE),
)


def is_weights_file(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_HEADING.encode())


def train(examples: Examples, random: Generator, steps: int = STEPS) -> Network:
    """Raise the weighted mean of the sets' F1, made smooth, by Adam with a rate that falls to 0."""
    mean, spread = examples.cues.mean(axis=0), np.maximum(examples.cues.std(axis=0), 0.05)
    cues = np.column_stack([np.ones(len(examples.cues)), (examples.cues - mean) / spread]).astype(np.float32)

    weights = np.zeros(UNITS * cues.shape[1] + UNITS + 1, np.float32)
    gradient, first, second, decays = np.zeros((4, len(weights)), np.float32)
    hidden, output, base = _parts(weights)
    hidden[:] = random.normal(0.0, 0.15, hidden.shape)
    hidden[:, 0] = 0.2
    output[:] = np.resize([0.1, -0.1], UNITS)
    _parts(decays)[0][:, 1:] = _parts(decays)[1][:] = DECAY

    loss = _SmoothF1(examples)
    for step in range(steps):
        start = random.integers(len(cues) - BATCH)
        batch = slice(start, start + BATCH)
        active = np.maximum(cues[batch] @ hidden.T, 0)
        root = np.clip(1 + _UNIT_GAIN * (active @ output + base), MIN_ROOT, MAX_ROOT)
        sharpness = SHARPNESS[0] * (SHARPNESS[1] / SHARPNESS[0]) ** min(1.5 * step / steps, 1.0)
        by_root = -4 * _UNIT_GAIN * loss.slope(batch, 4 * np.log(root), sharpness) / root
        # Beyond its limits the root has no effect, so only a way back counts.
        by_root *= np.where(by_root > 0, root > MIN_ROOT, root < MAX_ROOT)

        by_hidden, by_output, by_base = _parts(gradient)
        by_hidden[:] = (by_root[:, None] * output * (active > 0)).T @ cues[batch]
        by_output[:] = by_root @ active
        by_base[:] = by_root.sum()
        gradient += decays * weights
        first += 0.1 * (gradient - first)
        second += 0.01 * (gradient * gradient - second)
        rate = LEARNING_RATE * min(2 * (1 - step / steps), 1.0)
        weights -= rate * first / (np.sqrt(second / (1 - 0.99 ** (step + 1))) + 1e-6)

    on_cues = hidden[:, 1:].astype(float) / spread
    plain = np.column_stack([hidden[:, 0] - on_cues @ mean, on_cues])
    # Scaled so that rounding costs the two layers alike. The model doubles each unit, hence the half.
    return Network(
        np.round(plain / 8, DIGITS),
        np.round(8 * _UNIT_GAIN / 2 * output.astype(float), DIGITS),
        round(1 + _UNIT_GAIN * float(base[0]), DIGITS),
    )


def _parts(weights: Values) -> tuple[Values, Values, Values]:
    """Views of the hidden layer, the output layer and the base."""
    return weights[: -UNITS - 1].reshape(UNITS, -1), weights[-UNITS - 1 : -1], weights[-1:]


class _SmoothF1:
    """Keeps each set's counts as moving averages, since a batch holds too few of its saccades."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        self.share = np.bincount(examples.sets) / len(examples.sets)
        self.counted = 2 * BATCH * (np.bincount(examples.sets, examples.saccade) + 1) / len(examples.sets)
        self.hits = 0.35 * self.counted

    def slope(self, batch: slice, log_factor: Values, sharpness: float) -> Values:
        """Of the loss, by each example's log(speed / threshold)."""
        saccade, sets = self.examples.saccade[batch], self.examples.sets[batch]
        margin = self.examples.excess[batch] - log_factor
        found = expit(sharpness * margin)
        cost = saccade + FALSE_ALARM_COST * (1 - saccade)
        self.hits += 0.02 * (np.bincount(sets, found * saccade, len(self.share)) - self.hits)
        self.counted += 0.02 * (np.bincount(sets, found * cost + saccade, len(self.share)) - self.counted)

        counted = self.counted + 1e-6
        f1, scale = (
            each.astype(np.float32)[sets] for each in (2 * self.hits / counted, self.share / counted)
        )
        by_f1 = sharpness * found * (1 - found) * (f1 * cost - 2 * saccade)
        by_entropy = (expit(ENTROPY_SHARPNESS * margin) - saccade) * (1 + 0.5 * saccade)
        slope: Values = scale * (by_f1 + ENTROPY_WEIGHT * by_entropy)
        return slope
