"""No parameter, and no real anywhere."""

from mercygen.subset import UInt8, field, struct


@struct
class Params:
    """Nothing to tune."""


@struct
class State:
    count: UInt8 = field("Pulses so far. It wraps around.")


@struct
class Output:
    pulses: UInt8 = field("The count.")


def init(state: State, params: Params) -> None:
    state.count = UInt8(0)


def step(state: State, params: Params, pulse: bool, out: Output) -> None:
    if pulse:
        state.count = state.count + 1
    out.pulses = state.count
