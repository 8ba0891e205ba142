"""MERCY for any tracker: it needs no unit and no calibration, and it does not lock up.

Speeds fall into two moving classes, fixation and saccade, as in Braunagel, Geisler, Stolzmann,
Rosenstiel and Kasneci, ETRA 2016. The classes set a boundary, and a small fitted network scales it
to the threshold. The network sees only ratios, so the unit of the coordinates drops out. Nothing that
it sees depends on its own answers, so a wrong label cannot feed on itself.
"""

from mercygen.models.labels import (
    FIXATION,
    LABELS,
    NO_DECISION,
    SACCADE,
    STATUS_FROZEN,
    STATUS_IMPLAUSIBLE,
    STATUS_LOST,
    STATUS_OK,
    STATUS_WARMING_UP,
    STATUSES,
)
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, length, usable
from mercygen.models.mercy_network import Cues, threshold_factor
from mercygen.subset import RATE, Real, UInt8, field, sqrt, struct


def _gain(seconds: float) -> float:
    """The share of one step in a moving average with this time constant."""
    return 1.0 / (1.0 + seconds * RATE)


# The network is fitted at this value of the parameter.
USUAL_SPREAD_FACTOR = 1.3

# Time constants of 0.15, 0.2, 2 and 8 seconds.
RECENT_GAIN = Real(_gain(0.15))
DRIFT_GAIN = Real(_gain(0.2))
CENTRE_GAIN = Real(_gain(2.0))
DROPOUT_GAIN = Real(_gain(8.0))
# For the usual speed, a move counts as at most this many times that.
MAX_RISE = Real(16.0)
# The longest memory, in windows.
LONG_WINDOWS = Real(2.25)
# A window holds fewer moves where samples repeat. This is how far their share counts.
REPEAT_DISCOUNT = Real(0.8)

# Saccades pull on the fixation mean with this weight, so that it rises when every move looks like one.
SACCADE_PULL = Real(0.4)
# A move of this many saccade levels counts a quarter. Further out it counts ever less, as it may be no eye's.
DOUBTFUL_SACCADE = Real(6.0)
# Nothing is learnt from a move of this many boundaries.
OUTLIER_RATIO = Real(60.0)
# The share of speeds above the high speed, softly counted.
HIGH_SHARE = Real(0.15)

# A start takes one speed as the fixation mean. The saccade level starts at this multiple of it, and
# returns there while there are no saccades.
SACCADE_RATIO = Real(12.0)
START_HIGH_RATIO = Real(4.0)
START_SACCADE_WEIGHT = Real(0.1)
# These first guesses count for this many moves.
START_MOVES = Real(5.0)
# Until the tracker has shown otherwise, it may be a coarse one, and may lose the eye now and then.
START_REPEAT_SHARE = Real(0.3)
START_DROPOUT_RATE = Real(0.08)
# More would take too long to forget.
MAX_DROPOUT_RATE = Real(0.9)
# After a start, the status is warming up for one second of moves.
WARM_UP_MOVES = Real(1.0 * RATE)
# A usual speed that is 8 times off the settled one pulls this hard. It is some other signal's.
MAX_PULL = Real(2.0 * 7.0 / 9.0)
# Young classes are only a guess, so for their first 40 moves any signal fits them.
YOUNG_LEEWAY = Real(20.0)
# The classes learn nothing from a misfit. If it looks around like an eye for three seconds, they start again.
MAX_MISFIT = Real(round(3.0 * RATE))

# No eye stays within a few usual moves of one point for ten seconds. Noise and dither do.
MAX_DWELL = Real(round(10.0 * RATE))
# Few do for three seconds, so learning stops there. One that moved on within a second is looking around.
DOUBTFUL_DWELL = Real(3.0 * RATE)
LIVELY_DWELL = Real(1.0 * RATE)
DWELL_RADIUS = Real(5.0)
# Wider, so that a rare peak of the noise does not pass for the eye's return.
RETURN_RADIUS = Real(7.0)

# A shorter move is a repeat of the previous sample.
MIN_MOVE = Real(1e-15)
# Added to what is learnt, so that nothing can decay to zero or become subnormal.
FLOOR = Real(1e-15)
SHARE_FLOOR = Real(1e-7)
VARIANCE_FLOOR = Real(1e-30)
# Within these bounds no product or quotient in this file can overflow.
MAX_MEAN = Real(1e11)
MAX_VARIANCE = Real(1e22)

