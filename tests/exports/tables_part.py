"""A part of tables_model.py."""

from mercygen.subset import Real, field, struct


@struct
class Params:
    gain: Real = field("Scales the input.", default=0.25, range=(0.0, 1.1), unit="°/s")


@struct
class State:
    last: Real = field("The latest input.", range=(-8.0, 8.0), estimate=True)


@struct
class Output:
    scaled: Real = field("The input times the gain.")


def init(state: State, params: Params) -> None:
    state.last = Real(0.0)


def step(state: State, params: Params, value: Real, out: Output) -> None:
    state.last = Real(0.0)
    if value > -8.0 and value < 8.0:
        state.last = value
    out.scaled = state.last * params.gain
