"""Translate one function, keeping its comments and proving that nothing is read before it is set."""

import ast
from collections.abc import Iterator, Mapping

from mercygen.language import tree
from mercygen.language.expressions import Expressions, Linker, Scope, Sweep
from mercygen.language.loader import Source
from mercygen.language.names import name_problem
from mercygen.language.structs import MAX_CELLS, scalar_of
from mercygen.language.tree import BOOL, U32, Block, Function, Place, Reference, Statement, Struct, Variable

_REMEDIES: dict[type[ast.stmt], str] = {
    ast.While: "A step must take bounded time. Use `for i in range(CONSTANT)`.",
    ast.Break: "Loops run to their end. Guard the body with an `if`.",
    ast.Continue: "Guard the rest of the body with an `if`.",
    ast.Global: "Keep it in State.",
    ast.Raise: "Report trouble through an output.",
    ast.Assert: "Declare a `range` on the field.",
    ast.Match: "Use `if` and `elif`.",
    ast.FunctionDef: "Define functions at the top level.",
}


class FunctionTranslator:
    def __init__(
        self, source: Source, node: ast.FunctionDef, linker: Linker, structs: Mapping[type, Struct]
    ) -> None:
        self.source, self.node, self.linker, self.structs = source, node, linker, structs
        stored = {
            part.id
            for part in ast.walk(node)
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
        }
        self.scope = Scope(stored | {argument.arg for argument in node.args.args})
        self.expressions = Expressions(source, self.scope, linker)
        self.error = source.error
        self.returns: tree.Scalar | None = None
        self.writes: set[str] = set()
        self.exits: list[set[str | Place | Sweep]] = []  # what is assigned at each way out
        self.reachable = True

    def translate(self, name: str) -> Function:
        node = self.node
        arguments = self._signature()
        doc = ast.get_docstring(node)
        body = self._block(node.body[doc is not None :])
        if self.reachable:
            if self.returns is not None:
                raise self.error(node, f"`{node.name}` must end with a `return` on every path.")
            self.exits.append(self.scope.assigned)
        if self.writes and self.returns is not None:
            raise self.error(
                node,
                "C does not fix the order of evaluation, so a function that changes a struct returns None.",
            )
        return Function(
            name=name,
            doc=doc or "",
            arguments=arguments,
            returns=self.returns,
            body=body,
            file=self.source.path.name,
            line=node.lineno,
            source="\n".join(self.source.lines[node.lineno - 1 : node.end_lineno]),
            writes=frozenset(self.writes),
            assigns=frozenset(
                place for place in set.intersection(*self.exits) if not isinstance(place, str | Sweep)
            ),
            needs=frozenset(self.scope.needs),
        )

    def _signature(self) -> tuple[Variable | Reference, ...]:
        node, given = self.node, self.node.args
        if (
            node.decorator_list
            or given.defaults
            or given.vararg
            or given.kwarg
            or given.kwonlyargs
            or given.posonlyargs
        ):
            raise self.error(
                node, "Functions have plain positional arguments, with no defaults or decorators."
            )
        for argument in given.args:
            self._check_name(argument, argument.arg)
            kind = self._annotation(argument, argument.annotation)
            if any(
                kind == earlier.type
                for earlier in self.scope.variables.values()
                if isinstance(earlier, Reference)
            ):
                raise self.error(argument, f"A function takes at most one {kind}.")
            self.scope.variables[argument.arg] = (
                Reference(kind, argument.arg) if isinstance(kind, Struct) else Variable(kind, argument.arg)
            )
            self.scope.assigned.add(argument.arg)
        if node.returns is not None and ast.unparse(node.returns) != "None":
            returns = self._annotation(node, node.returns)
            if isinstance(returns, Struct):
                raise self.error(node, "A function returns one scalar, or None.")
            self.returns = returns
        return tuple(self.scope.variables.values())

    def _annotation(self, owner: ast.AST, node: ast.expr | None) -> tree.Scalar | Struct:
        kind = self.expressions.evaluate(node) if node else None
        found = (
            (self.structs.get(kind) or scalar_of(kind, self.linker.real)) if isinstance(kind, type) else None
        )
        if found is None:
            raise self.error(
                owner, "Annotate this with Real, bool, UInt8, UInt32, Bits, Params, State or Output."
            )
        return found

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
            case ast.Assign([target], value):
                return (self._assign(target, value),)
            case ast.AnnAssign(ast.Name() as target, annotation, ast.expr() as value):
                assignment = self._assign(target, value)
                if assignment.value.type != self._annotation(node, annotation):
                    raise self.error(
                        node, f"The value is {assignment.value.type}, not {ast.unparse(annotation)}."
                    )
                return (assignment,)
            case ast.AugAssign(target, operator, value):
                return (self._assign(target, ast.copy_location(ast.BinOp(target, operator, value), node)),)
            case ast.If():
                return self._if(node)
            case ast.For(ast.Name(counter), values, body, []):
                return self._for(node, counter, values, body)
            case ast.Return(value):
                return (self._return(node, value),)
            case ast.Expr(ast.Call() as call):
                return (self._perform(call),)
            case ast.Pass():
                return ()
        remedy = _REMEDIES.get(
            type(node), "Use single assignments, calls, `if`, `for` over a range, and `return`."
        )
        raise self.error(node, f"This statement is not in the subset. {remedy}")

    def _assign(self, target: ast.expr, value: ast.expr) -> tree.Assign:
        if isinstance(target, ast.Tuple):
            raise self.error(target, "Assign one name at a time.")
        if not isinstance(target, ast.Name):
            member, place = self.expressions.member(target)
            if member.owner.type.name == "params":
                raise self.error(target, "Parameters belong to the caller. Keep what changes in State.")
            assignment = tree.Assign(member, self.expressions.typed(value, member.type))
            self.writes.add(member.owner.name)
            self.scope.assigned.add(place)
            return assignment
        self._check_name(target, target.id)
        earlier = self.scope.variables.get(target.id)
        if isinstance(earlier, Reference) or target.id in self.scope.counters:
            raise self.error(target, f"`{target.id}` cannot be assigned. Use another name.")
        typed = self.expressions.typed(value, earlier.type if earlier else None)
        variable = self.scope.variables[target.id] = Variable(typed.type, target.id)
        self.scope.assigned.add(target.id)
        return tree.Assign(variable, typed)

    def _if(self, node: ast.If) -> Block:
        condition = self.expressions.typed(node.test, BOOL)
        if isinstance(condition, tree.Literal):
            return self._block(node.body if condition.value else node.orelse)
        before = self.scope.assigned
        branches, open_ends = [], []
        for nodes in (node.body, node.orelse):
            self.scope.assigned, self.reachable = set(before), True
            branches.append(self._block(nodes))
            if self.reachable:
                open_ends.append(self.scope.assigned)
        self.reachable = bool(open_ends)
        self.scope.assigned = set.intersection(*open_ends) if open_ends else before
        return (tree.If(condition, *branches),)

    def _for(self, node: ast.For, counter: str, over: ast.expr, body: list[ast.stmt]) -> Block:
        self._check_name(node, counter)
        values = self.expressions.evaluate(over)
        if not isinstance(values, range) or abs(values.step) != 1:
            raise self.error(node, "Loop over a `range` of constants, with a step of 1 or -1.")
        if not values:
            return ()
        if not all(0 <= end <= MAX_CELLS for end in (values[0], values[-1])):
            raise self.error(node, f"A loop counter stays between 0 and {MAX_CELLS}.")
        variable = Variable(U32, counter)
        if (
            counter in self.scope.counters
            or counter in self.scope.assigned
            or self.scope.variables.setdefault(counter, variable) != variable
        ):
            raise self.error(node, f"`{counter}` is in use. Give the loop counter its own name.")
        self.scope.counters[counter] = values
        before, exits = set(self.scope.assigned), len(self.exits)
        block = self._block(body)
        del self.scope.counters[counter]
        if not self.reachable:
            raise self.error(node, "This loop always returns in its first round. Remove it.")
        # Only now has every round set its element.
        for place in list(self.scope.assigned):
            if isinstance(place, Sweep) and place.counter == counter:
                self.scope.assigned.remove(place)
                self.scope.assigned.update(place.cells)
        # A return from inside the loop may come before the later rounds have set their elements.
        self.exits[exits:] = [before] * (len(self.exits) - exits)
        return (tree.For(variable, values, block),)

    def _return(self, node: ast.Return, value: ast.expr | None) -> tree.Return:
        if (value is None) != (self.returns is None):
            remedy = "Annotate what it returns, as in `-> Real`." if value else "Return a value."
            raise self.error(node, f"The `return` does not match the function's annotation. {remedy}")
        statement = tree.Return(self.expressions.typed(value, self.returns) if value else None)
        self.exits.append(set(self.scope.assigned))
        self.reachable = False
        return statement

    def _perform(self, node: ast.Call) -> tree.Perform:
        function, arguments = self.expressions.call(node)
        if function.returns is not None:
            raise self.error(node, f"The result of `{function.name}` is lost. Assign it.")
        for given, declared in zip(arguments, function.arguments, strict=True):
            if isinstance(given, Reference) and declared.name in function.writes:
                self.writes.add(given.name)
                self.scope.assigned |= {
                    (given.name, cell) for owner, cell in function.assigns if owner == declared.name
                }
        return tree.Perform(function.name, arguments)
