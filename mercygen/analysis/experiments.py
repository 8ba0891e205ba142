"""The MERCY paper's experiments on artificial speeds (its section 3): Table 1, Figure 3 and Figure 4."""

from dataclasses import dataclass

import numpy as np

from mercygen.analysis.bmm.mixture import Mixture, Reals
from mercygen.backends.base import Array
from mercygen.classifier import classify
from mercygen.models.labels import FIXATION, SACCADE

# Table 1 calls beta a variance, but the text's thresholds come out only if it is a standard deviation.
READINGS = {"standard deviation": 2, "variance": 1}  # the power of beta that is the variance
ALGORITHMS = ("bmm", "mercy-2016", "mercy")

# Mean, beta and weight of the fixations, then of the saccades.
TABLE_1 = np.array(
    [
        [1.0, 0.10, 0.8, 200.0, 400.0, 0.2],
        [1.0, 0.10, 0.5, 220.0, 400.0, 0.5],
        [1.0, 0.14, 0.6, 210.0, 400.0, 0.4],
        [1.1, 0.33, 0.7, 207.0, 404.0, 0.3],
        [1.1, 0.33, 0.7, 207.0, 404.0, 0.3],
    ]
)
DRIFT = np.array([np.exp(-9.0), 0.0, 0.0, 0.0, np.exp(-3.0), 0.0])  # taken off at each sample of the last row
START = TABLE_1[0] + [0.5, 0.5, 0.0, 0.5, 0.5, 0.0]  # MERCY's initial values
INTERVAL, TRAINING = 5_000, 1_000
ROUNDS, ROUND, CHANGE = 10, 50_000, 10_000
ERROR_CLASSES = (0.1, 1.2, 2.4)  # the upper ends of: not counted, small, medium


@dataclass(frozen=True)
class Tracking:
    """For each sample, the true mixture's threshold and each algorithm's."""

    truth: Reals
    thresholds: dict[str, Array]
    wrong_labels: dict[str, float]  # the share, after the BMM's training, against the class that was drawn

    def errors(self, algorithm: str) -> Reals:
        """NaN while the BMM trains, for every algorithm, so that all are judged on the same samples."""
        return np.where(
            np.isnan(self.thresholds["bmm"]), np.nan, np.abs(self.thresholds[algorithm] - self.truth)
        )


def mixture(rows: Reals, reading: str) -> Mixture:
    """The mixture that rows like those of Table 1 stand for."""
    return Mixture(*(rows ** np.array([1, READINGS[reading], 1] * 2)).T)


def track(rows: Reals, reading: str, random: np.random.Generator) -> Tracking:
    """Draw a speed from each row's mixture, and let each algorithm follow from its start."""
    true = mixture(rows, reading)
    fixations = random.normal(true.fixation_mean, np.sqrt(true.fixation_variance))
    saccades = random.normal(true.saccade_mean, np.sqrt(true.saccade_variance))
    drawn = np.where(random.random(len(rows)) < true.fixation_weight, FIXATION, SACCADE)
    speeds = np.where(drawn == FIXATION, fixations, saccades)
    # The classifiers take positions. A walk with these steps also turns a negative draw into its magnitude.
    walk = np.r_[0.0, np.cumsum(speeds * np.exp(2j * np.pi * random.random(len(rows))))]
    parameters = {
        "bmm": {"training_samples": TRAINING},
        "mercy-2016": mixture(START, reading).as_initial_values(),
    }
    results = {
        name: classify(walk.real, walk.imag, 25.0, name, "float64", parameters=parameters.get(name))
        for name in ALGORITHMS
    }
    thresholds = {name: result.threshold[1:] for name, result in results.items()}
    wrong = {name: float(np.mean((result.label[1:] != drawn)[TRAINING:])) for name, result in results.items()}
    return Tracking(true.crossing(), thresholds, wrong)


def figure_3(reading: str, seed: int) -> Tracking:
    """Table 1's five intervals."""
    rows = np.repeat(TABLE_1, INTERVAL, axis=0)
    rows[-INTERVAL:] -= np.outer(np.arange(1, INTERVAL + 1), DRIFT)
    return track(rows, reading, np.random.default_rng([seed, 3]))


def interval_errors(tracking: Tracking) -> dict[str, list[float]]:
    """The mean absolute error in each of Figure 3's intervals."""
    return {
        name: np.nanmean(tracking.errors(name).reshape(-1, INTERVAL), axis=1).tolist() for name in ALGORITHMS
    }


def figure_4(reading: str, seed: int) -> dict[str, list[int]]:
    """How many errors fall below 0.1, and into the three classes, as the mixture changes at random."""
    random = np.random.default_rng([seed, 4])
    counts = {name: np.zeros(len(ERROR_CLASSES) + 1, int) for name in ALGORITHMS}
    for _ in range(ROUNDS):
        rows = TABLE_1[0] * random.uniform(0.5, 1.5, (ROUND // CHANGE, 6))
        rows[:, 2] = 1.0 - rows[:, 5]  # half as much again would take the fixations' weight past 1
        tracking = track(np.repeat(rows, CHANGE, axis=0), reading, random)
        for name, count in counts.items():
            errors = tracking.errors(name)
            count += np.bincount(
                np.searchsorted(ERROR_CLASSES, errors[~np.isnan(errors)]), minlength=len(count)
            )
    return {name: count.tolist() for name, count in counts.items()}
