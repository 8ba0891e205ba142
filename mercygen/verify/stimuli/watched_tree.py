"""A copy of a model's tree that hands the operands of each comparison to a function on their way in.

Nothing else changes, so the C that is printed from it computes what the model does.
"""

import dataclasses
from typing import Any

from mercygen.language import tree
from mercygen.language.scalars import U32, Scalar
from mercygen.language.tree import Expression, Function, Unit
from mercygen.verify.stimuli.values import type_limits

_COMPARING = ("<", "<=", ">", ">=", "==", "!=", "min", "max")
_LOGICAL = ("and", "or", "not")
_BY_SIGN = ("//", "%", ">>", "abs")  # their C branches on the sign of a signed operand


class WatchedTree:
    """A site is one comparison in one call of its function, so each call gets a copy of the function.

    The names that it adds start with an underscore, as a model's own cannot.
    """

    def __init__(self, unit: Unit) -> None:
        self.original, self.sites = unit, 0
        self.types: dict[str, Scalar] = {}  # of the operands
        self.copies: list[Function] = []
        step = self._function(unit.function("step"), "step")
        others = (each for each in unit.functions if each.name != "step")
        self.unit = dataclasses.replace(unit, functions=(*others, *self.copies, step))

    def _function(self, function: Function, name: str) -> Function:
        return dataclasses.replace(function, name=name, body=self._rewritten(function.body))

    def _rewritten(self, node: Any) -> Any:
        if isinstance(node, tuple):
            return tuple(map(self._rewritten, node))
        if not isinstance(node, tree.Statement | Expression):
            return node
        node = dataclasses.replace(node, **{name: self._rewritten(part) for name, part in vars(node).items()})
        match node:
            case tree.Call(function=name) | tree.Perform(function=name):
                copy = self._function(self.original.function(name), name)
                self.copies.append(dataclasses.replace(copy, name=f"_copy{len(self.copies)}_{name}"))
                return dataclasses.replace(node, function=self.copies[-1].name)
            case tree.If() | tree.Choice():
                return dataclasses.replace(node, condition=self._condition(node.condition))
            case tree.Operation(kind, name, operands):
                return self._result(dataclasses.replace(node, operands=self._operands(name, operands, kind)))
            case tree.Intrinsic(kind, name, operands):
                return self._result(dataclasses.replace(node, arguments=self._operands(name, operands, kind)))
        return node

    def _operands(self, name: str, operands: tuple[Expression, ...], kind: Scalar) -> tuple[Expression, ...]:
        if name in _COMPARING:
            site = self._new_site()
            return self._watched("left", site, operands[0]), self._watched("right", site, operands[1])
        if name in _LOGICAL:
            return tuple(map(self._condition, operands))
        if name == "saturate":
            low, high = type_limits(kind)
            return (self._against(float(high), self._against(float(low), operands[0])),)
        if name in _BY_SIGN and operands[0].type.is_signed:
            return self._against(0.0, operands[0]), *operands[1:]
        return operands

    def _condition(self, node: Expression) -> Expression:
        return node if isinstance(node, tree.Operation) else self._against(0.5, node)

    def _against(self, limit: float, node: Expression) -> Expression:
        real = self.original.real
        return self._watched("limit", self._new_site(), tree.Literal(real, real.dtype.type(limit)), node)

    def _result(self, node: Expression) -> Expression:
        return tree.Call(node.type, "_result", (node,)) if node.type.is_real else node

    def _watched(self, role: str, *arguments: Expression) -> Expression:
        kind = arguments[-1].type
        self.types[kind.name] = kind
        return tree.Call(kind, f"_{role}_{kind.name}", arguments)

    def _new_site(self) -> Expression:
        self.sites += 1
        return tree.Literal(U32, U32.dtype.type(self.sites - 1))
