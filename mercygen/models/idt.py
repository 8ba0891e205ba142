"""I-DT, a fixed dispersion threshold: Salvucci and Goldberg, ETRA 2000, without look-ahead.

A fixation opens once a window of samples fits a box whose width plus height is within the
threshold, and lasts until a sample does not fit. So it is recognised late: the first moves of a
window are still called saccades, and `backdated` says how many.
The defaults are those of the MERCY paper, for its eye camera, in pixels.
"""

import math

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, OFFSET, usable
from mercygen.subset import RATE, Real, UInt8, UInt32, field, struct

MAX_DURATION = 0.25
CAPACITY = max(math.ceil(MAX_DURATION * RATE), 2)
# Keeps rounding from adding a sample to a duration that is a whole number of steps.
SLACK = Real(0.001)

COORDINATES, DISPERSIONS = (-MAX_COORDINATE, MAX_COORDINATE), (0.0, 4e9)


@struct
class Params:
    """Settings. They may change between steps."""

    max_dispersion: Real = field(
        "Largest width plus height of a fixation.", default=15.0, unit="gaze", range=(1e-9, 1e9)
    )
    min_duration: Real = field(
        "Shortest fixation. The window is this many steps, rounded up, and at least two samples.",
        default=0.1,
        unit="s",
        range=(0.0, MAX_DURATION),
    )


@struct
class State:
    """The latest samples, newest first, and the box around the window or the open fixation."""

    recent_x: list[Real] = field("Horizontal positions.", unit="gaze", range=COORDINATES, length=CAPACITY)
    recent_y: list[Real] = field("Vertical positions.", unit="gaze", range=COORDINATES, length=CAPACITY)
    low_x: Real = field("Least horizontal position in the box.", unit="gaze", range=COORDINATES)
    high_x: Real = field("Greatest horizontal position in the box.", unit="gaze", range=COORDINATES)
    low_y: Real = field("Least vertical position in the box.", unit="gaze", range=COORDINATES)
    high_y: Real = field("Greatest vertical position in the box.", unit="gaze", range=COORDINATES)
    candidates: UInt32 = field("Recent samples since the last loss or fixation.", range=(0, CAPACITY))
    label: UInt8 = field("The label in force.", choices=LABELS)


@struct
class Output:
    """The result of one step."""

    label: UInt8 = field("What the move from the previous sample was, as far as is known.", choices=LABELS)
    threshold: Real = field("What the dispersion was compared with.", unit="gaze", range=DISPERSIONS)
    dispersion: Real = field("Width plus height of the box, or 0 if lost.", unit="gaze", range=DISPERSIONS)
    backdated: UInt32 = field(
        "Earlier moves that belong to the fixation that opens now.", unit="step", range=(0, CAPACITY)
    )


def start_box(state: State, x: Real, y: Real) -> None:
    """A box around one point."""
    state.low_x = x
    state.high_x = x
    state.low_y = y
    state.high_y = y


def widen_box(state: State, x: Real, y: Real) -> None:
    """Take in one more point."""
    state.low_x = min(state.low_x, x)
    state.high_x = max(state.high_x, x)
    state.low_y = min(state.low_y, y)
    state.high_y = max(state.high_y, y)


def remember(state: State, x: Real, y: Real) -> None:
    """Make this the newest of the recent samples."""
    for age in range(CAPACITY - 1, 0, -1):
        state.recent_x[age] = state.recent_x[age - 1]
        state.recent_y[age] = state.recent_y[age - 1]
    state.recent_x[0] = x
    state.recent_y[0] = y
    state.candidates = min(state.candidates + 1, UInt32(CAPACITY))


def box_dispersion(state: State) -> Real:
    """Width plus height. Neither is ever negative, but a proof by intervals needs to be told."""
    return abs(state.high_x - state.low_x) + abs(state.high_y - state.low_y)


def extend_fixation(state: State, params: Params) -> None:
    """The sample that ends a fixation is the first candidate for the next."""
    widen_box(state, state.recent_x[0], state.recent_y[0])
    if box_dispersion(state) > params.max_dispersion:
        state.label = SACCADE
        state.candidates = UInt32(1)


def seek_fixation(state: State, params: Params, out: Output) -> None:
    """Open a fixation if the window is full and fits."""
    window = max(params.min_duration * RATE - SLACK, Real(2.0))
    taken = UInt32(1)

    start_box(state, state.recent_x[0], state.recent_y[0])
    for age in range(1, CAPACITY):
        if taken < state.candidates and Real(taken) < window:
            widen_box(state, state.recent_x[age], state.recent_y[age])
            taken += 1
    if box_dispersion(state) > params.max_dispersion:
        state.label = SACCADE
    elif Real(taken) >= window:
        state.label = FIXATION
        out.backdated = taken - 2


def init(state: State, params: Params) -> None:
    """Start with no samples."""
    for age in range(CAPACITY):
        state.recent_x[age] = Real(0.0)
        state.recent_y[age] = Real(0.0)
    start_box(state, Real(0.0), Real(0.0))
    state.candidates = UInt32(0)
    state.label = NO_DECISION


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Classify the move to this sample. After a loss there is no decision until a window fits or fails."""
    out.threshold = params.max_dispersion
    out.dispersion = Real(0.0)
    out.backdated = UInt32(0)
    if usable(x, y, valid):
        remember(state, x + OFFSET, y + OFFSET)
        if state.label == FIXATION:
            extend_fixation(state, params)
        else:
            seek_fixation(state, params, out)
        out.dispersion = box_dispersion(state)
    else:
        state.candidates = UInt32(0)
        state.label = NO_DECISION
    out.label = state.label
