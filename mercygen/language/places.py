"""Fields, arrays and their elements, with the proof that each index is in range."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mercygen.errors import unknown
from mercygen.language import tree
from mercygen.language.arithmetic import BINARY
from mercygen.language.bounds import interval
from mercygen.language.flow import Access, Place
from mercygen.language.scalars import U32
from mercygen.language.scope import Scope

_COUNTING: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}
_ONE_AT_A_TIME = "Use an array, and only an array, one element at a time: `state.history[i]`."


class Places:
    def __init__(self, scope: Scope, typed: Callable[[ast.expr], tree.Expression]) -> None:
        self.scope, self.typed, self.error = scope, typed, scope.error

    def scalar(self, node: ast.expr) -> tuple[tree.Member | tree.Element, Access | None]:
        """A field or an element, and which that is, unless it is a table's."""
        subscripts: list[ast.expr] = []
        base = node
        while isinstance(base, ast.Subscript):
            subscripts.insert(0, base.slice)
            base = base.value
        found = self._table(base) if subscripts and self.scope.is_static(base) else self.resolve(base)
        if isinstance(found, tree.Reference):
            raise self.error(node, f"Use the fields of `{ast.unparse(base)}` one at a time.")
        if found is None:
            raise self.error(node, f"`{ast.unparse(base)}` is not a variable or a field of a struct.")
        shape = () if isinstance(found, tree.Member) else (found.length,)
        shape = found.values.shape if isinstance(found, tree.Table) else shape
        if len(subscripts) != len(shape):
            raise self.error(node, _ONE_AT_A_TIME)
        if isinstance(found, tree.Member):
            return found, Access((found.owner.name, found.name))
        indexed = [self._index(*each, place_of(found)) for each in zip(subscripts, shape, strict=True)]
        indices, access = tuple(index for index, _ in indexed), indexed[0][1]
        if isinstance(found, tree.ArrayField):
            return tree.Member(found.type, found.owner, found.name, indices[0]), access
        return tree.Element(found.type, found, indices), access if isinstance(found, tree.Local) else None

    def whole_array(self, node: ast.expr) -> tree.WholeArray | None:
        if self.scope.is_static(node):
            is_table = isinstance(self.scope.evaluate(node), tuple | list | np.ndarray)
            return self._table(node) if is_table else None
        found = self.resolve(node)
        return found if isinstance(found, tree.Local | tree.ArrayField) else None

    def resolve(self, node: ast.expr) -> tree.Reference | tree.Local | tree.ArrayField | tree.Member | None:
        """What a name with or without dots stands for, if it is or lies in a struct, or is an array."""
        if isinstance(node, ast.Name):
            named = self.scope.names.get(node.id)
            if named is None or isinstance(named, tree.Variable):
                return None
            self.scope.read(node, Access((node.id, "")))
            return named
        outer = self.resolve(node.value) if isinstance(node, ast.Attribute) else None
        if not (isinstance(node, ast.Attribute) and isinstance(outer, tree.Reference)):
            return None
        members = {member.name: member for member in outer.type.members}
        if node.attr not in members:
            raise self.error(node, str(unknown("field", node.attr, members)))
        member, path = members[node.attr], f"{outer.path}.{node.attr}".lstrip(".")
        if isinstance(member, tree.Part):
            return replace(outer, type=member.type, path=path)
        root = self.scope.names[outer.name]
        assert isinstance(root, tree.Reference)
        if member.length is None:
            return tree.Member(member.type, root, path)
        return tree.ArrayField(member.type, root, path, member.length)

    def _table(self, node: ast.expr) -> tree.Table:
        if not isinstance(node, ast.Name | ast.Attribute):
            raise self.error(node, "Give this table a name at the top level: `GAINS = table(Real, [...])`.")
        name, scope = node.id if isinstance(node, ast.Name) else node.attr, self.scope
        return scope.linker.table(scope.source, name, scope.evaluate(node), scope.refusal(node))

    def _index(self, node: ast.expr, length: int, place: Place) -> tuple[tree.Expression, Access]:
        if counted := self._counted(node):
            index, values = counted
            self._check_reach(node, int(np.min(values)), int(np.max(values)), length)
            touched = np.zeros(length, bool)
            touched[values] = True
            mask = int.from_bytes(np.packbits(touched, bitorder="little").tobytes(), "little")
            used = {each.name for each in tree.walk(index) if isinstance(each, tree.Variable)}
            loops = tuple(loop for loop in self.scope.counters.items() if loop[0] in used)
            return index, Access(place, mask, loops=loops, index=index)
        index = self.typed(node)
        if not index.type.is_integer:
            raise self.error(node, f"An index is an integer, and `{ast.unparse(node)}` is {index.type}.")
        low, high = interval(index, self.scope.facts.bounds)
        self._check_reach(node, low, high, length)
        return index, Access(place, (2 << high) - (1 << low), is_certain=low == high)

    def _check_reach(self, node: ast.expr, low: int, high: int, length: int) -> None:
        if low < 0 or high >= length:
            raise self.error(
                node,
                f"The index reaches {low} to {high}, but the length is {length}. "
                f"Bound it here, as with `% {length}`, `min` or an `if` on a variable.",
            )

    def _counted(self, node: ast.expr) -> tuple[tree.Expression, Any] | None:
        """An index of plain integers and loop counters, with its value in every round."""
        counters = self.scope.counters
        if self.scope.is_static(node):
            value = self.scope.evaluate(node)
            if type(value) is not int:
                return None
            return tree.Literal(U32, np.uint32(value % 2**32)), self._small(node, value)
        match node:
            case ast.Name(name) if name in counters:
                inner_loops = len(counters) - list(counters).index(name) - 1
                return tree.Variable(U32, name), np.array(counters[name]).reshape(-1, *[1] * inner_loops)
            case ast.BinOp(left, operator, right) if type(operator) in _COUNTING:
                first, second, symbol = self._counted(left), self._counted(right), _COUNTING[type(operator)]
                if first is None or second is None:
                    return None
                # C counts modulo 2^32, which agrees with Python for the other three operators.
                if symbol in ("//", "%") and (np.min(first[1]) < 0 or np.ndim(second[1]) or second[1] <= 0):
                    raise self.error(
                        node, "In an index, divide what is never negative by a positive constant."
                    )
                values = self._small(node, BINARY[symbol](first[1], second[1]))
                return tree.Operation(U32, symbol, (first[0], second[0])), values
        return None

    def _small(self, node: ast.expr, values: Any) -> Any:
        if np.max(abs(values)) >= 2**31:
            raise self.error(node, f"`{ast.unparse(node)}` is too large for an index.")
        return values


def place_of(array: tree.WholeArray) -> Place:
    return (array.owner.name, array.name) if isinstance(array, tree.ArrayField) else (array.name, "")
