"""I-VT, a fixed speed threshold: Salvucci and Goldberg, ETRA 2000.

A move slower than the threshold is a fixation. The default suits the eye camera of the MERCY
paper, in pixels. For any other tracker, set it: 20 degrees per second is usual.
"""

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, MAX_DISTANCE, OFFSET, length, usable
from mercygen.subset import RATE, Real, UInt8, field, struct

COORDINATES, DISTANCES = (-MAX_COORDINATE, MAX_COORDINATE), (0.0, MAX_DISTANCE)


@struct
class Params:
    """Settings. They may change between steps."""

    saccade_speed: Real = field(
        "A move at least this fast is a saccade.", default=100.0, unit="gaze/s", range=(1e-9, 1e9)
    )


@struct
class State:
    """The previous sample."""

    last_x: Real = field("Horizontal position of the previous sample.", unit="gaze", range=COORDINATES)
    last_y: Real = field("Vertical position of the previous sample.", unit="gaze", range=COORDINATES)
    has_last: bool = field("Whether the previous sample was usable.")


@struct
class Output:
    """The result of one step."""

    label: UInt8 = field("What the move from the previous sample was.", choices=LABELS)
    threshold: Real = field("What the speed was compared with.", unit="gaze/step", range=DISTANCES)
    speed: Real = field(
        "Distance from the previous sample, or 0 with no decision.", unit="gaze/step", range=DISTANCES
    )


def init(state: State, params: Params) -> None:
    """Start with no previous sample."""
    state.last_x = Real(0.0)
    state.last_y = Real(0.0)
    state.has_last = False


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample. A lost sample and the next get no decision."""
    seen = usable(x, y, valid)

    out.label = NO_DECISION
    out.threshold = params.saccade_speed / RATE
    out.speed = Real(0.0)
    if seen:
        new_x = x + OFFSET
        new_y = y + OFFSET
        if state.has_last:
            out.speed = length(new_x - state.last_x, new_y - state.last_y)
            out.label = FIXATION if out.speed < out.threshold else SACCADE
        state.last_x = new_x
        state.last_y = new_y
    state.has_last = seen
