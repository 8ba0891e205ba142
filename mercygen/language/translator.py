"""Translate a whole model: its structs, `init`, `step` and all that those two reach."""

import ast
from collections.abc import Callable
from types import FunctionType

from mercygen.errors import InputError
from mercygen.language import tree
from mercygen.language.loader import Program, Source
from mercygen.language.names import is_generated, is_identifier
from mercygen.language.statements import FunctionTranslator
from mercygen.language.structs import read_struct
from mercygen.language.tree import SCALARS, Constant, Expression, Field, Function, Reference, Struct, Unit


def translate(program: Program, inputs: tuple[Field, ...]) -> Unit:
    """`inputs` are the arguments that `step` must take between the parameters and the output."""
    try:
        return _Translator(program).unit(inputs)
    except RecursionError:
        raise program.main.error(None, "An expression is nested too deeply. Split it.") from None


def check_variables(program: Program, unit: Unit, prefix: str) -> None:
    """Variables get no prefix, so one that starts with it could hide a function or a type."""
    functions = {function.name for function in unit.functions}
    for function in unit.functions:
        for node in tree.walk((function.arguments, function.body)):
            if isinstance(node, tree.Variable | Reference) and node.name.startswith(f"{prefix}_"):
                rest = node.name.removeprefix(f"{prefix}_")
                if rest in functions or is_generated(rest):
                    raise program.main.error(
                        None,
                        f"`{node.name}` in `{function.name}` is also the C name of `{rest}`. "
                        "Rename it, or choose another prefix.",
                    )


class _Translator:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.real = SCALARS[program.real.type]
        self.params, self.state, self.output = (
            read_struct(program.main, name, self.real) for name in ("Params", "State", "Output")
        )
        self.structs = {
            getattr(program.main.module, str(each)): each for each in (self.params, self.state, self.output)
        }
        self.functions: dict[FunctionType, Function] = {}
        self.constants: dict[str, Constant] = {}
        self.calling: list[FunctionType] = []

    def unit(self, inputs: tuple[Field, ...]) -> Unit:
        head: list[tuple[str, object]] = [("state", self.state), ("params", self.params)]
        self._entry("init", head, self.state)
        self._entry(
            "step", [*head, *((each.name, each.type) for each in inputs), ("out", self.output)], self.output
        )
        functions = _reached(list(self.functions.values()))
        used = {
            node.name
            for function in functions
            for node in tree.walk(function.body)
            if isinstance(node, Constant)
        }
        unit = Unit(
            doc=ast.get_docstring(self.program.main.syntax) or "",
            real=self.real,
            rate=self.program.rate,
            params=self.params,
            state=self.state,
            output=self.output,
            inputs=inputs,
            functions=functions,
            constants=tuple(constant for name, constant in self.constants.items() if name in used),
        )
        self._check_shared_names(unit)
        return unit

    def _entry(
        self,
        name: str,
        arguments: list[tuple[str, object]],
        filled: Struct,
    ) -> None:
        main = self.program.main
        signature = f"def {name}({', '.join(f'{argument}: {kind}' for argument, kind in arguments)}) -> None"
        entry = getattr(main.module, name, None)
        if not isinstance(entry, FunctionType):
            raise main.error(None, f"A model needs `{signature}`.")
        function = self.function(entry, lambda problem: main.error(None, problem))
        where = f"{entry.__code__.co_filename}:{function.line}"
        if (function.name, function.returns) != (name, None) or [
            (each.name, each.type) for each in function.arguments
        ] != arguments:
            raise InputError(f"{where}: This must be `{signature}`.")
        owner = next(
            each.name for each in function.arguments if isinstance(each, Reference) and each.type == filled
        )
        for cell in filled.cells:
            if (owner, cell.name) in function.needs:
                raise InputError(
                    f"{where}: `{name}` may read `{owner}.{cell.name}` before it has a value. Set it first."
                )
            if (owner, cell.name) not in function.assigns:
                raise InputError(f"{where}: `{name}` must set `{owner}.{cell.name}` on every path.")

    def function(self, callee: FunctionType, refuse: Callable[[str], InputError]) -> Function:
        if callee in self.functions:
            return self.functions[callee]
        if callee in self.calling:
            raise refuse(
                f"`{callee.__name__}` calls itself. A step must take bounded time and stack: use a loop."
            )
        source = next(
            (each for each in self.program.sources.values() if vars(each.module) is callee.__globals__), None
        )
        nodes = [node for node in source.syntax.body if isinstance(node, ast.FunctionDef)] if source else []
        line = callee.__code__.co_firstlineno
        node = next(
            (each for each in nodes if line in (each.lineno, *(mark.lineno for mark in each.decorator_list))),
            None,
        )
        if source is None or node is None:
            raise refuse(
                f"`{callee.__name__}` is not in the subset. Write it as a top-level function of the model."
            )
        self.calling.append(callee)
        function = FunctionTranslator(source, node, self, self.structs).translate(node.name.lstrip("_"))
        self.calling.pop()
        taken = [each.name for each in self.functions.values()]
        if not is_identifier(function.name) or is_generated(function.name) or function.name in taken:
            raise source.error(
                node, f"The name `{function.name}` is taken or not portable in the generated C. Rename it."
            )
        self.functions[callee] = function
        return function

    def constant(self, source: Source, name: str, literal: tree.Literal) -> Expression:
        """The value under its name, or plain where that name cannot be its macro."""
        macro = name.lstrip("_").upper()
        if not is_identifier(macro) or is_generated(macro) or macro.startswith("BAD_"):
            return literal
        if macro not in self.constants:
            self.constants[macro] = Constant(literal.type, macro, literal.value, self._comments(source, name))
        known = self.constants[macro]
        return (
            known
            if (known.type, known.value.tobytes()) == (literal.type, literal.value.tobytes())
            else literal
        )

    def _comments(self, user: Source, name: str) -> tuple[str, ...]:
        for source in (user, *self.program.sources.values()):
            for node in source.syntax.body:
                targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
                if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                    return source.comments_above(node.lineno)
        return ()

    def _check_shared_names(self, unit: Unit) -> None:
        """The header defines the rate, the choices and the BAD_ codes, so each must have one meaning."""
        fields = (*unit.inputs, *unit.params.fields, *unit.state.fields, *unit.output.fields)
        meanings = [("RATE", float(self.real.dtype.type(unit.rate)))]
        meanings += [(name, value) for field in fields for value, name in enumerate(field.choices)]
        meanings += [(f"BAD_{field.name.upper()}", -n) for n, field in enumerate(unit.params.fields, 1)]
        meanings += [(each.name, float(each.value)) for each in unit.constants]
        first: dict[str, float] = {}
        for name, value in meanings:
            if first.setdefault(name, value) != value or is_generated(name):
                raise self.program.main.error(
                    None, f"`{name}` would have two meanings in the generated C. Rename one."
                )
        columns = [
            field.name for field in (*unit.inputs, *unit.output.fields, *unit.estimates, *unit.params.fields)
        ]
        if "valid" in columns and (
            twice := next((name for name in columns if columns.count(name) > 1), None)
        ):
            raise self.program.main.error(
                None, f"`{twice}` names two of the inputs, outputs, estimates and parameters. Rename one."
            )


def _reached(functions: list[Function]) -> tuple[Function, ...]:
    """Without those that only a condition fixed at generation mentioned."""
    wanted = {"init", "step"}
    for function in reversed(functions):
        if function.name in wanted:
            wanted |= {
                node.function
                for node in tree.walk(function.body)
                if isinstance(node, tree.Call | tree.Perform)
            }
    return tuple(function for function in functions if function.name in wanted)
