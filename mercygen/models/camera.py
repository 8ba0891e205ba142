"""From a camera's time-stamped samples, as they come, to the fixed steps of a model.

A call hands over a sample, or is the task's tick. It gives at most one step, and asks to be called
again if there may be more. The steps lie on the camera's own clock: they are found by counting its
frames, and the stamps only show which frames are missing. A tick decides nothing that the next sample
would not decide in the same way, so the steps are the same whenever the task runs.
"""

import math
from typing import Annotated

from mercygen.models.maths import (
    MANTISSA_BITS,
    MANTISSA_MASK,
    MAX_COORDINATE,
    OFFSET,
    atan2,
    in_reach,
    length,
    usable,
)
from mercygen.subset import RATE, Real, UInt8, UInt32, field, struct, to_bits

STATUSES = ("STATUS_OK", "STATUS_SILENT", "STATUS_OFF_RATE", "STATUS_OVERRUN")
STATUS_OK, STATUS_SILENT, STATUS_OFF_RATE, STATUS_OVERRUN = (UInt8(n) for n in range(len(STATUSES)))
LINKS = ("LINK_UNUSED", "LINK_AWAITED", "LINK_HEARD", "LINK_QUIET")
LINK_UNUSED, LINK_AWAITED, LINK_HEARD, LINK_QUIET = (UInt8(n) for n in range(len(LINKS)))

# Places on the camera's clock are whole numbers of parts, so that frames and steps meet exactly.
# A frame is as many parts as the model has steps in this many seconds, and a step the other way round.
PARTS = 100.0
FRAME = Real(round(PARTS * RATE))
FAR = Real(1e11)
# From here on, reals are whole numbers.
NO_FRACTION = Real(2**MANTISSA_BITS)

SECOND = Real(1e6)
STEP_TIME = UInt32(round(1e6 / RATE))
HALF_TURN = UInt32(2**31)
# Lost steps are made up for this long beyond a silence. A timer that moves further has been set.
CATCH_UP = Real(1e6 + 2e6 / RATE)

QUEUE = 16
# This many samples in one burst are late, whether or not frames are missing as well.
MAX_HELD = UInt32(8)
# How far the camera may be from its stated rate.
DRIFT = Real(0.006)
# A gap of this many periods has room for a missing frame.
HOLE = Real(1.5)
# If this many frames go missing with no hole or burst between them, the camera is slower than stated.
MAX_SLIPS = UInt8(4)
# So it is if it has this many holes more than their share of its frames.
MAX_HOLES, HOLE_SHARE = Real(8.0), Real(0.125)
# A hole of whole periods is more likely a missing frame, and counts for less.
WHOLE_HOLE = Real(0.3)
PACE_GAIN = Real(1 / 16)
MIN_PACE = Real(0.001)
# Off its rate, a camera's stamps may be this far from its pace, or else one frame.
MOST_JITTER = Real(50e3)
# A camera that has kept its stated rate for this long is counted again.
PROBATION = Real(30e6)
START_JITTER = Real(0.2)
MIN_JITTER = Real(0.001)
JITTER_GAIN = Real(1 / 32)
MAX_PERIODS = Real(1e5)
MAX_WAIT = Real(4e6)
MAX_CONFIDENCE = 1e6

DEGREES = Real(180.0 / math.pi)
# Trackers send a direction of no length when they have none.
MIN_LENGTH = Real(1e-9)

COORDINATES, STAMPS = (-MAX_COORDINATE, MAX_COORDINATE), (0, 2**32 - 1)
PERIODS, WAITS = (0.0, MAX_PERIODS), (0.0, MAX_WAIT)


