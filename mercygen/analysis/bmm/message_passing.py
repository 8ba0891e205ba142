"""Variational message passing (Winn and Bishop, 2005) for a mixture of two Gaussians. Numba compiles it.

A belief has a row for each class: a Gaussian over its mean, a Gamma over its precision, and its
count in the Dirichlet over the weights.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mercygen.analysis.bmm.mixture import Reals

MEAN, MEAN_PRECISION, SHAPE, RATE, COUNT = range(5)
TOLERANCE = 1e-10
MAX_ITERATIONS = 10_000  # only so that nothing can hang

# Not cached: compiling takes about a second, and leaves no files to be damaged or to need a writable folder.
_compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(error_model="numpy")


@_compiled
def digamma(value: float) -> float:
    """The asymptotic series, after the recurrence has carried the argument past 10."""
    shift = 0.0
    while value < 10.0:
        shift += 1.0 / value
        value += 1.0
    z = 1.0 / (value * value)
    series = z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z * (1 / 240 - z / 132))))
    return math.log(value) - 0.5 / value - series - shift


@_compiled
def _class_message(belief: Reals, kind: int) -> tuple[float, float]:
    """A speed's expected log weight in this class is `offset - slope * (speed - mean)^2`."""
    slope = 0.5 * belief[kind, SHAPE] / belief[kind, RATE]
    log_precision = digamma(belief[kind, SHAPE]) - math.log(belief[kind, RATE])
    return digamma(belief[kind, COUNT]) + 0.5 * log_precision - slope / belief[kind, MEAN_PRECISION], slope


@_compiled
def _update(prior: Reals, belief: Reals, kind: int, count: float, first: float, second: float) -> float:
    """Update a class from its share of the speeds and their moments about its mean. Gives the change."""
    precision = belief[kind, SHAPE] / belief[kind, RATE]
    mean_precision = prior[kind, MEAN_PRECISION] + precision * count
    pull = prior[kind, MEAN_PRECISION] * (prior[kind, MEAN] - belief[kind, MEAN])
    move = (pull + precision * first) / mean_precision
    squares = max(second - move * (2.0 * first - count * move), 0.0) + count / mean_precision
    rate = prior[kind, RATE] + 0.5 * squares
    change = abs(move) * math.sqrt(precision) + abs(rate / belief[kind, RATE] - 1.0)
    change += abs((prior[kind, COUNT] + count) / belief[kind, COUNT] - 1.0)

    belief[kind, MEAN] += move
    belief[kind, MEAN_PRECISION] = mean_precision
    belief[kind, SHAPE] = prior[kind, SHAPE] + 0.5 * count
    belief[kind, RATE] = rate
    belief[kind, COUNT] = prior[kind, COUNT] + count
    return float(change)


@_compiled
def infer(speeds: Reals, prior: Reals, belief: Reals) -> None:
    """Pass messages until `belief`, a first guess, has settled on the posterior given these speeds."""
    for _ in range(MAX_ITERATIONS):
        offset_0, slope_0 = _class_message(belief, 0)
        offset_1, slope_1 = _class_message(belief, 1)
        count_0 = first_0 = second_0 = count_1 = first_1 = second_1 = 0.0
        for speed in speeds:
            from_0, from_1 = speed - belief[0, MEAN], speed - belief[1, MEAN]
            log_odds = (offset_1 - slope_1 * from_1 * from_1) - (offset_0 - slope_0 * from_0 * from_0)
            odds = math.exp(min(log_odds, 700.0))
            share_0 = 1.0 / (1.0 + odds)
            share_1 = odds * share_0
            count_0 += share_0
            first_0 += share_0 * from_0
            second_0 += share_0 * from_0 * from_0
            count_1 += share_1
            first_1 += share_1 * from_1
            second_1 += share_1 * from_1 * from_1
        change = _update(prior, belief, 0, count_0, first_0, second_0)
        if change + _update(prior, belief, 1, count_1, first_1, second_1) < TOLERANCE:
            return


@_compiled
def follow(speeds: Reals, belief: Reals, mixtures: Reals) -> None:
    """Learn from one speed at a time, each posterior being the next prior.

    Column `i` of `mixtures` gets the expected mixture after `i` speeds: mean, variance and weight, twice.
    """
    prior = np.empty((2, 5))
    for index in range(len(speeds) + 1):
        for kind in range(2):
            mixtures[3 * kind, index] = belief[kind, MEAN]
            mixtures[3 * kind + 1, index] = belief[kind, RATE] / belief[kind, SHAPE]
            mixtures[3 * kind + 2, index] = belief[kind, COUNT] / (belief[0, COUNT] + belief[1, COUNT])
            for column in range(5):
                prior[kind, column] = belief[kind, column]
        if index < len(speeds):
            infer(speeds[index : index + 1], prior, belief)
