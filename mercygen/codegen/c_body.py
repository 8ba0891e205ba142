"""The statements of one function as C89. Each local is declared in the smallest block that uses it."""

from collections import Counter
from collections.abc import Iterator

from mercygen.codegen import c_text
from mercygen.codegen.c_printer import CPrinter
from mercygen.language import tree
from mercygen.language.tree import Block, Function, Variable


def body(function: Function, printer: CPrinter) -> str:
    return "\n".join(_Body(printer, function).lines())


def table_homes(unit: tree.Unit) -> dict[tree.Table, str]:
    """The function that defines each table that no other reads, as MISRA asks."""
    readers = {
        table: [each.name for each in unit.functions if any(node is table for node in each.nodes)]
        for table in unit.tables
    }
    return {table: names[0] for table, names in readers.items() if len(names) == 1}


class _Body:
    def __init__(self, printer: CPrinter, function: Function) -> None:
        self.printer, self.function = printer, function
        self.uses = _mentions(function.body)
        self.stores = Counter(filter(None, map(_stored_name, function.nodes)))
        self.declared: set[str] = set()

    def lines(self) -> Iterator[str]:
        return self._block(self.function.body, 4, [each.name for each in self.function.arguments])

    def _is_unread(self, name: str) -> bool:
        """Compilers warn of these unless they are cast to void."""
        return self.uses[name] == self.stores[name]

    def _block(self, block: Block, indent: int, arguments: list[str] | None = None) -> Iterator[str]:
        printer, margin, own = self.printer, " " * indent, self._own_names(block)
        self.declared.update(own)
        # C89 declares before the first statement, so only leading assignments can be initialisers.
        opening: dict[int, str] = {}
        for position, statement in enumerate(block):
            match statement:
                case tree.Assign(Variable(_, name)) if name in own and name not in opening.values():
                    opening[position] = name
                case tree.Remark() | tree.Declare():
                    pass
                case _:
                    break
        start = max(opening, default=-1) + 1
        for position, statement in enumerate(block[:start]):
            declaration = ""
            if position in opening:
                constant = "const " if self.stores[opening[position]] == 1 else ""
                declaration = f"{constant}{printer.type(self.function.locals[opening[position]].type)} "
            yield from self._statement(statement, indent, declaration)
        later = [name for name in own if name not in opening.values()]
        for name in later:
            yield f"{margin}{printer.declaration(self.function.locals[name])};"
        if later and block[start : start + 1] not in ((), (tree.Remark(()),)):
            yield ""
        for name in (*(arguments or ()), *own):
            if self._is_unread(name) and not (
                name in later and isinstance(self.function.locals[name], Variable)
            ):
                yield f"{margin}(void){name};"
        for statement in block[start:]:
            yield from self._statement(statement, indent)
            match statement:
                case tree.Assign(Variable(_, name)) if self._is_unread(name):
                    yield f"{margin}(void){name};"

    def _own_names(self, block: Block) -> list[str]:
        inner = [_mentions(part) for statement in block for part in _inner_blocks(statement)]
        return [
            name
            for name in _mentions(block)
            if name in self.function.locals
            and name not in self.declared
            and all(count[name] < self.uses[name] for count in inner)
        ]

    def _statement(self, statement: tree.Statement, indent: int, declaration: str = "") -> Iterator[str]:
        show, margin = self.printer.expression, " " * indent
        match statement:
            case tree.Remark(lines):
                yield margin + c_text.comment(" ".join(lines), indent) if lines else ""
            case tree.Assign(target, value):
                yield from c_text.wrap(f"{declaration}{show(target)} = {show(value)};", indent)
            case tree.Fill(tree.Local(_, name, length), value):
                # No name of a model ends with an underscore.
                yield f"{margin}{{"
                yield f"{margin}    {self.printer.prefix}_u32 at_;"
                yield f"{margin}    for (at_ = 0u; at_ < {length}u; at_++) {{"
                yield from c_text.wrap(f"{name}[at_] = {show(value)};", indent + 8)
                yield f"{margin}    }}"
                yield f"{margin}}}"
            case tree.Perform(function, arguments):
                yield from c_text.wrap(
                    self.printer.call(self.printer.function_name(function), arguments) + ";", indent
                )
            case tree.Return(value):
                yield from c_text.wrap(f"return {show(value)};" if value else "return;", indent)
            case tree.For(Variable(_, name), values, inner):
                # Counting down past zero wraps around, which `!=` allows for.
                test, change = ("<", "++") if values.step > 0 else ("!=", "--")
                stop = self.printer.literal(values.stop % 2**32)
                yield f"{margin}for ({name} = {values.start}u; {name} {test} {stop}; {name}{change}) {{"
                yield from self._block(inner, indent + 4)
                yield margin + "}"
            case tree.If():
                yield from self._if(statement, indent, "if")

    def _if(self, statement: tree.If, indent: int, keyword: str) -> Iterator[str]:
        margin = " " * indent
        yield from c_text.wrap(f"{keyword} ({self.printer.expression(statement.condition)}) {{", indent)
        yield from self._block(statement.then, indent + 4)
        match statement.otherwise:
            case (tree.If() as nested,) if not self._own_names(statement.otherwise):
                yield from self._if(nested, indent, "} else if")
                return
            case () if keyword == "if":
                pass
            case otherwise:
                yield margin + "} else {"
                yield from self._block(otherwise or (tree.Remark(("Nothing changes.",)),), indent + 4)
        yield margin + "}"


def _mentions(block: Block) -> Counter[str]:
    return Counter(node.name for node in tree.walk(block) if isinstance(node, tree.Named))


def _stored_name(node: object) -> str | None:
    match node:
        case tree.Assign(Variable(_, name) | tree.Element(_, tree.Local(_, name))):
            return name
        case tree.Assign(tree.Member(_, owner)) if owner.is_local:
            return owner.name
        case tree.Declare(named) | tree.Fill(named):
            return named.name
    return None


def _inner_blocks(statement: tree.Statement) -> tuple[Block, ...]:
    if isinstance(statement, tree.If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, tree.For) else ()
