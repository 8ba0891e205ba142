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
from mercygen.subset import RATE, Real, UInt8, UInt32, field, sqrt, struct


def _gain(seconds: float) -> float:
    """The share of one step in a moving average with this time constant."""
    return 1.0 / (1.0 + seconds * RATE)


# A shorter move is a repeat of the previous sample.
MIN_MOVE = Real(1e-13)
# Added to the estimates, so that none can decay to zero or become subnormal.
FLOOR = Real(1e-14)
VARIANCE_FLOOR = Real(1e-28)
MAX_VARIANCE = Real(1e19)

# A start takes one speed as the fixation mean. The other estimates begin as multiples of it...
START_FIXATION_SPREAD = Real(0.65)
START_SACCADE_SPEED = Real(15.0)
START_SACCADE_WEIGHT = Real(0.1)
# ...and count for this many moves.
START_MOVES = Real(9.0)
# Until the tracker has shown otherwise, it may be a coarse one.
START_REPEAT_SHARE = Real(0.4)
# Two seconds of moves after a start, the status becomes ok.
WARM_UP_MOVES = Real(2.0 * RATE)

# To the fixation mean, no speed counts as more than this multiple of it.
MAX_RATIO = Real(2.0)
# To the other estimates, none counts as more than this multiple: beyond it lie outliers.
OUTLIER_RATIO = Real(140.0)
# Keeps a variance open when all speeds are equal, as a share of the squared fixation mean.
MIN_RELATIVE_VARIANCE = Real(0.02)
# The saccade class keeps this weight through a fixation of any length.
MIN_SACCADE_WEIGHT = Real(0.01)
# A repeat hides a move of about this share of the fixation mean.
HIDDEN_MOVE = Real(0.5)

# Speeds that stay this far from the fixation mean, as multiples of it, cause a new start.
MIN_FIT = Real(0.14)
MAX_FIT = Real(1.84)

FIT_GAIN = Real(_gain(1.3))
RECENT_GAIN = Real(_gain(0.045))
PERSISTENCE_GAIN = Real(_gain(5.0))

SPEED, VARIANCE = "gaze/step", "(gaze/step)^2"
MEANS, VARIANCES = (FLOOR, MAX_DISTANCE), (VARIANCE_FLOOR, MAX_VARIANCE)
COORDINATES, MOVES = (-MAX_COORDINATE, MAX_COORDINATE), (-MAX_DISTANCE, MAX_DISTANCE)
SPEEDS, SHARES = (0.0, MAX_DISTANCE), (0.0, 1.0)