@struct
class Params:
    """What the camera is like. Start again with init after a change of its rate."""

    rate: Real = field("Frames a second, within 0.5%.", default=RATE, unit="Hz", range=(0.9, 21_000.0))
    min_confidence: Real = field("A sample with less is lost.", default=0.5, range=(0.0, MAX_CONFIDENCE))
    silence: Real = field(
        "The camera is lost after this long without a sample.", default=0.2, unit="s", range=(0.01, 2.0)
    )
    bridge: Real = field(
        "Valid samples this far apart are interpolated, or 1.5 periods if that is more.",
        default=1.0 / RATE,
        unit="s",
        range=(0.0, 2.0),
    )
    direction: bool = field("Whether x, y and z are a direction: sideways, up and ahead.", default=False)
    radians: bool = field("Whether a direction becomes radians, and not degrees.", default=False)
    exact_stamps: bool = field("Whether to go by the stamps, for a camera with no fixed rate.", default=False)


@struct
class State:
    """The camera's clock, the samples that wait, and the two that the next step lies between."""

    last_stamp: UInt32 = field("When the latest sample came.", unit="us", range=STAMPS)
    lateness: Real = field(
        "How much later it came than the quickest frames do.",
        unit="period",
        range=(-MAX_PERIODS, MAX_PERIODS),
        estimate=True,
    )
    jitter: Real = field("Mean lateness.", unit="period", range=(MIN_JITTER, 1.0), estimate=True)
    gained: Real = field("How far frames have lately come too early.", unit="period", range=PERIODS)
    missed: Real = field("Frames lately taken as missing.", unit="period", range=PERIODS)
    hold: Real = field("How long after the latest sample the held ones are settled.", unit="us", range=WAITS)
    steady: Real = field("How long an off-rate camera has kept its rate.", unit="us", range=(0.0, PROBATION))
    holes: Real = field("Holes that it has lately had beyond its share.", range=(0.0, MAX_HOLES))
    pace: Real = field("Mean time from sample to sample.", unit="period", range=PERIODS, estimate=True)
    unspent: Real = field(
        "How far the stamps of an off-rate camera are ahead of its samples' places.",
        unit="period",
        range=(-MAX_PERIODS, MAX_PERIODS),
    )

    head: UInt32 = field("The slot of the oldest sample that waits.", range=(0, QUEUE - 1))
    placed: UInt32 = field("Samples that wait, and whose frames are known.", range=(0, QUEUE))
    held: UInt32 = field("Samples after those, that are late or follow missing frames.", range=(0, MAX_HELD))
    queue_stamp: list[UInt32] = field("When each came.", unit="us", length=QUEUE, range=STAMPS)
    queue_x: list[Real] = field("Its horizontal gaze.", unit="gaze", length=QUEUE, range=COORDINATES)
    queue_y: list[Real] = field("Its vertical gaze.", unit="gaze", length=QUEUE, range=COORDINATES)
    queue_advance: list[Real] = field(
        "Its distance from the one before, or the most if the steps start again at it.",
        unit="part",
        length=QUEUE,
        range=(0.0, FAR),
    )

    taken: UInt32 = field("Samples taken from the queue. It wraps around.", range=STAMPS, estimate=True)
    taken_stamp: UInt32 = field("When the last of them came.", unit="us", range=STAMPS)
    lag: Real = field("How much later that was than its frame was due.", unit="us", range=WAITS)
    ahead: Real = field(
        "How far it lies beyond the next step.", unit="part", range=(-FAR, FAR), estimate=True
    )
    span: Real = field("How far it lies beyond the valid sample before it.", unit="part", range=(0.0, FAR))
    from_x: Real = field("Horizontal gaze of that valid sample.", unit="gaze", range=COORDINATES)
    from_y: Real = field("Vertical gaze of that valid sample.", unit="gaze", range=COORDINATES)
    to_x: Real = field("Horizontal gaze of the last sample taken.", unit="gaze", range=COORDINATES)
    to_y: Real = field("Vertical gaze of the last sample taken.", unit="gaze", range=COORDINATES)
    next_stamp: UInt32 = field("The time that the next step describes.", unit="us", range=STAMPS)

    queue_valid: list[UInt8] = field("Whether each sample that waits is valid.", length=QUEUE, range=(0, 1))
    queue_joined: list[UInt8] = field(
        "Whether each is an off-rate camera's next frame, however far that is.", length=QUEUE, range=(0, 1)
    )
    link: UInt8 = field("Whether samples are coming.", choices=LINKS)
    slips: UInt8 = field("Frames that went missing since the last hole or burst.", range=(0, MAX_SLIPS))
    off_rate: bool = field("Whether the camera has left its rate, so that its pace is followed.")
    to_valid: bool = field("Whether the last sample taken is valid.")
    joined: bool = field("Whether it is such a next frame of a valid one.")
    gave_valid: bool = field("Whether the last step was valid.")


