"""Print the typed tree as C89 that reads like the Python."""

from collections import Counter
from collections.abc import Iterator

from mercygen.codegen import c_text
from mercygen.language import tree
from mercygen.language.tree import Block, Expression, Field, Function, Reference, Scalar, Struct, Variable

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

    def intrinsic_name(self, intrinsic: tree.Intrinsic) -> str:
        by_type = intrinsic.name in ("min", "max") and not intrinsic.type.is_real
        return f"{self.prefix}_{intrinsic.name}{f'_{intrinsic.type.name}' * by_type}"

    def to_word(self, field: Field, value: str) -> str:
        """`value`, of the field's type, as bits. Needs the macros of c/words.j2."""
        if field.type.is_real:
            return f"real_to_word({value})"
        return (
            f"({self.prefix}_bits)({value} ? 1u : 0u)"
            if field.type == tree.BOOL
            else f"({self.prefix}_bits){value}"
        )

    def from_word(self, field: Field, word: str) -> str:
        if field.type.is_real:
            return f"word_to_real({word})"
        return f"({word} != 0u)" if field.type == tree.BOOL else f"({self.type(field.type)}){word}"

    def in_range(self, field: Field, value: str) -> str:
        """The condition that `value` is in the field's range, which NaN fails. Empty if it always holds."""
        if field.range is None:
            return ""
        low, high = field.range
        conditions = []
        if field.type.is_real or low > 0:
            conditions.append(f"{value} >= {self.literal(low)}")
        if field.type.is_real or high < 256**field.type.dtype.itemsize - 1:
            conditions.append(f"{value} <= {self.literal(high)}")
        return " && ".join(f"({condition})" for condition in conditions)

    def signature(self, function: Function, end: str = "") -> str:
        def declare(argument: Variable | Reference) -> str:
            if isinstance(argument, Variable):
                return f"{self.type(argument.type)} {argument.name}"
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

    def body(self, function: Function) -> str:
        return "\n".join(_Body(self, function).lines())

    def expression(self, node: Expression | Reference) -> str:
        match node:
            case tree.Literal(_, value):
                return self.literal(value)
            case tree.Constant(_, name):
                return f"{self.prefix.upper()}_{name}"
            case Variable(_, name) | Reference(_, name):
                return name
            case tree.Member(_, owner, name, index):
                return f"{owner.name}->{name}" + (f"[{self.expression(index)}]" if index else "")
            case tree.Operation():
                text = self._operation(node)
                # C computes with small integers as int, and the cast restores their wrap-around.
                return f"({self.type(node.type)})({text})" if node.type == tree.U8 else text
            case tree.Choice(_, condition, then, otherwise):
                text = f"{self._operand(condition)} ? {self._operand(then)} : {self._operand(otherwise)}"
                return f"({self.type(node.type)})({text})" if node.type == tree.U8 else text
            case tree.Intrinsic(kind, "cast", (value,)):
                # MISRA wants the type of a composite expression stated before it is converted.
                composite = isinstance(value, tree.Operation | tree.Choice) and value.type != tree.U8
                own = f"({self.type(value.type)})" if composite else ""
                return f"({self.type(kind)}){own}{self._operand(value)}"
            case tree.Intrinsic(_, "sqrt", arguments):
                return self.call(f"{self.prefix.upper()}_SQRT", arguments)
            case tree.Intrinsic(_, _, arguments):
                return self.call(self.intrinsic_name(node), arguments)
            case tree.Call(_, function, arguments):
                return self.call(self.function_name(function), arguments)

    def call(self, name: str, arguments: tuple[Expression | Reference, ...]) -> str:
        return f"{name}({', '.join(map(self.expression, arguments))})"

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
        compound = isinstance(node, tree.Operation | tree.Choice) and node.type != tree.U8
        text = f"({text})" if compound or text.startswith("-") else text
        # A small literal is only an unsigned int, even where it stands for 64 bits.
        narrow = (
            widen is not None
            and widen.name == "u64"
            and isinstance(node, tree.Choice | tree.Literal | tree.Constant)
        )
        return f"({self.prefix}_u64){text}" if narrow else text


