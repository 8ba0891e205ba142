"""Type a Python expression exactly as NumPy scalars would evaluate it, or refuse it."""

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from operator import ge, gt, le, lt
from types import FunctionType
from typing import NamedTuple, Protocol

import numpy as np

from mercygen import subset
from mercygen.errors import InputError, unknown
from mercygen.language import tree
from mercygen.language.loader import Source
from mercygen.language.structs import convert, scalar_of
from mercygen.language.tree import BOOL, U32, Expression, Function, Place, Reference, Scalar, Variable

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_ORDERINGS = {"<": lt, "<=": le, ">": gt, ">=": ge}
COMPARISONS = (*_ORDERINGS, "==", "!=")
_INTRINSICS: dict[Callable[..., object], str] = {
    np.sqrt: "sqrt",
    abs: "abs",
    min: "min",
    max: "max",
    subset.to_bits: "to_bits",
    subset.from_bits: "from_bits",
}


class Linker(Protocol):
    """What an expression needs from the rest of the model."""

    real: Scalar

    def function(self, callee: FunctionType, refuse: Callable[[str], InputError]) -> Function: ...

    def constant(self, source: Source, name: str, literal: tree.Literal) -> Expression: ...


class Sweep(NamedTuple):
    """An array element that a loop counter picks: another one in each round."""

    counter: str
    cells: tuple[Place, ...]


@dataclass
class Scope:
    """What is known at one point of a function."""

    local_names: set[str]
    variables: dict[str, Variable | Reference] = field(default_factory=dict)
    counters: dict[str, range] = field(default_factory=dict)
    assigned: set[str | Place | Sweep] = field(default_factory=set)  # on every path to here
    needs: set[Place] = field(default_factory=set)


@dataclass(frozen=True)
class Untyped:
    """A plain Python number. NumPy gives it the type of the operand that it meets."""

    value: int | float
    node: ast.expr