@struct
class Output:
    """The step that this call gives, if any."""

    gaze_x: Real = field("Horizontal gaze or yaw, or 0 if not valid.", unit="gaze", range=COORDINATES)
    gaze_y: Real = field("Vertical gaze or pitch, or 0 if not valid.", unit="gaze", range=COORDINATES)
    step_stamp: UInt32 = field(
        "When a sample taken at this step would have come, at the quickest.", unit="us", range=STAMPS
    )
    ready: bool = field("Whether there is a step. Run the model on it.")
    valid: bool = field("Whether the step has gaze.")
    again: bool = field("Whether to call again at once, with no sample.")
    status: UInt8 = field("How the camera is doing. At an overrun the sample is dropped.", choices=STATUSES)


def clamp(value: Real, lowest: Real, highest: Real) -> Real:
    return min(max(value, lowest), highest)


def whole(value: Real) -> Real:
    """The nearest whole number to one that is not negative."""
    return (value + NO_FRACTION) - NO_FRACTION


def duration(microseconds: Real) -> UInt32:
    """As a difference of stamps, up to MAX_WAIT."""
    return UInt32(to_bits(clamp(microseconds, Real(0.0), MAX_WAIT) + NO_FRACTION) & MANTISSA_MASK)


def between(earlier: UInt32, later: UInt32) -> Real:
    """Microseconds from one stamp to another, the short way round the timer."""
    forward = later - earlier
    return Real(forward) if forward < HALF_TURN else -Real(earlier - later)


def period(params: Params) -> Real:
    """Microseconds from frame to frame."""
    return SECOND / params.rate


def part_time(params: Params) -> Real:
    return period(params) / FRAME


def step_parts(params: Params) -> Real:
    return whole(PARTS * params.rate)


def bridge_parts(params: Params) -> Real:
    return max(whole(params.bridge * params.rate * FRAME), HOLE * FRAME)


def timeout(params: Params) -> Real:
    """Microseconds without a sample that make a silence. A hole that can be bridged is none."""
    return max(max(params.silence, params.bridge) * SECOND, HOLE * period(params)) + 1.0


def missing_frames(state: State) -> Real:
    """Its whole part is how many frames the latest sample's lateness has room for.

    On a steady link the nearest frame is the right one. Jitter takes that margin away, and frames that
    were taken as missing and then made up for ask for more lateness the next time.
    """
    margin = max(0.5 - 2.0 * state.jitter, Real(0.0))
    return state.lateness + margin - min(state.gained, state.missed)


def settle(state: State) -> None:
    """No sample has come to show that the held ones were only late, so frames before them are missing."""
    frames = whole(clamp(missing_frames(state), Real(1.0), MAX_PERIODS) - 0.49)

    state.queue_advance[(state.head + state.placed) % QUEUE] = (frames + 1.0) * FRAME
    state.lateness = max(state.lateness - frames, Real(-1.0))
    state.missed = min(state.missed + frames, MAX_PERIODS)
    state.slips = min(state.slips + 1, MAX_SLIPS)
    state.holes = min(state.holes + clamp(10.0 * abs(state.lateness), WHOLE_HOLE, Real(1.0)), MAX_HOLES)
    release(state)


def release(state: State) -> None:
    state.placed = min(state.placed + state.held, UInt32(QUEUE))
    state.held = UInt32(0)


