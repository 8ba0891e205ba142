"""Print the typed tree as Python for Numba, whose own typing rules differ from NumPy's.

Numba widens every plain literal and every integer operation to 64 bits, so each gets a cast.
"""

from collections.abc import Iterator

from mercygen.language import tree
from mercygen.language.tree import Block, Expression, Function, Reference


def definition(function: Function) -> str:
    arguments = ", ".join(argument.name for argument in function.arguments)
    return "\n".join([f"def {function.name}_({arguments}):", *_block(function.body, "    ")])


def _block(block: Block, margin: str) -> Iterator[str]:
    if all(isinstance(statement, tree.Remark) for statement in block):
        yield margin + "pass"
    for statement in block:
        match statement:
            case tree.Assign(target, value):
                yield f"{margin}{_place(target)} = {_expression(value)}"
            case tree.Perform(function, arguments):
                yield margin + _call(f"{function}_", arguments)
            case tree.Return(value):
                yield f"{margin}return {_expression(value) if value else ''}"
            case tree.For(counter, values, body):
                yield f"{margin}for _counter in _{values!r}:"
                yield f"{margin}    {counter.name} = _u32(_counter)"
                yield from _block(body, margin + "    ")
            case tree.If(condition, then, otherwise):
                yield f"{margin}if {_expression(condition)}:"
                yield from _block(then, margin + "    ")
                if otherwise:
                    yield margin + "else:"
                    yield from _block(otherwise, margin + "    ")


def _expression(node: Expression | Reference) -> str:
    match node:
        case tree.Literal(kind, value) | tree.Constant(kind, _, value):
            return repr(bool(value)) if kind == tree.BOOL else f"_{kind.name}({value.item()!r})"
        case tree.Member(tree.BOOL, index=index) if index:
            return f"({_place(node)} != 0)"  # see Struct.dtype
        case tree.Variable() | Reference() | tree.Member():
            return _place(node)
        case tree.Operation(kind, operator, operands):
            *left, right = map(_expression, operands)
            return f"{f'_{kind.name}' * kind.is_integer}({' '.join([*left, operator, right])})"
        case tree.Choice(_, condition, then, otherwise):
            return f"({_expression(then)} if {_expression(condition)} else {_expression(otherwise)})"
        case tree.Intrinsic(kind, name, arguments):
            return _call(f"_{kind.name if name == 'cast' else name}", arguments)
        case tree.Call(_, function, arguments):
            return _call(f"{function}_", arguments)


def _place(node: tree.Variable | Reference | tree.Member) -> str:
    if not isinstance(node, tree.Member):
        return node.name
    return f"{node.owner.name}[{node.name!r}]" + (f"[{_expression(node.index)}]" if node.index else "")


def _call(name: str, arguments: tuple[Expression | Reference, ...]) -> str:
    return f"{name}({', '.join(map(_expression, arguments))})"
