"""Fixation clusters and saccades from a stream of labels, online and in constant memory.

As in Tafaj, Kasneci, Rosenstiel and Bogdan, ETRA 2012, consecutive fixation samples form one
time-stamped cluster. An event is held until the next one shows whether to merge it or to drop it:
a fixation until the saccade after it has ended, and a saccade for one step.
"""

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, in_reach, length
from mercygen.subset import RATE, Real, UInt8, UInt32, field, sqrt, struct

# float32 counts exactly up to here. A longer event, of a week at 25 Hz, is delivered in parts.
MAX_MOVES = UInt32(2**24 - 1)
# Keeps the variance of a perfectly still gaze normal.
MIN_VARIANCE = Real(1e-30)
MAX_VARIANCE = Real(1e18)
# A spike ends within this share of its path from where it began.
SPIKE_RETURN = Real(0.3)
# A brief fixation is steady if its mean move is within this share of the saccade that led to it.
STEADY_SHARE = Real(0.13)

COORDINATES, DISTANCES, STEPS = (-MAX_COORDINATE, MAX_COORDINATE), (0.0, MAX_DISTANCE), (0, 2**32 - 1)
OFFSETS = (-MAX_DISTANCE, MAX_DISTANCE)


@struct
class Params:
    """Settings. They may change between steps. With all at 0, each run of one label is an event."""

    min_fixation: Real = field("Shorter fixations are never delivered.", unit="s", range=(0.0, 60.0))
    brief_fixation: Real = field(
        "Shorter fixations are delivered only if they are steady beside the saccade before them.",
        default=0.09,
        unit="s",
        range=(0.0, 60.0),
    )
    max_spike: Real = field(
        "A shorter saccade that comes back to its start is a spike. The fixation goes on through it.",
        default=0.09,
        unit="s",
        range=(0.0, 1.0),
    )
    drop_blinks: bool = field(
        "Whether a saccade beside a step with no decision is taken for the lid, and not delivered.",
        default=True,
    )


@struct
class Event:
    """A run of samples. A label describes the move from the previous sample, so it begins there."""

    onset: UInt32 = field("The step of its first sample.", unit="step", range=STEPS)
    moves: UInt32 = field("Its length.", unit="step", range=(0, MAX_MOVES))
    start_x: Real = field("Horizontal position of its first sample.", unit="gaze", range=COORDINATES)
    start_y: Real = field("Vertical position of its first sample.", unit="gaze", range=COORDINATES)
    mean_dx: Real = field("Horizontal offset of the centroid from there.", unit="gaze", range=OFFSETS)
    mean_dy: Real = field("Vertical offset of the centroid from there.", unit="gaze", range=OFFSETS)
    variance: Real = field(
        "Mean squared distance from the centroid.", unit="gaze^2", range=(MIN_VARIANCE, MAX_VARIANCE)
    )
    samples: Real = field("Samples in the centroid. A spike's are not.", range=(1.0, 2.0**24))
    amplitude: Real = field("Distance from its first sample to its last.", unit="gaze", range=DISTANCES)
    path: Real = field("Sum of its moves.", unit="gaze", range=DISTANCES)
    approach: Real = field("Amplitude of the event before it.", unit="gaze", range=DISTANCES)
    kind: UInt8 = field("Its kind, or no decision for none.", choices=LABELS)
    follows_loss: bool = field("Whether the step before it had no decision.")


@struct
class State:
    """The event that is going on, and the one before it."""

    now: UInt32 = field("Steps since init. It wraps around.", unit="step", range=STEPS)
    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    current: Event = field("The event that is going on.")
    held: Event = field("The one before it, until it is delivered.")
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """An event that has ended. The other fields count only if there is one."""

    kind: UInt8 = field("Kind of the event, or no decision if none is delivered.", choices=LABELS)
    onset: UInt32 = field("The step, from init, of the sample at which it began.", unit="step", range=STEPS)
    duration: Real = field("From its first sample to its last.", unit="s", range=(0.0, 2**24 / RATE))
    x: Real = field("Horizontal position of the centroid.", unit="gaze", range=(-5e9, 5e9))
    y: Real = field("Vertical position of the centroid.", unit="gaze", range=(-5e9, 5e9))
    spread: Real = field("Root mean squared distance from the centroid.", unit="gaze", range=DISTANCES)
    amplitude: Real = field("Distance from its first sample to its last.", unit="gaze", range=DISTANCES)


def copy(source: Event, target: Event) -> None:
    """Make one event the same as another."""
    target.onset = source.onset
    target.moves = source.moves
    target.start_x = source.start_x
    target.start_y = source.start_y
    target.mean_dx = source.mean_dx
    target.mean_dy = source.mean_dy
    target.variance = source.variance
    target.samples = source.samples
    target.amplitude = source.amplitude
    target.path = source.path
    target.approach = source.approach
    target.kind = source.kind
    target.follows_loss = source.follows_loss