def count_frame(state: State, params: Params, gap: Real) -> None:
    """Take the sample as the next frame. Hold it if it is so late that it may be a later one."""
    frames = gap / period(params)
    late = state.lateness + (frames - 1.0)
    # No frame comes early, so the clock follows the quickest at once, and the others only as drift.
    shift = min(late, DRIFT)

    state.lateness = clamp(late - shift, Real(0.0), MAX_PERIODS)
    state.gained = clamp(state.gained - (shift + DRIFT), Real(0.0), MAX_PERIODS)
    state.missed = max(state.missed - DRIFT, Real(0.0))
    state.holes = max(state.holes - HOLE_SHARE, Real(0.0))
    if abs(frames - 1.0) >= HOLE - 1.0:
        state.slips = UInt8(0)
    if state.held == 1:
        state.hold = period(params)
    else:
        # A burst that is still coming in is waited for.
        state.hold = clamp(state.hold - gap, 0.25 * period(params), MAX_WAIT)

    if missing_frames(state) < 1.0 or state.held == MAX_HELD:
        state.jitter = clamp(
            state.jitter + JITTER_GAIN * (state.lateness - state.jitter), MIN_JITTER, Real(1.0)
        )
        release(state)


def start_counting(state: State) -> None:
    state.lateness = Real(0.0)
    state.gained = Real(0.0)
    state.missed = Real(0.0)
    state.steady = Real(0.0)
    state.slips = UInt8(0)
    state.holes = Real(0.0)


def follow_pace(state: State, params: Params, slot: UInt32, gap: Real) -> None:
    """Place a sample at the camera's own pace, as far as its stamp leaves room for that."""
    room = min(max(state.pace, MOST_JITTER / period(params)), MAX_PERIODS)
    due = state.unspent + gap / period(params)
    state.unspent = clamp(0.875 * (due - state.pace), -room, room)
    advance = clamp(due - state.unspent, Real(0.0), MAX_PERIODS)

    state.queue_advance[slot % QUEUE] = whole(advance * FRAME)
    state.queue_joined[slot % QUEUE] = UInt8(1) if advance <= HOLE * state.pace else UInt8(0)


def watch_rate(state: State, params: Params, gap: Real) -> None:
    """Time how long an off-rate camera keeps to its stated rate."""
    state.lateness = clamp(state.lateness + (gap / period(params) - 1.0), -MAX_PERIODS, MAX_PERIODS)
    state.steady = min(state.steady + gap, PROBATION)
    if abs(state.lateness) * period(params) > 0.75 * timeout(params):
        start_counting(state)


def place(state: State, params: Params, slot: UInt32, stamp: UInt32) -> None:
    """Find how far a new sample lies from the one before it."""
    gap = clamp(between(state.last_stamp, stamp), Real(0.0), MAX_WAIT)
    too_fast = (state.gained - state.missed) * period(params) > 2.0 * timeout(params)

    if too_fast or state.slips == MAX_SLIPS or state.holes >= MAX_HOLES:
        state.off_rate = True
        start_counting(state)
    state.held = min(state.held + 1, MAX_HELD)
    state.last_stamp += duration(gap)
    state.queue_joined[slot % QUEUE] = UInt8(0)
    if state.link == LINK_HEARD:
        state.pace = clamp(
            state.pace + PACE_GAIN * (gap / period(params) - state.pace), MIN_PACE, MAX_PERIODS
        )
    if state.link != LINK_HEARD or state.steady >= PROBATION:
        if state.link == LINK_AWAITED:
            state.next_stamp = stamp
        state.off_rate = state.off_rate and state.steady < PROBATION
        state.link = LINK_HEARD
        state.last_stamp = stamp
        state.unspent = Real(0.0)
        state.queue_advance[slot % QUEUE] = FAR
        start_counting(state)
        release(state)
    elif params.exact_stamps:
        state.queue_advance[slot % QUEUE] = whole(gap / period(params) * FRAME)
        release(state)
    elif state.off_rate:
        follow_pace(state, params, slot, gap)
        watch_rate(state, params, gap)
        release(state)
    else:
        state.queue_advance[slot % QUEUE] = FRAME
        count_frame(state, params, gap)
    state.queue_stamp[slot % QUEUE] = state.last_stamp


