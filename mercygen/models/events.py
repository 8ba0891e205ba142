"""Fixation clusters and saccades from a stream of labels, online and in constant memory.

As in Tafaj, Kasneci, Rosenstiel and Bogdan, ETRA 2012, consecutive fixation samples form one
time-stamped cluster. An event is delivered by the first step that no longer belongs to it.
"""

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, in_reach, length
from mercygen.subset import RATE, Real, UInt8, UInt32, field, sqrt, struct

# float32 counts exactly up to here. A longer event, of a week at 25 Hz, is delivered in parts.
MAX_MOVES = UInt32(2**24 - 1)
# Keeps the variance of a perfectly still gaze normal.
MIN_VARIANCE = Real(1e-30)
MAX_VARIANCE = Real(1e18)

COORDINATES, DISTANCES, STEPS = (-MAX_COORDINATE, MAX_COORDINATE), (0.0, MAX_DISTANCE), (0, 2**32 - 1)


@struct
class Params:
    """Settings. They may change between steps."""

    min_fixation: Real = field("Shorter fixations are not delivered.", unit="s", range=(0.0, 60.0))


@struct
class State:
    """The open event."""

    now: UInt32 = field("Steps since init. It wraps around.", unit="step", range=STEPS)
    moves: UInt32 = field("Moves in the open event.", unit="step", range=(0, MAX_MOVES))
    start_x: Real = field("Horizontal position at the onset.", unit="gaze", range=COORDINATES)
    start_y: Real = field("Vertical position at the onset.", unit="gaze", range=COORDINATES)
    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    mean_dx: Real = field(
        "Horizontal offset of the centroid from the onset.", unit="gaze", range=(-MAX_DISTANCE, MAX_DISTANCE)
    )
    mean_dy: Real = field(
        "Vertical offset of the centroid from the onset.", unit="gaze", range=(-MAX_DISTANCE, MAX_DISTANCE)
    )
    variance: Real = field(
        "Mean squared distance from the centroid.", unit="gaze^2", range=(MIN_VARIANCE, MAX_VARIANCE)
    )
    kind: UInt8 = field("Kind of the open event.", choices=LABELS)
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """The event that ended with the previous sample. The other fields count only if there is one."""

    kind: UInt8 = field("Kind of the event, or no decision if none ended.", choices=LABELS)
    onset: UInt32 = field("The step, from init, of the sample at which it began.", unit="step", range=STEPS)
    duration: Real = field("From its first sample to its last.", unit="s", range=(0.0, 2**24 / RATE))
    x: Real = field("Horizontal position of the centroid.", unit="gaze", range=(-5e9, 5e9))
    y: Real = field("Vertical position of the centroid.", unit="gaze", range=(-5e9, 5e9))
    spread: Real = field("Root mean squared distance from the centroid.", unit="gaze", range=DISTANCES)
    amplitude: Real = field("Distance from its first sample to its last.", unit="gaze", range=DISTANCES)


def begin(state: State, kind: UInt8) -> None:
    """Open an event at the previous sample, since a label describes the move from there."""
    state.kind = kind
    state.moves = UInt32(0)
    state.start_x = state.last_x
    state.start_y = state.last_y
    state.mean_dx = Real(0.0)
    state.mean_dy = Real(0.0)
    state.variance = MIN_VARIANCE


def moved_mean(mean: Real, change: Real) -> Real:
    """The offset keeps a mean that tends to zero from becoming subnormal."""
    return min(max((mean + change + OFFSET) - OFFSET, -MAX_DISTANCE), MAX_DISTANCE)


def extend(state: State) -> None:
    """Add the latest sample by Welford's method. Offsets from the onset keep long fixations accurate."""
    share = 1.0 / (Real(state.moves) + 2.0)
    dx = (state.last_x - state.start_x) - state.mean_dx
    dy = (state.last_y - state.start_y) - state.mean_dy
    variance = (1.0 - share) * (state.variance + share * (dx * dx + dy * dy + MIN_VARIANCE))

    state.moves = min(state.moves + 1, MAX_MOVES)
    state.mean_dx = moved_mean(state.mean_dx, share * dx)
    state.mean_dy = moved_mean(state.mean_dy, share * dy)
    state.variance = min(max(variance, MIN_VARIANCE), MAX_VARIANCE)


def describe(state: State, out: Output) -> None:
    """Report the open event as it stands."""
    out.onset = state.now - state.moves - 1
    out.duration = Real(state.moves) / RATE
    out.x = state.start_x + state.mean_dx
    out.y = state.start_y + state.mean_dy
    out.spread = sqrt(state.variance)
    out.amplitude = length(state.last_x - state.start_x, state.last_y - state.start_y)


def init(state: State, params: Params) -> None:
    """Start with no event open."""
    state.now = UInt32(0)
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.has_last = False
    begin(state, NO_DECISION)


def step(state: State, params: Params, x: Real, y: Real, label: UInt8, out: Output) -> None:
    """Take a sample and its label. To get the last event of a log, step once more with no decision."""
    seen = in_reach(x) and in_reach(y)
    kind = label if seen and state.has_last and label <= SACCADE else NO_DECISION

    describe(state, out)
    out.kind = NO_DECISION
    if kind != state.kind or state.moves == MAX_MOVES:
        if state.kind != FIXATION or out.duration >= params.min_fixation:
            out.kind = state.kind
        begin(state, kind)
    if seen:
        state.last_x = x + OFFSET
        state.last_y = y + OFFSET
    if kind != NO_DECISION:
        extend(state)
    state.has_last = seen
    state.now += 1
