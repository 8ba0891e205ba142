"""MERCY as published: Braunagel, Geisler, Stolzmann, Rosenstiel and Kasneci, ETRA 2016.

Speeds are a mixture of two Gaussians, fixation and saccade. A speed below the point where their
weighted densities cross is a fixation, and moving estimates of both follow the driver.
The initial values suit the paper's eye camera, in pixels. For any other tracker, calibrate them.
"""

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, length, log, usable
from mercygen.subset import DOUBLE, RATE, Real, UInt8, field, option, sqrt, struct

VARIANCES_ONLY = option(
    "variances_only", False, "Learn only the two variances, and keep the initial means and weights."
)

# Added to every moving sum, so that an estimate that is never fed settles here and not at zero.
# It is also the least that is worth taking the root of, or dividing by.
FLOOR = Real(1e-120 if DOUBLE else 1e-12)
# Within these bounds no product or quotient in this file can overflow.
MIN_ESTIMATE = Real(1e-126 if DOUBLE else 1e-18)
MAX_MEAN = Real(1e9)
MAX_VARIANCE = Real(1e18)
PERIOD = Real(1 / RATE)

SPEED, VARIANCE = "gaze/step", "(gaze/step)^2"
MEANS, VARIANCES, WEIGHTS = (MIN_ESTIMATE, MAX_MEAN), (MIN_ESTIMATE, MAX_VARIANCE), (MIN_ESTIMATE, 1.0)
COORDINATES, THRESHOLDS = (-MAX_COORDINATE, MAX_COORDINATE), (MIN_ESTIMATE, MAX_DISTANCE)


@struct
class Params:
    """Settings. They may change between steps; the initial values take effect at the next init."""

    window: Real = field(
        "How far back the estimates reach (omega).", default=10.0, unit="s", range=(2 / RATE, 1e5 / RATE)
    )
    min_change: Real = field(
        "How far the estimates must move the threshold before they become active (l).",
        unit=SPEED,
        range=(0.0, MAX_MEAN),
    )
    variance_cap: Real = field(
        "Upper limit of both variances. The paper's Table 3 suggests 4000.",
        default=MAX_VARIANCE,
        unit=VARIANCE,
        range=VARIANCES,
    )
    initial_fixation_mean: Real = field("Fixation mean at the start.", default=0.55, unit=SPEED, range=MEANS)
    initial_fixation_variance: Real = field(
        "Fixation variance at the start.", default=1.13, unit=VARIANCE, range=VARIANCES
    )
    initial_fixation_weight: Real = field("Share of fixations at the start.", default=0.9, range=WEIGHTS)
    initial_saccade_mean: Real = field("Saccade mean at the start.", default=30.09, unit=SPEED, range=MEANS)
    initial_saccade_variance: Real = field(
        "Saccade variance at the start.", default=3792.2, unit=VARIANCE, range=VARIANCES
    )
    initial_saccade_weight: Real = field("Share of saccades at the start.", default=0.1, range=WEIGHTS)


