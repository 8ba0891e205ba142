"""Find what a function refers to, in any file of the model, and give each thing one name in the C."""

import ast
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from mercygen import subset
from mercygen.errors import InputError
from mercygen.language import tree
from mercygen.language.flow import Summary
from mercygen.language.loader import Program, Source
from mercygen.language.names import is_generated, is_identifier
from mercygen.language.scalars import SCALARS, convert_array, scalar_of
from mercygen.language.scope import Lengths, Refusal
from mercygen.language.statements import FunctionTranslator
from mercygen.language.structs import MAX_CELLS, Structs


class ModelLinker:
    def __init__(self, program: Program) -> None:
        self.program, self.real = program, SCALARS[program.real.type]
        self.structs = Structs(program)
        self.functions: dict[tuple[FunctionType, Lengths], Summary] = {}
        self.constants: dict[str, tree.Constant] = {}
        self.tables: dict[int, tree.Table] = {}  # by the identity of the model's own object
        self._tabled: list[object] = []  # kept, so that no identity is used twice
        self._calling: list[FunctionType] = []
        self._taken = {"init", "step"}
        self._choices: dict[str, int] = {}

    def reserve(self, inputs: Iterable[tree.Field]) -> None:
        """Note the choices, whose macros the header defines."""
        structs = self.structs
        for field in (*inputs, *structs.params.fields, *structs.state.fields, *structs.output.fields):
            self._choices |= {name: value for value, name in enumerate(field.choices)}

    def struct(self, kind: object) -> tree.Struct | None:
        return self.structs.read(kind) if subset.is_struct(kind) else None

    def definition(self, callee: FunctionType, refuse: Refusal) -> tuple[Source, ast.FunctionDef]:
        line = callee.__code__.co_firstlineno
        for source in self.program.sources.values():
            for node in source.syntax.body if vars(source.module) is callee.__globals__ else []:
                if isinstance(node, ast.FunctionDef) and line in (
                    node.lineno,
                    *(mark.lineno for mark in node.decorator_list),
                ):
                    return source, node
        raise refuse(
            f"`{callee.__name__}` is not in the subset. Write it as a top-level function of the model."
        )

    def function(self, callee: FunctionType, lengths: Lengths, refuse: Refusal) -> Summary:
        if (callee, lengths) in self.functions:
            return self.functions[callee, lengths]
        if callee in self._calling:
            raise refuse(
                f"`{callee.__name__}` calls itself. A step must take bounded time and stack: use a loop."
            )
        source, node = self.definition(callee, refuse)
        self._calling.append(callee)
        try:
            name = self._function_name(callee, source, node, lengths)
            summary = FunctionTranslator(source, node, callee.__code__, self).translate(name, lengths)
        except InputError as error:
            if source.is_ours and not self.program.main.is_ours:
                # The user can change the call, and not our file.
                raise refuse(f"In `{callee.__name__}`: {str(error).partition(': ')[2]}") from None
            raise
        self._calling.pop()
        self.functions[callee, lengths] = summary
        return summary

    def constant(self, source: Source, name: str, literal: tree.Literal) -> tree.Expression:
        """The value under its name, or plain where that name means something else in the C."""
        macro, kind = name.lstrip("_").upper(), literal.type
        if not is_identifier(macro) or is_generated(macro) or macro.startswith("BAD_"):
            return literal
        if macro == "RATE" and not (kind.is_real and literal.value == kind.dtype.type(self.program.rate)):
            return literal
        if macro in self._choices and (
            kind.is_real or kind.is_signed or literal.value != self._choices[macro]
        ):
            return literal
        if macro not in self.constants:
            self.constants[macro] = tree.Constant(kind, macro, literal.value, self._comments(source, name))
        known = self.constants[macro]
        return known if (known.type, known.value.tobytes()) == (kind, literal.value.tobytes()) else literal

    def table(self, source: Source, name: str, values: object, refuse: Refusal) -> tree.Table:
        if id(values) not in self.tables:
            rows: Any = values if isinstance(values, tuple | list | np.ndarray) and len(values) else [None]
            is_flat = not isinstance(rows[0], tuple | list | np.ndarray)
            rows = [rows] if is_flat else list(rows)
            if not all(
                isinstance(row, tuple | list | np.ndarray) and len(row) == len(rows[0]) > 0 for row in rows
            ):
                raise refuse(f"The rows of `{name}` must be equally long.")
            if len(rows) * len(rows[0]) > MAX_CELLS:
                raise refuse(f"`{name}` has over {MAX_CELLS:,} elements. Shorten it.")
            kinds = {scalar_of(type(value), self.real) for row in rows for value in row}
            if len(kinds) > 1 or (kind := kinds.pop()) is None:
                raise refuse(
                    f"`{name}` is not a table: a list, or a list of lists, of one type. "
                    f"Write `{name} = table(Real, [...])`."
                )
            try:
                array = np.array([convert_array(row, kind, len(row)) for row in rows])
            except ValueError as error:
                raise refuse(f"In `{name}`, {error}.") from None
            base = f"{name.strip('_').lower()}_table"
            c_name = self._claim([base, f"{source.part_name}_{base}", f"{base}_{len(self.tables)}"], refuse)
            comments = self._comments(source, name)
            self._tabled.append(values)
            self.tables[id(values)] = tree.Table(kind, c_name, array[0] if is_flat else array, comments)
        return self.tables[id(values)]

    def _function_name(
        self, callee: FunctionType, source: Source, node: ast.FunctionDef, lengths: Lengths
    ) -> str:
        """A part's functions start with its name. Those of a plain file do so only where two would clash."""
        main = self.program.main
        if entry := next((name for name in ("init", "step") if vars(main.module).get(name) is callee), None):
            return entry
        sizes = dict.fromkeys(str(length) for length in lengths if length is not None)
        plain = "_".join([node.name.lstrip("_"), *sizes])
        qualified = f"{source.part_name}_{plain}"
        if source is main:
            names = [plain]
        elif source.has_structs or any(
            isinstance(each, ast.FunctionDef) and each.name.lstrip("_") == plain for each in main.syntax.body
        ):
            names = [qualified]
        else:
            names = [plain, qualified]
        if sizes:
            names.append(f"{plain}_v{len(self.functions)}")
        return self._claim(names, lambda problem: source.error(node, problem))

    def _claim(self, names: list[str], refuse: Refusal) -> str:
        for name in names:
            if is_identifier(name) and not is_generated(name) and name not in self._taken:
                self._taken.add(name)
                return name
        raise refuse(f"The name `{names[0]}` is taken or not portable in the generated C. Rename it.")

    def _comments(self, user: Source, name: str) -> tuple[str, ...]:
        for source in (user, *self.program.sources.values()):
            if isinstance(node := source.origin(name), ast.Assign | ast.AnnAssign):
                return source.comments_above(node.lineno)
        return ()
