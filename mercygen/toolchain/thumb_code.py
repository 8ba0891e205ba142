"""The instructions of a Thumb function, as capstone decodes them, and the loops that they form."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import capstone
from capstone import arm

from mercygen.toolchain.cortex_m import Image

_STOPS = ("udf", "trap", "bkpt")
_SET_FLAGS = ("cmp", "cmn", "tst", "teq", "vmrs", "fmstat", "msr")
_LONGEST_IT_BLOCK = 2 + 4 * 4  # bytes


class Unknowable(Exception):
    """The code does something that cannot be followed. The message goes on from the function's name."""


@dataclass(frozen=True)
class Operand:
    register: str | None = None  # or the base of an address
    number: int = 0  # an immediate, or the displacement of an address
    index: str | None = None
    shift: int | None = 0  # to the left; None for any other kind
    is_address: bool = False


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    name: str  # without condition, width or s
    text: str  # of the operands
    operands: tuple[Operand, ...]
    writes: frozenset[str]  # registers
    sets_flags: bool
    condition: str | None  # such as "ne"
    jump: int | None
    call: int | None
    returns: bool

    @property
    def following(self) -> list[int]:
        goes_on = self.condition or not (self.returns or self.jump is not None or self.name in _STOPS)
        return [*([] if self.jump is None else [self.jump]), *([self.address + self.size] if goes_on else [])]


def repeat(header: int) -> int:
    """The point at which a loop starts again. It is no address, since those of instructions are even."""
    return header + 1


class Function:
    """All that can be reached from an entry without a call, so tail calls too.

    In `order`, a point comes after all that lead to it. The `repeat` of a loop comes after its body and
    before its exits, so that working in this order finishes each loop before what follows it.
    """

    def __init__(self, image: Image, entry: int) -> None:
        self.code: dict[int, Instruction] = {}
        self.back_edges: set[tuple[int, int]] = set()
        self.leaves: dict[int, set[int]] = defaultdict(set)  # the headers of the loops that a branch can end
        self._explore(image, entry)
        self.sources: dict[int, set[int]] = defaultdict(set, {entry: set()})
        for address, instruction in self.code.items():
            for target in instruction.following:
                self.sources[self.point(address, target)].add(address)
        try:
            points = list(TopologicalSorter(self._with_exits_last()).static_order())
        except CycleError:  # a loop has two entries, so its rounds cannot be counted
            self.leaves.clear()
            points = list(TopologicalSorter(self.sources).static_order())
        self.order = {point: rank for rank, point in enumerate(points)}

    def point(self, source: int, target: int) -> int:
        return repeat(target) if (source, target) in self.back_edges else target

    def _explore(self, image: Image, entry: int) -> None:
        """Depth first, so that a branch to an instruction on the path closes a loop."""
        decoded: dict[int, Instruction] = {}
        path: dict[int, Iterator[int]] = {-1: iter([entry])}
        while path:
            source = next(reversed(path))
            target = next(path[source], None)
            if target is None:
                path.popitem()
            elif target in path:
                self.back_edges.add((source, target))
            elif target not in self.code:
                if target not in decoded:
                    decoded |= {each.address: each for each in _decode(image, target)}
                self.code[target] = decoded[target]
                path[target] = iter(decoded[target].following)

    def _with_exits_last(self) -> dict[int, set[int]]:
        after = defaultdict(set, {point: set(sources) for point, sources in self.sources.items()})
        for header in {target for _, target in self.back_edges}:
            body, waiting = {header}, list(self.sources[repeat(header)])
            while waiting:
                if (address := waiting.pop()) not in body:
                    body.add(address)
                    waiting += [*self.sources[address], *self.sources.get(repeat(address), ())]
            for address in body:
                outside = [each for each in self.code[address].following if each not in body]
                if outside or self.code[address].returns:
                    self.leaves[address].add(header)
                for target in outside:
                    after[self.point(address, target)].add(repeat(header))
        return after


def _decode(image: Image, address: int) -> list[Instruction]:
    """The instruction here and, after an IT, those that it makes conditional."""
    start = address - image.base
    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_V8)
    decoder.detail = True
    window = image.memory[start : start + _LONGEST_IT_BLOCK] if start >= 0 else b""
    found = list(decoder.disasm(window, address, 1))
    if not found:
        raise Unknowable("runs into something that is no instruction")
    if found[0].id == arm.ARM_INS_IT:
        found = list(decoder.disasm(window, address, len(found[0].mnemonic)))
    return [_as_jump_if_far(image, each) for each in map(_instruction, found)]


def _as_jump_if_far(image: Image, instruction: Instruction) -> Instruction:
    """On a Cortex-M0, only a call reaches across a large function."""
    target = instruction.call
    if target is None or not any(
        instruction.address in span and target in span[1:] for span in image.functions.values()
    ):
        return instruction
    return replace(instruction, name="b", jump=target, call=None)


def _instruction(decoded: Any) -> Instruction:
    name, operands = decoded.insn_name(), tuple(_operand(decoded, each) for each in decoded.operands)
    name = {"adds": "add", "subs": "sub", "movs": "mov"}.get(name, name)
    mnemonic = decoded.mnemonic.partition(".")[0]
    is_conditional = name != "it" and decoded.cc not in (arm.ARM_CC_AL, arm.ARM_CC_INVALID)
    writes = frozenset(map(decoded.reg_name, decoded.regs_access()[1]))
    target = operands[-1].number if operands and not operands[-1].register else None
    loads_pc = name.startswith(("pop", "ld")) and any(
        each.register == "pc" and not each.is_address for each in operands
    )
    returns = (name, decoded.op_str) in (("bx", "lr"), ("mov", "pc, lr")) or (
        loads_pc and (name == "pop" or any(each.register == "sp" for each in operands))
    )
    to_pc = bool(operands) and operands[0] == Operand("pc")
    if not returns and (name in ("bx", "blx", "tbb", "tbh") or loads_pc or to_pc):
        raise Unknowable("jumps through a register")
    return Instruction(
        decoded.address,
        decoded.size,
        name,
        decoded.op_str,
        operands,
        writes,
        mnemonic.startswith(f"{name}s") or name in _SET_FLAGS,
        name if name in ("cbz", "cbnz") else mnemonic[-2:] if is_conditional else None,
        target if name in ("b", "cbz", "cbnz") else None,
        target if name == "bl" else None,
        returns,
    )


def _operand(decoded: Any, operand: Any) -> Operand:
    shift = operand.shift.value if operand.shift.type in (arm.ARM_SFT_INVALID, arm.ARM_SFT_LSL) else None
    match operand.type:
        case arm.ARM_OP_REG:
            return Operand(decoded.reg_name(operand.reg), shift=shift)
        case arm.ARM_OP_MEM:
            base, index = decoded.reg_name(operand.mem.base), decoded.reg_name(operand.mem.index)
            return Operand(base, operand.mem.disp, index, shift, is_address=True)
        case arm.ARM_OP_IMM:
            return Operand(number=operand.imm)
    return Operand(shift=None)
