"""The Bayesian online mixture of Tafaj, Kasneci, Rosenstiel and Bogdan, ETRA 2012: a host baseline."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from mercygen.analysis.bmm import message_passing
from mercygen.analysis.bmm.mixture import Mixture, Reals, speeds
from mercygen.backends.base import Array
from mercygen.errors import unknown
from mercygen.models.labels import FIXATION, NO_DECISION, SACCADE, STATUS_LOST, STATUS_OK, STATUS_WARMING_UP
from mercygen.project.settings import Settings
from mercygen.project.tables.base import Table, read_table

# The paper gives no priors. These are for speeds standardised by the training samples, so that the
# tracker's unit does not matter. The Gamma's rate is small even beside the variance of a fixation
# class that is a thousand times narrower than the whole. Columns as in a belief.
VAGUE_PRIOR = np.array([[0.0, 1e-3, 1e-3, 1e-9, 1.0]] * 2)
# Speeds whose spread is a smaller share of their mean differ by rounding alone.
LEAST_SPREAD = 1e-6


class Parameters(Table, frozen=True, kw_only=True):
    """The `[parameters]` table of `bmm`."""

    training_samples: Annotated[int, Meta(ge=10, le=1_000_000)] = 200


def classify_bmm(x: Array, y: Array, settings: Settings, details: bool = False) -> dict[str, Array]:
    """The columns of a result, in float64. While it trains there is no decision, and the threshold is NaN."""
    for name in settings.options:
        raise unknown("option of bmm:", name, [])
    length = read_table(settings.parameters, Parameters, "Bad parameter of bmm").training_samples
    speed = speeds(x, y)
    seen = ~np.isnan(speed)
    mixture = _mixtures(speed[seen], length)
    # Each sample meets the mixture as the speeds before it left it.
    learnt = np.cumsum(seen) - seen
    threshold = _thresholds(mixture)[learnt]
    label = np.select([speed < threshold, speed >= threshold], [FIXATION, SACCADE], NO_DECISION)
    status = np.select([~seen, np.isnan(threshold)], [STATUS_LOST, STATUS_WARMING_UP], STATUS_OK)
    columns = {"label": label, "threshold": threshold, "status": status}
    if details:
        columns["speed"] = np.nan_to_num(speed)
        columns |= {name: values[learnt + seen] for name, values in mixture._asdict().items()}
    return columns


def train(standardised: Reals) -> Reals:
    """The posterior after the training phase. The first guess splits the speeds at their mean."""
    belief = VAGUE_PRIOR.copy()
    for row, part in zip(
        belief, (standardised[standardised < 0], standardised[standardised >= 0]), strict=True
    ):
        row += [
            part.mean(),
            len(part) / (part.var() + 1e-3),
            len(part) / 2,
            len(part) * part.var() / 2,
            len(part),
        ]
    message_passing.infer(standardised, VAGUE_PRIOR, belief)
    return belief[np.argsort(belief[:, message_passing.MEAN])]


def _mixtures(speed: Reals, length: int) -> Mixture:
    """The mixture after 0, 1, 2... speeds. A training phase of one constant speed is begun again."""
    table = np.full((6, len(speed) + 1), np.nan)
    phases = speed[: len(speed) // length * length].reshape(-1, length)
    varied = np.flatnonzero(phases.std(axis=1) > LEAST_SPREAD * phases.mean(axis=1))
    if len(varied):
        phase, end = phases[varied[0]], (varied[0] + 1) * length
        centre, scale = phase.mean(), phase.std()
        trained = np.empty((6, len(speed) + 1 - end))
        message_passing.follow((speed[end:] - centre) / scale, train((phase - centre) / scale), trained)
        table[:, end:] = trained * ([[scale], [scale**2], [1.0]] * 2) + [[centre], [0.0], [0.0]] * 2
    return Mixture(*table)


def _thresholds(mixture: Mixture) -> Reals:
    """Where the densities do not cross, the last crossing holds; before the first, the means' midpoint."""
    crossing = mixture.crossing()
    latest = np.maximum.accumulate(np.where(np.isnan(crossing), 0, np.arange(len(crossing))))
    return np.where(latest > 0, crossing[latest], 0.5 * (mixture.fixation_mean + mixture.saccade_mean))