def begin(state: State, kind: UInt8) -> None:
    """Let a new event follow the current one, at the previous sample."""
    state.current.follows_loss = state.current.kind == NO_DECISION
    state.current.approach = state.current.amplitude
    state.current.kind = kind
    state.current.onset = state.now - 1
    state.current.moves = UInt32(0)
    state.current.start_x = state.last_x
    state.current.start_y = state.last_y
    state.current.mean_dx = Real(0.0)
    state.current.mean_dy = Real(0.0)
    state.current.variance = MIN_VARIANCE
    state.current.samples = Real(1.0)
    state.current.amplitude = Real(0.0)
    state.current.path = Real(0.0)


def moved_mean(mean: Real, change: Real) -> Real:
    """The offset keeps a mean that tends to zero from becoming subnormal."""
    return min(max((mean + change + OFFSET) - OFFSET, -MAX_DISTANCE), MAX_DISTANCE)


def extend(event: Event, x: Real, y: Real, speed: Real) -> None:
    """Add a sample by Welford's method. Offsets from the onset keep long fixations accurate."""
    samples = min(event.samples + 1.0, Real(2.0**24))
    share = 1.0 / samples
    dx = (x - event.start_x) - event.mean_dx
    dy = (y - event.start_y) - event.mean_dy
    variance = (1.0 - share) * (event.variance + share * (dx * dx + dy * dy + MIN_VARIANCE))

    event.moves = min(event.moves + 1, MAX_MOVES)
    event.samples = samples
    event.mean_dx = moved_mean(event.mean_dx, share * dx)
    event.mean_dy = moved_mean(event.mean_dy, share * dy)
    event.variance = min(max(variance, MIN_VARIANCE), MAX_VARIANCE)
    event.amplitude = length(x - event.start_x, y - event.start_y)
    event.path = min(event.path + speed, MAX_DISTANCE)


def duration(event: Event) -> Real:
    """In seconds."""
    return Real(event.moves) / RATE


def is_spike(saccade: Event, params: Params) -> bool:
    """Whether the gaze only jumped away and back, which a tracker does and an eye cannot."""
    return duration(saccade) < params.max_spike and saccade.amplitude < SPIKE_RETURN * saccade.path


def is_wanted(event: Event, params: Params, precedes_loss: bool) -> bool:
    """Whether the event is likely to be the eye's."""
    if event.kind == SACCADE:
        return not (params.drop_blinks and (event.follows_loss or precedes_loss))
    is_steady = event.path <= STEADY_SHARE * Real(event.moves) * event.approach
    return duration(event) >= params.min_fixation and (is_steady or duration(event) >= params.brief_fixation)


def describe(event: Event, out: Output) -> None:
    """Set all the outputs but the kind."""
    out.onset = event.onset
    out.duration = duration(event)
    out.x = event.start_x + event.mean_dx
    out.y = event.start_y + event.mean_dy
    out.spread = sqrt(event.variance)
    out.amplitude = event.amplitude


def release(state: State, params: Params, lost: bool, out: Output) -> None:
    """Deliver or drop the held event."""
    describe(state.held, out)
    if is_wanted(state.held, params, lost or state.current.kind == NO_DECISION):
        out.kind = state.held.kind
    state.held.kind = NO_DECISION


def init(state: State, params: Params) -> None:
    """Start with no event."""
    state.now = UInt32(0)
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.has_last = False
    state.current.kind = NO_DECISION
    state.current.amplitude = Real(0.0)
    begin(state, NO_DECISION)
    copy(state.current, state.held)


def step(state: State, params: Params, x: Real, y: Real, label: UInt8, out: Output) -> None:
    """Take a sample and its label. To get the last event of a log, step once more with no decision.

    Without drop_blinks two events may be left, so step twice.
    """
    seen = in_reach(x) and in_reach(y)
    known = min(label, UInt8(3)) % 3  # any other value is no decision
    kind = known if seen and state.has_last else NO_DECISION
    lost = kind == NO_DECISION
    ends = kind != state.current.kind or state.current.moves == MAX_MOVES
    may_merge = state.held.kind == FIXATION and state.current.kind == SACCADE

    describe(state.held, out)
    out.kind = NO_DECISION
    if may_merge and kind == FIXATION and is_spike(state.current, params):
        moves = min(state.held.moves + state.current.moves, MAX_MOVES)
        copy(state.held, state.current)
        state.current.moves = moves
        state.held.kind = NO_DECISION
    elif ends:
        release(state, params, lost, out)
        copy(state.current, state.held)
        begin(state, kind)
        if lost and out.kind == NO_DECISION:
            release(state, params, lost, out)
    elif not may_merge:
        release(state, params, lost, out)

    if seen:
        new_x = x + OFFSET
        new_y = y + OFFSET
        if not lost:
            extend(state.current, new_x, new_y, length(new_x - state.last_x, new_y - state.last_y))
        state.last_x = new_x
        state.last_y = new_y
    state.has_last = seen
    state.now += 1
