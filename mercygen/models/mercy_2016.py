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
FLOOR = Real(1e-120 if DOUBLE else 1e-12)
# Within these bounds no product or quotient in this file can overflow.
MIN_ESTIMATE = Real(1e-126 if DOUBLE else 1e-18)
MAX_MEAN = Real(1e9)
MAX_VARIANCE = Real(1e18)
# Too small to take the root of, or to divide by.
MIN_DISCRIMINANT = Real(1e-200 if DOUBLE else 1e-28)
MIN_DIVISOR = Real(1e-150 if DOUBLE else 1e-17)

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


def moving_average(old: Real, value: Real, window: Real) -> Real:
    """Equations 5 and 7."""
    return (window * old + value) * (1.0 / (window + 1.0))


def moving_variance(old: Real, deviation: Real, window: Real, cap: Real) -> Real:
    """Equation 6. The deviation is from the mean of the same step."""
    return min(((window - 1.0) * old + (deviation * deviation + FLOOR)) * (1.0 / window), cap)


def estimate(state: State, params: Params, speed: Real, fixation: bool) -> None:
    """Move the estimates of the chosen class towards this speed."""
    window = params.window * RATE
    mean = state.next_fixation_mean if fixation else state.next_saccade_mean
    variance = state.next_fixation_variance if fixation else state.next_saccade_variance

    if not VARIANCES_ONLY:
        mean = min(moving_average(mean, speed + FLOOR, window), MAX_MEAN)
    variance = moving_variance(variance, speed - mean, window, params.variance_cap)
    if fixation:
        state.next_fixation_mean = mean
        state.next_fixation_variance = variance
    else:
        state.next_saccade_mean = mean
        state.next_saccade_variance = variance

    if not VARIANCES_ONLY:
        # As printed, equation 7 counts every sample for both classes. Only the chosen one can be meant.
        fixation_weight = moving_average(state.next_fixation_weight, Real(1.0) if fixation else FLOOR, window)
        saccade_weight = moving_average(state.next_saccade_weight, FLOOR if fixation else Real(1.0), window)
        state.next_fixation_weight = min(fixation_weight, Real(1.0))
        state.next_saccade_weight = min(saccade_weight, Real(1.0))


def crossing(state: State) -> Real:
    """Where the estimated densities cross above the fixation mean; if nowhere, the threshold in force."""
    gap = state.next_saccade_mean - state.next_fixation_mean
    width_ratio = sqrt(state.next_saccade_variance / state.next_fixation_variance)
    log_odds = 2.0 * log(state.next_fixation_weight / state.next_saccade_weight * width_ratio)
    discriminant = gap * gap + (state.next_saccade_variance - state.next_fixation_variance) * log_odds
    threshold = state.threshold

    if discriminant > MIN_DISCRIMINANT:
        # This form of the quadratic's root stays accurate when the variances are nearly equal.
        divisor = gap + width_ratio * sqrt(discriminant)
        if abs(divisor) > MIN_DIVISOR:
            above_mean = (gap * gap + state.next_saccade_variance * log_odds) / divisor
            if MIN_DIVISOR < above_mean < MAX_MEAN:
                threshold = state.next_fixation_mean + above_mean
    return threshold


def activate(state: State, threshold: Real) -> None:
    """Make the estimates the active parameters."""
    state.fixation_mean = state.next_fixation_mean
    state.fixation_variance = state.next_fixation_variance
    state.fixation_weight = state.next_fixation_weight
    state.saccade_mean = state.next_saccade_mean
    state.saccade_variance = state.next_saccade_variance
    state.saccade_weight = state.next_saccade_weight
    state.threshold = threshold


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
    state.threshold = 0.5 * (params.initial_fixation_mean + params.initial_saccade_mean)
    activate(state, crossing(state))


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample, then learn from it. A lost sample and the next get no decision."""
    label = NO_DECISION
    speed = Real(0.0)

    out.threshold = state.threshold
    if usable(x, y, valid):
        new_x = x + OFFSET
        new_y = y + OFFSET
        if state.has_last:
            speed = length(new_x - state.last_x, new_y - state.last_y)
            fixation = speed < state.threshold
            label = FIXATION if fixation else SACCADE
            estimate(state, params, speed, fixation)
            # The distance between the two parameter sets is that between their thresholds.
            threshold = crossing(state)
            if abs(threshold - state.threshold) >= params.min_change:
                activate(state, threshold)
        state.last_x = new_x
        state.last_y = new_y
        state.has_last = True
    else:
        state.has_last = False
    out.label = label
    out.speed = speed
