"""Seeded random models that use every part of the subset."""

import random

# A part, whose functions, constants and tables have the names of the model's own.
PART = """
from mercygen.subset import Real, UInt8, field, struct, table

HALF = Real(0.25)
GRID = table(Real, [2.5, -0.125, 7.0])


@struct
class Params:
    gain: Real = field("", default=0.5, range=(-1.0, 1.0))


@struct
class State:
    flag: bool = field("")
    real: Real = field("", range=(-1e4, 1e4))


@struct
class Output:
    small: UInt8 = field("")
    real: Real = field("")


def tame(value: Real) -> Real:
    return min(max(value, Real(-1e4)), Real(1e4))


def init(state: State, params: Params) -> None:
    state.flag = True
    state.real = params.gain


def step(state: State, params: Params, a: Real, out: Output) -> None:
    out.small = UInt8(1) if state.flag else UInt8(200)
    out.real = state.real
    if a < HALF:
        state.flag = not state.flag
        return
    for i in range(3):
        state.real = tame(state.real * params.gain + a * GRID[i])
"""

HEAD = """
import part
from mercygen.models.maths import atan2, interpolate
from mercygen.subset import DOUBLE, RATE, Bits, Int8, Int16, Int32, Real, UInt8, UInt16, UInt32
from mercygen.subset import field, from_bits, saturate, sqrt, struct, table, to_bits

HALF = 0.5
TYPED = Real(-1.25)
SIZE = 4
GRID = table(Real, [[0.5, -3.0, 0.1, 8.0], [1e-3, 2.0, -0.7, 0.0], [4.0, 4.5, -9.0, 0.3]])
KNOTS = table(Real, [-2.0, 0.0, 0.1, 3.0])
ORDER = table(UInt8, [2, 0, 3, 1])
MARKS = table(bool, [True, False, False, True])
# Each of these would be a macro that has another meaning or type.
half, _HALF, rate, _RATE, ON, OK, _typed = 0.75, 3, round(RATE), int(RATE) + 1, 1, 5, 7


@struct
class Params:
    gain: Real = field("", default=0.3, range=(-9.0, 9.0))
    inner: part.Params = field("", default={"gain": -0.7})
    count: UInt32 = field("", default=77)
    curve: list[Real] = field("", default=[1.0, -2.5, 0.3, 4.0], range=(-9.0, 9.0), length=SIZE)
    flag: bool = field("", default=True)


@struct
class State:
    small: UInt8 = field("")
    inner: part.State = field("")
    real: Real = field("", range=(-1e3, 1e3))
    flag: bool = field("")
    history: list[Real] = field("", range=(-1e3, 1e3), length=SIZE)
    wide: Bits = field("")
    count: UInt32 = field("")
    medium: UInt16 = field("")
    tiny: Int8 = field("")  # signed
    level: Int16 = field("")  # signed
    whole: Int32 = field("")  # signed


@struct
class Output:
    mode: UInt8 = field("", choices=("OFF", "ON"))
    byte: UInt8 = field("")
    inner: part.Output = field("")
    amount: Real = field("")
    mark: bool = field("")
    tally: UInt32 = field("")
    pattern: Bits = field("")
    pair: UInt16 = field("")
    nudge: Int8 = field("")  # signed
    shift: Int16 = field("")  # signed
    total: Int32 = field("")  # signed


def tame(value: Real) -> Real:
    if -1e3 <= value <= 1e3:
        return value
    return Real(0.75)


def slot(n: UInt32) -> UInt32:
    if n >= SIZE:
        return n % 3
    return n


def init(state: State, params: Params) -> None:
    part.init(state.inner, params.inner)
    state.small = UInt8(3)
    state.real = params.gain
    state.flag = False
    for i in range(SIZE):
        state.history[i] = Real(i)
    state.wide = Bits(1)
    state.count = params.count
    state.medium = UInt16(65000)
    state.tiny = Int8(-128)  # signed
    state.level = Int16(-7)  # signed
    state.whole = Int32(-2147483648)  # signed
"""

