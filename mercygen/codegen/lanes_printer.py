"""Print the typed tree as C on vectors, with one recording in each lane.

A branch becomes a mask: both sides are computed, and each lane keeps its own. Every operation is
the scalar one, so the bits are too. Integers and booleans take lanes as wide as a real.
"""

from collections.abc import Iterator
from itertools import count

from mercygen.codegen import c_text
from mercygen.language import tree
from mercygen.language.tree import Block, Expression, Function, Reference, Scalar, Struct, Variable

_SPELLING = {"and": "&", "or": "|", "not": "~", "//": "/"}


def lane_type(kind: Scalar | Struct) -> str:
    """Names with an underscore at the end cannot be a model's own."""
    return f"{kind.name}_" if isinstance(kind, Struct) else "reals_" if kind.is_real else "words_"


def definition(function: Function) -> str:
    return "\n".join(_Definition(function).lines())


class _Definition:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.masks = (f"mask{number}_" for number in count())
        self.assigned = set(function.arguments)
        self.returns_early = any(
            isinstance(node, tree.Return)
            for node in tree.walk(function.body)
            if node is not function.body[-1]
        )

    def lines(self) -> Iterator[str]:
        function = self.function
        arguments = [
            f"{lane_type(each.type)} {'*' * isinstance(each, Reference)}{each.name}"
            for each in function.arguments
        ]
        returns = lane_type(function.returns) if function.returns else "void"
        yield f"INLINE {returns} {function.name}_lanes_({', '.join(['words_ live_', *arguments])})"
        yield "{"
        counters = {node.counter for node in tree.walk(function.body) if isinstance(node, tree.For)}
        for variable in dict.fromkeys(
            node for node in tree.walk(function.body) if isinstance(node, Variable)
        ):
            if variable not in function.arguments:
                yield f"    {lane_type(variable.type)} {variable.name} = {{0}};"
            if variable in counters:
                yield f"    int {variable.name}_index_;"
        if function.returns:
            yield f"    {returns} result_ = {{0}};"
        yield from self._block(function.body, None)
        if function.returns:
            yield "    return result_;"
        yield "}"

    def _block(self, block: Block, branch: str | None) -> Iterator[str]:
        """`branch` masks the lanes in this branch; `live_`, those that called and have not returned."""
        live = f"({branch} & live_)" if branch else "live_"
        for statement in block:
            match statement:
                case tree.Assign(target, value):
                    # A local of a lane that is not live is never looked at again.
                    local_mask = branch if target in self.assigned else None
                    mask = live if isinstance(target, tree.Member) else local_mask
                    yield _store(_expression(target), target.type, _expression(value), mask)
                    if isinstance(target, Variable):
                        self.assigned.add(target)
                case tree.Perform(function, arguments):
                    yield f"    {_call(function, live, arguments)};"
                case tree.Return(value):
                    if value:
                        yield _store(
                            "result_", value.type, _expression(value), live if self.returns_early else None
                        )
                    yield f"    live_ &= ~{live};"
                case tree.For(Variable(_, name), values, body):
                    self.assigned |= {node for node in tree.walk(body) if isinstance(node, Variable)}
                    index = f"{name}_index_"
                    start, stop, step = values.start, values.stop, values.step
                    yield f"    for ({index} = {start}; {index} != {stop}; {index} += {step}) {{"
                    yield f"    {name} = to_words_({index});"
                    yield from self._block(body, branch)
                    yield "    }"
                case tree.If(condition, then, otherwise):
                    test = next(self.masks)
                    yield f"    const words_ {test} = {_expression(condition)};"
                    for side, body in ((test, then), (f"~{test}", otherwise)):
                        yield from self._block(body, f"({branch} & {side})" if branch else side)


def _store(target: str, kind: Scalar, value: str, mask: str | None) -> str:
    return f"    {target} = {f'choose_{lane_type(kind)}({mask}, {value}, {target})' if mask else value};"


def _call(function: str, mask: str, arguments: tuple[Expression | Reference, ...]) -> str:
    return f"{function}_lanes_({', '.join([mask, *map(_expression, arguments)])})"


def _expression(node: Expression | Reference) -> str:
    match node:
        case tree.Literal(kind, value) | tree.Constant(kind, _, value):
            text = (
                c_text.literal(value, "")
                if kind.is_real
                else f"-{value:d}"
                if kind == tree.BOOL
                else f"{value}ull"
            )
            return f"to_{lane_type(kind)}({text})"
        case Variable(_, name) | Reference(_, name):
            return name
        case tree.Member(_, owner, name, index):
            return f"{owner.name}->{name}" + (f"[{_index(index)}]" if index else "")
        case tree.Operation(kind, operator, operands):
            *left, right = map(_expression, operands)
            text = f"({' '.join([*left, _SPELLING.get(operator, operator), right])})"
            return f"(words_){text}" if kind == tree.BOOL else _wrapped(text, kind)
        case tree.Choice(kind, condition, then, otherwise):
            return f"choose_{lane_type(kind)}({', '.join(map(_expression, (condition, then, otherwise)))})"
        case tree.Intrinsic(kind, "cast", (value,)):
            text = _expression(value)
            return f"__builtin_convertvector({text}, reals_)" if kind.is_real else _wrapped(text, kind)
        case tree.Intrinsic(kind, "to_bits" | "from_bits", (value,)):
            return f"({lane_type(kind)}){_expression(value)}"
        case tree.Intrinsic(kind, name, arguments):
            return f"{name}_{lane_type(kind)}({', '.join(map(_expression, arguments))})"
        case tree.Call(_, function, arguments):
            return _call(function, "to_words_(-1)", arguments)


def _wrapped(text: str, kind: Scalar) -> str:
    return text if kind.is_real else f"({text} & {256**kind.dtype.itemsize - 1}u)"


def _index(node: Expression) -> str:
    if isinstance(node, tree.Operation):
        return f" {node.operator} ".join(map(_index, node.operands))
    return f"{node.name}_index_" if isinstance(node, Variable) else str(getattr(node, "value"))  # noqa: B009
