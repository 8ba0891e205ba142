"""Print the typed tree as Python for Numba, whose own typing rules differ from NumPy's.

Numba widens every plain literal and every integer operation to 64 bits, so each gets a cast. It has no
structs or arrays on the stack, so those of all functions lie in one record, `_locals`.
"""

from collections.abc import Iterator

import numpy as np

from mercygen.language import tree
from mercygen.language.scalars import BOOL, U8
from mercygen.language.tree import Argument, Block, Function, Local, Reference, Variable


def locals_dtype(unit: tree.Unit) -> np.dtype[np.void]:
    """No function calls itself, so one place for each local is enough."""
    members = [
        (
            f"{function.name}.{named.name}",
            tree.storage(named.type, named.length) if isinstance(named, Local) else named.type.nested_dtype,
        )
        for function in unit.functions
        for named in function.locals.values()
        if not isinstance(named, Variable)
    ]
    return np.dtype(members or [(tree.FILLER, U8.dtype)], align=True)


def definition(function: Function) -> str:
    arguments = ", ".join(["_locals", *(argument.name for argument in function.arguments)])
    places = [
        f"    {name} = _locals['{function.name}.{name}']"
        for name, named in function.locals.items()
        if not isinstance(named, Variable)
    ]
    return "\n".join([f"def {function.name}_({arguments}):", *places, *_block(function.body, "    ")])


def _block(block: Block, margin: str) -> Iterator[str]:
    if all(isinstance(statement, tree.Remark | tree.Declare) for statement in block):
        yield margin + "pass"
    for statement in block:
        match statement:
            case tree.Assign(target, value):
                yield f"{margin}{_place(target)} = {_expression(value)}"
            case tree.Fill(target, value):
                yield f"{margin}{target.name}[:] = {_expression(value)}"
            case tree.Perform(function, arguments):
                yield margin + _own_call(function, arguments)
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


def _expression(node: Argument) -> str:
    match node:
        case tree.Literal(kind, value) | tree.Constant(kind, _, value):
            return repr(bool(value)) if kind == BOOL else f"_{kind.name}({value.item()!r})"
        case tree.Member(kind, index=index) | tree.Element(kind, indices=index) if index and kind == BOOL:
            return f"({_place(node)} != 0)"  # see tree.storage
        case tree.Operation(kind, operator, operands):
            *left, right = map(_expression, operands)
            text = f"({' '.join([*left, operator, right])})"
            return f"_{kind.name}{text}" if kind.is_integer else text
        case tree.Choice(_, condition, then, otherwise):
            return f"({_expression(then)} if {_expression(condition)} else {_expression(otherwise)})"
        case tree.Intrinsic(kind, "saturate", (value,)):
            return "_{}(_saturate({}, {}, {}))".format(kind.name, _expression(value), *kind.limits)
        case tree.Intrinsic(kind, name, arguments):
            text = ", ".join(map(_expression, arguments))
            return f"_{kind.name}({text if name == 'cast' else f'_{name}({text})'})"
        case tree.Call(_, function, arguments):
            return _own_call(function, arguments)
    return _place(node)


def _place(node: tree.Named | tree.WholeArray | tree.Member | tree.Element) -> str:
    match node:
        case tree.Table(_, name):
            return f"{name}_"
        case Reference(_, name, path):
            return name + _fields(path)
        case tree.ArrayField(_, owner, name):
            return owner.name + _fields(name)
        case tree.Member(_, owner, name, index):
            return owner.name + _fields(name) + (f"[{_expression(index)}]" if index else "")
        case tree.Element(_, array, indices):
            return f"{_place(array)}[{', '.join(map(_expression, indices))}]"
    return node.name


def _fields(path: str) -> str:
    return "".join(f"[{name!r}]" for name in path.split(".") if name)


def _own_call(function: str, arguments: tuple[Argument, ...]) -> str:
    return f"{function}_({', '.join(['_locals', *map(_expression, arguments)])})"
