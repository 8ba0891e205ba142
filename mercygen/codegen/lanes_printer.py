"""Print the typed tree as C on vectors, with one recording in each lane.

A branch becomes a mask: both sides are computed, and each lane keeps its own. Every operation is
the scalar one, so the bits are too. Integers and booleans take lanes as wide as a real.
"""

from collections.abc import Iterator
from itertools import count

from mercygen.codegen import c_text
from mercygen.language import tree
from mercygen.language.scalars import BOOL, U32, Scalar
from mercygen.language.tree import Argument, Block, Expression, Function, Local, Reference, Struct, Variable

_SPELLING = {"and": "&", "or": "|", "not": "~", "//": "/"}
MAX_LOCAL_CELLS = 1024  # in all functions, whose vectors share one stack frame
MAX_UNROLLED_NODES = 1000
MIN_SKIPPED_NODES = 60  # a shorter branch costs less than asking whether any lane takes it


def obstacle(unit: tree.Unit) -> str | None:
    """What the model has that vectors cannot do."""
    if any(kind.is_signed for kind in unit.scalars):
        return "it has signed integers"
    if any(isinstance(node, tree.Intrinsic) and node.name == "saturate" for node in unit.nodes):
        return "it casts reals to integers"
    if any(isinstance(argument, Local) for function in unit.functions for argument in function.arguments):
        return "it passes arrays to functions"
    if not all(_has_shared_indices(function.body, frozenset()) for function in unit.functions):
        return "an index depends on the data"
    arrays = [named for function in unit.functions for named in function.locals.values()]
    if sum(map(_cells, arrays)) > MAX_LOCAL_CELLS:
        return f"its locals have over {MAX_LOCAL_CELLS:,} elements"
    return None


def _cells(named: tree.Named) -> int:
    if isinstance(named, Reference):
        return sum(field.length or 1 for field in named.type.fields)
    return named.length if isinstance(named, Local) else 0


def _has_shared_indices(node: object, counters: frozenset[str]) -> bool:
    """Whether every index is the same in all lanes."""
    match node:
        case tree.For(counter, _, body):
            return _has_shared_indices(body, counters | {counter.name})
        case tree.Member(index=indices) | tree.Element(indices=indices):
            return all(
                part.type == U32 and (not isinstance(part, Variable) or part.name in counters)
                if isinstance(part, tree.Literal | tree.Constant | Variable | tree.Operation)
                else False
                for part in tree.walk(indices)
            )
        case tuple():
            return all(_has_shared_indices(part, counters) for part in node)
    return not isinstance(node, tree.Statement | Expression) or _has_shared_indices(
        tuple(vars(node).values()), counters
    )


def lane_type(kind: Scalar | Struct) -> str:
    """Names with an underscore at the end cannot be a model's own."""
    return f"{kind.name}_vectors_" if isinstance(kind, Struct) else "reals_" if kind.is_real else "words_"


def definition(function: Function, unit: tree.Unit) -> str:
    return "\n".join(_Definition(function, unit).lines())


