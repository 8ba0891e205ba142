"""Make a step's graph by running it once on symbols.

Both sides of a branch are run, and a `choose` joins what they wrote.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

from mercygen.codegen.lanes.graph import Graph, Value, Values
from mercygen.language import tree

MAX_OPERATIONS = 10_000  # a longer step would take a compiler too long

_Place = str | tree.Table  # a struct or an array, by what the names of its cells start with


class NoGraph(Exception):
    """Says what the step has that a graph cannot hold."""


def flatten(unit: tree.Unit) -> Graph:
    """Its columns are the outputs and the state."""
    if any(kind.is_signed for kind in unit.scalars):
        raise NoGraph("it has signed integers")
    run = _Run(unit)
    for place, struct in (("params", unit.params), ("state", unit.state)):
        for cell in struct.cells:
            run.cells[f"{place}.{cell.name}"] = run.values.leaf(cell.type, place, cell.name)
    inputs = [run.values.leaf(field.type, "input", at) for at, field in enumerate(unit.inputs)]
    run.call("step", ["state", "params", *inputs, "out"])
    output = {cell.name: run.cells[f"out.{cell.name}"] for cell in unit.output.cells}
    state = {cell.name: run.cells[f"state.{cell.name}"] for cell in unit.state.cells}
    return Graph(state | output, state)


class _Run:
    def __init__(self, unit: tree.Unit) -> None:
        self.unit, self.values = unit, Values()
        self.cells: ChainMap[str, Value] = ChainMap()
        self.frames, self.statements = count(), count()
        self.frame = ""  # what the cells of the running function start with
        self.places: dict[str, _Place] = {}  # what its caller passed it

    def call(self, name: str, arguments: list[Value | _Place]) -> Value | None:
        function, caller = self.unit.function(name), (self.frame, self.places)
        self.frame, self.places = f"{next(self.frames)}:", {}
        for named, argument in zip(function.arguments, arguments, strict=True):
            if isinstance(argument, Value):
                self.cells[self.frame + named.name] = argument
            else:
                self.places[named.name] = argument
        self.cells[self.frame + "has returned"] = self.values.false
        self.block(function.body)
        result = self.cells.get(self.frame + "return")
        self.frame, self.places = caller
        return result

    def block(self, statements: Iterable[tree.Statement]) -> None:
        for statement in statements:
            self.branch(self.cells[self.frame + "has returned"], lambda: None, partial(self.run, statement))

    def branch(self, test: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if test.operation == "constant":
            (then if test.detail else otherwise)()
            return
        before, sides = self.cells, []
        for side in (then, otherwise):
            self.cells = before.new_child()
            side()
            sides.append(self.cells)
        self.cells = before
        for cell in {**sides[0].maps[0], **sides[1].maps[0]}:
            # A cell that only one side has set is never read after the other.
            written = [side[cell] for side in sides if cell in side]
            before[cell] = self.values.choose(test, written[0], written[-1])

    def run(self, statement: tree.Statement) -> None:
        if len(self.values.known) > MAX_OPERATIONS or next(self.statements) > 10 * MAX_OPERATIONS:
            raise NoGraph(f"its step has over {MAX_OPERATIONS:,} operations")
        match statement:
            case tree.Assign(target, value):
                self.cells[self.cell(target)] = self.value(value)
            case tree.Fill(array, value):
                names = (f"{self.place(array)}[{at}]" for at in range(array.length))
                self.cells.update(dict.fromkeys(names, self.value(value)))
            case tree.Perform(function, arguments):
                self.call(function, list(map(self.argument, arguments)))
            case tree.If(condition, then, otherwise):
                self.branch(self.value(condition), partial(self.block, then), partial(self.block, otherwise))
            case tree.For():
                self.block(self.unrolled(statement))
            case tree.Return(value):
                if value:
                    self.cells[self.frame + "return"] = self.value(value)
                self.cells[self.frame + "has returned"] = self.values.true

    def unrolled(self, loop: tree.For) -> Iterator[tree.Statement]:
        for index in loop.values:
            self.cells[self.cell(loop.counter)] = self.values.constant(loop.counter.type, index)
            yield from loop.body

    def argument(self, node: tree.Argument) -> Value | _Place:
        return self.value(node) if isinstance(node, tree.Expression) else self.place(node)

    def place(self, node: tree.Reference | tree.WholeArray) -> _Place:
        match node:
            case tree.Table():
                return node
            case tree.ArrayField(_, owner, name):
                return f"{self.place(owner)}.{name}"
        whole = self.places.get(node.name, self.frame + node.name)
        return f"{whole}.{node.path}" if isinstance(node, tree.Reference) and node.path else whole

    def cell(self, node: tree.Variable | tree.Member | tree.Element) -> str:
        match node:
            case tree.Member(_, owner, name, None):
                return f"{self.place(owner)}.{name}"
            case tree.Member(_, owner, name, index) if index:
                field = owner.type.get(name)
                assert field and field.length
                return f"{self.place(owner)}.{name}[{self.index(index, field.length)}]"
            case tree.Element(_, array, indices):
                return f"{self.place(array)}[{self.index(indices[0], array.length)}]"
        assert isinstance(node, tree.Variable)
        return self.frame + node.name

    def index(self, node: tree.Expression, length: int) -> int:
        if (value := self.value(node)).operation != "constant":
            raise NoGraph("an index depends on the data")
        # It is proved to be in range, so one that is not lies in a branch that is never taken.
        return min(int(value.detail), length - 1)

    def value(self, node: tree.Expression) -> Value:
        values = self.values
        match node:
            case tree.Literal(kind, value) | tree.Constant(kind, _, value):
                return values.constant(kind, value)
            case tree.Element(kind, array, indices) if isinstance(table := self.place(array), tree.Table):
                return values.constant(
                    kind, table.values[tuple(map(self.index, indices, table.values.shape))]
                )
            case tree.Variable() | tree.Member() | tree.Element():
                return self.cells[self.cell(node)]
            case tree.Call(_, function, arguments):
                result = self.call(function, list(map(self.argument, arguments)))
                assert result
                return result
            case tree.Choice(_, condition, then, otherwise):
                return values.choose(*map(self.value, (condition, then, otherwise)))
            case tree.Intrinsic(_, "saturate"):
                raise NoGraph("it casts reals to integers")
            case tree.Operation(kind, name, operands) | tree.Intrinsic(kind, name, operands):
                return values.apply(kind, name, *map(self.value, operands))
