"""Print a graph's operations as C on vectors, for the templates in host/.

Every operation is the scalar one, so the bits are too. Integers take lanes as wide as a real.
A boolean is a lane of ones or of zeros. Names with an underscore at the end cannot be a model's own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from mercygen.codegen import c_text
from mercygen.codegen.lanes.graph import Graph, Value, leaves, sources
from mercygen.codegen.lanes.schedule import interleaved
from mercygen.codegen.lanes.stages import Stage, Staging
from mercygen.language.scalars import BOOL, Scalar

_SPELLING = {"and": "&", "or": "|", "not": "~", "//": "/"}


def lane_type(kind: Scalar) -> str:
    return "reals_" if kind.is_real else "words_"


def as_lane(kind: Scalar, scalar: str) -> str:
    return f"-(word_){scalar}" if kind == BOOL else scalar


def fixed_members(graph: Graph) -> str:
    """Of the struct `fixed`, which holds what is the same in every step."""
    return " ".join(f"{lane_type(value.type)} v{value.number};" for value in graph.values if value.is_fixed)


def fixed_lines(graph: Graph, held: bool = False) -> Iterator[str]:
    """Fill `fixed` from the struct `params`. With `held`, the rest of it, which needs the struct `state`."""
    for value in graph.values:
        if value.is_fixed and held == bool(leaves(sources([value]), "held")):
            text = _operation(value, list(map(_fixed, value.operands))) if value.operands else _spread(value)
            yield f"{_fixed(value)} = {text};"


def side_by_side_lines(graph: Graph, groups: int) -> Iterator[str]:
    """One step of many recordings. It reads `old` and the inputs, and fills `new` and `out`."""
    slots = {cell: at for at, cell in enumerate(graph.cells)}

    def fetch(leaf: Value, group: int) -> str:
        if leaf in slots:
            return f"({lane_type(leaf.type)})old[{group}][{slots[leaf]}]"
        return f"input{leaf.detail}_{group}"

    stores = [(graph.state[cell.detail], f"new[{{0}}][{at}] = (words_){{1}};") for cell, at in slots.items()]
    stores += [
        (value, f"out[{{0}}][{at}] = (words_){{1}};") for at, value in enumerate(graph.columns.values())
    ]
    return _lines(graph.operations, groups, fetch, stores)


def ahead_lines(stage: Stage, staging: Staging) -> Iterator[str]:
    """For the vectors of a block from number `i` on, one for each of the stage's groups."""

    def vector(value: Value, group: object) -> str:
        return f"rows->v{value.number}.{lane_type(value.type)}[i + {group}]"

    made = [value for value in staging.rows if value in stage.ahead or (value.is_fixed and not stage.cells)]
    stores = [(value, vector(value, "{0}") + " = {1};") for value in made]
    return _lines(stage.ahead, stage.groups, vector, stores)


def serial_lines(stage: Stage, staging: Staging) -> Iterator[str]:
    """Step `i` of a block. All lanes hold the same, since vectors can choose without a branch."""

    def fetch(value: Value, _: int) -> str:
        if value in stage.cells:
            return f"old{value.number}"
        return f"to_{lane_type(value.type)}({element(value)}[i])"

    stores = []
    for cell in stage.cells:
        now = f"cell{cell.number}"
        yield f"const {lane_type(cell.type)} old{cell.number} = {now};"
        stores.append(
            (staging.graph.state[cell.detail], f"{now} = {{1}}, {element(cell)}[i + 1] = {now}[0];")
        )
    yield from _lines(stage.serial, 1, fetch, stores)


def element(value: Value) -> str:
    """A value's row, as an array of scalars."""
    return f"rows->v{value.number}.{'real' if value.type.is_real else 'word'}"


def _lines(
    operations: Sequence[Value],
    groups: int,
    fetch: Callable[[Value, int], str],
    stores: Iterable[tuple[Value, str]],
) -> Iterator[str]:
    """`fetch` gives an operand that is made elsewhere. A store is a format for the group and the value."""
    own, stores = set(operations), list(stores)

    def name(value: Value, group: int) -> str:
        if value in own:
            return f"v{value.number}_{group}"
        return _fixed(value) if value.is_fixed else fetch(value, group)

    for value, store in stores:
        if value not in own:
            yield from (store.format(group, name(value, group)) for group in range(groups))
    for value, group in interleaved(operations, groups):
        operands = [name(each, group) for each in value.operands]
        yield f"const {lane_type(value.type)} {name(value, group)} = {_operation(value, operands)};"
        yield from (store.format(group, name(value, group)) for stored, store in stores if stored is value)


def _fixed(value: Value) -> str:
    return f"fixed->v{value.number}"


def _spread(leaf: Value) -> str:
    if leaf.operation != "constant":
        scalar = f"{'params' if leaf.operation == 'params' else 'state'}->{leaf.detail}"
    else:
        scalar = c_text.literal(leaf.detail, "") if leaf.type.is_real else f"{int(leaf.detail)}ull"
    return f"to_{lane_type(leaf.type)}({as_lane(leaf.type, scalar)})"


def _operation(value: Value, operands: Sequence[str]) -> str:
    kind = value.type
    *left, right = operands
    match value.operation:
        case "choose" | "sqrt" | "abs" | "min" | "max":
            return f"{value.operation}_{lane_type(kind)}({', '.join(operands)})"
        case "to_bits" | "from_bits":
            return f"({lane_type(kind)}){right}"
        case "cast":
            return f"__builtin_convertvector({right}, reals_)" if kind.is_real else _wrapped(right, kind)
    text = " ".join([*left, _SPELLING.get(value.operation, value.operation), right])
    return f"(words_)({text})" if kind == BOOL else _wrapped(text, kind)


def _wrapped(text: str, kind: Scalar) -> str:
    return text if kind.is_real else f"({text}) & {kind.limits[1]}u"
