"""Translate a whole model: its structs, `init`, `step` and all that those two reach."""

import ast
from types import FunctionType

from mercygen.language import tree
from mercygen.language.flow import Summary, every
from mercygen.language.linker import ModelLinker
from mercygen.language.loader import Program
from mercygen.language.scope import Scope
from mercygen.language.signatures import read_inputs
from mercygen.language.tree import Function, Reference, Struct, Unit


def translate(program: Program) -> Unit:
    try:
        return _unit(program)
    except RecursionError:
        raise program.main.error(None, "An expression is nested too deeply. Split it.") from None


def _unit(program: Program) -> Unit:
    linker = ModelLinker(program)
    structs = linker.structs
    head = Reference(structs.state, "state"), Reference(structs.params, "params")
    out = Reference(structs.output, "out")

    # The inputs come first, since a constant must not take the name of one of their choices.
    entry = _entry(program, "step", "state: State, params: Params, INPUTS, out: Output")
    source, node = linker.definition(
        entry, lambda problem: program.main.error(program.main.origin("step"), problem)
    )
    inputs = read_inputs(Scope(source, entry.__code__, linker), node)
    linker.reserve(inputs)
    variables = [tree.Variable(field.type, field.name) for field in inputs]
    _check_entry(linker, "init", head, head[0])
    _check_entry(linker, "step", (*head, *variables, out), out)

    functions = _in_order(program, [summary.function for summary in linker.functions.values()])
    used = {
        node
        for function in functions
        for node in function.nodes
        if isinstance(node, tree.Constant | tree.Table)
    }
    return Unit(
        doc=ast.get_docstring(program.main.syntax) or "",
        real=linker.real,
        rate=program.rate,
        params=structs.params,
        state=structs.state,
        output=structs.output,
        structs=_parts_first(
            list(structs.by_class.values()), (structs.params, structs.state, structs.output)
        ),
        inputs=inputs,
        functions=functions,
        constants=tuple(constant for constant in linker.constants.values() if constant in used),
        tables=tuple(table for table in linker.tables.values() if table in used),
    )


def _entry(program: Program, name: str, arguments: str) -> FunctionType:
    entry = vars(program.main.module).get(name)
    if not isinstance(entry, FunctionType):
        raise program.main.error(
            program.main.origin(name), f"A model needs `def {name}({arguments}) -> None`."
        )
    return entry


def _check_entry(
    linker: ModelLinker, name: str, arguments: tuple[tree.Named, ...], filled: Reference
) -> None:
    main = linker.program.main
    origin, listed = main.origin(name), ", ".join(f"{each.name}: {each.type}" for each in arguments)
    entry = _entry(linker.program, name, listed)
    summary = linker.function(
        entry, (None,) * entry.__code__.co_argcount, lambda problem: main.error(origin, problem)
    )
    function = summary.function
    if (function.name, function.arguments, function.returns) != (name, arguments, None):
        problem = f"This must be `def {name}({listed}) -> None`."
        if isinstance(origin, ast.ImportFrom):
            problem += f" To build on another model, import the model, and call its `{name}` from your own."
        raise main.error(origin, problem)
    if gap := _gap(summary, filled):
        raise main.error(origin, f"`{name}` {gap}")


def _gap(summary: Summary, filled: Reference) -> str | None:
    """How the function fails to give every field of the struct a value of its own."""
    for field in filled.type.fields:
        place = filled.name, field.name
        for mask, problem in (
            (summary.needs.get(place, 0), "may read `{}` before it has a value. Set it first."),
            (every(field.length) & ~summary.assigns.get(place, 0), "must set `{}` on every path."),
        ):
            if mask:
                first = f"[{(mask & -mask).bit_length() - 1}]" if field.length else ""
                return problem.format(f"{filled.name}.{field.name}{first}")
    return None


def _in_order(program: Program, functions: list[Function]) -> tuple[Function, ...]:
    """File by file, and without those that only a condition fixed at generation mentioned."""
    callees = {
        function.name: {
            node.function for node in function.nodes if isinstance(node, tree.Call | tree.Perform)
        }
        for function in functions
    }
    wanted = {"init", "step"}
    for function in reversed(functions):
        if function.name in wanted:
            wanted |= callees[function.name]
    files = {path.name: position for position, path in enumerate(program.sources)}
    rank: dict[str, int] = {}
    for function in functions:
        rank[function.name] = max([files[function.file], *(rank[name] for name in callees[function.name])])
    return tuple(
        sorted((each for each in functions if each.name in wanted), key=lambda each: rank[each.name])
    )


def _parts_first(structs: list[Struct], roots: tuple[Struct, ...]) -> tuple[Struct, ...]:
    """The model's own three last, where readers look, unless another struct holds one of them."""
    held = {member.type for struct in structs for member in struct.members if isinstance(member, tree.Part)}
    return tuple(sorted(structs, key=lambda struct: struct in roots and struct not in held))
