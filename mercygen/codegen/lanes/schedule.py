"""An order for a graph's operations that keeps a processor busy.

In the model's own order, each operation waits for the one before it, and those that could run lie
too far ahead for the processor to see. Compilers for x86 leave that order alone.
"""

from collections.abc import Sequence

from mercygen.codegen.lanes.graph import Value

# In cycles, roughly, on the desktop processors of the last ten years.
_LATENCY = {"+": 3, "-": 3, "*": 3, "/": 11, "sqrt": 15}
DIVIDER_TIME = {"/": 3, "sqrt": 5}
_STARTS_PER_CYCLE = 4
_LOOK_AHEAD = 128  # operations; any further, and too many values would wait in memory

_MAX_INTERLEAVED = 800  # operations; more overflow the processor's cache of decoded instructions


def groups_for(operations: Sequence[Value], choices: Sequence[int]) -> int:
    """How many vectors to work on at once, so that each hides the latency of the others."""
    return max((groups for groups in choices if groups * len(operations) <= _MAX_INTERLEAVED), default=1)


def interleaved(operations: Sequence[Value], groups: int) -> list[tuple[Value, int]]:
    """Each operation for each group, in the order in which a simple processor would start them."""
    waiting = [(value, group) for value in operations for group in range(groups)]
    ready_at = dict.fromkeys(waiting, float("inf"))
    order, cycle, divider_free_at = [], 0, 0
    while waiting:
        room = _STARTS_PER_CYCLE
        for value, group in waiting[:_LOOK_AHEAD]:
            divider_time = DIVIDER_TIME.get(value.operation, 0)
            has_unit = room and (not divider_time or divider_free_at <= cycle)
            if has_unit and all(ready_at.get((each, group), 0) <= cycle for each in value.operands):
                room -= 1
                divider_free_at = max(divider_free_at, cycle + divider_time)
                ready_at[value, group] = cycle + _LATENCY.get(value.operation, 1)
                waiting.remove((value, group))
                order.append((value, group))
        cycle += 1
    return order