@struct
class Params:
    """Settings. They may change between steps, and none depends on the tracker's unit."""

    window: Real = field(
        "How far back the classes reach (omega).", default=10.0, unit="s", range=(2.0, 600.0)
    )
    frozen_after: Real = field(
        "One repeated position means frozen after this long, on a tracker that never repeats itself.",
        default=0.5,
        unit="s",
        range=(0.0, 60.0),
    )
    coarse_allowance: Real = field(
        "Added to frozen_after, in proportion to the share of samples that are repeats.",
        default=8.0,
        unit="s",
        range=(0.0, 600.0),
    )
    spread_factor: Real = field(
        "Part of the fixation spread in the boundary. Raise it for fewer saccades.",
        default=1.39,
        range=(0.1, 10.0),
    )
    mean_factor: Real = field("Part of the fixation mean in the boundary.", default=0.38, range=(0.0, 10.0))
    coarse_discount: Real = field(
        "How far repeats lower the boundary, since the classes learn only from moves.",
        default=0.63,
        range=(0.0, 0.9),
    )
    pursuit_factor: Real = field("How far recent speed raises the threshold.", default=0.73, range=(0.0, 4.0))
    persistence_factor: Real = field(
        "How far the last move of a fixation predicts the next.", default=0.6, range=(0.0, 2.0)
    )
    momentum_factor: Real = field(
        "How far a saccade lowers the threshold for a move that continues it.", default=0.24, range=(0.0, 2.0)
    )
    settling_factor: Real = field(
        "How far the speed before last raises the threshold, while the eye settles.",
        default=0.18,
        range=(0.0, 2.0),
    )
    lowest_threshold: Real = field("As a share of the boundary.", default=0.42, range=(0.05, 1.0))
    mean_speedup: Real = field(
        "How many times faster than the window the fixation mean moves.", default=8.0, range=(1.0, 9.0)
    )
    saccade_pull: Real = field(
        "What a saccade counts for in the fixation mean, beside a fixation.", default=0.11, range=SHARES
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
    saccade_weight: Real = field("Share of saccades among the moves.", range=(1e-9, 1.0), estimate=True)
    age: Real = field("Moves since the start, up to the window.", unit="step", range=(0.0, 600.0 * RATE))
    fit: Real = field("Recent speeds over the fixation mean: near 1 while the classes fit.", range=(0.0, 4.0))
    repeat_share: Real = field("Share of samples that repeat the previous one.", range=SHARES)
    patience: Real = field("Further repeats that pass for a steady eye.", unit="s", range=(0.0, 661.0))
    persistence: Real = field(
        "Above 0 where moves keep their direction, as in pursuit; below 0 where they jitter.",
        range=(-2.0, 2.0),
    )
    recent_speed: Real = field(
        "Mean of the latest speeds, without saccades' peaks.", unit=SPEED, range=(0.0, 6e9)
    )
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


def blend(old: Real, value: Real, gain: Real) -> Real:
    """One step of a moving average."""
    return (1.0 - gain) * old + gain * value


def class_boundary(state: State, params: Params) -> Real:
    """Where the fixation class, whose tail falls as a fourth power, meets the far wider saccade class."""
    spread = sqrt(state.fixation_variance)
    tail = spread * sqrt(sqrt(sqrt(state.saccade_variance) / spread))
    boundary = params.mean_factor * state.fixation_mean + params.spread_factor * tail
    return boundary * (1.0 - params.coarse_discount * state.repeat_share)


def move_threshold(state: State, params: Params, boundary: Real, along: Real) -> Real:
    """The boundary, shifted by the last two moves. `along` is the part of the last in the new direction."""
    shift = params.pursuit_factor * state.recent_speed + params.settling_factor * state.earlier_speed
    if state.in_saccade:
        shift -= params.momentum_factor * along
    else:
        shift += (
            params.persistence_factor * state.persistence * (along + state.recent_speed - state.fixation_mean)
        )
    return min(max(boundary + shift, params.lowest_threshold * boundary), MAX_DISTANCE)


def learn_classes(state: State, params: Params, speed: Real, saccade: bool) -> None:
    """Move the chosen class towards this speed. Then scale both along with the fixation mean."""
    age = min(state.age + 1.0, params.window * RATE)
    gain = 1.0 / (age + START_MOVES)
    mean = state.fixation_mean
    fixation_variance = state.fixation_variance
    saccade_mean = state.saccade_mean
    saccade_variance = state.saccade_variance
    ratio = min(speed / mean, MAX_RATIO)
    growth = params.mean_speedup * gain * (ratio - 1.0)
    value = min(speed, OUTLIER_RATIO * mean)
    weight = min(blend(state.saccade_weight, Real(1.0) if saccade else MIN_SACCADE_WEIGHT, gain), Real(1.0))

    if saccade:
        # The rarer saccades are, the more each counts, so that both classes forget in the same time.
        share = min(gain / weight, Real(1.0))
        deviation = value - saccade_mean
        saccade_mean = blend(saccade_mean, value, share)
        saccade_variance = blend(saccade_variance, deviation * deviation, share)
        growth *= params.saccade_pull
    else:
        deviation = value - mean
        fixation_variance = blend(
            fixation_variance, deviation * deviation + MIN_RELATIVE_VARIANCE * mean * mean, gain
        )

    scale = 1.0 + growth
    state.fixation_mean = min(scale * mean + FLOOR, MAX_DISTANCE)
    state.fixation_variance = min(scale * scale * fixation_variance + VARIANCE_FLOOR, MAX_VARIANCE)
    state.fixation_weight = 1.0 - weight
    state.saccade_mean = min(scale * saccade_mean + FLOOR, MAX_DISTANCE)
    state.saccade_variance = min(scale * scale * saccade_variance + VARIANCE_FLOOR, MAX_VARIANCE)
    state.saccade_weight = weight
    state.age = age
    state.fit = blend(state.fit, ratio, FIT_GAIN)
    state.repeat_share = blend(state.repeat_share, FLOOR, gain)


def remember(state: State, dx: Real, dy: Real, speed: Real, saccade: bool) -> None:
    """Keep this move as the context of the next two."""
    state.earlier_speed = state.last_speed
    state.last_dx = dx
    state.last_dy = dy
    state.last_speed = speed
    state.in_saccade = saccade


def start(state: State, speed: Real) -> None:
    """Take this speed as typical of a fixation, and forget the classes."""
    saccade_speed = min(START_SACCADE_SPEED * speed, MAX_DISTANCE)
    spread = START_FIXATION_SPREAD * speed

    state.fixation_mean = speed
    state.fixation_variance = spread * spread
    state.fixation_weight = 1.0 - START_SACCADE_WEIGHT
    state.saccade_mean = saccade_speed
    state.saccade_variance = saccade_speed * saccade_speed
    state.saccade_weight = START_SACCADE_WEIGHT
    state.age = Real(0.0)
    state.fit = Real(1.0)
    state.recent_speed = speed
    state.last_speed = Real(0.0)


def take_move(
    state: State, params: Params, dx: Real, dy: Real, speed: Real, boundary: Real, out: Output
) -> None:
    """Classify a move, then learn from it."""
    threshold = min(MAX_RATIO * speed, MAX_DISTANCE)
    saccade = False

    if MIN_FIT < state.fit < MAX_FIT:
        along = (dx * state.last_dx + dy * state.last_dy) / speed
        threshold = move_threshold(state, params, boundary, along)
        saccade = speed >= threshold
        if not saccade:
            onward = Real(1.0) if along > 0.01 * speed else Real(-1.0)
            state.persistence = blend(state.persistence, onward, PERSISTENCE_GAIN)
        state.recent_speed = blend(state.recent_speed, min(speed, boundary), RECENT_GAIN)
        learn_classes(state, params, speed, saccade)
    else:
        start(state, speed)
    remember(state, dx, dy, speed, saccade)
    state.patience = params.frozen_after + params.coarse_allowance * state.repeat_share
    out.label = SACCADE if saccade else FIXATION
    out.threshold = threshold
    out.speed = speed


def take_repeat(state: State) -> None:
    """A steady eye on a coarse tracker. It says nothing about the scale, so the classes stay as they are."""
    gain = 1.0 / (state.age + START_MOVES)

    state.patience = max(state.patience - 1.0 / RATE, Real(0.0))
    state.repeat_share = min(blend(state.repeat_share, Real(1.0), gain), Real(1.0))
    state.recent_speed = blend(state.recent_speed, HIDDEN_MOVE * state.fixation_mean, RECENT_GAIN)
    remember(state, Real(0.0), Real(0.0), Real(0.0), False)


def init(state: State, params: Params) -> None:
    """Know nothing of the tracker. The first move will not fit, and so will start the classes."""
    start(state, Real(1.0))
    remember(state, Real(0.0), Real(0.0), Real(0.0), False)
    state.fit = Real(0.0)
    state.repeat_share = START_REPEAT_SHARE
    state.patience = params.frozen_after + params.coarse_allowance * START_REPEAT_SHARE
    state.persistence = Real(0.0)
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.has_last = False


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample. A lost sample, the next, and a frozen signal get no decision."""
    boundary = min(class_boundary(state, params), MAX_DISTANCE)

    if usable(x, y, valid):
        new_x = x + OFFSET
        new_y = y + OFFSET
        dx = new_x - state.last_x
        dy = new_y - state.last_y
        speed = length(dx, dy)
        state.last_x = new_x
        state.last_y = new_y
        if not state.has_last:
            state.has_last = True
            no_decision(state, STATUS_LOST, boundary, out)
        elif speed >= MIN_MOVE:
            take_move(state, params, dx, dy, speed, boundary, out)
            out.status = STATUS_WARMING_UP if state.age < WARM_UP_MOVES else STATUS_OK
        elif state.patience > 0.0:
            take_repeat(state)
            out.label = FIXATION
            out.status = STATUS_WARMING_UP if state.age < WARM_UP_MOVES else STATUS_OK
            out.threshold = boundary
            out.speed = Real(0.0)
        else:
            no_decision(state, STATUS_FROZEN, boundary, out)
    else:
        state.has_last = False
        no_decision(state, STATUS_LOST, boundary, out)


def no_decision(state: State, status: UInt8, boundary: Real, out: Output) -> None:
    """Nothing is learnt, and the next move has no context."""
    remember(state, Real(0.0), Real(0.0), Real(0.0), False)
    out.label = NO_DECISION
    out.status = status
    out.threshold = boundary
    out.speed = Real(0.0)
