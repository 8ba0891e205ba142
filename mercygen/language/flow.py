"""What is certain at one point of a function, on every path that leads there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

from mercygen.language.bounds import Interval
from mercygen.language.tree import Expression, Function

Place = tuple[str, str]  # a name inside a function and, if it is a struct's, one of its fields
Elements = dict[Place, int]  # bit n stands for element n, and bit 0 for a scalar


def every(length: int | None) -> int:
    """The mask of a whole array, or of a scalar."""
    return (1 << (length or 1)) - 1


@dataclass(frozen=True)
class Access:
    """The elements of one place that a read or a write may touch."""

    place: Place
    mask: int = 1
    is_certain: bool = True  # whether it touches every one of them, once its loops have ended
    loops: tuple[tuple[str, range], ...] = ()  # those whose counters decide the index, outermost first
    index: Expression | None = None


@dataclass
class Facts:
    assigned: Elements = field(default_factory=dict)
    under_way: set[Access] = field(default_factory=set)  # writes that set another element in each round
    bounds: dict[str, Interval] = field(default_factory=dict)

    def copy(self) -> Facts:
        return Facts(dict(self.assigned), set(self.under_way), dict(self.bounds))

    def unset(self, access: Access) -> int:
        """The elements that a read may find without a value."""
        return 0 if access in self.under_way else access.mask & ~self.assigned.get(access.place, 0)

    def write(self, access: Access) -> None:
        if access.loops:
            self.under_way.add(access)
        elif access.is_certain:
            self.assigned[access.place] = self.assigned.get(access.place, 0) | access.mask

    def end_loop(self, counter: str, remade: set[str]) -> None:
        """Only now has every round set its element, unless a round made the whole struct anew."""
        self.under_way = {access for access in self.under_way if access.place[0] not in remade}
        for access in [each for each in self.under_way if each.loops[0][0] == counter]:
            self.under_way.remove(access)
            self.write(Access(access.place, access.mask))

    def forget(self, name: str) -> None:
        self.assigned = {place: mask for place, mask in self.assigned.items() if place[0] != name}
        self.under_way = {access for access in self.under_way if access.place[0] != name}


def merged(paths: Sequence[Facts]) -> Facts:
    """What holds where these paths meet."""
    first = paths[0]
    return Facts(
        {place: reduce(and_, (path.assigned.get(place, 0) for path in paths)) for place in first.assigned},
        set.intersection(*(path.under_way for path in paths)),
        {
            name: reduce(Interval.joined, (path.bounds[name] for path in paths))
            for name in first.bounds
            if all(name in path.bounds for path in paths)
        },
    )


@dataclass(frozen=True)
class Summary:
    """A translated function, and what a call of it means for the caller."""

    function: Function
    assigns: Elements  # what it sets on every path
    needs: Elements  # what it may read before it sets it
    result: Interval | None  # of an integer that it returns
