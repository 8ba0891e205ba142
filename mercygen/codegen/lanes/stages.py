"""Split a step into stages, so that consecutive steps of one recording can share a vector.

Only what carries the state from step to step must run one step after the other. All else can be
worked out for a whole block of steps, from the inputs and the history of the state.

A threshold that learns from its own verdicts ties the whole step together. But it moves slowly, so
its comparisons can be guessed with the threshold held still, and checked at the end of the block.
The steps before the first wrong guess are exact, and the next block starts there.
"""

from dataclasses import dataclass
from functools import cached_property

from mercygen.codegen.lanes.graph import COMPARISONS, Graph, Value, Values, leaves, sources
from mercygen.codegen.lanes.schedule import DIVIDER_TIME, groups_for
from mercygen.language.scalars import BOOL

_WRONG = "wrong guess"  # a name that no other column can have
_MAX_VALUES = 1000  # each may need a row on the stack
_MAX_SERIAL_SHARE = 0.5  # beyond it, the plain C with its branches is as quick


@dataclass(frozen=True)
class Stage:
    ahead: list[Value]  # worked out on vectors first
    serial: list[Value]  # then these, one step after the other
    cells: list[Value]  # the state whose history that gives

    @property
    def groups(self) -> int:
        """How many vectors of `ahead` are worked on at once. It divides the number in a block."""
        return groups_for(self.ahead, (2, 4))


@dataclass(frozen=True)
class Staging:
    graph: Graph
    stages: list[Stage]  # the last has no cells, and gives the columns

    @property
    def wrong(self) -> Value | None:
        """Whether a step guessed wrong. None if there are no guesses."""
        return self.graph.columns.get(_WRONG)

    @property
    def cost(self) -> int:
        return sum(_cost(stage.serial) for stage in self.stages)

    @cached_property
    def rows(self) -> list[Value]:
        """The values that are kept for each step of a block."""
        graph = self.graph
        kept = {*graph.cells, *leaves(graph.values, "input")}
        for stage in self.stages:
            kept |= {graph.state[cell.detail] for cell in stage.cells} - {*stage.serial}
            for loop in (stage.ahead, stage.serial):
                kept |= {each for value in loop for each in value.operands} - {*loop}
        kept = {value for value in kept if not value.is_fixed} | {*graph.columns.values()}
        return [value for value in graph.values if value in kept]


def staging(graph: Graph) -> Staging | None:
    """None if too little would be gained."""
    if len(graph.values) > _MAX_VALUES:
        return None
    plain = staged(graph)
    guessing = (staged(holding(graph, cell)) for cell in graph.cells if cell.type.is_real)
    # A guess has its price, so it must halve the serial work.
    best = min(
        [plain, *(each for each in guessing if 2 * each.cost < plain.cost)], key=lambda each: each.cost
    )
    return best if best.cost <= _MAX_SERIAL_SHARE * _cost(graph.values) else None


def _cost(values: list[Value]) -> int:
    return sum(1 + 3 * DIVIDER_TIME.get(value.operation, 0) for value in values if not value.is_fixed)


def staged(graph: Graph) -> Staging:
    levels, stages = _levels(graph), []
    known: set[Value] = set()
    for level in [*sorted(set(levels.values())), None]:
        cells = [cell for cell in graph.cells if levels[cell] == level]
        wanted = [graph.state[cell.detail] for cell in cells] or graph.columns.values()
        moving, ahead, serial = set(cells), [], []
        for value in sources(wanted, known):
            if moving.intersection(value.operands):
                moving.add(value)
                serial.append(value)
            elif value.operands and not value.is_fixed and value not in known:
                ahead.append(value)
        known.update(ahead)
        stages.append(Stage(ahead, serial, cells))
    return Staging(graph, stages)


def _levels(graph: Graph) -> dict[Value, int]:
    """Each cell's stage. It waits for a later one only where that moves a division onto vectors."""
    needs = {cell: set(graph.needed_for([cell])) for cell in graph.cells}
    gaps = {}
    for cell in graph.cells:
        made_of = sources([graph.state[cell.detail]])
        divided = sources(value for value in made_of if value.operation in DIVIDER_TIME)
        for other in leaves(made_of, "state"):
            gaps[cell, other] = other in divided and cell not in needs[other]
    levels, before = dict.fromkeys(graph.cells, 0), None
    while levels != before:
        before = dict(levels)
        for (cell, other), gap in gaps.items():
            levels[cell] = max(levels[cell], levels[other] + gap)
    return levels


def holding(graph: Graph, cell: Value) -> Graph:
    """The graph in which the comparisons that steer this cell see it as it was at the start of the block."""
    values, steering = Values(), set(graph.needed_for([cell]))
    wrong = values.false
    true: dict[Value, Value] = {}
    held: dict[Value, Value] = {}
    for value in graph.values:
        if value.operation == "constant":
            true[value] = held[value] = values.constant(value.type, value.detail)
        elif not value.operands:
            true[value] = values.leaf(value.type, value.operation, value.detail)
            held[value] = values.leaf(value.type, "held", value.detail) if value is cell else true[value]
        else:
            for side in (true, held):
                side[value] = values.apply(
                    value.type, value.operation, *(side[each] for each in value.operands)
                )
        if value.operation in COMPARISONS and value in steering and held[value] is not true[value]:
            wrong = values.apply(BOOL, "or", wrong, values.apply(BOOL, "!=", true[value], held[value]))
            true[value] = held[value]
    return Graph(
        {name: true[value] for name, value in graph.columns.items()} | {_WRONG: wrong},
        {name: true[value] for name, value in graph.state.items()},
    )
