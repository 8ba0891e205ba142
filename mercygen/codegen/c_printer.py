"""Print the typed tree's types, signatures and expressions as C89 that reads like the Python."""

from typing import Any

from mercygen.codegen import c_text
from mercygen.codegen.primitives import primitive
from mercygen.language import tree
from mercygen.language.scalars import BOOL, U64, Scalar
from mercygen.language.tree import Argument, Expression, Field, Function, Reference, Struct, Variable

_SPELLING = {"and": "&&", "or": "||", "not": "!", "//": "/"}
# Operators that chain from the left without parentheses. All other nesting gets them, as MISRA asks.
_CHAINS = ({"+", "-"}, {"*", "/"}, {"and"}, {"or"})


class CPrinter:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def type(self, kind: Scalar | Struct) -> str:
        return f"{self.prefix}_{kind.name}"

    def literal(self, value: object) -> str:
        return c_text.literal(value, self.prefix)

    def function_name(self, name: str) -> str:
        return f"{self.prefix}_{'init_unchecked' if name == 'init' else name}"

    def initialiser(self, values: Any, indent: int = 0) -> str:
        return c_text.initialiser(values, self.prefix, indent)

    def declaration(self, named: tree.Named) -> str:
        """Of a local."""
        text = f"{self.type(named.type)} {named.name}"
        if isinstance(named, tree.Local):
            return f"{text}[{named.length}]"
        return f"{text} = {{0u}}" if isinstance(named, Reference) and not named.type.members else text

    def to_word(self, field: Field, value: str) -> str:
        """`value`, of the field's type, as bits. Needs the macros of c/words.j2."""
        if field.type.is_real:
            return f"real_to_word({value})"
        return (
            f"({self.prefix}_bits)({value} ? 1u : 0u)"
            if field.type == BOOL
            else f"({self.prefix}_bits){value}"
        )

    def from_word(self, field: Field, word: str) -> str:
        if field.type.is_real:
            return f"word_to_real({word})"
        return f"({word} != 0u)" if field.type == BOOL else f"({self.type(field.type)}){word}"

    def in_range(self, field: Field, value: str) -> str:
        """The condition that `value` is in the field's range, which NaN fails. Empty if it always holds."""
        if field.range is None:
            return ""
        low, high = field.range
        conditions = []
        if field.type.is_real or low > field.type.limits[0]:
            conditions.append(f"{value} >= {self.literal(low)}")
        if field.type.is_real or high < field.type.limits[1]:
            conditions.append(f"{value} <= {self.literal(high)}")
        return " && ".join(f"({condition})" for condition in conditions)

    def signature(self, function: Function, end: str = "") -> str:
        def declare(argument: tree.Named) -> str:
            if isinstance(argument, Variable):
                return self.declaration(argument)
            if isinstance(argument, tree.Local):
                return f"const {self.declaration(argument)}"
            changes = argument.name in function.writes or (
                function.name == "step" and argument.name == "state"
            )
            return f"{'' if changes else 'const '}{self.type(argument.type)} *{argument.name}"

        returns = self.type(function.returns) if function.returns else "void"
        linkage = "" if function.name == "step" else "static "
        arguments = ", ".join(map(declare, function.arguments)) or "void"
        return "\n".join(
            c_text.wrap(f"{linkage}{returns} {self.function_name(function.name)}({arguments}){end}", 0)
        )

    def expression(self, node: Argument) -> str:
        match node:
            case tree.Literal(_, value):
                return self.literal(value)
            case tree.Constant(_, name):
                return f"{self.prefix.upper()}_{name}"
            case tree.Table(_, name):
                return f"{self.prefix}_{name}"
            case Variable(_, name) | tree.Local(_, name):
                return name
            case Reference(_, name, path, is_local):
                return f"&{_member(node, path)}" if path else f"&{name}" if is_local else name
            case tree.ArrayField(_, owner, name):
                return _member(owner, name)
            case tree.Member(_, owner, name, index):
                return _member(owner, name) + (f"[{self.expression(index)}]" if index else "")
            case tree.Element(_, array, indices):
                return self.expression(array) + "".join(f"[{self.expression(index)}]" for index in indices)
            case tree.Operation(_, _, operands) | tree.Intrinsic(_, _, operands) if found := primitive(node):
                return self.call(f"{self.prefix}_{found.name}", operands)
            case tree.Operation():
                return self._narrowed(node.type, self._operation(node))
            case tree.Choice(kind, condition, then, otherwise):
                text = f"{self._operand(condition)} ? {self._operand(then)} : {self._operand(otherwise)}"
                return self._narrowed(kind, text)
            case tree.Intrinsic(kind, "cast", (value,)):
                # MISRA wants the type of a composite expression stated before it is converted.
                own = f"({self.type(value.type)})" if _is_composite(value) else ""
                return f"({self.type(kind)}){own}{self._operand(value)}"
            case tree.Intrinsic(_, _, arguments):
                return self.call(f"{self.prefix.upper()}_SQRT", arguments)
            case tree.Call(_, function, arguments):
                return self.call(self.function_name(function), arguments)

    def call(self, name: str, arguments: tuple[Argument, ...]) -> str:
        return f"{name}({', '.join(map(self.expression, arguments))})"

    def _narrowed(self, kind: Scalar, text: str) -> str:
        """C computes with small integers as int, and the cast restores their wrap-around."""
        return f"({self.type(kind)})({text})" if _is_narrow(kind) else text

    def _operation(self, node: tree.Operation) -> str:
        symbol = _SPELLING.get(node.operator, node.operator)
        if len(node.operands) == 1:
            return symbol + self._operand(node.operands[0], widen=node.type)
        left, right = node.operands
        chained = (
            isinstance(left, tree.Operation)
            and len(left.operands) == 2
            and any({left.operator, node.operator} <= chain for chain in _CHAINS)
        )
        first = self.expression(left) if chained else self._operand(left, widen=node.type)
        return f"{first} {symbol} {self._operand(right)}"

    def _operand(self, node: Expression, widen: Scalar | None = None) -> str:
        text = self.expression(node)
        text = f"({text})" if _is_composite(node) or text.startswith("-") else text
        # A small literal is only an unsigned int, even where it stands for 64 bits.
        is_short = widen == U64 and isinstance(node, tree.Choice | tree.Literal | tree.Constant)
        return f"({self.prefix}_u64){text}" if is_short else text


def _member(owner: Reference, path: str) -> str:
    return f"{owner.name}{'.' if owner.is_local else '->'}{path}"


def _is_narrow(kind: Scalar) -> bool:
    return kind.is_integer and kind.dtype.itemsize < 4


def _is_composite(node: Expression) -> bool:
    """Whether its text has an operator that no cast or call encloses."""
    return (
        isinstance(node, tree.Operation | tree.Choice) and not _is_narrow(node.type) and not primitive(node)
    )
