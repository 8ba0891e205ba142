"""Bounds on the instructions and the stack of a function, from every path through its Thumb machine code.

Only what changes the program counter or lowers the stack pointer is decoded. The encodings are those of
the Armv7-M Architecture Reference Manual, chapter A5.
"""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from mercygen.toolchain.cortex_m import Image


@dataclass(frozen=True)
class Bounds:
    instructions: int | None
    stack: int | None
    obstacle: str | None = None  # why one of them is missing


@dataclass(frozen=True)
class _Instruction:
    """What one instruction does if its condition holds."""

    goes_on: bool = True
    jump: int | None = None
    call: int | None = None
    pushes: int = 0  # bytes
    governs: int = 0  # how many instructions an IT makes conditional


class _Unknowable(Exception):
    """The instruction takes its destination, or the size of its frame, from a register."""


def bounds(image: Image, function: str) -> Bounds:
    """They include everything that the function calls."""
    return _Analysis(image).of(image.functions[function].start)


class _Analysis:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.known: dict[int, Bounds] = {}

    def of(self, entry: int) -> Bounds:
        if entry not in self.known:
            self.known[entry] = Bounds(None, None, f"{self.image.function_at(entry)} calls itself")
            try:
                self.known[entry] = self._measure(entry)
            except _Unknowable as error:
                self.known[entry] = Bounds(None, None, f"{self.image.function_at(entry)} {error}")
        return self.known[entry]

    def _measure(self, entry: int) -> Bounds:
        code, successors = self._flow(entry)
        calls = {address: self.of(each.call) for address, each in code.items() if each.call is not None}
        stacks = [callee.stack for callee in calls.values() if callee.stack is not None]
        stack = sum(each.pushes for each in code.values()) + max(stacks, default=0)
        if obstacle := next((callee.obstacle for callee in calls.values() if callee.obstacle), None):
            return Bounds(None, stack if len(stacks) == len(calls) else None, obstacle)
        longest: dict[int, int] = {}
        try:
            for address in TopologicalSorter(successors).static_order():
                inside = calls[address].instructions or 0 if address in calls else 0
                longest[address] = (
                    1 + inside + max((longest[each] for each in successors[address]), default=0)
                )
        except CycleError as cycle:
            return Bounds(None, stack, f"{self.image.function_at(cycle.args[1][0])} has a loop")
        return Bounds(longest[entry], stack)

    def _flow(self, entry: int) -> tuple[dict[int, _Instruction], dict[int, list[int]]]:
        """The instructions that can be reached, tail calls included, and which can follow each."""
        code: dict[int, _Instruction] = {}
        successors: dict[int, list[int]] = {}
        waiting = [(entry, 0)]
        while waiting:
            address, governed = waiting.pop()
            if address in code:
                continue
            if not 0 <= address - self.image.base < len(self.image.memory):
                raise _Unknowable("runs out of the program")
            first = self.image.halfword(address)
            wide = first >= 0xE800
            each = (
                _wide(first, self.image.halfword(address + 2), address + 4)
                if wide
                else _narrow(first, address + 4)
            )
            following = [] if each.jump is None else [(each.jump, 0)]
            if each.goes_on or governed:
                following.append((address + (4 if wide else 2), each.governs or max(governed - 1, 0)))
            code[address], successors[address] = each, [target for target, _ in following]
            waiting += following
        return code, successors


def _signed(value: int, bits: int) -> int:
    return value - ((value >> (bits - 1)) << bits)