# By type: a state field, an output and the bits of an integer.
UNSIGNED = {
    "Real": ("state.real", "out.amount", 0),
    "bool": ("state.flag", "out.mark", 0),
    "UInt8": ("state.small", "out.byte", 8),
    "UInt16": ("state.medium", "out.pair", 16),
    "UInt32": ("state.count", "out.tally", 32),
    "Bits": ("state.wide", "out.pattern", 32),
}
SIGNED = {
    "Int8": ("state.tiny", "out.nudge", 8),
    "Int16": ("state.level", "out.shift", 16),
    "Int32": ("state.whole", "out.total", 32),
}
# Loop counters and variables both draw from these. Our templates and printers use them too.
REUSED = ("i", "j", "at", "lane", "count", "inputs", "outputs", "locals", "result", "index", "input0")


def write_random_program(folder, seed, for_lanes):
    """`for_lanes` leaves out what the lanes decline."""
    (folder / "part.py").write_text(PART)
    (folder / "random_model.py").write_text(_Writer(random.Random(seed), for_lanes).program())
    return folder / "random_model.py"


class _Writer:
    def __init__(self, rng, for_lanes):
        self.rng, self.serial, self.helpers, self.for_lanes = rng, 0, [], for_lanes
        self.kinds = UNSIGNED if for_lanes else UNSIGNED | SIGNED
        self.integers = [kind for kind, (_, _, bits) in self.kinds.items() if bits]

    def program(self):
        lines = [line for line in HEAD.splitlines() if not (self.for_lanes and line.endswith("# signed"))]
        for number, kind in enumerate(self.rng.sample(list(self.kinds), 3)):
            names = [("Real", "a"), ("UInt32", "n")]
            lines.append(f"def helper{number}(state: State, params: Params, a: Real, n: UInt32) -> {kind}:")
            lines += self.block(names, 1, 2, writes=False, returns=kind)
            lines.append(f"    return {self.value(kind, names, 2)}")
            self.helpers.append((kind, f"helper{number}"))
        lines.append("def change(state: State, params: Params, a: Real) -> None:")
        lines += self.block([("Real", "a")], 1, 2, writes=True, returns="None")
        self.helpers.append(("None", "change"))
        names = [(kind, f"given{number}") for number, kind in enumerate(self.rng.sample(self.integers, 3))]
        inputs = ", ".join(f"{name}: {kind}" for kind, name in names)
        lines.append(
            f"def step(state: State, params: Params, p: Real, {inputs}, "
            "on: bool, q: Real, out: Output) -> None:"
        )
        lines += [
            "    u = tame(p)",
            "    v = tame(q)",
            "    part.step(state.inner, params.inner, u, out.inner)",
        ]
        names += [("Real", "u"), ("Real", "v"), ("bool", "on"), ("UInt8", "out.inner.small")]
        for _ in range(3):
            lines += self.block(names, 1, 3, writes=True, returns=None)
        lines += [f"    {target} = {self.stored(kind, names)}" for kind, (_, target, _) in self.kinds.items()]
        lines.append("    out.mode = UInt8(ON) if on else UInt8(0)")
        return "\n".join(lines) + "\n"

    def free_name(self, names):
        """One that has no value here, though it may have one in another branch."""
        taken = {name for _, name in names}
        return self.rng.choice([name for name in REUSED if name not in taken] or [f"spare{self.serial}"])

    def block(self, names, level, depth, writes, returns):
        pad, rng, lines = "    " * level, self.rng, []
        for _ in range(rng.randint(1, 4)):
            self.serial += 1
            kind, pick, own = rng.choice(list(self.kinds)), rng.random(), f"local{self.serial}"
            if pick < 0.25 and depth:
                for head in ["if", *["elif"] * rng.randint(0, 1), *["else"] * rng.randint(0, 1)]:
                    lines.append(f"{pad}{head}{'' if head == 'else' else ' ' + self.test(names, 2)}:")
                    lines += self.block(list(names), level + 1, depth - 1, writes, returns)
                    if head == "if" and returns and rng.random() < 0.3:
                        lines.append(
                            f"{pad}    return {'' if returns == 'None' else self.stored(returns, names)}"
                        )
            elif pick < 0.35 and depth:
                counter = self.free_name(names)
                lines.append(f"{pad}for {counter} in {rng.choice(['range(SIZE - 1)', 'range(2, -1, -1)'])}:")
                inner = [*names, ("counter", counter), ("UInt32", f"UInt32({counter})")]
                inner += [("Real", f"state.history[{counter} + 1]"), ("bool", f"MARKS[SIZE - 1 - {counter}]")]
                inner += [("Real", f"GRID[{counter}][({counter} * 3 + 1) % SIZE]")]
                if writes:
                    lines.append(f"{pad}    state.history[{counter}] = {self.stored('Real', inner)}")
                lines += self.block(inner, level + 1, depth - 1, writes, returns)
            elif pick < 0.42:
                # A variable in one branch is a loop counter in the other.
                name = self.free_name(names)
                lines += [
                    f"{pad}if {self.test(names, 1)}:",
                    f"{pad}    {name} = {self.value('UInt32', names, 1)}",
                ]
                lines += [f"{pad}else:", f"{pad}    {own} = UInt32(1)", f"{pad}    for {name} in range(3):"]
                lines += [f"{pad}        {own} += UInt32({name})", f"{pad}    {name} = {own}"]
                names.append(("UInt32", name))
            elif pick < 0.5:
                elements = [self.stored(kind, names) for _ in range(rng.choice([1, 4]))]
                lines.append(f"{pad}{own} = [{', '.join(elements)}]{' * SIZE' if len(elements) == 1 else ''}")
                lines.append(f"{pad}{own}[{self.index(names)}] = {self.stored(kind, names)}")
                names += [(kind, f"{own}[{self.index(names)}]"), (kind, f"{own}[0]")]
                if kind == "Real":
                    names.append((kind, f"interpolate(state.real, KNOTS, {own})"))
            elif pick < 0.55 and writes:
                lines.append(f"{pad}{own} = part.Output()")
                lines.append(
                    f"{pad}part.step(state.inner, params.inner, {self.stored('Real', names)}, {own})"
                )
                names += [("Real", f"{own}.real"), ("UInt8", f"{own}.small")]
            elif pick < 0.62 and writes and ("None", "change") in self.helpers:
                lines.append(f"{pad}change(state, params, {self.stored('Real', names)})")
            elif pick < 0.67 and writes:
                lines.append(f"{pad}state.history[{self.index(names)}] = {self.stored('Real', names)}")
            elif pick < 0.85 and writes:
                operator = "+=" if kind in self.integers and rng.random() < 0.5 else "="
                lines.append(
                    f"{pad}{self.kinds[kind][0]} {operator} {self.stored(kind, names)}  # a */ remark"
                )
            else:
                earlier = [
                    name for other, name in names if other == kind and name.startswith(("local", *REUSED))
                ]
                name = rng.choice([*(name for name in earlier if "(" not in name), own])
                lines.append(f"{pad}{name} = {self.stored(kind, names)}")
                names.append((kind, name))
            names += [("taken", name) for name in REUSED if any(f" {name} = " in line for line in lines)]
        return lines

    def index(self, names):
        if self.for_lanes:
            return self.rng.randrange(4)
        number, byte, signed = (self.value(kind, names, 0) for kind in ("UInt32", "UInt8", "Int16"))
        forms = [f"{number} % SIZE", f"{byte} >> 6", f"min({byte}, UInt8(3))", f"slot({number})"]
        return self.rng.choice([*forms, f"{signed} % SIZE", f"ORDER[{number} & 3]", f"{byte} // 128 * 2 + 1"])

    def stored(self, kind, names):
        """NaN has no portable bits, so reals are tamed wherever they could be seen."""
        value = self.value(kind, names, 3)
        return f"tame({value})" if kind == "Real" else value

    def test(self, names, depth):
        kind = self.rng.choice(["Real", "Real", "Real", *self.integers])
        operator = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.value(kind, names, depth)} {operator} {self.operand(kind, names, depth)}"

    def operand(self, kind, names, depth):
        rng = self.rng
        if rng.random() < 0.6:
            return self.value(kind, names, depth)
        if rng.random() < 0.4:
            return rng.choice(["rate", "_RATE", "ON", "OK", "_HALF", "_typed"])
        if kind == "Real":
            return rng.choice(
                ["0.1", "HALF", "half", "(-2.7)", "(1 / 3)", "TYPED", "(-TYPED)", "(-ON)", "RATE"]
            )
        half = 2 ** (self.kinds[kind][2] - 1)
        return f"({rng.randrange(-half, half)})" if kind in SIGNED else str(rng.randrange(1, 2 * half - 1))

    def value(self, kind, names, depth):
        rng, (field, _, bits) = self.rng, self.kinds[kind]
        if depth == 0 or rng.random() < 0.15:
            reals = ["params.gain", "state.history[0]", "params.curve[2]", "state.inner.real"]
            fixed = {"Real": reals, "bool": ["params.flag"]}.get(kind, [])
            return rng.choice([field, *fixed, *(name for other, name in names if other == kind)])

        def sub(other=kind):
            return self.value(other, names, depth - 1)

        def either_way(operators):
            return f" {rng.choice(operators)} ".join(
                rng.sample([sub(), self.operand(kind, names, depth - 1)], 2)
            )

        forms = [
            lambda: f"{sub()} if {self.test(names, 0)} else {sub()}",
            lambda: f"{sub()} if DOUBLE else {sub()}",
        ]
        forms += [
            lambda name=name: f"{name}(state, params, tame({sub('Real')}), {sub('UInt32')})"
            for other, name in self.helpers
            if other == kind
        ]
        if kind == "bool":
            forms += [
                lambda: self.test(names, depth - 1),
                lambda: f"not {sub()}",
                lambda: f"{sub()} {rng.choice(['and', 'or'])} {sub()}",
            ]
            return f"({rng.choice(forms)()})"
        forms.append(lambda: f"{rng.choice(['min', 'max'])}({sub()}, {sub()})")
        forms.append(lambda: f"{kind}({sub(rng.choice(self.integers))})")
        if kind == "Real":
            forms += [lambda: either_way("+-*/")] * 5
            forms.append(lambda: f"{rng.choice(['-', 'abs', 'sqrt'])}({sub()})")
            forms.append(lambda: f"from_bits(to_bits(tame({sub()})) ^ 1)")
            forms.append(lambda: f"atan2({sub()}, {sub()})")
            forms.append(lambda: f"state.history[{self.index(names)}] * GRID[1][{self.index(names)}]")
            if not self.for_lanes:  # unrolled, so many would be too long for them
                forms.append(
                    lambda: f"interpolate({sub()}, KNOTS, {rng.choice(['params.curve', 'state.history'])})"
                )
        elif kind in SIGNED:
            forms += [lambda: either_way("+-*")] * 4 + [lambda: f"{rng.choice(['-', 'abs'])}({sub()})"]
            forms.append(lambda: f"{sub()} {rng.choice(['//', '%'])} {rng.choice([1, 7, 'rate'])}")
        else:
            forms += [lambda: either_way("+-*&|^")] * 4 + [lambda: f"~{sub()}"]
            forms.append(lambda: f"{sub()} {rng.choice(['<<', '>>', '//', '%'])} {rng.randrange(1, bits)}")
            forms.append(lambda: f"{kind}(to_bits(tame({sub('Real')})))")
        if bits and kind != "Bits" and not self.for_lanes:
            forms.append(lambda: f"saturate({kind}, {sub('Real')} * {rng.choice([1, 100, 1e9])})")
        return f"({rng.choice(forms)()})"