def store(state: State, params: Params, slot: UInt32, x: Real, y: Real, z: Real, confidence: Real) -> None:
    """Put a sample's gaze into the queue."""
    gaze_x = Real(0.0)
    gaze_y = Real(0.0)
    valid = UInt8(0)

    if usable(x, y, confidence + OFFSET >= params.min_confidence):
        if not params.direction:
            gaze_x = x
            gaze_y = y
            valid = UInt8(1)
        elif in_reach(z):
            level = length(x + OFFSET, z + OFFSET)
            if level + abs(y + OFFSET) >= MIN_LENGTH:
                scale = Real(1.0) if params.radians else DEGREES
                gaze_x = scale * atan2(x + OFFSET, z + OFFSET)
                gaze_y = scale * atan2(y + OFFSET, level)
                valid = UInt8(1)
    state.queue_x[slot % QUEUE] = gaze_x
    state.queue_y[slot % QUEUE] = gaze_y
    state.queue_valid[slot % QUEUE] = valid


def watch_clock(state: State, params: Params, stamp: UInt32) -> None:
    """Decide what the time alone decides. A tick and a sample do this alike."""
    if state.link == LINK_UNUSED:
        state.link = LINK_AWAITED
        state.last_stamp = stamp
        state.next_stamp = stamp
    waited = between(state.last_stamp, stamp)

    if abs(waited) > timeout(params):
        state.link = LINK_QUIET
    if state.held > 0 and (waited >= state.hold or state.link == LINK_QUIET):
        settle(state)


def take(state: State, params: Params) -> None:
    """Move on to the oldest sample that waits."""
    advance = state.queue_advance[state.head % QUEUE]
    stamp = state.queue_stamp[state.head % QUEUE]

    if state.to_valid:
        state.from_x = state.to_x
        state.from_y = state.to_y
        state.span = Real(0.0)
    state.span = min(state.span + advance, FAR)
    state.ahead = Real(0.0) if advance >= FAR else min(state.ahead + advance, FAR)
    state.to_x = state.queue_x[state.head % QUEUE]
    state.to_y = state.queue_y[state.head % QUEUE]
    state.joined = state.to_valid and state.queue_joined[state.head % QUEUE] != 0
    state.to_valid = state.queue_valid[state.head % QUEUE] != 0

    lag = state.lag + between(state.taken_stamp, stamp) - (1.0 + DRIFT) * advance * part_time(params)
    state.lag = clamp(lag, Real(0.0), MAX_WAIT)
    state.taken_stamp = stamp
    state.taken += 1
    state.head = (state.head + 1) % QUEUE
    state.placed = max(state.placed, UInt32(1)) - 1


def step_is_due(state: State, params: Params) -> bool:
    """Whether the next step has been passed, and no sample to come can give it gaze."""
    hopeless = state.span + FRAME > bridge_parts(params) and state.ahead + FRAME > 0.25 * step_parts(params)
    return state.ahead >= 0.0 and (state.to_valid or hopeless)


def back_from(end: Real, start: Real, share: Real) -> Real:
    """The point this share of the way from the end to the start. The offset keeps out subnormal numbers."""
    point = (end + OFFSET) - share * ((end + OFFSET) - (start + OFFSET))
    return clamp(point - OFFSET, -MAX_COORDINATE, MAX_COORDINATE)


def give_step(state: State, params: Params, out: Output) -> None:
    """Beside a hole, a step takes a sample within a quarter of a step. One further off would fake a speed."""
    reach = 0.25 * step_parts(params)

    out.valid = True
    if state.to_valid and state.ahead > 0.0 and (state.span <= bridge_parts(params) or state.joined):
        share = min(state.ahead / max(state.span, Real(1.0)), Real(1.0))
        out.gaze_x = back_from(state.to_x, state.from_x, share)
        out.gaze_y = back_from(state.to_y, state.from_y, share)
    elif state.to_valid and state.ahead <= reach:
        out.gaze_x = state.to_x
        out.gaze_y = state.to_y
    elif state.span - state.ahead <= reach:
        out.gaze_x = state.from_x
        out.gaze_y = state.from_y
    else:
        out.valid = False
    out.ready = True
    state.next_stamp = state.taken_stamp - duration(state.lag + state.ahead * part_time(params))
    state.ahead = max(state.ahead - step_parts(params), -FAR)


