"""Refuse a model in which one name would mean two things, in the C or in a table of results."""

import re
from collections import Counter

from mercygen.errors import InputError
from mercygen.language.loader import Program
from mercygen.language.names import is_generated, is_identifier
from mercygen.language.tree import Unit


def check_c_names(program: Program, unit: Unit, prefix: str) -> None:
    fields = (*unit.inputs, *unit.params.fields, *unit.state.fields, *unit.output.fields)
    choices = {(name, value) for field in fields for value, name in enumerate(field.choices)}
    macros = ["RATE", *(name for name, _ in sorted(choices))]
    macros += [f"BAD_{field.identifier.upper()}" for field in unit.params.fields]
    macros += [each.name for each in unit.constants if each.name != "RATE" and each.name not in unit.choices]
    roots = (unit.params, unit.state, unit.output)
    others = [struct.name for struct in unit.structs if struct not in roots]
    others += [function.name for function in unit.functions] + [table.name for table in unit.tables]

    names = [(f"{prefix.upper()}_{name}", name) for name in macros] + [
        (f"{prefix}_{name}", name) for name in others
    ]
    uses = Counter(whole for whole, _ in names)
    for whole, name in names:
        if uses[whole] > 1 or is_generated(name) or not is_identifier(name):
            raise _error(
                program,
                name.removeprefix("BAD_"),
                f"`{name}` would have two meanings in the generated C. Rename one.",
            )

    # Variables get no prefix, so one that starts with it could hide a function or a type.
    for function in unit.functions:
        for name in (*(argument.name for argument in function.arguments), *function.locals):
            rest = name.removeprefix(f"{prefix}_")
            if name in uses or (rest != name and is_generated(rest)):
                raise _error(
                    program,
                    name,
                    f"`{name}` in `{function.name}` is also the C name of `{rest}`. "
                    "Rename it, or choose another prefix.",
                )


def check_column_names(program: Program, unit: Unit) -> None:
    for name, count in unit.column_identifiers.items():
        if count > 1:
            raise _error(
                program,
                name,
                f"`{name}` names two of the inputs, outputs, estimates and parameters. Rename one.",
            )


def _error(program: Program, word: str, problem: str) -> InputError:
    """At the last line of the user's code that has the word."""
    pattern = re.compile(rf"^[^#]*\b{re.escape(word)}\b", re.IGNORECASE)
    for source in reversed(program.sources.values()):
        lines = [number for number, line in enumerate(source.lines, 1) if pattern.match(line)]
        if lines and not source.is_ours:
            return InputError(f"{source.path}:{lines[-1]}: {problem}")
    return program.main.error(program.main.origin("State"), problem)