SPEED, VARIANCE = "gaze/step", "(gaze/step)^2"
MEANS, VARIANCES = (FLOOR, MAX_MEAN), (VARIANCE_FLOOR, MAX_VARIANCE)
COORDINATES, MOVES, OFFSETS = (-MAX_COORDINATE, MAX_COORDINATE), (-MAX_DISTANCE, MAX_DISTANCE), (-1e14, 1e14)
SPEEDS, SHARES = (0.0, MAX_DISTANCE), (0.0, 1.0)


@struct
class Params:
    """Settings. They may change between steps, and none depends on the tracker's unit."""

    window: Real = field("How far back the classes reach (omega).", default=6.0, unit="s", range=(3.0, 600.0))
    spread_factor: Real = field(
        "The threshold is proportional to it. Raise it for fewer saccades.",
        default=USUAL_SPREAD_FACTOR,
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

    fixation_mean: Real = field("Robust mean of fixation speeds.", unit=SPEED, range=MEANS, estimate=True)
    fixation_variance: Real = field(
        "Variance of fixation speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    fixation_weight: Real = field("Share of fixations among the moves.", range=SHARES, estimate=True)
    saccade_mean: Real = field("Mean of saccade speeds.", unit=SPEED, range=MEANS, estimate=True)
    saccade_variance: Real = field(
        "Variance of saccade speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    saccade_weight: Real = field("Share of saccades among the moves.", range=SHARES, estimate=True)
    age: Real = field(
        "Moves since the start, up to the longest memory.", unit="step", range=(0.0, 1351.0 * RATE)
    )

    saccade_level: Real = field("Middle of the saccade speeds, robust to wild ones.", unit=SPEED, range=MEANS)
    share_above: Real = field("Share of moves above the boundary, softly counted.", range=SHARES)
    recent_speed: Real = field("Mean of the last few speeds, each capped.", unit=SPEED, range=SPEEDS)
    usual_speed: Real = field("Geometric mean of about the last 16 speeds.", unit=SPEED, range=MEANS)
    settled_speed: Real = field("Middle of all speeds in the long run.", unit=SPEED, range=MEANS)
    high_speed: Real = field("What few speeds exceed, in the long run.", unit=SPEED, range=MEANS)
    persistence: Real = field(
        "Above 0 where fixations keep their direction, as in pursuit; below 0 where they jitter.",
        range=(-1.0, 1.0),
    )
    repeat_share: Real = field("Share of samples that repeat the previous one.", range=SHARES)
    dropout_rate: Real = field("How often the tracker loses the eye.", unit="1/s", range=(0.0, 1.0))

    patience: Real = field("How much longer repeats pass for a steady eye.", unit="s", range=(-1.0, 660.0))
    misfit: Real = field("How long the classes have not fitted an eye.", unit="step", range=(0.0, MAX_MISFIT))
    dwell: Real = field("How long the gaze has been near one point.", unit="step", range=(0.0, MAX_DWELL))
    offset_x: Real = field("Horizontal distance from that point.", unit="gaze", range=OFFSETS)
    offset_y: Real = field("Vertical distance from that point.", unit="gaze", range=OFFSETS)

    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    last_dx: Real = field("Horizontal part of the last move.", unit=SPEED, range=MOVES)
    last_dy: Real = field("Vertical part of the last move.", unit=SPEED, range=MOVES)
    earlier_dx: Real = field("Horizontal part of the move before that.", unit=SPEED, range=MOVES)
    earlier_dy: Real = field("Vertical part of the move before that.", unit=SPEED, range=MOVES)
    drift_x: Real = field("Horizontal mean of the last few moves, each capped.", unit=SPEED, range=MOVES)
    drift_y: Real = field("Vertical mean of the last few moves, each capped.", unit=SPEED, range=MOVES)
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """The result of one step."""

    label: UInt8 = field("What the move from the previous sample was.", choices=LABELS)
    status: UInt8 = field("Whether the label can be trusted.", choices=STATUSES)
    threshold: Real = field("What the speed was compared with.", unit=SPEED, range=SPEEDS)
    speed: Real = field("Distance from the previous sample, or 0 with no decision.", unit=SPEED, range=SPEEDS)


@struct
class Move:
    """From the previous sample to this one. Its length is 0 if either was lost."""

    dx: Real = field("Horizontal part.", unit=SPEED)
    dy: Real = field("Vertical part.", unit=SPEED)
    jump_x: Real = field("Horizontal distance from the last usable sample, however old.", unit="gaze")
    jump_y: Real = field("Vertical distance from it.", unit="gaze")
    speed: Real = field("Length.", unit=SPEED)
    heading_x: Real = field("Horizontal part of the direction.")
    heading_y: Real = field("Vertical part of the direction.")
    last_speed: Real = field("Length of the move before.", unit=SPEED)
    along: Real = field("The part of the move before that lies in this direction.", unit=SPEED)
    status: UInt8 = field("Ok, or why it gets no decision.", choices=STATUSES)


def blend(average: Real, value: Real, gain: Real) -> Real:
    """One step of a moving average."""
    return (1.0 - gain) * average + gain * value


def on_grid(value: Real) -> Real:
    """Keeps a signed average that tends to zero from becoming subnormal."""
    return (value + OFFSET) - OFFSET


def within_one(value: Real) -> Real:
    """For a cosine, which only rounding could take further."""
    return min(max(value, Real(-1.0)), Real(1.0))


def below(speed: Real, level: Real) -> Real:
    """A soft comparison: 1 for a speed far below the level, a half at it, and 0 far above."""
    return 1.0 / (1.0 + speed / level)


def grown(level: Real, growth: Real) -> Real:
    """A level learns by small factors, so one wild speed moves it no further than any other."""
    return min(level * (1.0 + growth) + FLOOR, MAX_MEAN)


def pull(speed: Real, level: Real) -> Real:
    """Near the level, by what share the speed exceeds it. It never goes beyond 2 either way."""
    return 2.0 - 4.0 / (1.0 + speed / level)


def class_boundary(state: State) -> Real:
    """Half way between the two classes, in logarithms."""
    return sqrt(state.fixation_mean * state.saccade_level)


def allowed_stillness(state: State, params: Params) -> Real:
    """Seconds of one repeated position that pass for a steady eye. The root keeps it long after a pursuit."""
    return params.frozen_after + params.coarse_allowance * sqrt(state.repeat_share)


def measure(state: State, x: Real, y: Real, valid: bool, move: Move) -> None:
    """Take the sample, and count the times that the tracker loses the eye."""
    dropout_rate = blend(state.dropout_rate, SHARE_FLOOR, DROPOUT_GAIN)
    move.dx = Real(0.0)
    move.dy = Real(0.0)
    move.jump_x = Real(0.0)
    move.jump_y = Real(0.0)
    move.status = STATUS_LOST

    if usable(x, y, valid):
        new_x = x + OFFSET
        new_y = y + OFFSET
        move.jump_x = new_x - state.last_x
        move.jump_y = new_y - state.last_y
        if state.has_last:
            move.dx = move.jump_x
            move.dy = move.jump_y
            move.status = STATUS_OK
        state.last_x = new_x
        state.last_y = new_y
        state.has_last = True
    else:
        if state.has_last:
            dropout_rate = min(dropout_rate + DROPOUT_GAIN * RATE, MAX_DROPOUT_RATE)
        state.has_last = False
    state.dropout_rate = dropout_rate

    move.speed = length(move.dx, move.dy)
    move.heading_x = within_one(move.dx / (move.speed + FLOOR))
    move.heading_y = within_one(move.dy / (move.speed + FLOOR))
    move.last_speed = length(state.last_dx, state.last_dy)
    move.along = move.heading_x * state.last_dx + move.heading_y * state.last_dy


def watch_repeats(state: State, params: Params, move: Move) -> None:
    """A repeat is a steady eye on a coarse tracker, until it has gone on for too long."""
    if move.speed >= MIN_MOVE:
        state.patience = allowed_stillness(state, params)
        # A sixteenth of the way, in logarithms, so that it crosses any scale within seconds.
        ratio = 0.5 * (move.speed + move.last_speed) / state.usual_speed
        factor = sqrt(sqrt(sqrt(sqrt(min(ratio, MAX_RISE)))))
        state.usual_speed = min(factor * state.usual_speed + FLOOR, MAX_MEAN)
    elif state.patience > 0.0:
        state.patience -= 1.0 / RATE
    else:
        move.status = STATUS_FROZEN


def watch_dwell(state: State, move: Move) -> None:
    """Time how long the gaze stays near one point, which slowly follows it."""
    offset_x = on_grid((1.0 - CENTRE_GAIN) * (state.offset_x + move.jump_x))
    offset_y = on_grid((1.0 - CENTRE_GAIN) * (state.offset_y + move.jump_y))
    radius = DWELL_RADIUS if state.dwell < MAX_DWELL else RETURN_RADIUS

    if length(offset_x, offset_y) < radius * state.usual_speed:
        state.offset_x = offset_x
        state.offset_y = offset_y
        state.dwell = min(state.dwell + 1.0, MAX_DWELL)
    else:
        state.offset_x = Real(0.0)
        state.offset_y = Real(0.0)
        state.dwell = Real(0.0)


def start(state: State, speed: Real) -> None:
    """Forget the classes, and take this speed as typical of a fixation."""
    mean = speed + FLOOR
    saccade_mean = SACCADE_RATIO * mean

    state.fixation_mean = mean
    state.fixation_variance = mean * mean + VARIANCE_FLOOR
    state.fixation_weight = 1.0 - START_SACCADE_WEIGHT
    state.saccade_mean = saccade_mean
    state.saccade_level = saccade_mean
    state.saccade_variance = saccade_mean * saccade_mean
    state.saccade_weight = START_SACCADE_WEIGHT
    state.share_above = START_SACCADE_WEIGHT
    state.age = Real(0.0)
    state.recent_speed = mean
    state.usual_speed = mean
    state.settled_speed = mean
    state.high_speed = START_HIGH_RATIO * mean
    state.persistence = Real(0.0)
    state.dropout_rate = START_DROPOUT_RATE
    state.offset_x = Real(0.0)
    state.offset_y = Real(0.0)
    state.drift_x = Real(0.0)
    state.drift_y = Real(0.0)
    state.misfit = Real(0.0)


def read_cues(state: State, move: Move, boundary: Real, cues: Cues) -> None:
    """Of this move the network gets only the direction, so the threshold does not depend on its speed."""
    last = move.last_speed
    across = move.heading_x * state.last_dy - move.heading_y * state.last_dx
    earlier = move.heading_x * state.earlier_dx + move.heading_y * state.earlier_dy

    cues.last = last / (last + state.saccade_level)
    cues.along = move.along / (last + 0.15 * boundary)
    cues.across = abs(across) / (last + boundary)
    cues.earlier = earlier / (abs(earlier) + boundary)
    cues.drift = sqrt(length(state.drift_x, state.drift_y) / boundary)
    cues.recent = sqrt(state.recent_speed / boundary)
    cues.settled = state.settled_speed / (state.settled_speed + 0.3 * boundary)
    cues.high = state.high_speed / (state.high_speed + boundary)
    cues.saccades = state.share_above
    cues.persistence = state.persistence
    cues.repeats = state.repeat_share
    cues.dropouts = sqrt(state.dropout_rate)
    cues.youth = 10.0 / (state.age + 10.0)


def learn_labelled(state: State, speed: Real, is_saccade: bool, gain: Real, saccade_gain: Real) -> None:
    """These describe the moves as they were labelled, so the network must not see them."""
    if is_saccade:
        deviation = speed - state.saccade_mean
        variance = blend(state.saccade_variance, deviation * deviation, saccade_gain)
        state.saccade_variance = min(variance + VARIANCE_FLOOR, MAX_VARIANCE)
        state.saccade_mean = min(blend(state.saccade_mean, speed, saccade_gain) + FLOOR, MAX_MEAN)
        state.saccade_weight = min(blend(state.saccade_weight, Real(1.0), gain), Real(1.0))
    else:
        deviation = speed - state.fixation_mean
        variance = blend(state.fixation_variance, deviation * deviation, gain)
        state.fixation_variance = min(variance + VARIANCE_FLOOR, MAX_VARIANCE)
        state.saccade_weight = max((1.0 - gain) * state.saccade_weight, SHARE_FLOOR)
    state.fixation_weight = 1.0 - state.saccade_weight


def learn_saccade_level(state: State, speed: Real, gain: Real, long_gain: Real) -> None:
    """It has a long memory, and distrusts speeds far above it."""
    level = state.saccade_level
    trust = below(speed, DOUBTFUL_SACCADE * level)
    homing = long_gain * pull(SACCADE_RATIO * state.fixation_mean, level)
    state.saccade_level = grown(level, gain * trust * trust * pull(speed, level) + homing)


def learn_fixations(state: State, move: Move, fixation: Real, gain: Real, quick_gain: Real) -> None:
    """Pursuit, head motion and noise change within seconds, so the fixation mean is quick."""
    share = SACCADE_PULL + (1.0 - SACCADE_PULL) * fixation
    mean = state.fixation_mean
    state.fixation_mean = grown(mean, share * quick_gain * pull(move.speed, mean))
    cosine = move.along / (move.last_speed + FLOOR)
    state.persistence = within_one(on_grid(blend(state.persistence, cosine, fixation * gain)))


def learn_long_run(state: State, speed: Real, gain: Real) -> None:
    """Two soft quantiles of all speeds."""
    state.settled_speed = grown(state.settled_speed, gain * pull(speed, state.settled_speed))
    higher = (1.0 - HIGH_SHARE) - below(speed, state.high_speed)
    state.high_speed = grown(state.high_speed, 3.5 * gain * higher)


def learn(state: State, params: Params, move: Move, boundary: Real, is_saccade: bool) -> None:
    """Learn from a move or a repeat. The classes learn only from what is likely to be an eye's move."""
    ratio = move.speed / boundary
    cap = 1.0 / (1.0 + ratio)
    window = params.window * RATE * (1.0 - REPEAT_DISCOUNT * state.repeat_share)
    window_gain = 1.0 / (window + 2.0 * START_MOVES)
    # At first each average weighs all moves alike. With age it comes to forget at a steady pace.
    long_gain = 1.0 / (state.age + START_MOVES)
    quick_gain = long_gain + 2.0 * window_gain

    state.recent_speed = blend(state.recent_speed, cap * move.speed + FLOOR, RECENT_GAIN)
    state.drift_x = on_grid(blend(state.drift_x, cap * move.dx, DRIFT_GAIN))
    state.drift_y = on_grid(blend(state.drift_y, cap * move.dy, DRIFT_GAIN))
    if move.speed >= MIN_MOVE:
        state.repeat_share = max((1.0 - quick_gain) * state.repeat_share, SHARE_FLOOR)
    else:
        state.repeat_share = min(blend(state.repeat_share, Real(1.0), quick_gain), Real(1.0))

    if state.dwell >= DOUBTFUL_DWELL:
        state.misfit = Real(0.0)
    elif abs(pull(state.usual_speed, state.settled_speed)) < MAX_PULL + YOUNG_LEEWAY * long_gain:
        state.misfit = Real(0.0)
        if move.speed >= MIN_MOVE and ratio < OUTLIER_RATIO:
            square = ratio * ratio
            fixation = 1.0 / (1.0 + square * square)
            gain = 0.6 * long_gain + 0.5 * window_gain
            state.share_above = min(blend(state.share_above, 1.0 - fixation, gain) + SHARE_FLOOR, Real(1.0))
            # The rarer saccades are, the more each counts, so that their class forgets in a fixed time.
            saccade_gain = 1.0 / (0.55 * state.share_above / gain + 4.0)
            learn_labelled(state, move.speed, is_saccade, gain, saccade_gain)
            learn_saccade_level(state, move.speed, (1.0 - fixation) * saccade_gain, long_gain)
            learn_fixations(state, move, fixation, gain, quick_gain)
            learn_long_run(state, move.speed, long_gain)
            state.age = min(state.age + 1.0, LONG_WINDOWS * window)
    elif state.dwell < LIVELY_DWELL:
        state.misfit = min(state.misfit + 1.0, MAX_MISFIT)


def classify(state: State, params: Params, move: Move, cues: Cues, out: Output) -> None:
    """Check the signal, label the move, and learn from it. The fit reads `cues`."""
    if move.status == STATUS_OK:
        watch_repeats(state, params, move)
    if state.has_last and move.status != STATUS_FROZEN:
        watch_dwell(state, move)
    if move.status == STATUS_OK and state.dwell >= MAX_DWELL:
        move.status = STATUS_IMPLAUSIBLE

    boundary = class_boundary(state)
    read_cues(state, move, boundary, cues)
    out.threshold = min(params.spread_factor * threshold_factor(cues) * boundary, MAX_DISTANCE)
    out.label = NO_DECISION
    out.status = move.status
    out.speed = Real(0.0)

    if move.status == STATUS_OK:
        if state.misfit < MAX_MISFIT:
            learn(state, params, move, boundary, move.speed >= out.threshold)
        elif move.speed >= MIN_MOVE:
            start(state, move.speed)
            out.threshold = min(2.0 * move.speed, MAX_DISTANCE)
        out.label = SACCADE if move.speed >= out.threshold else FIXATION
        out.status = STATUS_WARMING_UP if state.age < WARM_UP_MOVES else STATUS_OK
        out.speed = move.speed
    state.earlier_dx = state.last_dx
    state.earlier_dy = state.last_dy
    state.last_dx = move.dx
    state.last_dy = move.dy


def init(state: State, params: Params) -> None:
    """Know nothing of the tracker. The first move will start the classes."""
    start(state, Real(1.0))
    state.misfit = MAX_MISFIT
    state.repeat_share = START_REPEAT_SHARE
    state.patience = allowed_stillness(state, params)
    state.dwell = Real(0.0)
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.last_dx = Real(0.0)
    state.last_dy = Real(0.0)
    state.earlier_dx = Real(0.0)
    state.earlier_dy = Real(0.0)
    state.has_last = False


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample. A lost sample, the next, and what is no eye get no decision."""
    move = Move()
    cues = Cues()
    measure(state, x, y, valid, move)
    classify(state, params, move, cues, out)
