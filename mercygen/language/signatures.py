"""A function's arguments and result, and the inputs that `step` declares."""

import ast
import dataclasses
import typing
from collections.abc import Sequence

from mercygen import subset
from mercygen.language import tree
from mercygen.language.gaze import usual_input
from mercygen.language.scalars import CHOICE_OF_TYPES, Scalar, scalar_of
from mercygen.language.scope import Lengths, Scope
from mercygen.language.structs import read_field

MAX_INPUTS = 64


def read_arguments(scope: Scope, node: ast.FunctionDef, lengths: Lengths) -> tuple[tree.Named, ...]:
    """`lengths` come from the call, since a function that takes arrays is translated for each length."""
    given = node.args
    if (
        node.decorator_list
        or given.defaults
        or given.vararg
        or given.kwarg
        or given.kwonlyargs
        or given.posonlyargs
    ):
        raise scope.error(node, "Functions have plain positional arguments, with no defaults or decorators.")
    arguments: list[tree.Named] = []
    for argument, length in zip(given.args, lengths, strict=True):
        kind, is_array = read_type(scope, argument, argument.annotation)
        if isinstance(kind, tree.Struct):
            arguments.append(tree.Reference(kind, argument.arg))
        elif not is_array:
            arguments.append(tree.Variable(kind, argument.arg))
        elif length is None:
            raise scope.error(argument, f"`{argument.arg}` must be given a table or an array.")
        else:
            arguments.append(tree.Local(kind, argument.arg, length))
    return tuple(arguments)


def read_result(scope: Scope, node: ast.FunctionDef) -> Scalar | None:
    if node.returns is None or ast.unparse(node.returns) == "None":
        return None
    kind, is_array = read_type(scope, node, node.returns)
    if isinstance(kind, tree.Struct) or is_array:
        raise scope.error(node, "A function returns one scalar, or None.")
    return kind


def read_type(scope: Scope, owner: ast.AST, annotation: ast.expr | None) -> tuple[Scalar | tree.Struct, bool]:
    """The type, and whether the annotation is an array of it."""
    kind = scope.evaluate(annotation) if annotation else None
    if typing.get_origin(kind) is typing.Annotated:
        kind = typing.get_args(kind)[0]
    is_array = typing.get_origin(kind) in (list, Sequence)
    found = scalar_of(typing.get_args(kind)[0] if is_array else kind, scope.linker.real)
    if found is not None:
        return found, is_array
    if struct := scope.linker.struct(kind):
        return struct, False
    raise scope.error(
        owner, f"Annotate this with a struct, with {CHOICE_OF_TYPES}, or with a Sequence of one."
    )


def read_inputs(scope: Scope, node: ast.FunctionDef) -> tuple[tree.Field, ...]:
    """The arguments between the parameters and the output."""
    arguments = node.args.args[2:-1]
    if not 1 <= len(arguments) <= MAX_INPUTS:
        raise scope.error(node, f"`step` takes from 1 to {MAX_INPUTS} inputs between `params` and `out`.")
    inputs = []
    for argument in arguments:
        kind, is_array = read_type(scope, argument, argument.annotation)
        if isinstance(kind, tree.Struct) or is_array or argument.annotation is None:
            raise scope.error(argument, f"An input is one of {CHOICE_OF_TYPES}.")
        extras = typing.get_args(scope.evaluate(argument.annotation))[1:]
        described = next((each for each in extras if isinstance(each, dataclasses.Field)), None)
        about = (described or subset.field(f"The input {argument.arg}.")).metadata
        try:
            field = read_field(argument.arg, kind.dtype.type, about, scope.linker.real)
        except ValueError as error:
            raise scope.error(argument, f"The input {argument.arg}: {error}") from None
        inputs.append(field if described else usual_input(field))
    return tuple(inputs)