class _Body:
    """The statements of one function. Each variable is declared in the smallest block that uses it."""

    def __init__(self, printer: CPrinter, function: Function) -> None:
        self.printer, self.function = printer, function
        nodes = list(tree.walk(function.body))
        self.stores = Counter(node.target for node in nodes if isinstance(node, tree.Assign))
        self.uses = Counter(node for node in nodes if isinstance(node, Variable | Reference))
        self.declared = set(function.arguments)

    def lines(self) -> Iterator[str]:
        return self._block(self.function.body, 4, self.function.arguments)

    def _block(
        self, block: Block, indent: int, arguments: tuple[Variable | Reference, ...] = ()
    ) -> Iterator[str]:
        printer = self.printer
        own = self._own_variables(block)
        self.declared.update(own)
        # C89 declares before the first statement, so only leading assignments can be initialisers.
        opening: dict[int, Variable] = {}
        for position, statement in enumerate(block):
            if (
                isinstance(statement, tree.Assign)
                and isinstance(statement.target, Variable)
                and statement.target in own
                and statement.target not in opening.values()
            ):
                opening[position] = statement.target
            elif not isinstance(statement, tree.Remark):
                break
        start = max(opening, default=-1) + 1
        for position, statement in enumerate(block[:start]):
            declaration = ""
            if variable := opening.get(position):
                declaration = f"{'const ' * (self.stores[variable] == 1)}{printer.type(variable.type)} "
            yield from self._statement(statement, indent, declaration)
        later = [variable for variable in own if variable not in opening.values()]
        for variable in later:
            yield f"{' ' * indent}{printer.type(variable.type)} {variable.name};"
        if later and block[start] != tree.Remark(()):
            yield ""
        for each in (*arguments, *own):
            if self.uses[each] == self.stores[each] and (each in arguments or each not in later):  # type: ignore[index]
                yield f"{' ' * indent}(void){each.name};"
        for statement in block[start:]:
            yield from self._statement(statement, indent)
            target = getattr(statement, "target", None)
            if isinstance(target, Variable) and self.uses[target] == self.stores[target]:
                yield f"{' ' * indent}(void){target.name};"

    def _own_variables(self, block: Block) -> list[Variable]:
        inner = [part for statement in block for part in _inner_blocks(statement)]
        counts = [Counter(node for node in tree.walk(part) if isinstance(node, Variable)) for part in inner]
        used = dict.fromkeys(node for node in tree.walk(block) if isinstance(node, Variable))
        return [
            variable
            for variable in used
            if variable not in self.declared
            and all(count[variable] < self.uses[variable] for count in counts)
        ]

    def _statement(self, statement: tree.Statement, indent: int, declaration: str = "") -> Iterator[str]:
        show, margin = self.printer.expression, " " * indent
        match statement:
            case tree.Remark(lines):
                yield margin + c_text.comment(" ".join(lines), indent) if lines else ""
            case tree.Assign(target, value):
                yield from c_text.wrap(f"{declaration}{show(target)} = {show(value)};", indent)
            case tree.Perform(function, arguments):
                yield from c_text.wrap(
                    self.printer.call(self.printer.function_name(function), arguments) + ";", indent
                )
            case tree.Return(value):
                yield from c_text.wrap(f"return {show(value)};" if value else "return;", indent)
            case tree.For(Variable(_, name), values, body):
                # Counting down past zero wraps around, which `!=` allows for.
                test, change = ("<", "++") if values.step > 0 else ("!=", "--")
                stop = self.printer.literal(values.stop % 2**32)
                yield f"{margin}for ({name} = {values.start}u; {name} {test} {stop}; {name}{change}) {{"
                yield from self._block(body, indent + 4)
                yield margin + "}"
            case tree.If():
                yield from self._if(statement, indent, "if")

    def _if(self, statement: tree.If, indent: int, keyword: str) -> Iterator[str]:
        margin = " " * indent
        yield from c_text.wrap(f"{keyword} ({self.printer.expression(statement.condition)}) {{", indent)
        yield from self._block(statement.then, indent + 4)
        match statement.otherwise:
            case (tree.If() as nested,) if not self._own_variables(statement.otherwise):
                yield from self._if(nested, indent, "} else if")
                return
            case () if keyword == "if":
                pass
            case otherwise:
                yield margin + "} else {"
                yield from self._block(otherwise or (tree.Remark(("Nothing changes.",)),), indent + 4)
        yield margin + "}"


def _inner_blocks(statement: tree.Statement) -> tuple[Block, ...]:
    if isinstance(statement, tree.If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, tree.For) else ()
