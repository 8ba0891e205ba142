"""Seeded random models that use every part of the subset."""

import random

HEAD = """
from mercygen.subset import DOUBLE, Bits, Real, UInt8, UInt32, field, from_bits, sqrt, struct, to_bits

HALF = 0.5
TYPED = Real(-1.25)
SIZE = 4


@struct
class Params:
    gain: Real = field("", default=0.3, range=(-9.0, 9.0))
    count: UInt32 = field("", default=77)
    flag: bool = field("", default=True)


@struct
class State:
    small: UInt8 = field("")
    real: Real = field("", range=(-1e3, 1e3))
    flag: bool = field("")
    history: list[Real] = field("", range=(-1e3, 1e3), length=SIZE)
    wide: Bits = field("")
    count: UInt32 = field("")


@struct
class Output:
    label: UInt8 = field("")
    threshold: Real = field("")
    mark: bool = field("")
    tally: UInt32 = field("")
    pattern: Bits = field("")


def tame(value: Real) -> Real:
    if -1e3 <= value <= 1e3:
        return value
    return Real(0.75)


def init(state: State, params: Params) -> None:
    state.small = UInt8(3)
    state.real = params.gain
    state.flag = False
    for i in range(SIZE):
        state.history[i] = Real(i)
    state.wide = Bits(1)
    state.count = params.count
"""

FIELDS = {
    "Real": "state.real",
    "bool": "state.flag",
    "UInt8": "state.small",
    "UInt32": "state.count",
    "Bits": "state.wide",
}
OUTPUTS = {
    "Real": "out.threshold",
    "bool": "out.mark",
    "UInt8": "out.label",
    "UInt32": "out.tally",
    "Bits": "out.pattern",
}
INTEGERS = {"UInt8": 8, "UInt32": 32, "Bits": 32}


def random_program(seed):
    return _Writer(random.Random(seed)).program()


class _Writer:
    def __init__(self, rng):
        self.rng, self.serial, self.helpers = rng, 0, []

    def program(self):
        lines = [HEAD]
        for number, kind in enumerate(self.rng.sample(list(FIELDS), 3)):
            names = [("Real", "a"), ("UInt32", "n")]
            lines.append(f"def helper{number}(state: State, params: Params, a: Real, n: UInt32) -> {kind}:")
            lines += self.block(names, 1, 2, writes=False, returns=kind)
            lines.append(f"    return {self.value(kind, names, 2)}")
            self.helpers.append((kind, f"helper{number}"))
        lines.append("def change(state: State, params: Params, a: Real) -> None:")
        lines += self.block([("Real", "a")], 1, 2, writes=True, returns="None")
        self.helpers.append(("None", "change"))
        lines.append(
            "def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:"
        )
        lines += ["    u = tame(x)", "    v = tame(y)"]
        names = [("Real", "u"), ("Real", "v"), ("bool", "valid")]
        for _ in range(3):
            lines += self.block(names, 1, 3, writes=True, returns=None)
        lines += [f"    {target} = {self.stored(kind, names)}" for kind, target in OUTPUTS.items()]
        return "\n".join(lines) + "\n"

    def block(self, names, level, depth, writes, returns):
        pad, rng, lines = "    " * level, self.rng, []
        for _ in range(rng.randint(1, 4)):
            self.serial += 1
            kind, pick = rng.choice(list(FIELDS)), rng.random()
            if pick < 0.3 and depth:
                for head in ["if", *["elif"] * rng.randint(0, 1), *["else"] * rng.randint(0, 1)]:
                    lines.append(f"{pad}{head}{'' if head == 'else' else ' ' + self.test(names, 2)}:")
                    lines += self.block(list(names), level + 1, depth - 1, writes, returns)
                    if head == "if" and returns and rng.random() < 0.3:
                        lines.append(
                            f"{pad}    return {'' if returns == 'None' else self.stored(returns, names)}"
                        )
            elif pick < 0.4 and depth:
                counter = f"i{self.serial}"
                lines.append(f"{pad}for {counter} in {rng.choice(['range(SIZE - 1)', 'range(2, -1, -1)'])}:")
                inner = [*names, ("Real", f"state.history[{counter} + 1]"), ("UInt32", f"UInt32({counter})")]
                if writes:
                    lines.append(f"{pad}    state.history[{counter}] = {self.stored('Real', inner)}")
                lines += self.block(inner, level + 1, depth - 1, writes, returns)
            elif pick < 0.5 and writes and ("None", "change") in self.helpers:
                lines.append(f"{pad}change(state, params, {self.stored('Real', names)})")
            elif pick < 0.75 and writes:
                operator = "+=" if kind in INTEGERS and rng.random() < 0.5 else "="
                lines.append(f"{pad}{FIELDS[kind]} {operator} {self.stored(kind, names)}  # a */ remark")
            else:
                earlier = [name for other, name in names if other == kind and name.startswith("local")]
                name = rng.choice([*earlier, f"local{self.serial}"])
                lines.append(f"{pad}{name} = {self.stored(kind, names)}")
                names.append((kind, name))
        return lines

    def stored(self, kind, names):
        """NaN has no portable bits, so reals are tamed wherever they could be seen."""
        value = self.value(kind, names, 3)
        return f"tame({value})" if kind == "Real" else value

    def test(self, names, depth):
        kind = self.rng.choice(["Real", "Real", "UInt8", "UInt32"])
        operator = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.value(kind, names, depth)} {operator} {self.operand(kind, names, depth)}"

    def operand(self, kind, names, depth):
        if self.rng.random() < 0.6:
            return self.value(kind, names, depth)
        if kind == "Real":
            return self.rng.choice(["0.1", "3", "HALF", "(-2.7)", "(1 / 3)", "TYPED", "(-TYPED)", "1e-3"])
        return str(self.rng.randrange(1, 2 ** INTEGERS[kind] - 1))

    def value(self, kind, names, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            parameter = {"Real": ["params.gain", "state.history[0]"], "bool": ["params.flag"]}.get(kind, [])
            return rng.choice([FIELDS[kind], *parameter, *(name for other, name in names if other == kind)])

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
        else:
            forms += [
                lambda: f"{rng.choice(['min', 'max'])}({sub()}, {sub()})",
                lambda: f"{kind}({sub(rng.choice(list(INTEGERS)))})",
            ]
        if kind == "Real":
            forms += [lambda: either_way("+-*/")] * 5 + [
                lambda: f"{rng.choice(['-', 'abs', 'sqrt'])}({sub()})"
            ]
            forms.append(lambda: f"from_bits(to_bits(tame({sub()})) ^ 1)")
        elif kind in INTEGERS:
            forms += [lambda: either_way("+-*&|^")] * 4 + [lambda: f"~{sub()}"]
            forms.append(
                lambda: f"{sub()} {rng.choice(['<<', '>>', '//', '%'])} {rng.randrange(1, INTEGERS[kind])}"
            )
            forms.append(lambda: f"{kind}(to_bits(tame({sub('Real')})))")
        return f"({rng.choice(forms)()})"
