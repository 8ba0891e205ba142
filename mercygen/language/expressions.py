"""Type a Python expression exactly as NumPy scalars would evaluate it, or refuse it."""

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import FunctionType

import numpy as np

from mercygen import subset
from mercygen.language import tree
from mercygen.language.arithmetic import COMPARISONS
from mercygen.language.flow import Access, Elements, Summary, every
from mercygen.language.places import Places, place_of
from mercygen.language.scalars import BOOL, U32, U64, Scalar, convert, scalar_of
from mercygen.language.scope import Scope
from mercygen.language.tree import Argument, Expression, Reference, Variable

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_ORDERINGS = ("<", "<=", ">", ">=")
_BITWISE = ("&", "|", "^", "<<", ">>")
_INTRINSICS: dict[Callable[..., object], str] = {
    np.sqrt: "sqrt",
    abs: "abs",
    min: "min",
    max: "max",
    subset.to_bits: "to_bits",
    subset.from_bits: "from_bits",
}


@dataclass(frozen=True)
class Untyped:
    """A plain Python number. NumPy gives it the type of the operand that it meets."""

    value: int | float
    node: ast.expr


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.linker, self.error = scope, scope.linker, scope.error
        self.places = Places(scope, self.typed)

    def typed(self, node: ast.expr, wanted: Scalar | None = None) -> Expression:
        """An expression that has a type of its own, as all that is stored, passed or returned must."""
        return self._checked(node, self._expression(node), wanted)

    def _checked(self, node: ast.expr, value: Expression | Untyped, wanted: Scalar | None) -> Expression:
        if isinstance(value, Untyped):
            text = ast.unparse(node)
            remedy = "True or False" if wanted == BOOL else f"`{wanted or 'Real'}({text})`"
            raise self.error(
                node, f"`{text}` has no type here, so Python would go on in float64. Write {remedy}."
            )
        if wanted is not None and value.type != wanted:
            remedy = "Compare it with something." if wanted == BOOL else "Convert it."
            raise self.error(
                node, f"`{ast.unparse(node)}` is {value.type}, where {wanted} is needed. {remedy}"
            )
        return value

    def call(self, node: ast.Call) -> tuple[Summary, tuple[Argument, ...]]:
        """A call of one of the model's own functions."""
        callee = self._callee(node)
        if not isinstance(callee, FunctionType):
            raise self.error(
                node,
                f"`{ast.unparse(node.func)}` is not in the subset. Use `abs`, `min` or `max`, `sqrt` from "
                "mercygen.subset, what mercygen.models.maths has, or a function of the model.",
            )
        self._check_count(node, callee.__code__.co_argcount)
        arrays = [self.places.whole_array(given) for given in node.args]
        lengths = tuple(None if array is None else array.length for array in arrays)
        summary = self.linker.function(callee, lengths, self.scope.refusal(node))
        arguments: list[Argument] = []
        for given, array, declared in zip(node.args, arrays, summary.function.arguments, strict=True):
            if isinstance(declared, Variable):
                arguments.append(self.typed(given, declared.type))
            elif isinstance(declared, Reference):
                reference = self.places.resolve(given)
                if not isinstance(reference, Reference) or reference.type != declared.type:
                    raise self.error(given, f"`{ast.unparse(node.func)}` takes a {declared.type} here.")
                for access in as_caller_sees(summary.needs, declared, reference):
                    self.scope.read(given, access)
                arguments.append(reference)
            else:
                is_flat = not isinstance(array, tree.Table) or array.values.ndim == 1
                if array is None or array.type != declared.type or not is_flat:
                    raise self.error(
                        given, f"`{ast.unparse(node.func)}` takes an array of {declared.type} here."
                    )
                if not isinstance(array, tree.Table):
                    self.scope.read(given, Access(place_of(array), every(array.length)))
                arguments.append(array)
        return summary, tuple(arguments)

    def _expression(self, node: ast.expr) -> Expression | Untyped:
        if self.scope.is_static(node):
            return self._static(node)
        match node:
            case ast.Name(name):
                return self._variable(node, name)
            case ast.Attribute() | ast.Subscript():
                found, access = self.places.scalar(node)
                if access is not None:
                    self.scope.read(node, access)
                return found
            case ast.BinOp(left, operator, right):
                return self._binary(node, left, operator, right)
            case ast.Compare(first, operators, others):
                pairs = zip(pairwise([first, *others]), operators, strict=True)
                return _logical(
                    "and", [self._binary(node, left, operator, right) for (left, right), operator in pairs]
                )
            case ast.BoolOp(operator, operands):
                return _logical(
                    "and" if isinstance(operator, ast.And) else "or",
                    [self.typed(each, BOOL) for each in operands],
                )
            case ast.UnaryOp(operator, operand):
                return self._unary(operator, operand)
            case ast.IfExp(test, then, otherwise):
                condition = self.typed(test, BOOL)
                if isinstance(condition, tree.Literal):
                    return self._expression(then if condition.value else otherwise)
                chosen = self.typed(then)
                return tree.Choice(chosen.type, condition, chosen, self.typed(otherwise, chosen.type))
            case ast.Call():
                return self._call_for_value(node)
        raise self.error(node, f"`{ast.unparse(node)}` is not in the subset. Use scalar arithmetic.")

    def _static(self, node: ast.expr) -> Expression | Untyped:
        value = self.scope.evaluate(node)
        if isinstance(value, int | float | np.generic) and repr(value) != repr(self.scope.evaluate(node)):
            raise self.error(
                node,
                f"`{ast.unparse(node)}` changes each time, but C gets one value. Keep what changes in State.",
            )
        if type(value) is int or type(value) is float:
            return Untyped(value, node)
        scalar = scalar_of(type(value), self.linker.real)
        if scalar is None:
            raise self.error(
                node, f"`{ast.unparse(node)}` is a {type(value).__name__}, which is not in the subset."
            )
        return self._constant(node, value, scalar)

    def _constant(self, node: ast.expr, value: object, scalar: Scalar) -> Expression:
        try:
            literal = tree.Literal(scalar, convert(value, scalar))
        except ValueError as error:
            raise self.error(node, f"{error}.") from None
        match node:
            case ast.Name(name) | ast.Attribute(_, name) if scalar != BOOL:
                return self.linker.constant(self.scope.source, name, literal)
            case ast.UnaryOp(ast.USub(), ast.Name(name)) if scalar.is_real and value != 0:
                named = self.linker.constant(self.scope.source, name, tree.Literal(scalar, -literal.value))
                return tree.Operation(scalar, "-", (named,))
        return literal

    def _variable(self, node: ast.expr, name: str) -> Variable:
        variable = self.scope.names.get(name)
        if name in self.scope.counters:
            raise self.error(
                node,
                f"A loop counter is a Python int. Index with it, or cast it: `UInt32({name})`.",
            )
        if isinstance(variable, Reference):
            raise self.error(node, f"Use the fields of `{name}` one at a time.")
        if isinstance(variable, tree.Local):
            raise self.error(node, f"Use the elements of `{name}` one at a time.")
        if variable is None or self.scope.facts.unset(Access((name, ""))):
            raise self.error(node, f"`{name}` may have no value here. Assign it on every path first.")
        return variable

    def _binary(self, node: ast.expr, left: ast.expr, operator: ast.AST, right: ast.expr) -> Expression:
        symbol = _OPERATORS.get(type(operator))
        if symbol is None:
            remedy = (
                "Write `x * x`: a power rounds differently."
                if isinstance(operator, ast.Pow)
                else "Compare with `==`."
            )
            raise self.error(node, f"The operator in `{ast.unparse(node)}` is not in the subset. {remedy}")
        sides = self._expression(left), self._expression(right)
        types = [side.type for side in sides if not isinstance(side, Untyped)]
        if not types:
            raise self.error(node, f"`{ast.unparse(node)}` has no typed operand. Wrap one in `Real(...)`.")
        scalar = types[0]
        if types[-1] != scalar:
            raise self.error(
                node, f"`{ast.unparse(node)}` mixes {scalar} and {types[-1]}. Convert one of them."
            )
        if scalar == BOOL:
            raise self.error(node, "Combine booleans with `and`, `or` and `not`.")
        if symbol not in (*COMPARISONS, "+", "-", "*") and (symbol == "/") != scalar.is_real:
            raise self.error(
                node, f"`{symbol}` is not defined on {scalar}. Reals divide with `/`, integers with `//`."
            )
        if symbol in _BITWISE and scalar.is_signed:
            raise self.error(node, f"`{symbol}` is not defined on {scalar}. Cast it to an unsigned type.")
        first, second = (
            self._constant(side.node, side.value, scalar) if isinstance(side, Untyped) else side
            for side in sides
        )
        # C leaves a division by zero and an overlong shift undefined.
        amount = second.value if isinstance(second, tree.Literal | tree.Constant) else None
        if symbol in ("//", "%") and (amount is None or amount <= 0):
            raise self.error(node, "Divide integers by a constant above zero.")
        if symbol in ("<<", ">>") and (amount is None or amount >= 8 * scalar.dtype.itemsize):
            raise self.error(node, f"Shift by a constant below {8 * scalar.dtype.itemsize}.")
        if scalar.is_integer and symbol in _ORDERINGS:
            # One that cannot go both ways, such as `count >= 0`, would draw a compiler's warning.
            outcomes = {COMPARISONS[symbol](a, b) for a in _extremes(first) for b in _extremes(second)}
            if len(outcomes) == 1:
                return tree.Literal(BOOL, np.bool_(outcomes.pop()))
        return tree.Operation(BOOL if symbol in COMPARISONS else scalar, symbol, (first, second))

    def _unary(self, operator: ast.unaryop, node: ast.expr) -> Expression:
        operand = self.typed(node, BOOL if isinstance(operator, ast.Not) else None)
        match operator:
            case ast.Not() if isinstance(operand, tree.Literal):
                return tree.Literal(BOOL, np.bool_(not operand.value))
            case ast.Not():
                return tree.Operation(BOOL, "not", (operand,))
            case ast.USub() if operand.type.is_real or operand.type.is_signed:
                return tree.Operation(operand.type, "-", (operand,))
            case ast.Invert() if operand.type.is_integer and not operand.type.is_signed:
                return tree.Operation(operand.type, "~", (operand,))
        raise self.error(
            node, "The unary operators are `-` on signed numbers, `~` on unsigned ones and `not` on booleans."
        )

    def _callee(self, node: ast.Call) -> object:
        if node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
            raise self.error(node, "Pass arguments one by one, by position.")
        return self.scope.evaluate(node.func)

    def _check_count(self, node: ast.Call, count: int) -> None:
        if len(node.args) != count:
            arguments = "1 argument" if count == 1 else f"{count} arguments"
            raise self.error(node, f"`{ast.unparse(node.func)}` takes {arguments} here.")

    def _call_for_value(self, node: ast.Call) -> Expression:
        callee = self._callee(node)
        if callee is not builtins.bool and (scalar := scalar_of(callee, self.linker.real)):
            return self._cast(node, scalar)
        if name := next((name for function, name in _INTRINSICS.items() if function is callee), None):
            return self._intrinsic(node, name)
        if callee is subset.saturate:
            return self._saturate(node)
        summary, arguments = self.call(node)
        function = summary.function
        if function.returns is None:
            raise self.error(node, f"`{ast.unparse(node.func)}` returns nothing. Call it as a statement.")
        if summary.result is not None:
            self.scope.facts.bounds[f"{function.name}()"] = summary.result
        return tree.Call(function.returns, function.name, arguments)

    def _cast(self, node: ast.Call, scalar: Scalar) -> Expression:
        self._check_count(node, 1)
        text = ast.unparse(node.args[0])
        value = Variable(U32, text) if text in self.scope.counters else self.typed(node.args[0])
        if value.type == scalar:
            return value
        if value.type == BOOL:
            raise self.error(node, f"Write `{scalar}(1) if {text} else {scalar}(0)`.")
        if scalar == BOOL:
            raise self.error(node, f"There is no portable cast from {value.type} to bool. Use a comparison.")
        if value.type.is_real:
            raise self.error(
                node, f"There is no portable cast from Real to {scalar}. Write `saturate({scalar}, {text})`."
            )
        if (
            text in self.scope.counters
            and scalar.is_integer
            and max(self.scope.counters[text]) > scalar.limits[1]
        ):
            raise self.error(node, f"A Python int does not wrap around. Write `{scalar}(UInt32({text}))`.")
        return tree.Intrinsic(scalar, "cast", (value,))

    def _saturate(self, node: ast.Call) -> Expression:
        self._check_count(node, 2)
        kind = self.scope.evaluate(node.args[0]) if self.scope.is_static(node.args[0]) else None
        scalar = scalar_of(kind, self.linker.real)
        if scalar is None or not scalar.is_integer or scalar == U64:
            raise self.error(node, "Name an integer type of up to 32 bits first: `saturate(Int16, value)`.")
        return tree.Intrinsic(scalar, "saturate", (self.typed(node.args[1], self.linker.real),))

    def _intrinsic(self, node: ast.Call, name: str) -> Expression:
        real = self.linker.real
        if name in ("min", "max"):
            self._check_count(node, 2)
            sides = [self._expression(argument) for argument in node.args]
            scalar = next((side.type for side in sides if not isinstance(side, Untyped)), real)
            if scalar == BOOL:
                raise self.error(node, "Combine booleans with `and`, `or` and `not`.")
            return tree.Intrinsic(scalar, name, tuple(map(self._checked, node.args, sides, (scalar, scalar))))
        self._check_count(node, 1)
        if name == "abs":
            signed = self.typed(node.args[0])
            if not (signed.type.is_real or signed.type.is_signed):
                raise self.error(node, f"`abs` is for signed numbers, and this is {signed.type}.")
            return tree.Intrinsic(signed.type, name, (signed,))
        argument = self.typed(node.args[0], real.bits if name == "from_bits" else real)
        return tree.Intrinsic(real.bits if name == "to_bits" else real, name, (argument,))


def as_caller_sees(elements: Elements, declared: Reference, given: Reference) -> list[Access]:
    """Those of a callee's elements that lie in its argument `declared`, as places of the caller."""
    return [
        Access((given.name, f"{given.path}.{path}".lstrip(".")), mask)
        for (owner, path), mask in elements.items()
        if owner == declared.name and path
    ]


def _extremes(integer: Expression) -> tuple[int, ...]:
    if isinstance(integer, tree.Literal | tree.Constant):
        return (int(integer.value),)
    return integer.type.limits


def _logical(operator: str, operands: list[Expression]) -> Expression:
    """Join conditions, leaving out those that are fixed at generation."""
    decisive = operator == "or"
    if any(isinstance(operand, tree.Literal) and operand.value == decisive for operand in operands):
        return tree.Literal(BOOL, np.bool_(decisive))
    varying = [operand for operand in operands if not isinstance(operand, tree.Literal)]
    result, *others = varying or operands[:1]
    for other in others:
        result = tree.Operation(BOOL, operator, (result, other))
    return result
