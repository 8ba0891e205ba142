"""Initial values for `mercy-2016`, as in section 4.2 of its paper: EM on random segments, averaged."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mercygen.analysis.bmm.mixture import Mixture, Reals, speeds
from mercygen.errors import InputError
from mercygen.logs import Recording
from mercygen.project.settings import Settings

ALGORITHM = "mercy-2016"
PAPER = Mixture(0.55, 1.13, 0.90, 30.09, 3792.20, 0.10)

MIN_SEGMENT = 50  # speeds
MIN_SEGMENTS_OF_DATA = 2
MAX_DRAWN = 20_000_000  # speeds in all segments
FROZEN = 2.0  # seconds of one coordinate
WILD_POSITION = 100.0  # times the range of the inner 90% of positions
WILD_FIT = 10.0  # times the median fit's standard deviation
MIN_SEPARATION = 3.0  # of the two means; EM splits plain noise at about 2

_TOLERANCE = 1e-7
_MAX_ITERATIONS = 500


@dataclass(frozen=True)
class Calibration:
    mixture: Mixture  # the average of `fits`
    fits: Mixture  # one value for each segment that was used
    speeds: Reals  # all that the segments were drawn from
    segments: int
    segment_seconds: float
    seed: int

    @property
    def threshold(self) -> float:
        return float(self.mixture.crossing())

    def applied_to(self, settings: Settings) -> Settings:
        """`mercy-2016` with these initial values. Another model's parameters and options are dropped."""
        if settings.model is not None or settings.algorithm != ALGORITHM:
            settings = replace(settings, algorithm=ALGORITHM, model=None, parameters={}, options={})
        rounded = {name: float(f"{value:.5g}") for name, value in self.mixture.as_initial_values().items()}
        return replace(settings, parameters=settings.parameters | rounded)


def positions(recordings: Iterable[Recording]) -> list[tuple[Reals, Reals]]:
    return [(each.x, each.y) for each in recordings]


def calibrate(
    recordings: Iterable[tuple[Reals, Reals]],
    rate: float = 25.0,
    *,
    segments: int = 200,
    segment_seconds: float = 10.0,
    seed: int = 0,
) -> Calibration:
    """Fit evenly spaced (x, y) of one tracker. Segments are drawn from all the recordings, end to end."""
    if not (segments >= 1 and seed >= 0 and segment_seconds * rate >= MIN_SEGMENT):
        raise InputError(
            f"Give at least one segment, of {MIN_SEGMENT / rate:g} s or more, and a seed of 0 or more."
        )
    if segments * segment_seconds * rate > MAX_DRAWN:
        raise InputError(f"The segments hold over {MAX_DRAWN:,} speeds in all. Take fewer or shorter ones.")
    length = round(segment_seconds * rate)
    pool = _usable_speeds(recordings, rate, MIN_SEGMENTS_OF_DATA * length)
    starts = np.random.default_rng(seed).integers(len(pool) - length + 1, size=segments)
    drawn = np.lib.stride_tricks.sliding_window_view(pool, length)[starts]
    drawn = drawn[drawn.std(axis=1) > 1e-6 * drawn.mean(axis=1)]
    if not len(drawn):
        raise InputError("The gaze moves at one constant speed, so there are no two classes to fit.")

    # Rounded coordinates give many speeds of exactly 0, on which a class would collapse. Rounding both
    # ends of a move adds this variance, so no class can have less.
    fits = expectation_maximisation(drawn, min_variance=float(pool[pool > 0].min()) ** 2 / 6)
    widest = np.maximum(fits.fixation_variance, fits.saccade_variance)
    fits = Mixture(*(values[widest <= WILD_FIT**2 * np.median(widest)] for values in fits))
    mixture = Mixture(*(float(values.mean()) for values in fits))
    if mixture.saccade_mean < MIN_SEPARATION * mixture.fixation_mean or np.isnan(mixture.crossing()):
        raise InputError(
            "The speeds do not fall into fixations and saccades: the two fitted means are "
            f"{mixture.fixation_mean:.3g} and {mixture.saccade_mean:.3g}. "
            "Check that x and y are gaze, and that the driver looks around."
        )
    return Calibration(mixture, fits, pool, segments, segment_seconds, seed)


def expectation_maximisation(segments: Reals, min_variance: float) -> Mixture:
    """The likeliest mixture for each row, from a first guess that splits the row at its mean."""
    fits = np.zeros((2, 3, len(segments)))
    rows = np.arange(len(segments))  # those that have not settled
    saccade = (segments > segments.mean(axis=1, keepdims=True)).astype(float)
    for _ in range(_MAX_ITERATIONS):
        shares = np.stack([1.0 - saccade, saccade]) + 1e-15
        count = shares.sum(axis=2, keepdims=True)
        mean = (shares * segments).sum(axis=2, keepdims=True) / count
        squares = (segments - mean) ** 2
        variance = np.maximum((shares * squares).sum(axis=2, keepdims=True) / count, min_variance)
        fit = np.stack([mean, variance, count / segments.shape[1]], axis=1)[..., 0]
        moving = (np.abs(fit - fits[..., rows]) > _TOLERANCE * fit).any(axis=(0, 1))
        fits[..., rows] = fit
        if not moving.any():
            break
        density = np.log(count) - 0.5 * (np.log(variance) + squares / variance)
        saccade = 0.5 + 0.5 * np.tanh(0.5 * (density[1] - density[0]))
        rows, segments, saccade = rows[moving], segments[moving], saccade[moving]
    return Mixture(*np.where(fits[0, 0] <= fits[1, 0], fits, fits[::-1]).reshape(6, -1))


def _usable_speeds(recordings: Iterable[tuple[Reals, Reals]], rate: float, needed: int) -> Reals:
    """Without the lost samples, wild coordinates and frozen stretches that real logs hold."""
    speed: Reals = np.concatenate([np.empty(0), *(speeds(_tamed(x), _tamed(y)) for x, y in recordings)])
    speed = speed[~np.isnan(speed)]
    if len(speed) and not speed.any():
        raise InputError("The gaze is constant: it never moves. Check that x and y are the gaze columns.")
    speed = speed[~_frozen(speed, FROZEN * rate)]
    if len(speed) < needed:
        raise InputError(
            f"Too little data: {len(speed) / rate:.1f} s of gaze that is neither lost nor frozen, and "
            f"{needed / rate:g} s are needed. Give more logs."
        )
    return speed


def _tamed(axis: Reals) -> Reals:
    finite = axis[np.isfinite(axis)]
    if not len(finite):
        return axis
    low, middle, high = np.quantile(finite, [0.05, 0.5, 0.95])
    return (
        np.where(np.abs(axis - middle) > WILD_POSITION * (high - low), np.nan, axis) if high > low else axis
    )


def _frozen(speed: Reals, steps: float) -> NDArray[np.bool_]:
    run = np.cumsum(speed > 0)
    return np.asarray((speed == 0) & (np.bincount(run)[run] > steps))
