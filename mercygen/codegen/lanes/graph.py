"""A step as a graph of operations, with no calls, loops, branches or variables left.

No arithmetic is reordered or rewritten, so the graph has the bits of the step.
"""

import operator
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from mercygen.language.scalars import BOOL, Scalar

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "not": operator.not_,
    "min": min,
    "max": max,
    "cast": int,
    **COMPARISONS,
}


@dataclass(frozen=True, eq=False)
class Value:
    """An operator or intrinsic of the tree, or `choose`.

    A leaf is a `constant`, an `input`, a cell of `params` or `state`, or a cell that is `held` for a block.
    """

    number: int  # higher than those of its operands
    type: Scalar
    operation: str
    operands: tuple["Value", ...]
    detail: Any  # a constant's value, a cell's name or an input's position
    is_fixed: bool  # the same in every step


@dataclass(frozen=True)
class Graph:
    """What one step gives for each column of the results, and leaves in each cell of the state."""

    columns: Mapping[str, Value]
    state: Mapping[str, Value]

    def needed_for(self, wanted: Iterable[Value]) -> list[Value]:
        """All that these depend on, in this step or through the state. Operands come first."""
        return _reached(
            wanted, lambda value: [self.state[value.detail]] if value.operation == "state" else value.operands
        )

    def only(self, names: Iterable[str]) -> "Graph":
        """With these columns alone, and without the state that cannot affect them."""
        columns = {name: self.columns[name] for name in names}
        cells = leaves(self.needed_for(columns.values()), "state")
        return Graph(columns, {cell.detail: self.state[cell.detail] for cell in cells})

    @cached_property
    def values(self) -> list[Value]:
        return self.needed_for(self.columns.values())

    @cached_property
    def operations(self) -> list[Value]:
        """What each step works out anew."""
        return [value for value in self.values if value.operands and not value.is_fixed]

    @cached_property
    def cells(self) -> list[Value]:
        """The state as the step finds it."""
        return leaves(self.values, "state")


def sources(wanted: Iterable[Value], known: Container[Value] = ()) -> list[Value]:
    """These, and all that they are made of within one step, down to what is known. Operands come first."""
    return _reached(wanted, lambda value: () if value in known else value.operands)


def leaves(values: Iterable[Value], kind: str) -> list[Value]:
    return [value for value in values if value.operation == kind]


def _reached(starts: Iterable[Value], following: Callable[[Value], Iterable[Value]]) -> list[Value]:
    found: set[Value] = set()
    waiting = list(starts)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += following(value)
    return sorted(found, key=lambda value: value.number)


class Values:
    """Makes each value once. It works out integers and booleans where it can, for indices and branches."""

    def __init__(self) -> None:
        self.known: dict[object, Value] = {}
        self.true, self.false = self.constant(BOOL, True), self.constant(BOOL, False)

    def leaf(self, kind: Scalar, operation: str, detail: Any) -> Value:
        return self._once((operation, detail), kind, operation, (), detail, operation in ("params", "held"))

    def constant(self, kind: Scalar, value: Any) -> Value:
        value = kind.dtype.type(value)
        return self._once((kind.dtype, value.tobytes()), kind, "constant", (), value, True)

    def apply(self, kind: Scalar, operation: str, *operands: Value) -> Value:
        is_known = all(each.operation == "constant" and not each.type.is_real for each in operands)
        if is_known and not kind.is_real and operation in _ON_INTEGERS:
            result = _ON_INTEGERS[operation](*(int(each.detail) for each in operands))
            return self.constant(kind, result % 2 ** (8 * kind.dtype.itemsize))
        if operation == "not" and operands[0].operation == "not":
            return operands[0].operands[0]
        if operation in ("and", "or"):
            deciding, neutral = (self.false, self.true) if operation == "and" else (self.true, self.false)
            is_opposed = any(a.operation == "not" and b in a.operands for a, b in (operands, operands[::-1]))
            if deciding in operands or is_opposed:
                return deciding
            if neutral in operands or operands[0] is operands[1]:
                return operands[operands[0] is neutral]
        is_fixed = all(each.is_fixed for each in operands)
        return self._once((kind.dtype, operation, operands), kind, operation, operands, None, is_fixed)

    def choose(self, test: Value, then: Value, otherwise: Value) -> Value:
        logic = partial(self.apply, BOOL)
        if test is self.true or then is otherwise:
            return then
        if test is self.false:
            return otherwise
        if test.operation == "not":
            return self.choose(test.operands[0], otherwise, then)
        for side, other, taken in ((then, otherwise, test), (otherwise, then, logic("not", test))):
            if other is self.false:
                return logic("and", taken, side)
            if other is self.true:
                return logic("or", logic("not", taken), side)
            # Nested branches need one choice for each cell, and all cells share its mask.
            if side.operation == "choose" and other in side.operands[1:]:
                inner, first, second = side.operands
                inner, first = (inner, first) if other is second else (logic("not", inner), second)
                return self.choose(logic("and", taken, inner), first, other)
        return self.apply(then.type, "choose", test, then, otherwise)

    def _once(self, key: object, *fields: Any) -> Value:
        if key not in self.known:
            self.known[key] = Value(len(self.known), *fields)
        return self.known[key]
