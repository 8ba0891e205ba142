"""The names inside one function, and the expressions in it that are fixed at generation."""

import ast
import copy
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Protocol

import numpy as np

from mercygen.errors import InputError
from mercygen.language import tree
from mercygen.language.flow import Access, Elements, Facts, Summary
from mercygen.language.loader import Source
from mercygen.language.scalars import Scalar

Refusal = Callable[[str], InputError]
Lengths = tuple[int | None, ...]  # for each argument of a call, its length if it is an array


class Linker(Protocol):
    """What a function needs from the rest of the model."""

    real: Scalar

    def function(self, callee: FunctionType, lengths: Lengths, refuse: Refusal) -> Summary: ...

    def struct(self, kind: object) -> tree.Struct | None: ...

    def constant(self, source: Source, name: str, literal: tree.Literal) -> tree.Expression: ...

    def table(self, source: Source, name: str, values: object, refuse: Refusal) -> tree.Table: ...


class Scope:
    def __init__(self, source: Source, code: CodeType, linker: Linker) -> None:
        self.source, self.linker, self.error = source, linker, source.error
        self.local_names = {*code.co_varnames, *code.co_cellvars}
        self.names: dict[str, tree.Named] = {}
        self.arguments: set[str] = set()
        self.counters: dict[str, range] = {}
        self.facts = Facts()
        self.needs: Elements = {}

    def refusal(self, node: ast.AST) -> Refusal:
        return lambda problem: self.error(node, problem)

    def read(self, node: ast.AST, access: Access) -> None:
        """What an argument has not been given here is the caller's to give."""
        if unset := self.facts.unset(access):
            if access.place[0] not in self.arguments:
                name = ".".join(filter(None, access.place))
                raise self.error(node, f"`{name}` may have no value here. Assign it on every path first.")
            self.needs[access.place] = self.needs.get(access.place, 0) | unset

    def is_static(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(name):
                return name not in self.local_names
            case ast.Attribute(value):
                return self.is_static(value)
            case ast.BinOp(left, _, right):
                return self.is_static(left) and self.is_static(right)
        return self._length(node) is not None or all(map(self.is_static, ast.iter_child_nodes(node)))

    def evaluate(self, node: ast.expr) -> object:
        """The value of an expression that is fixed at generation."""
        if not self.is_static(node):
            raise self.error(
                node, f"`{ast.unparse(node)}` must be a constant, with no argument or variable in it."
            )
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name) and node.id in vars(self.source.module):
            return vars(self.source.module)[node.id]
        whole = ast.Expression(node)
        if any(self._length(part) is not None for part in ast.walk(node)):
            whole = ast.fix_missing_locations(_WithLengths(self._length).visit(copy.deepcopy(whole)))
        try:
            with np.errstate(all="ignore"):
                return eval(compile(whole, self.source.path, "eval"), vars(self.source.module))
        except Exception as error:
            raise self.error(node, f"{type(error).__name__}: {error}") from None

    def whole_number(self, node: ast.expr) -> int:
        value = self.evaluate(node)
        if type(value) is not int:
            raise self.error(node, f"`{ast.unparse(node)}` must be a plain integer constant.")
        return value

    def _length(self, node: ast.AST) -> int | None:
        """The value of `len(array)`."""
        match node:
            case ast.Call(ast.Name("len"), [array], []):
                if "len" in self.local_names or "len" in vars(self.source.module):
                    return None
                name, _, path = ast.unparse(array).partition(".")
                match self.names.get(name):
                    case tree.Local(length=length) if not path:
                        return length
                    case tree.Reference(struct) if field := struct.get(path):
                        return field.length
        return None


class _WithLengths(ast.NodeTransformer):
    def __init__(self, length: Callable[[ast.AST], int | None]) -> None:
        self.length = length

    def visit_Call(self, node: ast.Call) -> ast.AST:
        length = self.length(node)
        return self.generic_visit(node) if length is None else ast.Constant(length)


def stored_names(node: ast.AST) -> set[str]:
    return {
        part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    }
