"""Arrays and signed integers of every width, a nested part, names that the exports use, and a long ring."""

from typing import Annotated

import tables_part

from mercygen.subset import Bits, Int8, Int16, Int32, Real, UInt8, UInt16, UInt32, field, struct

RING = 65536


@struct
class Nothing:
    """In C it has a filler, which takes room."""


@struct
class Params:
    nothing: Nothing = field("A part with no parameters.")
    levels: list[Int8] = field("Signed.", default=(0, -1, 2, -3, 4, -5, 6, -100), length=8, range=(-100, 100))
    part: tables_part.Params = field("A part between two arrays.")
    switches: list[bool] = field("Flags.", default=(True, True, False), length=3)
    masks: list[Bits] = field("As wide as a real.", default=(1, 0xFFFFFFFF), length=2)
    weights: list[Real] = field("Reals.", default=(0.5, -1e-20, 3.0), length=3, range=(-4.0, 4.0), unit="m")
    mode: UInt8 = field("A choice.", default=1, choices=("SLOW", "FAST"))
    lowest: Int32 = field("The least of its type.", default=-(2**31))


@struct
class State:
    part: tables_part.State = field("The part.")
    ring: list[Int16] = field("Past values of `check`.", length=RING)
    head: UInt32 = field("The next slot.", range=(0, RING - 1))


@struct
class Output:
    part: tables_part.Output = field("The part's.")
    level: Int8 = field("The level that `self` picks.")
    earlier: Int16 = field("The value of `check` in the step before.")
    least: Int32 = field("The parameter `lowest`, or the input `wanted`.")
    width: UInt16 = field("The input `inputs`.")
    pattern: Bits = field("A mask over the input `given`.")


def init(state: State, params: Params) -> None:
    tables_part.init(state.part, params.part)
    for i in range(RING):
        state.ring[i] = Int16(0)
    state.head = UInt32(0)


def step(
    state: State,
    params: Params,
    self: Annotated[UInt8, field("Picks a level.")],
    check: Annotated[Int16, field("Goes into the ring.")],
    wanted: Int32,
    inputs: UInt16,
    given: Bits,
    restart: bool,
    time: Annotated[Real, field("Never zero.", range=(1.0, 2.0), unit="s")],
    out: Output,
) -> None:
    tables_part.step(state.part, params.part, time * params.weights[self % 3], out.part)
    out.level = params.levels[self % 8]
    out.earlier = state.ring[(state.head + (RING - 1)) % RING]
    state.ring[state.head % RING] = check
    state.head = (state.head + 1) % RING
    out.least = params.lowest if restart and params.switches[self % 3] and params.mode == 1 else wanted
    out.width = inputs
    out.pattern = given ^ params.masks[self % 2]
