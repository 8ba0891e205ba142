"""Translate one function, keeping its comments and proving that nothing is read before it is set."""

import ast
from collections.abc import Iterator
from functools import reduce
from math import prod
from types import CodeType
from typing import TypeVar

import numpy as np

from mercygen.language import tree
from mercygen.language.bounds import Interval, interval, narrowed
from mercygen.language.expressions import Expressions, as_caller_sees
from mercygen.language.flow import Access, Facts, Summary, every, merged
from mercygen.language.loader import Source
from mercygen.language.names import name_problem
from mercygen.language.scalars import BOOL, U32
from mercygen.language.scope import Lengths, Linker, Scope, stored_names
from mercygen.language.signatures import read_arguments, read_result, read_type
from mercygen.language.structs import MAX_CELLS
from mercygen.language.tree import Block, Function, Local, Reference, Statement, Variable

Named = TypeVar("Named", bound=tree.Named)

MAX_LOCAL_CELLS = 4096  # in one local array or struct, which lies on the stack
MAX_ROUNDS = 1 << 22  # of loops inside each other

_REMEDIES: dict[type[ast.stmt], str] = {
    ast.While: "A step must take bounded time. Use `for i in range(CONSTANT)`.",
    ast.Break: "Loops run to their end. Guard the body with an `if`.",
    ast.Continue: "Guard the rest of the body with an `if`.",
    ast.Global: "Keep it in State.",
    ast.Raise: "Report trouble through an output.",
    ast.Assert: "An `assert` is for what is fixed at generation. Declare a `range` on the field.",
    ast.Match: "Use `if` and `elif`.",
    ast.FunctionDef: "Define functions at the top level.",
}