@struct
class State:
    """The paper's two parameter sets, active and estimated, and the previous sample."""

    fixation_mean: Real = field("Active mean of fixation speeds.", unit=SPEED, range=MEANS, estimate=True)
    fixation_variance: Real = field(
        "Active variance of fixation speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    fixation_weight: Real = field("Active share of fixations.", range=WEIGHTS, estimate=True)
    saccade_mean: Real = field("Active mean of saccade speeds.", unit=SPEED, range=MEANS, estimate=True)
    saccade_variance: Real = field(
        "Active variance of saccade speeds.", unit=VARIANCE, range=VARIANCES, estimate=True
    )
    saccade_weight: Real = field("Active share of saccades.", range=WEIGHTS, estimate=True)
    next_fixation_mean: Real = field("Estimated mean of fixation speeds.", unit=SPEED, range=MEANS)
    next_fixation_variance: Real = field(
        "Estimated variance of fixation speeds.", unit=VARIANCE, range=VARIANCES
    )
    next_fixation_weight: Real = field("Estimated share of fixations.", range=WEIGHTS)
    next_saccade_mean: Real = field("Estimated mean of saccade speeds.", unit=SPEED, range=MEANS)
    next_saccade_variance: Real = field(
        "Estimated variance of saccade speeds.", unit=VARIANCE, range=VARIANCES
    )
    next_saccade_weight: Real = field("Estimated share of saccades.", range=WEIGHTS)
    threshold: Real = field("Where the active densities cross (delta).", unit=SPEED, range=THRESHOLDS)
    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """The result of one step."""

    label: UInt8 = field("What the move from the previous sample was.", choices=LABELS)
    threshold: Real = field("What the speed was compared with.", unit=SPEED, range=THRESHOLDS)
    speed: Real = field(
        "Distance from the previous sample, or 0 with no decision.", unit=SPEED, range=(0.0, MAX_DISTANCE)
    )


def moving_mean(old: Real, speed: Real, gain: Real) -> Real:
    """Equation 5, where the gain is 1 / (omega + 1)."""
    return min((1.0 - gain) * old + gain * (speed + FLOOR), MAX_MEAN)


def moving_variance(old: Real, deviation: Real, params: Params) -> Real:
    """Equation 6. The deviation is from the mean of the same step."""
    gain = PERIOD / params.window
    return min((1.0 - gain) * old + gain * (deviation * deviation + FLOOR), params.variance_cap)


def raised_weight(old: Real, gain: Real) -> Real:
    """Equation 7, in a form that rounding cannot take past 1."""
    return 1.0 - (1.0 - gain) * (1.0 - old)


def lowered_weight(old: Real, gain: Real) -> Real:
    """As printed, equation 7 counts every sample for both classes. Only the chosen one can be meant."""
    return (1.0 - gain) * old + FLOOR


def classify(state: State, params: Params, speed: Real, out: Output) -> None:
    """Choose the class of this speed, and move its estimates towards it."""
    if not VARIANCES_ONLY:
        gain = PERIOD / (params.window + PERIOD)
    if speed < state.threshold:
        out.label = FIXATION
        if not VARIANCES_ONLY:
            state.next_fixation_mean = moving_mean(state.next_fixation_mean, speed, gain)
            state.next_fixation_weight = raised_weight(state.next_fixation_weight, gain)
            state.next_saccade_weight = lowered_weight(state.next_saccade_weight, gain)
        state.next_fixation_variance = moving_variance(
            state.next_fixation_variance, speed - state.next_fixation_mean, params
        )
    else:
        out.label = SACCADE
        if not VARIANCES_ONLY:
            state.next_saccade_mean = moving_mean(state.next_saccade_mean, speed, gain)
            state.next_saccade_weight = raised_weight(state.next_saccade_weight, gain)
            state.next_fixation_weight = lowered_weight(state.next_fixation_weight, gain)
        state.next_saccade_variance = moving_variance(
            state.next_saccade_variance, speed - state.next_saccade_mean, params
        )


def crossing(state: State) -> Real:
    """How far above the fixation mean the estimated densities cross, or 0 if they never do."""
    gap = state.next_saccade_mean - state.next_fixation_mean
    width_ratio = sqrt(state.next_saccade_variance / state.next_fixation_variance)
    log_odds = 2.0 * log(state.next_fixation_weight / state.next_saccade_weight * width_ratio)
    discriminant = gap * gap + (state.next_saccade_variance - state.next_fixation_variance) * log_odds
    above_mean = Real(0.0)

    if discriminant > FLOOR:
        # This form of the quadratic's root stays accurate when the variances are nearly equal.
        divisor = gap + width_ratio * sqrt(discriminant)
        if abs(divisor) > FLOOR:
            above_mean = (gap * gap + state.next_saccade_variance * log_odds) / divisor
    return above_mean


def activate(state: State, threshold: Real) -> None:
    """Make the estimates the active parameters."""
    state.fixation_mean = state.next_fixation_mean
    state.fixation_variance = state.next_fixation_variance
    state.fixation_weight = state.next_fixation_weight
    state.saccade_mean = state.next_saccade_mean
    state.saccade_variance = state.next_saccade_variance
    state.saccade_weight = state.next_saccade_weight
    state.threshold = threshold


def activate_if_moved(state: State, min_change: Real) -> None:
    """The distance between the two parameter sets is that between their thresholds."""
    above_mean = crossing(state)

    if FLOOR < above_mean < MAX_MEAN:
        threshold = state.next_fixation_mean + above_mean
        if abs(threshold - state.threshold) >= min_change:
            activate(state, threshold)
    elif min_change <= 0.0:
        # With no crossing above the fixation mean, the threshold stays in force.
        activate(state, state.threshold)


def init(state: State, params: Params) -> None:
    """Start from the initial values."""
    state.next_fixation_mean = params.initial_fixation_mean
    state.next_fixation_variance = params.initial_fixation_variance
    state.next_fixation_weight = params.initial_fixation_weight
    state.next_saccade_mean = params.initial_saccade_mean
    state.next_saccade_variance = params.initial_saccade_variance
    state.next_saccade_weight = params.initial_saccade_weight
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.has_last = False
    # Halfway between the means, unless the initial densities cross.
    activate(state, 0.5 * (params.initial_fixation_mean + params.initial_saccade_mean))
    activate_if_moved(state, Real(0.0))


def withhold(out: Output) -> None:
    """There is no move to judge."""
    out.label = NO_DECISION
    out.speed = Real(0.0)


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample, then learn from it. A lost sample and the next get no decision."""
    out.threshold = state.threshold
    if usable(x, y, valid):
        dx = (x + OFFSET) - state.last_x
        dy = (y + OFFSET) - state.last_y
        state.last_x = x + OFFSET
        state.last_y = y + OFFSET
        if state.has_last:
            speed = length(dx, dy)
            out.speed = speed
            classify(state, params, speed, out)
            activate_if_moved(state, params.min_change)
        else:
            state.has_last = True
            withhold(out)
    else:
        state.has_last = False
        withhold(out)