def _narrow(code: int, pc: int) -> _Instruction:
    if (
        code & 0xFF00 in (0xDE00, 0xBE00) or code == 0x4770 or code & 0xFF00 == 0xBD00
    ):  # UDF, BKPT, BX LR, POP PC
        return _Instruction(goes_on=False)
    if code & 0xF000 == 0xD000 and code & 0x0F00 != 0x0F00:  # B<c>
        return _Instruction(jump=pc + 2 * _signed(code & 0xFF, 8))
    if code & 0xF800 == 0xE000:  # B
        return _Instruction(goes_on=False, jump=pc + 2 * _signed(code & 0x7FF, 11))
    if code & 0xF500 == 0xB100:  # CBZ, CBNZ
        return _Instruction(jump=pc + (code >> 3 & 0x40 | code >> 2 & 0x3E))
    if code & 0xFF00 == 0xBF00 and code & 0xF:  # IT: the lowest set bit ends the mask
        return _Instruction(governs=5 - (code & -code).bit_length())
    if code & 0xFE00 == 0xB400:  # PUSH
        return _Instruction(pushes=4 * (code & 0x1FF).bit_count())
    if code & 0xFF80 == 0xB080:  # SUB SP
        return _Instruction(pushes=4 * (code & 0x7F))
    if code & 0xFF00 == 0x4700 or code & 0xFD87 == 0x4487:  # BX, BLX, ADD PC, MOV PC
        raise _Unknowable("jumps through a register")
    if code & 0xFD87 == 0x4485:  # ADD SP, MOV SP
        raise _Unknowable("sets its stack from a register")
    return _Instruction()


def _wide(first: int, second: int, pc: int) -> _Instruction:
    if first & 0xF800 == 0xF000 and second & 0x8000:
        return _branch(first, second, pc)
    if (first == 0xE8BD and second & 0x8000) or (first, second >> 8) == (0xF85D, 0xFB):  # POP PC
        return _Instruction(goes_on=False)
    if (
        (first & 0xFFF0 == 0xE8D0 and second & 0xFFE0 == 0xF000)  # TBB, TBH
        or (first & 0xFF70 == 0xF850 and second >> 12 == 15)  # LDR PC
        or (first & 0xFFD0 in (0xE890, 0xE910) and second & 0x8000)  # LDM with PC
    ):
        raise _Unknowable("jumps through a register")
    if first == 0xE92D:  # PUSH
        return _Instruction(pushes=4 * second.bit_count())
    if first & 0xFFBF == 0xED2D or first == 0xE96D:  # VPUSH, STRD with write-back
        return _Instruction(pushes=4 * (second & 0xFF))
    if first == 0xF84D and second & 0x0F00 == 0x0D00:  # STR with write-back
        return _Instruction(pushes=second & 0xFF)
    if second & 0x8F00 == 0x0D00 and (
        first & 0xF800 == 0xF000 or first & 0xFE00 == 0xEA00
    ):  # arithmetic into SP
        immediate = (first & 0x400) << 1 | second >> 4 & 0x700 | second & 0xFF
        if first & 0xFBFF == 0xF2AD:  # SUBW
            return _Instruction(pushes=immediate)
        if first & 0xFBEF == 0xF1AD:  # SUB, whose constant is a rotated byte
            return _Instruction(
                pushes=immediate
                if immediate < 0x100
                else (0x80 | immediate & 0x7F) << (32 - (immediate >> 7))
            )
        if first & 0xFBEF != 0xF10D and first & 0xFBFF != 0xF20D:  # not ADD or ADDW
            raise _Unknowable("sets its stack from a register")
    return _Instruction()


def _branch(first: int, second: int, pc: int) -> _Instruction:
    sign, j1, j2, low = first >> 10 & 1, second >> 13 & 1, second >> 11 & 1, second & 0x7FF
    if second & 0x1000:  # B, BL
        offset = sign << 23 | (j1 ^ sign ^ 1) << 22 | (j2 ^ sign ^ 1) << 21 | (first & 0x3FF) << 11 | low
        target = pc + 2 * _signed(offset, 24)
        return _Instruction(call=target) if second & 0x4000 else _Instruction(goes_on=False, jump=target)
    if first & 0x380 != 0x380:  # B<c>
        return _Instruction(
            jump=pc + 2 * _signed(sign << 19 | j2 << 18 | j1 << 17 | (first & 0x3F) << 11 | low, 20)
        )
    return _Instruction()  # hints and barriers