class _Definition:
    def __init__(self, function: Function, unit: tree.Unit) -> None:
        self.function, self.unit = function, unit
        self.masks = (f"mask{number}_" for number in count())
        self.assigned = {argument.name for argument in function.arguments}
        self.counters: set[str] = set()  # of the loops that are open, which all lanes share
        self.returns_early = any(
            isinstance(node, tree.Return)
            for node in tree.walk(function.body)
            if node is not function.body[-1]
        )

    def lines(self) -> Iterator[str]:
        function = self.function
        arguments = [
            f"{lane_type(each.type)} {'*' if isinstance(each, Reference) else ''}{each.name}"
            for each in function.arguments
        ]
        returns = lane_type(function.returns) if function.returns else "void"
        yield f"INLINE {returns} {function.name}_lanes_({', '.join(['words_ live_', *arguments])})"
        yield "{"
        for name, named in function.locals.items():
            # A struct is an array of one, so that it is used as an argument is.
            size = (
                "" if isinstance(named, Variable) else f"[{named.length if isinstance(named, Local) else 1}]"
            )
            yield f"    {lane_type(named.type)} {name}{size} = {{0}};"
        if function.returns:
            yield f"    {returns} result_ = {{0}};"
        yield from self._block(function.body, None)
        if function.returns:
            yield "    return result_;"
        yield "}"

    def _block(self, block: Block, branch: str | None) -> Iterator[str]:
        """`branch` masks the lanes in this branch; `live_`, those that called and have not returned."""
        live, show = f"({branch} & live_)" if branch else "live_", self._expression
        for statement in block:
            match statement:
                # A local of a lane that is not live is never looked at again.
                case tree.Assign(Variable(kind, name), value):
                    yield _store(name, kind, show(value), branch if name in self.assigned else None)
                    self.assigned.add(name)
                case tree.Assign(target, value):
                    is_shared = isinstance(target, tree.Member) and not target.owner.is_local
                    yield _store(show(target), target.type, show(value), live if is_shared else branch)
                case tree.Fill(Local(kind, name, length), value):
                    yield f"    for (int at_ = 0; at_ < {length}; at_++)"
                    yield _store(f"{name}[at_]", kind, show(value), branch)
                case tree.Perform(function, arguments):
                    yield f"    {self._call(function, live, arguments)};"
                case tree.Return(value):
                    if value:
                        yield _store("result_", value.type, show(value), live if self.returns_early else None)
                    yield f"    live_ &= ~{live};"
                case tree.For(Variable(_, name), values, body):
                    self.assigned |= {node.name for node in tree.walk(body) if isinstance(node, Variable)}
                    index, start, stop = f"{name}_index_", values.start, values.stop % 2**32
                    if len(values) * sum(1 for _ in tree.walk(body)) <= MAX_UNROLLED_NODES and _is_plain(
                        body
                    ):
                        yield f'    _Pragma("GCC unroll {len(values)}")'
                    change = f"{index} += {values.step}"
                    yield f"    for (uint32_t {index} = {start}u; {index} != {stop}u; {change}) {{"
                    self.counters.add(name)
                    yield from self._block(body, branch)
                    self.counters.remove(name)
                    yield "    }"
                case tree.If(condition, then, otherwise):
                    test = next(self.masks)
                    yield f"    const words_ {test} = {show(condition)};"
                    for side, body in ((test, then), (f"~{test}", otherwise)):
                        mask = f"({branch} & {side})" if branch else side
                        lines = self._block(body, mask)
                        is_long = self._size(body) >= MIN_SKIPPED_NODES
                        yield from (
                            (f"    if (any_({mask} & live_)) {{", *lines, "    }") if is_long else lines
                        )

    def _size(self, block: Block) -> int:
        """Its nodes, and those of the functions that it calls itself."""
        return sum(
            len(self.unit.function(node.function).nodes) if isinstance(node, tree.Call | tree.Perform) else 1
            for node in tree.walk(block)
        )

    def _call(self, function: str, mask: str, arguments: tuple[Argument, ...]) -> str:
        return f"{function}_lanes_({', '.join([mask, *map(self._expression, arguments)])})"

    def _expression(self, node: Argument) -> str:
        show = self._expression
        match node:
            case tree.Literal(kind, value) | tree.Constant(kind, _, value):
                return _in_every_lane(
                    kind,
                    f"{value:d}"
                    if kind == BOOL
                    else c_text.literal(value, "")
                    if kind.is_real
                    else f"{value}ull",
                )
            case Variable(kind, name) if name in self.counters:
                return _in_every_lane(kind, f"{name}_index_")
            case Reference(_, name, path) if path:
                return f"&{name}->{path}"
            case tree.Member(_, owner, name, index):
                return f"{owner.name}->{name}" + (f"[{_index(index)}]" if index else "")
            case tree.Element(kind, array, indices):
                name = array.name if isinstance(array, Local) else f"{array.name}_"
                element = name + "".join(f"[{_index(index)}]" for index in indices)
                return element if isinstance(array, Local) else _in_every_lane(kind, element)
            case tree.Operation(kind, operator, operands):
                *left, right = map(show, operands)
                text = f"({' '.join([*left, _SPELLING.get(operator, operator), right])})"
                return f"(words_){text}" if kind == BOOL else _wrapped(text, kind)
            case tree.Choice(kind, condition, then, otherwise):
                return f"choose_{lane_type(kind)}({', '.join(map(show, (condition, then, otherwise)))})"
            case tree.Intrinsic(kind, "cast", (value,)):
                return (
                    f"__builtin_convertvector({show(value)}, reals_)"
                    if kind.is_real
                    else _wrapped(show(value), kind)
                )
            case tree.Intrinsic(kind, "to_bits" | "from_bits", (value,)):
                return f"({lane_type(kind)}){show(value)}"
            case tree.Intrinsic(kind, name, arguments):
                return f"{name}_{lane_type(kind)}({', '.join(map(show, arguments))})"
            case tree.Call(_, function, arguments):
                return self._call(function, "to_words_(-1)", arguments)
        return node.name


def _is_plain(block: Block) -> bool:
    """With no calls or branches, which would make an unrolled loop slow to compile."""
    return not any(isinstance(node, tree.Call | tree.Perform | tree.If) for node in tree.walk(block))


def _store(target: str, kind: Scalar, value: str, mask: str | None) -> str:
    return f"    {target} = {f'choose_{lane_type(kind)}({mask}, {value}, {target})' if mask else value};"


def _in_every_lane(kind: Scalar, value: str) -> str:
    return f"to_{lane_type(kind)}({'-' if kind == BOOL else ''}{value})"


def _wrapped(text: str, kind: Scalar) -> str:
    return text if kind.is_real else f"({text} & {kind.limits[1]}u)"


def _index(node: Expression) -> str:
    match node:
        case tree.Operation(_, operator, operands):
            *left, right = map(_index, operands)
            return f"({' '.join([*left, _SPELLING.get(operator, operator), right])})"
        case tree.Literal(value=value) | tree.Constant(value=value):
            return f"{value}u"
    assert isinstance(node, Variable)
    return f"{node.name}_index_"
