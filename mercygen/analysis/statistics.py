"""The tests of section 4.2 of the MERCY paper. Every value that they take is one subject."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import stats

from mercygen.analysis.bmm.mixture import Reals

INNER = (2.5, 97.5)  # percentiles
MAX_EXACT = 10_000  # the product of two groups' sizes


@dataclass(frozen=True)
class Comparison:
    """`z` and `hedges_g` are positive where the first group is higher."""

    first: str
    second: str
    z: float
    p: float  # two-sided
    adjusted_p: float  # by Holm's method, for all pairs of groups, and all measures of events
    least_p: float  # that groups of these sizes can reach
    hedges_g: float
    hedges_g_95: tuple[float, float]


def inner_mean(values: Reals) -> float:
    """The mean without the lowest and the highest 2.5%."""
    return float(stats.trim_mean(values, INNER[0] / 100))


def normality(values: Reals) -> tuple[float, float]:
    """Kolmogorov-Smirnov's D and p. The normal is fitted to the values, so p is simulated (Lilliefors)."""
    if len(values) < 4 or not np.ptp(values):
        return math.nan, math.nan
    found = stats.goodness_of_fit(stats.norm, values, statistic="ks", random_state=np.random.default_rng(0))
    return float(found.statistic), float(found.pvalue)


def hedges_g(first: Reals, second: Reals) -> tuple[float, tuple[float, float]]:
    """The standardised difference without its small-sample bias, and its approximate 95% interval."""
    count = len(first) + len(second)
    pooled = math.sqrt((len(first) * first.var() + len(second) * second.var()) / (count - 2))
    half = (count - 2) / 2
    correction = math.exp(math.lgamma(half) - math.lgamma(half - 0.5)) / math.sqrt(half)
    g = correction * float(first.mean() - second.mean()) / pooled if pooled else math.nan
    margin = 1.96 * math.sqrt(count / (len(first) * len(second)) + g * g / (2 * count))
    return g, (g - margin, g + margin)


def compare_groups(groups: Mapping[str, Reals]) -> list[Comparison]:
    """Wilcoxon's rank-sum test and Hedges' g for each pair of groups."""
    return holm([_compare(*first, *second) for first, second in combinations(groups.items(), 2)])


def holm(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The same comparisons, with each p adjusted for all of them."""
    pairs = list(comparisons)
    adjusted = 0.0
    for rank, index in enumerate(np.argsort([pair.p for pair in pairs])):
        adjusted = min(max(adjusted, (len(pairs) - rank) * pairs[index].p), 1.0)
        pairs[index] = replace(pairs[index], adjusted_p=adjusted)
    return pairs


def _compare(first: str, ones: Reals, second: str, others: Reals) -> Comparison:
    # The same test as `ranksums`, but with an exact p, so that the significance level holds for small groups.
    untied = len(np.union1d(ones, others)) == len(ones) + len(others)
    method = "exact" if untied and len(ones) * len(others) <= MAX_EXACT else "asymptotic"
    p = float(np.nan_to_num(stats.mannwhitneyu(ones, others, method=method).pvalue, nan=1.0))
    least_p = 2 / math.comb(len(ones) + len(others), len(ones))
    z = float(stats.ranksums(ones, others).statistic)
    return Comparison(first, second, z, p, p, least_p, *hedges_g(ones, others))
