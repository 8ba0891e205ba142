"""MERCY for any tracker: it needs no unit and no calibration, and it does not lock up.

Speeds fall into two moving classes, fixation and saccade, as in Braunagel, Geisler, Stolzmann,
Rosenstiel and Kasneci, ETRA 2016. The classes set a boundary, and the last two moves shift it.
Every quantity is a multiple of speeds that were seen, so the unit of the coordinates drops out.
"""

from mercygen.models.labels import (
    FIXATION,
    LABELS,
    NO_DECISION,
    SACCADE,
    STATUS_FROZEN,
    STATUS_LOST,
    STATUS_OK,
    STATUS_WARMING_UP,
    STATUSES,
)
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, length, usable
from mercygen.subset import RATE, Real, UInt8, field, sqrt, struct


def _gain(seconds: float) -> float:
    """The share of one step in a moving average with this time constant."""
    return 1.0 / (1.0 + seconds * RATE)


# The part of the fixation mean in the boundary.
MEAN_FACTOR = Real(0.42)
# How far the share of repeats lowers the boundary and shortens the window.
REPEAT_DISCOUNT = Real(0.57)

# How far the last speed raises the threshold, so that smooth pursuit stays a fixation.
PURSUIT_FACTOR = Real(0.8)
# The last speed counts as at least this share of the fixation mean: a repeat hides a small move.
HIDDEN_MOVE = Real(0.3)
# How far a saccade lowers the threshold for a move that continues it, and raises it for a return.
MOMENTUM_FACTOR = Real(0.27)
# How far the speed before last raises the threshold: after a saccade, the eye and the tracker settle.
SETTLING_FACTOR = Real(0.17)
# The threshold is at least this share of the boundary.
LOWEST_SHARE = Real(0.45)

# The fixation mean sets the scale of everything, so it moves this many times faster than the window.
MEAN_SPEEDUP = Real(7.5)
# Saccades pull on it too, with this weight, so that it rises when every move looks like one.
SACCADE_PULL = Real(0.11)
# A speed counts for the fixation mean, and for the variance, as at most this many means above the mean.
MEAN_CLIP = Real(0.8)
VARIANCE_CLIP = Real(24.0)
# A move of this many boundaries is a saccade, but may be an outlier: nothing is learnt from it.
OUTLIER_RATIO = Real(80.0)
# Keeps the fixation variance open when all moves are one pixel long, as a share of the squared mean.
MIN_RELATIVE_VARIANCE = Real(0.06)
# On a grid many turns are right angles. This margin keeps rounding from deciding them.
MIN_ALIGNMENT = Real(0.01)

# Beyond this the classes describe some other signal, and start again. It is below MEAN_CLIP.
MAX_MISFIT = Real(0.75)
# A start takes one speed as the fixation mean. The two spreads and the saccade mean are multiples of it.
# The fixation spread is wide, because one speed may lie far below the usual ones.
START_FIXATION_SPREAD = Real(1.2)
START_SACCADE_SPEED = Real(12.0)
START_SACCADE_WEIGHT = Real(0.1)
# A coarse tracker has no moves far below the usual one, which is a pixel. Its spread starts narrow.
COARSE_FIXATION_SPREAD = Real(0.4)
# These first guesses count for this many moves.
START_MOVES = Real(11.0)
# Until the tracker has shown otherwise, it may be a coarse one.
START_REPEAT_SHARE = Real(0.3)
# After a start, the status is warming up for one second of moves.
WARM_UP_MOVES = Real(1.0 * RATE)

# Time constants of 1, 3 and 5 seconds.
MISFIT_GAIN = Real(_gain(1.0))
REPEAT_GAIN = Real(_gain(3.0))
PERSISTENCE_GAIN = Real(_gain(5.0))

# A shorter move is a repeat of the previous sample.
MIN_MOVE = Real(1e-15)
# Added to the estimates, so that none can decay to zero or become subnormal.
FLOOR = Real(1e-13)
VARIANCE_FLOOR = Real(1e-27)
# Within these bounds no product or quotient in this file can overflow.
MAX_MEAN = Real(1e11)
MAX_VARIANCE = Real(1e22)

SPEED, VARIANCE = "gaze/step", "(gaze/step)^2"
MEANS, VARIANCES = (FLOOR, MAX_MEAN), (VARIANCE_FLOOR, MAX_VARIANCE)
COORDINATES, MOVES = (-MAX_COORDINATE, MAX_COORDINATE), (-MAX_DISTANCE, MAX_DISTANCE)
SPEEDS, SHARES, BALANCES = (0.0, MAX_DISTANCE), (0.0, 1.0), (-2.0, 2.0)


