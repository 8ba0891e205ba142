"""Bounds on the instructions and the stack of a function, from every path through its Thumb machine code.

Paths are followed together, and join where they meet. A loop is followed round by round, for as long as
a branch that can end it depends on constants alone.
"""

import heapq
from dataclasses import dataclass

from mercygen.toolchain.cortex_m import Image
from mercygen.toolchain.thumb_code import Function, Instruction, Unknowable, repeat
from mercygen.toolchain.thumb_values import CALLEE_SAVED, REGISTERS, STACK, Machine, signed

MAX_FOLLOWED = 3_000_000  # instructions


@dataclass(frozen=True)
class Bounds:
    instructions: int | None
    stack: int | None
    obstacle: str | None = None  # why one of them is missing


class _NoBounds(Exception):
    """Neither bound can be had."""


@dataclass
class _Paths:
    """All the paths that have come to one point."""

    machine: Machine
    longest: int = 0

    def copy(self) -> "_Paths":
        return _Paths(self.machine.copy(), self.longest)

    def join(self, other: "_Paths | None") -> "_Paths":
        if other:
            self.machine.join(other.machine)
            self.longest = max(self.longest, other.longest)
        return self


def bounds(image: Image, function: str) -> Bounds:
    """They include everything that the function calls."""
    try:
        call = _Call(_Program(image), image.functions[function].start, Machine.at_entry(image, False), ())
    except _NoBounds as error:
        return Bounds(None, None, str(error))
    if call.obstacle or not call.returned:
        return Bounds(None, -call.lowest, call.obstacle or f"{function} never returns")
    return Bounds(call.returned.longest, -call.lowest)


class _Program:
    def __init__(self, image: Image) -> None:
        self.image, self.followed = image, 0
        self.functions: dict[int, Function] = {}
        self.with_any_arguments: dict[int, _Call] = {}


class _Call:
    """One call of a function, followed to its end."""

    def __init__(self, program: _Program, entry: int, machine: Machine, callers: tuple[int, ...]) -> None:
        self.program, self.callers = program, (*callers, entry)
        self.returned: _Paths | None = None
        self.obstacle: str | None = None
        self.lowest = signed(machine.registers["sp"][1])
        self.waiting: dict[int, _Paths] = {}
        self.queue: list[tuple[int, int]] = []
        self.counted: set[int] = set()  # loops that met an exit with a known outcome in this round
        self.uncounted: set[int] = set()
        try:
            if entry in callers:
                raise Unknowable("calls itself")
            if entry not in program.functions:
                program.functions[entry] = Function(program.image, entry)
            self.function = program.functions[entry]
            self._wait(entry, _Paths(machine))
            while self.queue:
                point = heapq.heappop(self.queue)[1]
                self._follow(point, self.waiting.pop(point))
        except Unknowable as error:
            raise _NoBounds(f"{program.image.function_at(entry)} {error}") from None

    def _wait(self, point: int, paths: _Paths) -> None:
        if point not in self.waiting:
            heapq.heappush(self.queue, (self.function.order[point], point))
        self.waiting[point] = paths.join(self.waiting.get(point))

    def _follow(self, point: int, paths: _Paths) -> None:
        if point not in self.function.code:
            return self._repeat(point - repeat(0), paths)
        self.program.followed += 1
        if self.program.followed > MAX_FOLLOWED:
            raise Unknowable(f"runs on for over {MAX_FOLLOWED:,} instructions")
        instruction = self.function.code[point]
        holds = paths.machine.holds(instruction)
        paths.longest += 1  # also where its condition fails
        if instruction.condition and holds is not None:
            self.counted |= self.function.leaves.get(point, set())
        if not holds:
            self._wait(self.function.point(point, point + instruction.size), paths.copy())
        if holds is not False:
            self._execute(instruction, paths)

    def _repeat(self, header: int, paths: _Paths) -> None:
        if header in self.counted and header not in self.uncounted:
            self.counted.remove(header)
            self._wait(header, paths)
        elif header not in self.uncounted:
            # One more round, in which nothing is known, still shows how deep the stack gets.
            self.uncounted.add(header)
            name = self.program.image.function_at(header)
            self.obstacle = self.obstacle or f"{name} has a loop of unknown length"
            paths.machine.forget(set(REGISTERS) - {"sp"})
            paths.machine.forget_slots()
            self._wait(header, paths)

    def _execute(self, instruction: Instruction, paths: _Paths) -> None:
        if instruction.call is None:
            paths.machine.execute(instruction)
        elif not self._call(instruction.call, paths):
            return
        base, offset = paths.machine.registers["sp"]
        if base != STACK:
            raise Unknowable("sets its stack from a register")
        self.lowest = min(self.lowest, signed(offset))
        if instruction.returns:
            self.returned = paths.join(self.returned)
        elif instruction.following:
            self._wait(self.function.point(instruction.address, instruction.following[0]), paths)

    def _call(self, entry: int, paths: _Paths) -> bool:
        """Whether it can return."""
        program, machine = self.program, paths.machine
        if entry not in program.with_any_arguments:
            anything = Machine.at_entry(program.image, True)
            program.with_any_arguments[entry] = _Call(program, entry, anything, self.callers)
        call = program.with_any_arguments[entry]
        if call.obstacle or (call.returned and call.returned.machine.changed_caller):
            call = _Call(program, entry, machine.copy(), self.callers)  # such as memset, with these arguments
            self.lowest = min(self.lowest, call.lowest)
            if call.returned:
                paths.machine = call.returned.machine
                paths.machine.registers |= {name: machine.registers[name] for name in CALLEE_SAVED}
        else:
            self.lowest = min(self.lowest, signed(machine.registers["sp"][1]) + call.lowest)
            machine.forget(set(REGISTERS) - {*CALLEE_SAVED, "sp"})
        self.obstacle = self.obstacle or call.obstacle
        paths.longest += call.returned.longest if call.returned else 0
        return call.returned is not None
