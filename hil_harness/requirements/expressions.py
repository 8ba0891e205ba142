"""A requirement's text as a condition. The language is simpleeval's subset of Python's expressions."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import simpleeval

from mercygen.backends.base import Array
from mercygen.errors import InputError, unknown
from mercygen.hil_harness.device import Observed
from mercygen.hil_harness.requirements.conditions import UNKNOWN, Condition, steps_lasting
from mercygen.language.scalars import BOOL
from mercygen.language.tree import Field
from mercygen.project.tables.requirements import MAX_SECONDS

_ARITHMETIC: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type[ast.AST], np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {"abs": np.abs, "min": np.minimum, "max": np.maximum}
_LANGUAGE = "It takes names, numbers, + - * /, comparisons, in (...), and, or, not, abs, min, max and held."


@dataclass(frozen=True)
class Number:
    """NaN where it is unknown. A plain number stays a float, so that it takes the other operand's type."""

    values: Array | float
    field: Field | None = None


Value = Condition | Number | str  # a string is the name of a choice


class Evaluator:
    """Evaluates conditions on one recording, and notes what they read."""

    def __init__(self, fields: Mapping[str, Field], table: Observed, rate: float) -> None:
        self._fields, self._table, self._rate = fields, table, rate
        self.read: dict[str, Field] = {}
        self.reach = 0  # the most steps that a `held` looked back

    def condition(self, text: str) -> Condition:
        operators = {node: partial(self._calculate, each) for node, each in _ARITHMETIC.items()}
        functions = {name: partial(self._calculate, each) for name, each in _FUNCTIONS.items()}
        walker = simpleeval.SimpleEval(
            operators | {ast.Not: lambda value: ~self._as_condition(value)}, functions | {"held": self._held}
        )
        evaluate = partial(walker.eval, text)
        # Its own `and`, `or` and comparisons take single values, and its names reach into objects.
        walker.nodes = {
            node: walker.nodes[node] for node in (ast.UnaryOp, ast.BinOp, ast.Call, ast.keyword)
        } | {
            ast.Constant: self._constant,
            ast.Name: self._named,
            ast.Attribute: self._named,
            ast.BoolOp: partial(self._join, evaluate),
            ast.Compare: partial(self._chain, evaluate),
        }
        try:
            tree = ast.parse(f"({text}\n)", mode="eval").body
            _check_calls(tree)
            with np.errstate(all="ignore"):
                return self._as_condition(evaluate(tree))
        except SyntaxError as error:
            raise InputError(f"It is not an expression in Python's syntax: {error.msg}") from None
        except simpleeval.InvalidExpression:
            raise InputError(_LANGUAGE) from None
        except (RecursionError, OverflowError, MemoryError):
            raise InputError("It is nested too deeply, or has too large a number.") from None

    def column(self, name: str, rows: slice = slice(None)) -> Array:
        """As reals, so that nothing wraps around, and NaN where the unit did not answer."""
        table = self._table
        values = (table.inputs | table.outputs)[name][rows]
        values = values.astype(values.dtype if values.dtype.kind == "f" else np.float64)
        if name in table.outputs:
            values[~table.answered[rows]] = np.nan
        return values

    def _constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, bool):
            return Condition.of(np.full_like(self._table.answered, node.value), np.array(False))
        if isinstance(node.value, int | float):
            return Number(float(node.value))
        raise InputError(f"{ast.unparse(node)} is not a number. Write a name or a choice without quotes.")

    def _named(self, node: ast.Name | ast.Attribute) -> Value:
        name = ast.unparse(node)
        if name not in self._fields:
            choices = [choice for field in self._fields.values() for choice in field.choices]
            if name in choices:
                return name
            raise unknown("input, output or choice", name, dict.fromkeys([*self._fields, *choices]))
        if name not in self._table.inputs | self._table.outputs:
            raise InputError(f"{name} is not on the bus. Give it a signal in [bus.outputs].")
        field, values = self.read.setdefault(name, self._fields[name]), self.column(name)
        return Condition.of(values != 0, np.isnan(values)) if field.type == BOOL else Number(values, field)

    def _calculate(self, function: Callable[..., Any], *operands: Value) -> Number:
        result = function(*map(self._as_number, operands))
        return Number(result if np.ndim(result) else float(result))

    def _join(self, evaluate: Callable[[ast.expr], Value], node: ast.BoolOp) -> Condition:
        conditions = (self._as_condition(evaluate(each)) for each in node.values)
        return reduce(operator.and_ if isinstance(node.op, ast.And) else operator.or_, conditions)

    def _chain(self, evaluate: Callable[[ast.expr], Value], node: ast.Compare) -> Condition:
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn() as how], [ast.Tuple(items) | ast.List(items)]) if (
                items
            ):
                sought = evaluate(left)
                found = reduce(
                    operator.or_, (self._compare(ast.Eq(), sought, evaluate(each)) for each in items)
                )
                return found if isinstance(how, ast.In) else ~found
        pairs = zip(node.ops, pairwise(map(evaluate, [node.left, *node.comparators])), strict=True)
        return reduce(operator.and_, (self._compare(how, *pair) for how, pair in pairs))

    def _compare(self, how: ast.cmpop, left: Value, right: Value) -> Condition:
        if type(how) not in _COMPARISONS:
            raise InputError("`in` takes a list, as in `gear in (1, 2)`. For one value, write == or !=.")
        compare = _COMPARISONS[type(how)]
        if isinstance(left, Condition) and isinstance(right, Condition):
            return Condition.of(compare(left.truth, right.truth), left.truth * right.truth == UNKNOWN)
        first, second = self._as_number(left, beside=right), self._as_number(right, beside=left)
        holds = np.broadcast_to(compare(first, second), self._table.answered.shape)
        return Condition.of(holds, np.isnan(first) | np.isnan(second))

    def _held(
        self, condition: Value, seconds: Value, of_last: Value | None = None, since: Value | None = None
    ) -> Condition:
        steps, window = self._as_steps(seconds), self._as_steps(of_last or seconds)
        if window < steps:
            raise InputError("`of_last` is shorter than the time to hold, so `held` would never be true.")
        self.reach = max(self.reach, window)
        return self._as_condition(condition).held(steps, window, self._as_condition(since) if since else None)

    def _as_steps(self, time: Value) -> int:
        seconds = self._as_number(time)
        if not (isinstance(seconds, float) and 0 < seconds <= MAX_SECONDS):
            raise InputError(
                f"A time in `held` is a plain number of seconds, over 0 and up to {MAX_SECONDS:g}."
            )
        return steps_lasting(seconds, self._rate)

    def _as_number(self, value: Value, beside: Value | None = None) -> Array | float:
        if isinstance(value, Number):
            return value.values
        if isinstance(value, Condition):
            raise InputError("A condition is no number. Write a bool as `warning` or `not warning`.")
        if not (isinstance(beside, Number) and beside.field and value in beside.field.choices):
            raise self._misplaced(value)
        return float(beside.field.choices.index(value))

    def _as_condition(self, value: Value) -> Condition:
        if isinstance(value, Condition):
            return value
        if isinstance(value, str):
            raise self._misplaced(value)
        name = value.field.name if value.field else "A number"
        raise InputError(f"{name} is no condition. Compare it with something.")

    def _misplaced(self, choice: str) -> InputError:
        owners = " or ".join(name for name, field in self._fields.items() if choice in field.choices)
        return InputError(f"{choice} can only be compared with {owners}.")


def _check_calls(tree: ast.expr) -> None:
    """Before any is made, since a NumPy function would write its result into a further argument."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name, keywords = ast.unparse(call.func), {each.arg for each in call.keywords}
        if name == "held":
            if len(call.args) != 2 or not keywords <= {"of_last", "since"}:
                raise InputError("Write held(condition, seconds), with of_last=seconds or since=condition.")
        elif name not in _FUNCTIONS:
            raise unknown("function", name, [*_FUNCTIONS, "held"])
        elif keywords or len(call.args) != _FUNCTIONS[name].nin:
            raise InputError("Write abs(a), min(a, b) or max(a, b).")
