"""Every type, unlucky and long names, no estimates, and text such as */ "</a>" /end PROJECT 'q'; %s."""

from mercygen.models.labels import FIXATION, LABELS, NO_DECISION, SACCADE
from mercygen.models.maths import MAX_COORDINATE, usable
from mercygen.subset import Bits, Real, UInt8, UInt32, field, struct, to_bits

TEXT = "A \"quote\", 'tick' */ /* // ??/ </a> & ]]> %s %n %<x> {{ x }} ; /end PROJECT é 视\x01\nline \\"
UNIT = '°/s "<&>" \\'


@struct
class Params:
    limit: Real = field(TEXT, default=0.1234567891234, unit=UNIT, range=(-1.0, 1e6))
    start: UInt8 = field("The first position.", default=3, range=(1, 9))
    time: UInt32 = field("Named as the clock is, and past a signed integer.", default=4000000000)
    mask: Bits = field("As wide as a real.", default=0xFFFFFFFF)
    enabled: bool = field(TEXT, default=True)
    mode: UInt8 = field("A choice.", default=1, choices=("PLAIN", "FANCY"))


@struct
class State:
    history: list[Real] = field(TEXT, range=(-MAX_COORDINATE, MAX_COORDINATE), length=3)
    count: UInt32 = field("Steps so far.")


@struct
class Output:
    label: UInt8 = field(TEXT, choices=LABELS)
    threshold: Real = field(TEXT, unit=UNIT)
    counter: UInt8 = field("Steps so far, modulo 256.")
    offset: UInt32 = field("The parameter `time`.")
    seen: bool = field("Whether the sample was usable.")
    pattern: Bits = field("The bits of the oldest position.")
    a_name_that_is_longer_than_some_tools_allow: Real = field("The oldest position. " * 20, unit="m")


def init(state: State, params: Params) -> None:
    for i in range(3):
        state.history[i] = Real(params.start)
    state.count = UInt32(0)


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    out.seen = usable(x, y, valid)
    out.label = NO_DECISION
    if out.seen:
        if params.enabled and params.mode == 1:
            out.label = FIXATION if abs(x - state.history[0]) < params.limit else SACCADE
        for i in range(2, 0, -1):
            state.history[i] = state.history[i - 1]
        state.history[0] = x
    state.count = state.count + 1
    out.threshold = params.limit
    out.counter = UInt8(state.count)
    out.offset = params.time
    out.pattern = to_bits(state.history[2]) ^ params.mask
    out.a_name_that_is_longer_than_some_tools_allow = state.history[2]
