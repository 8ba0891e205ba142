"""Take one step from thousands of states at once, and see how near each comparison comes to a tie.

This only guides the choice of stimuli. What the C must answer always comes from the reference.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mercygen.backends.base import Array
from mercygen.language import tree

Scope = dict[str, Any]
Site = tuple[int, ...]  # the calls that lead to a condition, then the condition

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"}
_BITWISE = {"&": "and_", "|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift"}
_BINARY = {
    symbol: getattr(operator, name) for symbol, name in (_COMPARISONS | _ARITHMETIC | _BITWISE).items()
}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": np.negative, "~": np.invert, "abs": np.abs, "sqrt": np.sqrt}


def start_cells(unit: tree.Unit) -> tuple[tree.Field, ...]:
    """All that decides a step."""
    return *unit.params.cells, *unit.state.cells, *unit.inputs


class Steps:
    """One step for each row of `columns`, which hold the values of the `start_cells`."""

    def __init__(self, unit: tree.Unit, columns: Sequence[Array], check: bool = False) -> None:
        self.functions = {function.name: function for function in unit.functions}
        self.check, self.work = check, 0
        everyone = np.ones(len(columns[0]), bool)
        # How far the left operand is above the right, relative to their size. NaN where not compared.
        self.gaps: dict[Site, Array] = {}
        # With `check`: the rows that made a NaN or a subnormal number, on which processors disagree.
        self.unportable = ~everyone
        values = iter(columns)
        params, state = (
            {cell.name: next(values) for cell in each.cells} for each in (unit.params, unit.state)
        )
        with np.errstate(all="ignore"):
            self._call("step", [state, params, *values, {}], everyone, ())

    def _call(self, name: str, arguments: list[Any], rows: Array, site: Site) -> Any:
        function = self.functions[name]
        scope = {each.name: value for each, value in zip(function.arguments, arguments, strict=True)}
        self._block(function.body, scope, rows, site)
        return scope.get("return")

    def _block(self, block: tree.Block, scope: Scope, rows: Array, site: Site) -> Array:
        """Run it for these rows, and give those that did not return."""
        for statement in block:
            match statement:
                case tree.Assign(target, value):
                    _store(*self._place(target, scope), self._value(value, scope, rows, site), rows)
                case tree.Perform():
                    self._value(statement, scope, rows, site)
                case tree.If(condition, then, otherwise):
                    holds = self._condition(condition, scope, rows, site)
                    rows = self._block(then, scope, rows & holds, site) | self._block(
                        otherwise, scope, rows & ~holds, site
                    )
                case tree.For(counter, values, body):
                    for number in values:
                        scope[counter.name] = np.uint32(number)
                        rows = self._block(body, scope, rows, site)
                case tree.Return(value):
                    if value is not None:
                        _store(scope, "return", self._value(value, scope, rows, site), rows)
                    rows = np.zeros_like(rows)
        return rows

    def _place(self, node: tree.Variable | tree.Reference | tree.Member, scope: Scope) -> tuple[Scope, str]:
        if not isinstance(node, tree.Member):
            return scope, node.name
        index = f"[{self._value(node.index, scope, np.zeros(1, bool), ())}]" if node.index else ""
        return scope[node.owner.name], node.name + index

    def _value(
        self, node: tree.Expression | tree.Reference | tree.Perform, scope: Scope, rows: Array, site: Site
    ) -> Any:
        self.work += 1
        match node:
            case tree.Literal(value=value) | tree.Constant(value=value):
                return value
            case tree.Variable() | tree.Reference() | tree.Member():
                owner, name = self._place(node, scope)
                return owner[name]
            case tree.Call(function=name, arguments=arguments) | tree.Perform(name, arguments):
                values = [self._value(each, scope, rows, site) for each in arguments]
                return self._call(name, values, rows, (*site, id(node)))
            case tree.Choice(_, condition, then, otherwise):
                holds = self._condition(condition, scope, rows, site)
                return np.where(
                    holds,
                    self._value(then, scope, rows & holds, site),
                    self._value(otherwise, scope, rows & ~holds, site),
                )
            case tree.Operation(_, "not", (operand,)):
                return ~self._condition(operand, scope, rows, site)
            case tree.Operation(_, "and" | "or" as name, (left, right)):
                first = self._condition(left, scope, rows, site)
                second = self._condition(right, scope, rows & (first if name == "and" else ~first), site)
                return first & second if name == "and" else first | second
            case tree.Operation(kind, name, operands) | tree.Intrinsic(kind, name, operands):
                values = [self._value(each, scope, rows, site) for each in operands]
                if name in (*_COMPARISONS, "min", "max"):
                    self._note((*site, id(node)), values[0], values[1], rows)
                result = _apply(name, kind, values)
                if self.check and kind.is_real:
                    self.unportable |= rows & (result != 0) & ~(abs(result) >= np.finfo(kind.dtype).tiny)
                return result

    def _condition(self, node: tree.Expression, scope: Scope, rows: Array, site: Site) -> Any:
        holds = self._value(node, scope, rows, site)
        if not isinstance(node, tree.Operation):
            self._note((*site, id(node), 0), holds, 0.5, rows)
        return holds

    def _note(self, site: Site, left: Any, right: Any, rows: Array) -> None:
        left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
        # On a logarithmic scale, a search still sees progress where one operand dwarfs the other.
        size = np.log1p(abs(left - right) / np.maximum(np.minimum(abs(left), abs(right)), 1e-200))
        self.gaps[site] = np.where(rows, np.sign(left - right) * size, self.gaps.get(site, np.nan))


def _store(owner: Scope, name: str, value: Any, rows: Array) -> None:
    owner[name] = np.where(rows, value, owner[name]) if name in owner else value


def _apply(name: str, kind: tree.Scalar, values: list[Any]) -> Any:
    match name, values:
        case "min", [first, second]:
            return np.where(second < first, second, first)
        case "max", [first, second]:
            return np.where(second > first, second, first)
        case "cast", [value]:
            return value.astype(kind.dtype)
        case "to_bits" | "from_bits", [value]:
            return value.view(kind.dtype)
        case _, [value]:
            return _UNARY[name](value)
    return _BINARY[name](*values)