class FunctionTranslator:
    def __init__(self, source: Source, node: ast.FunctionDef, code: CodeType, linker: Linker) -> None:
        self.source, self.node, self.error = source, node, source.error
        self.scope = Scope(source, code, linker)
        self.expressions = Expressions(self.scope)
        self.returns = read_result(self.scope, node)
        self.results: list[Interval] = []
        self.writes: set[str] = set()
        self.exits: list[Facts] = []  # at each way out
        self.reachable = True

    def translate(self, name: str, lengths: Lengths) -> Summary:
        node, scope = self.node, self.scope
        arguments = read_arguments(scope, node, lengths)
        for argument in arguments:
            self._begin(node, argument)
            scope.arguments.add(argument.name)
        doc = ast.get_docstring(node)
        body = self._block(node.body[doc is not None :])
        if self.reachable:
            if self.returns is not None:
                raise self.error(node, f"`{node.name}` must end with a `return` on every path.")
            self.exits.append(scope.facts)
        if self.writes and self.returns is not None:
            raise self.error(
                node,
                "C does not fix the order of evaluation, so a function that changes a struct returns None.",
            )
        function = Function(
            name=name,
            doc=doc or "",
            arguments=arguments,
            returns=self.returns,
            body=body,
            file=self.source.path.name,
            line=node.lineno,
            source="\n".join(self.source.lines[node.lineno - 1 : node.end_lineno]),
            writes=frozenset(self.writes),
        )
        result = reduce(Interval.joined, self.results) if self.results else None
        return Summary(function, merged(self.exits).assigned, scope.needs, result)

    def _check_name(self, node: ast.AST, name: str) -> None:
        if problem := name_problem(name):
            raise self.error(node, problem)

    def _block(self, nodes: list[ast.stmt]) -> Block:
        block: list[Statement] = []
        for node in nodes:
            if not self.reachable:
                break
            remarks = list(self._remarks(node, after_code=bool(block)))
            statements = self._statement(node)
            if statements:
                block += [*remarks, *statements]
        return tuple(block)

    def _remarks(self, node: ast.stmt, after_code: bool) -> Iterator[tree.Remark]:
        source = self.source
        lines = source.comments_above(node.lineno)
        above = node.lineno - len(lines) + (node.lineno in source.comments) - 1
        if after_code and not source.lines[above - 1].strip():
            yield tree.Remark(())
        head = node.test if isinstance(node, ast.If) else node.iter if isinstance(node, ast.For) else node
        last = head.end_lineno or 0
        lines += tuple(
            source.comments[line] for line in range(node.lineno + 1, last + 1) if line in source.comments
        )
        if lines:
            yield tree.Remark(lines)

    def _statement(self, node: ast.stmt) -> Block:
        match node:
            case ast.Assign([ast.Name() as target], value):
                return self._define(target, value)
            case ast.Assign([target], value):
                return (self._store(target, value),)
            case ast.AnnAssign(ast.Name() as target, annotation, ast.expr() as value):
                statements = self._define(target, value)
                named = self.scope.names[target.id]
                if (named.type, isinstance(named, Local)) != read_type(self.scope, node, annotation):
                    raise self.error(node, f"The value is {named.type}, not {ast.unparse(annotation)}.")
                return statements
            case ast.AugAssign(target, operator, value):
                whole = ast.copy_location(ast.BinOp(target, operator, value), node)
                return (
                    self._define(target, whole)
                    if isinstance(target, ast.Name)
                    else (self._store(target, whole),)
                )
            case ast.If():
                return self._if(node)
            case ast.For(ast.Name(counter), values, body, []):
                return self._for(node, counter, values, body)
            case ast.Return(value):
                return (self._return(node, value),)
            case ast.Expr(ast.Call() as call):
                return (self._perform(call),)
            case ast.Assert(test, message) if self.scope.is_static(test):
                if not self.scope.evaluate(test):
                    raise self.error(
                        node, str(self.scope.evaluate(message)) if message else "This does not hold."
                    )
                return ()
            case ast.Pass():
                return ()
        remedy = _REMEDIES.get(
            type(node), "Use single assignments, calls, `if`, `for` over a range, and `return`."
        )
        raise self.error(node, f"This statement is not in the subset. {remedy}")

    def _define(self, target: ast.Name, value: ast.expr) -> Block:
        """An assignment to a plain name: of a scalar, a new array or a new struct."""
        scope, name = self.scope, target.id
        earlier = scope.names.get(name)
        if name in scope.counters or (name in scope.arguments and not isinstance(earlier, Variable)):
            raise self.error(target, f"`{name}` cannot be assigned. Use another name.")
        match value:
            case ast.List(elements) if elements:
                values = self._elements(target, elements)
                array = self._begin(target, Local(values[0].type, name, len(values)))
                return tree.Declare(array), *(
                    tree.Assign(tree.Element(array.type, array, (tree.Literal(U32, np.uint32(at)),)), each)
                    for at, each in enumerate(values)
                )
            case ast.BinOp(ast.List([element]), ast.Mult(), count):
                (filler,) = self._elements(target, [element])
                return (
                    tree.Fill(
                        self._begin(target, Local(filler.type, name, scope.whole_number(count))), filler
                    ),
                )
            case ast.Call(maker, given, keywords) if scope.is_static(maker) and (
                struct := scope.linker.struct(scope.evaluate(maker))
            ):
                if given or keywords:
                    raise self.error(value, f"Write `{ast.unparse(maker)}()`, and then set its fields.")
                return (tree.Declare(self._begin(target, Reference(struct, name, is_local=True))),)
        typed = self.expressions.typed(value, earlier.type if isinstance(earlier, Variable) else None)
        variable = self._begin(target, Variable(typed.type, name))
        if typed.type.is_integer:
            scope.facts.bounds[name] = interval(typed, scope.facts.bounds)
        return (tree.Assign(variable, typed),)

    def _elements(self, target: ast.Name, nodes: list[ast.expr]) -> list[tree.Expression]:
        first = self.expressions.typed(nodes[0])
        values = [first, *(self.expressions.typed(node, first.type) for node in nodes[1:])]
        if any(isinstance(part, Local) and part.name == target.id for part in tree.walk(tuple(values))):
            raise self.error(
                target, f"A new `{target.id}` cannot be made from the old one. Use another name."
            )
        return values

    def _begin(self, node: ast.AST, named: Named) -> Named:
        """From here on the name has a value. That of a new struct has none in its fields."""
        self._check_name(node, named.name)
        if self.scope.names.setdefault(named.name, named) != named:
            raise self.error(
                node, f"`{named.name}` stands for something else in this function. Use another name."
            )
        is_array = isinstance(named, Local)
        size = named.length if isinstance(named, Local) else 1
        if isinstance(named, Reference) and named.is_local:
            size = sum(field.length or 1 for field in named.type.fields)
            self.scope.facts.forget(named.name)
        if node is not self.node and not 1 <= size <= MAX_LOCAL_CELLS:
            raise self.error(
                node, f"A local has 1 to {MAX_LOCAL_CELLS:,} elements. Keep a larger one in State."
            )
        self.scope.facts.write(Access((named.name, ""), every(size if is_array else None)))
        return named

    def _store(self, target: ast.expr, value: ast.expr) -> tree.Assign:
        if isinstance(target, ast.Tuple):
            raise self.error(target, "Assign one name at a time.")
        place, access = self.expressions.places.scalar(target)
        if access is None or (isinstance(place, tree.Element) and place.array.name in self.scope.arguments):
            raise self.error(target, "A table, or an array that was passed in, can only be read.")
        assignment = tree.Assign(place, self.expressions.typed(value, place.type))
        if isinstance(place, tree.Member):
            self._note_write(target, place.owner.name)
        self.scope.facts.write(access)
        return assignment

    def _note_write(self, node: ast.AST, name: str) -> None:
        if name in self.scope.arguments:
            struct = self.scope.names[name].type
            if struct.name == "params" or struct.spelling.rpartition(".")[2] == "Params":
                raise self.error(node, "Parameters belong to the caller. Keep what changes in State.")
            self.writes.add(name)

    def _if(self, node: ast.If) -> Block:
        condition = self.expressions.typed(node.test, BOOL)
        if isinstance(condition, tree.Literal):
            return self._block(node.body if condition.value else node.orelse)
        before = self.scope.facts
        branches, open_ends = [], []
        for holds, nodes in ((True, node.body), (False, node.orelse)):
            self.scope.facts, self.reachable = before.copy(), True
            self.scope.facts.bounds = narrowed(condition, holds, before.bounds)
            branches.append(self._block(nodes))
            if self.reachable:
                open_ends.append(self.scope.facts)
        self.reachable = bool(open_ends)
        self.scope.facts = merged(open_ends) if open_ends else before
        return (tree.If(condition, *branches),)

    def _for(self, node: ast.For, counter: str, over: ast.expr, body: list[ast.stmt]) -> Block:
        scope = self.scope
        self._check_name(node, counter)
        values = scope.evaluate(over)
        if not isinstance(values, range) or abs(values.step) != 1:
            raise self.error(node, "Loop over a `range` of constants, with a step of 1 or -1.")
        if not values:
            return ()
        low, high = sorted((values[0], values[-1]))
        if low < 0 or high > MAX_CELLS:
            raise self.error(node, f"A loop counter stays between 0 and {MAX_CELLS:,}.")
        if len(values) * prod(map(len, scope.counters.values())) > MAX_ROUNDS:
            raise self.error(node, f"These loops have over {MAX_ROUNDS:,} rounds together. Shorten them.")
        variable = Variable(U32, counter)
        if (
            counter in scope.counters
            or scope.facts.assigned.get((counter, ""))
            or scope.names.setdefault(counter, variable) != variable
        ):
            raise self.error(node, f"`{counter}` is in use. Give the loop counter its own name.")
        # A later round starts with what the one before it left.
        for name in stored_names(node):
            scope.facts.bounds.pop(name, None)
            if isinstance(scope.names.get(name), Reference):
                scope.facts.forget(name)
        scope.counters[counter], scope.facts.bounds[counter] = values, Interval(low, high)
        before, exits = scope.facts.copy(), len(self.exits)
        block = self._block(body)
        del scope.counters[counter]
        if not self.reachable:
            raise self.error(node, "This loop always returns in its first round. Remove it.")
        scope.facts.end_loop(counter, stored_names(node))
        # A return from inside the loop may come before the later rounds have set their elements.
        self.exits[exits:] = [before] * (len(self.exits) - exits)
        return (tree.For(variable, values, block),)

    def _return(self, node: ast.Return, value: ast.expr | None) -> tree.Return:
        if (value is None) != (self.returns is None):
            remedy = "Annotate what it returns, as in `-> Real`." if value else "Return a value."
            raise self.error(node, f"The `return` does not match the function's annotation. {remedy}")
        result = self.expressions.typed(value, self.returns) if value else None
        if result is not None and result.type.is_integer:
            self.results.append(interval(result, self.scope.facts.bounds))
        self.exits.append(self.scope.facts.copy())
        self.reachable = False
        return tree.Return(result)

    def _perform(self, node: ast.Call) -> tree.Perform:
        summary, arguments = self.expressions.call(node)
        function = summary.function
        if function.returns is not None:
            raise self.error(node, f"The result of `{ast.unparse(node.func)}` is lost. Assign it.")
        for given, declared in zip(arguments, function.arguments, strict=True):
            if (
                isinstance(given, Reference)
                and isinstance(declared, Reference)
                and declared.name in function.writes
            ):
                self._note_write(node, given.name)
                for access in as_caller_sees(summary.assigns, declared, given):
                    self.scope.facts.write(access)
        return tree.Perform(function.name, arguments)
