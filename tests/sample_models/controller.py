"""A cruise controller: proportional and integral, with eight inputs and no gaze."""

from typing import Annotated

from mercygen.models.maths import OFFSET
from mercygen.subset import RATE, Int8, Int16, Real, UInt8, UInt16, UInt32, field, saturate, struct

MODES = ("OFF", "ECO", "SPORT")
OFF, SPORT = UInt8(0), UInt8(2)
MAX_TORQUE = Real(400.0)
TORQUES = (-MAX_TORQUE, MAX_TORQUE)

Speed = Annotated[Real, field("A speed of the vehicle.", unit="km/h", range=(0.0, 300.0))]


@struct
class Params:
    proportional: Real = field(
        "Torque for each km/h of error.", default=12.0, unit="Nm/(km/h)", range=(0.0, 100.0)
    )
    integral_gain: Real = field("The same, for each second.", default=1.5, range=(0.0, 100.0))
    trim: Int16 = field("Added to the request.", default=-3, unit="Nm", range=(-50, 50))


@struct
class State:
    integral: Real = field("The integral part.", unit="Nm", range=TORQUES, estimate=True)
    last_stamp: UInt32 = field("The previous time stamp.", unit="ms")


@struct
class Output:
    torque: Real = field("What the engine shall give.", unit="Nm", range=TORQUES)
    request: Int16 = field("The same, trimmed, for the bus.", unit="Nm")
    active: bool = field("Whether the controller is in charge.")
    elapsed: UInt32 = field("Since the previous step.", unit="ms")


def limited(value: Real, limit: Real) -> Real:
    """NaN counts as zero."""
    if abs(value) <= limit:
        return (value + OFFSET) - OFFSET
    if value > 0.0:
        return limit
    return -limit if value < 0.0 else Real(0.0)


def init(state: State, params: Params) -> None:
    state.integral = Real(0.0)
    state.last_stamp = UInt32(0)


def step(
    state: State,
    params: Params,
    wanted: Speed,
    measured: Speed,
    slope: Annotated[Real, field("Of the road.", unit="%", range=(-30.0, 30.0))],
    braking: bool,
    mode: Annotated[UInt8, field("What the driver chose.", choices=MODES)],
    gear: Annotated[Int8, field("Reverse is -1.", range=(-1, 8))],
    engine_speed: Annotated[UInt16, field("Of the crankshaft.", unit="1/min")],
    stamp: UInt32,
    out: Output,
) -> None:
    """Hold the wanted speed."""
    error = limited(wanted, Real(300.0)) - limited(measured, Real(300.0))
    out.active = mode != OFF and not braking and gear > 0 and engine_speed >= 600
    out.torque = Real(0.0)
    if out.active:
        gain = params.proportional * 2.0 if mode == SPORT else params.proportional
        state.integral = limited(state.integral + params.integral_gain * error / RATE, MAX_TORQUE)
        out.torque = limited(gain * error + state.integral + 8.0 * limited(slope, Real(30.0)), MAX_TORQUE)
    else:
        state.integral = Real(0.0)
    out.request = saturate(Int16, out.torque) + params.trim
    out.elapsed = stamp - state.last_stamp
    state.last_stamp = stamp
