"""A mixture of two Gaussians over speeds, for the code that runs on the host only."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mercygen.models.maths import MAX_COORDINATE

Reals = NDArray[np.float64]


class Mixture(NamedTuple):
    """The six parameters, under the models' names. Each is a number, or an array for many mixtures."""

    fixation_mean: Any
    fixation_variance: Any
    fixation_weight: Any
    saccade_mean: Any
    saccade_variance: Any
    saccade_weight: Any

    def crossing(self) -> Reals:
        """Where the weighted densities cross above the fixation mean, or NaN if they do not."""
        with np.errstate(all="ignore"):
            gap = self.saccade_mean - self.fixation_mean
            width_ratio = np.sqrt(self.saccade_variance / self.fixation_variance)
            log_odds = 2.0 * np.log(self.fixation_weight / self.saccade_weight * width_ratio)
            root = np.sqrt(gap**2 + (self.saccade_variance - self.fixation_variance) * log_odds)
            above_mean = (gap**2 + self.saccade_variance * log_odds) / (gap + width_ratio * root)
            return np.where((above_mean > 0) & (above_mean < np.inf), self.fixation_mean + above_mean, np.nan)

    def as_initial_values(self) -> dict[str, float]:
        """The parameters that start `mercy-2016` from this mixture."""
        return {f"initial_{name}": float(value) for name, value in self._asdict().items()}


def speeds(x: NDArray[Any], y: NDArray[Any]) -> Reals:
    """The length of the move to each sample, or NaN where either end is lost."""
    usable = (np.abs(x) <= MAX_COORDINATE) & (np.abs(y) <= MAX_COORDINATE)
    dx, dy = (np.diff(np.where(usable, axis, np.float64("nan")), prepend=np.nan) for axis in (x, y))
    return np.asarray(np.sqrt(dx * dx + dy * dy))
