"""A warning of restless eyes, from `mercy`, a vehicle speed and a ring of 750 steps."""

from typing import Annotated

from mercygen.models import mercy
from mercygen.models.labels import SACCADE
from mercygen.models.maths import interpolate
from mercygen.subset import Real, UInt8, UInt32, field, struct, table

STEPS = 750
# The vehicle speeds at which the limits apply.
SPEEDS = table(Real, [0.0, 50.0, 130.0])


@struct
class Params:
    classifier: mercy.Params = field("The classifier's settings.")
    limits: list[Real] = field(
        "Largest share of saccade steps, at 0, 50 and 130 km/h.",
        default=[0.3, 0.15, 0.1],
        range=(0.0, 1.0),
        length=3,
    )


@struct
class State:
    classifier: mercy.State = field("The classifier.")
    history: list[UInt8] = field("Whether each of the last steps was a saccade.", length=STEPS, range=(0, 1))
    head: UInt32 = field("The next slot.", range=(0, STEPS - 1))
    count: UInt32 = field("Saccade steps in the history.", range=(0, STEPS))


@struct
class Output:
    gaze: mercy.Output = field("What the classifier says.")
    share: Real = field("Of saccade steps in the history.", range=(0.0, 1.0))
    warning: bool = field("Whether the share is over the limit.")


def init(state: State, params: Params) -> None:
    mercy.init(state.classifier, params.classifier)
    for slot in range(STEPS):
        state.history[slot] = UInt8(0)
    state.head = UInt32(0)
    state.count = UInt32(0)


def step(
    state: State,
    params: Params,
    x: Real,
    y: Real,
    valid: bool,
    vehicle_speed: Annotated[Real, field("Over the ground.", unit="km/h", range=(0.0, 300.0))],
    out: Output,
) -> None:
    mercy.step(state.classifier, params.classifier, x, y, valid, out.gaze)
    slot = state.head % STEPS
    newest = UInt8(1) if out.gaze.label == SACCADE else UInt8(0)
    state.count = min(state.count + UInt32(newest) - UInt32(state.history[slot]), UInt32(STEPS))
    state.history[slot] = newest
    state.head = (slot + 1) % STEPS
    out.share = Real(state.count) / STEPS
    out.warning = out.share > interpolate(vehicle_speed, SPEEDS, params.limits)