class Expressions:
    def __init__(self, source: Source, scope: Scope, linker: Linker) -> None:
        self.source, self.scope, self.linker = source, scope, linker
        self.error = source.error

    def typed(self, node: ast.expr, wanted: Scalar | None = None) -> Expression:
        """An expression that has a type of its own, as all that is stored, passed or returned must."""
        value = self._expression(node)
        text = ast.unparse(node)
        if isinstance(value, Untyped):
            remedy = "True or False" if wanted == BOOL else f"`{wanted or 'Real'}({text})`"
            raise self.error(
                node, f"`{text}` has no type here, so Python would go on in float64. Write {remedy}."
            )
        if wanted is not None and value.type != wanted:
            remedy = "Compare it with something." if wanted == BOOL else "Convert it."
            raise self.error(node, f"`{text}` is {value.type}, where {wanted} is needed. {remedy}")
        return value

    def is_static(self, node: ast.expr) -> bool:
        return not any(
            isinstance(part, ast.Name) and part.id in self.scope.local_names for part in ast.walk(node)
        )

    def evaluate(self, node: ast.expr) -> object:
        """The value of an expression that is fixed at generation."""
        if not self.is_static(node):
            raise self.error(
                node, f"`{ast.unparse(node)}` must be a constant, with no argument or variable in it."
            )
        try:
            with np.errstate(all="ignore"):
                return eval(compile(ast.Expression(node), self.source.path, "eval"), vars(self.source.module))
        except Exception as error:
            raise self.error(node, f"{type(error).__name__}: {error}") from None

    def member(self, node: ast.expr) -> tuple[tree.Member, Place | Sweep]:
        """A field or an array element, and which cell that is."""
        attribute = node.value if isinstance(node, ast.Subscript) else node
        if attribute is not node and self.is_static(attribute):
            raise self.error(
                node,
                "The subset has no constant tables. Write out each term, or fill a State array in `init`.",
            )
        owner = (
            self.scope.variables.get(ast.unparse(attribute.value))
            if isinstance(attribute, ast.Attribute)
            else None
        )
        if not isinstance(attribute, ast.Attribute) or not isinstance(owner, Reference):
            raise self.error(
                node, f"`{ast.unparse(node)}` is not a variable or a field of a struct argument."
            )
        member = owner.type.get(attribute.attr)
        if member is None:
            raise self.error(
                node, str(unknown("field", attribute.attr, (each.name for each in owner.type.fields)))
            )
        if isinstance(node, ast.Subscript) != (member.length is not None):
            raise self.error(
                node, "Use an array, and only an array, one element at a time: `state.history[i]`."
            )
        if not isinstance(node, ast.Subscript):
            return tree.Member(member.type, owner, member.name), (owner.name, member.name)
        index, counter, reach = self._index(node.slice)
        if min(reach) < 0 or max(reach) >= (member.length or 0):
            raise self.error(
                node, f"The index reaches {min(reach)} to {max(reach)}, but the length is {member.length}."
            )
        cells = tuple((owner.name, f"{member.name}[{at}]") for at in reach)
        return tree.Member(member.type, owner, member.name, index), Sweep(
            counter, cells
        ) if counter else cells[0]

    def call(self, node: ast.Call) -> tuple[Function, tuple[Expression | Reference, ...]]:
        """A call of one of the model's own functions."""
        callee = self._callee(node)
        if not isinstance(callee, FunctionType):
            raise self.error(
                node,
                f"`{ast.unparse(node.func)}` is not in the subset. Use `abs`, `min` or `max`, `sqrt` from "
                "mercygen.subset, `log` or `length` from mercygen.models.maths, or a function of the model.",
            )
        function = self.linker.function(callee, lambda problem: self.error(node, problem))
        self._check_count(node, len(function.arguments))
        arguments: list[Expression | Reference] = []
        for given, declared in zip(node.args, function.arguments, strict=True):
            if isinstance(declared, Variable):
                arguments.append(self.typed(given, declared.type))
                continue
            reference = self.scope.variables.get(ast.unparse(given))
            if not isinstance(reference, Reference) or reference.type != declared.type:
                raise self.error(given, f"`{function.name}` takes the {declared.type} here.")
            self._read(*((reference.name, cell) for owner, cell in function.needs if owner == declared.name))
            arguments.append(reference)
        return function, tuple(arguments)

    def _read(self, *places: Place | Sweep) -> None:
        for place in places:
            if place in self.scope.assigned:
                continue
            if isinstance(place, Sweep):
                self._read(*place.cells)
            else:
                self.scope.needs.add(place)

    def _index(self, node: ast.expr) -> tuple[Expression, str | None, list[int]]:
        """With the loop counter in it, and the values that it takes."""
        if self.is_static(node):
            fixed = self._integer_constant(node)
            return tree.Literal(U32, np.uint32(max(fixed, 0) % 2**32)), None, [fixed]
        if isinstance(node, ast.Name) and node.id in self.scope.counters:
            return Variable(U32, node.id), node.id, list(self.scope.counters[node.id])
        if (
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Add | ast.Sub)
            and self.is_static(node.right)
        ):
            base, counter, reach = self._index(node.left)
            shift = self._integer_constant(node.right) * (1 if isinstance(node.op, ast.Add) else -1)
            amount = tree.Literal(U32, np.uint32(abs(shift) % 2**32))
            index = tree.Operation(U32, "-" if shift < 0 else "+", (base, amount))
            return index, counter, [at + shift for at in reach]
        raise self.error(
            node,
            "An index is a constant, or a loop counter plus or minus a constant, so that its bounds are "
            "known. In place of a ring buffer, shift the elements in a loop.",
        )

    def _integer_constant(self, node: ast.expr) -> int:
        value = self.evaluate(node)
        if type(value) is not int:
            raise self.error(node, f"`{ast.unparse(node)}` must be a plain integer constant.")
        return value

    def _expression(self, node: ast.expr) -> Expression | Untyped:
        if self.is_static(node):
            return self._static(node)
        match node:
            case ast.Name(name):
                return self._variable(node, name)
            case ast.Attribute() | ast.Subscript():
                member, place = self.member(node)
                self._read(place)
                return member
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
        value = self.evaluate(node)
        if isinstance(value, int | float | np.generic) and repr(value) != repr(self.evaluate(node)):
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
            case ast.Name(name) if scalar != BOOL:
                return self.linker.constant(self.source, name, literal)
            case ast.UnaryOp(ast.USub(), ast.Name(name)) if scalar.is_real and value != 0:
                named = self.linker.constant(self.source, name, tree.Literal(scalar, -literal.value))
                return tree.Operation(scalar, "-", (named,))
        return literal

    def _variable(self, node: ast.expr, name: str) -> Variable:
        variable = self.scope.variables.get(name)
        if name in self.scope.counters:
            raise self.error(
                node,
                f"A loop counter is a Python int. Index with it, or cast it: `UInt32({name})`.",
            )
        if isinstance(variable, Reference):
            raise self.error(node, f"Use the fields of `{name}` one at a time.")
        if variable is None or name not in self.scope.assigned:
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
        first, second = (
            self._constant(side.node, side.value, scalar) if isinstance(side, Untyped) else side
            for side in sides
        )
        # C leaves a division by zero and an overlong shift undefined.
        amount = second.value if isinstance(second, tree.Literal | tree.Constant) else None
        if symbol in ("//", "%") and not amount:
            raise self.error(node, "Divide integers by a constant other than zero.")
        if symbol in ("<<", ">>") and (amount is None or amount >= 8 * scalar.dtype.itemsize):
            raise self.error(node, f"Shift by a constant below {8 * scalar.dtype.itemsize}.")
        if scalar.is_integer and symbol in _ORDERINGS:
            # One that cannot go both ways, such as `count >= 0`, would draw a compiler's warning.
            outcomes = {_ORDERINGS[symbol](a, b) for a in _extremes(first) for b in _extremes(second)}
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
            case ast.USub() if operand.type.is_real:
                return tree.Operation(operand.type, "-", (operand,))
            case ast.Invert() if operand.type.is_integer:
                return tree.Operation(operand.type, "~", (operand,))
        raise self.error(node, "The unary operators are `-` on reals, `~` on integers and `not` on booleans.")

    def _callee(self, node: ast.Call) -> object:
        if node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
            raise self.error(node, "Pass arguments one by one, by position.")
        return self.evaluate(node.func)

    def _check_count(self, node: ast.Call, count: int) -> None:
        if len(node.args) != count:
            raise self.error(
                node, f"`{ast.unparse(node.func)}` takes {count} argument{'s' * (count != 1)} here."
            )

    def _call_for_value(self, node: ast.Call) -> Expression:
        callee = self._callee(node)
        if callee is not builtins.bool and (scalar := scalar_of(callee, self.linker.real)):
            return self._cast(node, scalar)
        if name := next((name for function, name in _INTRINSICS.items() if function is callee), None):
            return self._intrinsic(node, name)
        function, arguments = self.call(node)
        if function.returns is None:
            raise self.error(node, f"`{function.name}` returns nothing. Call it as a statement.")
        return tree.Call(function.returns, function.name, arguments)

    def _cast(self, node: ast.Call, scalar: Scalar) -> Expression:
        self._check_count(node, 1)
        text = ast.unparse(node.args[0])
        value = Variable(U32, text) if text in self.scope.counters else self.typed(node.args[0])
        if value.type == scalar:
            return value
        if value.type == BOOL:
            raise self.error(node, f"Write `{scalar}(1) if {text} else {scalar}(0)`.")
        if text in self.scope.counters and scalar == tree.U8:
            raise self.error(node, f"A Python int does not wrap around. Write `UInt8(UInt32({text}))`.")
        if value.type.is_real or scalar == BOOL:
            raise self.error(
                node, f"There is no portable cast from {value.type} to {scalar}. Use a comparison."
            )
        return tree.Intrinsic(scalar, "cast", (value,))

    def _intrinsic(self, node: ast.Call, name: str) -> Expression:
        real = self.linker.real
        if name in ("min", "max"):
            self._check_count(node, 2)
            sides = [self._expression(argument) for argument in node.args]
            scalar = next((side.type for side in sides if not isinstance(side, Untyped)), real)
            if scalar == BOOL:
                raise self.error(node, "Combine booleans with `and`, `or` and `not`.")
            return tree.Intrinsic(scalar, name, tuple(self.typed(argument, scalar) for argument in node.args))
        self._check_count(node, 1)
        argument = self.typed(node.args[0], real.bits if name == "from_bits" else real)
        return tree.Intrinsic(real.bits if name == "to_bits" else real, name, (argument,))


def _extremes(integer: Expression) -> tuple[int, ...]:
    if isinstance(integer, tree.Literal | tree.Constant):
        return (int(integer.value),)
    return 0, np.iinfo(integer.type.dtype).max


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
