"""The values that an integer expression can take, which is how an index is proved to be in range.

A field counts as any value of its type, whatever range it declares. Then not even a damaged state, or a
parameter that was written past the check, can take an access out of its array.
"""

from collections.abc import Mapping
from typing import NamedTuple

from mercygen.language import tree
from mercygen.language.arithmetic import BINARY

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Interval(NamedTuple):
    low: int
    high: int

    def joined(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))


# By the name of a variable, or by that of a function and `()` for what it returns.
Bounds = Mapping[str, Interval]


def interval(node: tree.Expression, known: Bounds) -> Interval:
    whole = Interval(*node.type.limits)
    found = _unwrapped(node, known)
    return found if found and whole.low <= found.low and found.high <= whole.high else whole


def narrowed(condition: tree.Expression, holds: bool, known: Bounds) -> dict[str, Interval]:
    """What is known of the variables where the condition holds, or where it does not."""
    result = dict(known)
    match condition:
        case tree.Operation(_, "not", (operand,)):
            return narrowed(operand, not holds, known)
        case tree.Operation(_, "and" | "or" as word, (left, right)) if holds == (word == "and"):
            return narrowed(right, holds, narrowed(left, holds, known))
        case tree.Operation(_, symbol, (left, right)) if symbol in _OPPOSITE and left.type.is_integer:
            symbol = symbol if holds else _OPPOSITE[symbol]
            for variable, relation, other in ((left, symbol, right), (right, _MIRRORED[symbol], left)):
                if isinstance(variable, tree.Variable):
                    (low, high), limit = interval(variable, result), interval(other, result)
                    if relation in ("<", "<=", "=="):
                        high = min(high, limit.high - (relation == "<"))
                    if relation in (">", ">=", "=="):
                        low = max(low, limit.low + (relation == ">"))
                    if low <= high:
                        result[variable.name] = Interval(low, high)
    return result


def _unwrapped(node: tree.Expression, known: Bounds) -> Interval | None:
    match node:
        case tree.Literal(value=value) | tree.Constant(value=value):
            return Interval(int(value), int(value))
        case tree.Variable(_, name):
            return known.get(name)
        case tree.Call(_, function):
            return known.get(f"{function}()")
        case tree.Element(_, tree.Table(values=values)):
            return Interval(int(values.min()), int(values.max()))
        case tree.Choice(_, _, then, otherwise):
            return interval(then, known).joined(interval(otherwise, known))
        case tree.Intrinsic(_, "cast", (value,)):
            return interval(value, known)
        case tree.Intrinsic(_, "min" | "max" as name, (first, second)):
            pick = min if name == "min" else max
            return Interval(*map(pick, interval(first, known), interval(second, known)))
        case tree.Operation(_, "%", (_, divisor)):
            return Interval(0, interval(divisor, known).high - 1)
        case tree.Operation(_, "&", operands):
            return Interval(0, min(interval(operand, known).high for operand in operands))
        case tree.Operation(_, "+" | "-" | "*" | "//" | "<<" | ">>" as symbol, (left, right)):
            corners = [BINARY[symbol](a, b) for a in interval(left, known) for b in interval(right, known)]
            return Interval(min(corners), max(corners))
    return None