@struct
class Params:
    """Settings. They may change between steps, and none depends on the tracker's unit."""

    window: Real = field("How far back the classes reach (omega).", default=6.0, unit="s", range=(3.0, 600.0))
    spread_factor: Real = field(
        "The part of the fixation spread in the boundary. Raise it for fewer saccades.",
        default=1.3,
        range=(0.1, 10.0),
    )
    frozen_after: Real = field(
        "One repeated position means frozen after this long, on a tracker that seldom repeats itself.",
        default=0.5,
        unit="s",
        range=(0.01, 60.0),
    )
    coarse_allowance: Real = field(
        "Added to frozen_after, times the root of the share of samples that are repeats.",
        default=8.0,
        unit="s",
        range=(0.0, 600.0),
    )


@struct
class State:
    """The two classes, what the tracker is like, and the last moves."""

    fixation_mean: Real = field("Clipped mean of fixation speeds.", unit=SPEED, range=MEANS, estimate=True)
    fixation_variance: Real = field(
        "Variance of fixation speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    fixation_weight: Real = field("Share of fixations among the moves.", range=SHARES, estimate=True)
    saccade_mean: Real = field("Mean of saccade speeds.", unit=SPEED, range=MEANS, estimate=True)
    saccade_variance: Real = field(
        "Variance of saccade speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    saccade_weight: Real = field("Share of saccades among the moves.", range=(FLOOR, 1.0), estimate=True)
    age: Real = field("Moves since the start, up to the window.", unit="step", range=(0.0, 600.0 * RATE))
    misfit: Real = field("How far speeds have lately been above or below the fixation mean.", range=BALANCES)
    persistence: Real = field(
        "Above 0 where moves keep their direction, as in pursuit; below 0 where they jitter.", range=BALANCES
    )
    repeat_share: Real = field("Share of samples that repeat the previous one.", range=SHARES)
    patience: Real = field("How much longer repeats pass for a steady eye.", unit="s", range=(-1.0, 660.0))
    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    last_dx: Real = field("Horizontal part of the last move.", unit=SPEED, range=MOVES)
    last_dy: Real = field("Vertical part of the last move.", unit=SPEED, range=MOVES)
    last_speed: Real = field("Length of the last move.", unit=SPEED, range=SPEEDS)
    earlier_speed: Real = field("Length of the move before that.", unit=SPEED, range=SPEEDS)
    in_saccade: bool = field("Whether the last move was a saccade.")
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """The result of one step."""

    label: UInt8 = field("What the move from the previous sample was.", choices=LABELS)
    status: UInt8 = field("Whether the label can be trusted.", choices=STATUSES)
    threshold: Real = field("What the speed was compared with.", unit=SPEED, range=SPEEDS)
    speed: Real = field("Distance from the previous sample, or 0 with no decision.", unit=SPEED, range=SPEEDS)


def blend(average: Real, value: Real, gain: Real) -> Real:
    """One step of a moving average."""
    return (1.0 - gain) * average + gain * value


def moving_share(state: State) -> Real:
    """The classes learn only from moves. On a coarse tracker, those are fewer and faster than its steps."""
    return 1.0 - REPEAT_DISCOUNT * state.repeat_share


def allowed_stillness(state: State, params: Params) -> Real:
    """Seconds of one repeated position that pass for a steady eye. The root keeps it long after a pursuit."""
    return params.frozen_after + params.coarse_allowance * sqrt(state.repeat_share)


def class_boundary(state: State, params: Params) -> Real:
    """Where the fixation class, whose tail falls as a fourth power, meets the far wider saccade class."""
    spread = sqrt(state.fixation_variance)
    tail = spread * sqrt(sqrt(sqrt(state.saccade_variance) / spread))
    return (MEAN_FACTOR * state.fixation_mean + params.spread_factor * tail) * moving_share(state)


def move_threshold(state: State, boundary: Real, along: Real) -> Real:
    """The boundary, shifted by the last two moves. `along` is the last one's part in the new direction."""
    recent = min(max(state.last_speed, HIDDEN_MOVE * state.fixation_mean), boundary)
    threshold = boundary + PURSUIT_FACTOR * recent + SETTLING_FACTOR * state.earlier_speed

    if state.in_saccade:
        threshold -= MOMENTUM_FACTOR * along
    else:
        # Only where moves persist does a fast one foretell another. Jitter foretells nothing.
        threshold += state.persistence * (recent - state.fixation_mean)
    return max(threshold, LOWEST_SHARE * boundary)


def learn(state: State, params: Params, speed: Real, along: Real, saccade: bool) -> None:
    """Move the chosen class towards this speed, and scale both along with the fixation mean."""
    age = min(state.age + 1.0, params.window * RATE * moving_share(state))
    gain = 1.0 / (age + START_MOVES)
    mean = state.fixation_mean
    excess = speed / mean - 1.0
    pull = min(excess, MEAN_CLIP)
    growth = MEAN_SPEEDUP * gain * pull
    fixation_variance = state.fixation_variance
    saccade_mean = state.saccade_mean
    saccade_variance = state.saccade_variance
    kept = (1.0 - gain) * state.saccade_weight

    if saccade:
        # The rarer saccades are, the more each counts, so that both classes forget in the same time.
        weight = min(kept + gain, Real(1.0))
        old_share = kept / weight
        new_share = gain / weight
        deviation = speed - saccade_mean
        saccade_mean = old_share * saccade_mean + new_share * speed
        saccade_variance = old_share * saccade_variance + new_share * (deviation * deviation)
        growth *= SACCADE_PULL
    else:
        weight = kept + FLOOR
        deviation = min(excess, VARIANCE_CLIP)
        square = (deviation * deviation + MIN_RELATIVE_VARIANCE) * (mean * mean)
        fixation_variance = blend(fixation_variance, square, gain)
        onward = PERSISTENCE_GAIN if along > MIN_ALIGNMENT * speed else -PERSISTENCE_GAIN
        state.persistence = (1.0 - PERSISTENCE_GAIN) * state.persistence + onward

    scale = 1.0 + growth
    state.fixation_mean = min(scale * mean + FLOOR, MAX_MEAN)
    state.fixation_variance = min(scale * scale * fixation_variance + VARIANCE_FLOOR, MAX_VARIANCE)
    state.fixation_weight = 1.0 - weight
    state.saccade_mean = min(scale * saccade_mean + FLOOR, MAX_MEAN)
    state.saccade_variance = min(scale * scale * saccade_variance + VARIANCE_FLOOR, MAX_VARIANCE)
    state.saccade_weight = weight
    state.age = age
    state.misfit = blend(state.misfit, pull, MISFIT_GAIN)
    state.repeat_share = blend(state.repeat_share, FLOOR, REPEAT_GAIN)


def start(state: State, speed: Real) -> None:
    """Forget the classes, and take this speed as typical of a fixation."""
    mean = speed + FLOOR
    spread = START_FIXATION_SPREAD * mean
    saccade_speed = START_SACCADE_SPEED * mean

    state.fixation_mean = mean
    state.fixation_variance = spread * spread
    state.fixation_weight = 1.0 - START_SACCADE_WEIGHT
    state.saccade_mean = saccade_speed
    state.saccade_variance = saccade_speed * saccade_speed
    state.saccade_weight = START_SACCADE_WEIGHT
    state.age = Real(0.0)
    state.misfit = Real(0.0)


def init(state: State, params: Params) -> None:
    """Know nothing of the tracker. The first move will not fit, and so will start the classes."""
    start(state, Real(1.0))
    state.misfit = Real(1.0)
    state.persistence = Real(0.0)
    state.repeat_share = START_REPEAT_SHARE
    state.patience = allowed_stillness(state, params)
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.last_dx = Real(0.0)
    state.last_dy = Real(0.0)
    state.last_speed = Real(0.0)
    state.earlier_speed = Real(0.0)
    state.in_saccade = False
    state.has_last = False


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample. A lost sample, the next, and a frozen signal get no decision."""
    boundary = class_boundary(state, params)
    threshold = boundary
    label = NO_DECISION
    status = STATUS_LOST
    dx = Real(0.0)
    dy = Real(0.0)
    speed = Real(0.0)

    if usable(x, y, valid):
        new_x = x + OFFSET
        new_y = y + OFFSET
        if state.has_last:
            dx = new_x - state.last_x
            dy = new_y - state.last_y
            speed = length(dx, dy)
            label = FIXATION
            status = STATUS_WARMING_UP if state.age < WARM_UP_MOVES else STATUS_OK
        state.last_x = new_x
        state.last_y = new_y
        state.has_last = True
    else:
        state.has_last = False
    out.speed = speed

    if speed >= MIN_MOVE:
        state.patience = allowed_stillness(state, params)
        if abs(state.misfit) >= MAX_MISFIT:
            start(state, speed)
            threshold = speed + speed
            status = STATUS_WARMING_UP
        elif speed < OUTLIER_RATIO * boundary:
            along = (dx * state.last_dx + dy * state.last_dy) / speed
            threshold = move_threshold(state, boundary, along)
            if speed >= threshold:
                label = SACCADE
            learn(state, params, speed, along, label == SACCADE)
        else:
            # Kept out of the context too. If such moves go on, the misfit brings a new start.
            label = SACCADE
            state.misfit = blend(state.misfit, Real(1.0), MISFIT_GAIN)
            dx = Real(0.0)
            dy = Real(0.0)
            speed = Real(0.0)
    elif status != STATUS_LOST:
        if state.patience > 0.0:
            # A steady eye on a coarse tracker. It says nothing of the scale, so the means stay as they are.
            state.repeat_share = blend(state.repeat_share, Real(1.0), REPEAT_GAIN)
            state.patience -= 1.0 / RATE
            if state.age < WARM_UP_MOVES:
                spread = COARSE_FIXATION_SPREAD * state.fixation_mean
                state.fixation_variance = spread * spread
        else:
            label = NO_DECISION
            status = STATUS_FROZEN

    state.last_dx = dx
    state.last_dy = dy
    state.earlier_speed = state.last_speed
    state.last_speed = speed
    state.in_saccade = label == SACCADE
    out.label = label
    out.status = status
    out.threshold = min(threshold, MAX_DISTANCE)