def fill_silence(state: State, params: Params, until: UInt32, out: Output) -> None:
    """Give a lost step if there is room for one before this time. A silence has at least one."""
    if abs(between(state.next_stamp, until)) > timeout(params) + CATCH_UP:
        state.next_stamp = until
    out.ready = state.gave_valid or between(state.next_stamp, until) >= 0.5 * Real(STEP_TIME)


def init(state: State, params: Params) -> None:
    """Wait for the first sample, which will be the first step."""
    start_counting(state)
    state.last_stamp = UInt32(0)
    state.jitter = START_JITTER
    state.hold = Real(0.0)
    state.pace = Real(1.0)
    state.unspent = Real(0.0)
    state.head = UInt32(0)
    state.placed = UInt32(0)
    state.held = UInt32(0)
    for slot in range(QUEUE):
        state.queue_stamp[slot] = UInt32(0)
        state.queue_x[slot] = Real(0.0)
        state.queue_y[slot] = Real(0.0)
        state.queue_advance[slot] = Real(0.0)
        state.queue_valid[slot] = UInt8(0)
        state.queue_joined[slot] = UInt8(0)
    state.taken = UInt32(0)
    state.taken_stamp = UInt32(0)
    state.lag = Real(0.0)
    state.ahead = Real(-1.0)
    state.span = FAR
    state.from_x = Real(0.0)
    state.from_y = Real(0.0)
    state.to_x = Real(0.0)
    state.to_y = Real(0.0)
    state.next_stamp = UInt32(0)
    state.link = LINK_UNUSED
    state.off_rate = False
    state.to_valid = False
    state.joined = False
    state.gave_valid = False


def step(
    state: State,
    params: Params,
    stamp: Annotated[UInt32, field("When the sample came, or else now. It may wrap around.", unit="us")],
    fresh: Annotated[bool, field("Whether there is a sample. If not, only the stamp counts.")],
    x: Annotated[Real, field("Horizontal gaze, yaw, or a direction's sideways part.", unit="gaze")],
    y: Annotated[Real, field("Vertical gaze, pitch, or a direction's upward part.", unit="gaze")],
    z: Annotated[Real, field("A direction's forward part.")],
    confidence: Annotated[Real, field("The camera's confidence, or 1 for valid and 0 for lost.")],
    out: Output,
) -> None:
    """Take a sample or the time, and give the next step if it is known."""
    watch_clock(state, params, stamp)
    overrun = fresh and state.placed + state.held >= QUEUE
    if fresh and not overrun:
        slot = state.head + state.placed + state.held
        store(state, params, slot, x, y, z, confidence)
        place(state, params, slot, stamp)

    out.ready = False
    out.valid = False
    out.gaze_x = Real(0.0)
    out.gaze_y = Real(0.0)
    due = step_is_due(state, params)
    if not due:
        if state.placed > 0:
            if state.queue_advance[state.head % QUEUE] >= FAR:
                fill_silence(state, params, state.queue_stamp[state.head % QUEUE], out)
            if not out.ready:
                take(state, params)
                due = step_is_due(state, params)
        elif state.link == LINK_QUIET:
            fill_silence(state, params, stamp, out)
    if due:
        give_step(state, params, out)

    out.step_stamp = state.next_stamp
    if out.ready:
        state.next_stamp += STEP_TIME
        state.gave_valid = out.valid
    out.again = out.ready or state.placed > 0
    if overrun:
        out.status = STATUS_OVERRUN
    elif state.link == LINK_QUIET:
        out.status = STATUS_SILENT
    else:
        out.status = STATUS_OFF_RATE if state.off_rate else STATUS_OK
