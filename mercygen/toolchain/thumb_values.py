"""What is known of the registers, the flags and the stack, whatever data a function is given.

That is enough to count the rounds of a loop of constant length, whether the compiler counts up, counts
down or compares pointers. An instruction that is not modelled here makes its results unknown.
"""

import itertools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from mercygen.toolchain.cortex_m import Image
from mercygen.toolchain.thumb_code import Instruction, Operand

# An unknown number, by its serial, plus a known one. A negative serial may be an address in the stack.
Value = tuple[int, int]
ZERO, STACK = 0, 1  # the serials of 0, and of the stack pointer at the start
REGISTERS = (*(f"r{number}" for number in range(9)), "sb", "sl", "fp", "ip", "sp", "lr")
CALLEE_SAVED = REGISTERS[4:12]

_WORD = 1 << 32
_serials = itertools.count(STACK + 1)
_ON_CONSTANTS: dict[str, Callable[[int, int], int]] = {
    **{"and": operator.and_, "orr": operator.or_, "eor": operator.xor, "mul": operator.mul},
    "bic": lambda a, b: a & ~b,
    "lsl": lambda a, b: a << (b & 0xFF),
    "lsr": lambda a, b: a >> (b & 0xFF),
    "movt": lambda a, b: a & 0xFFFF | b << 16,
    "mvn": lambda _, b: ~b,
    "uxtb": lambda _, b: b & 0xFF,
    "uxth": lambda _, b: b & 0xFFFF,
}
_SINGLE = {"ldr": 4, "ldrh": 2, "ldrb": 1, "ldrsh": 2, "ldrsb": 1, "str": 4, "strh": 2, "strb": 1}
_ADDRESSED = (*_SINGLE, "ldrd", "strd", "vldr", "vstr")
_UPWARDS = ("pop", "vpop", "ldm", "stm", "vldmia", "vstmia")
_DOWNWARDS = ("push", "vpush", "ldmdb", "stmdb", "vldmdb", "vstmdb")
_WRITES_TWO = ("vmov", "umull", "smull", "umlal", "smlal", "umaal")
_WRITES_NONE = ("b", "bx", "cbz", "cbnz", "it", "tst", "teq")
# From the flags N, Z, C and V.
_CONDITIONS: dict[str, Callable[[bool, bool, bool, bool], bool]] = {
    "hs": lambda n, z, c, v: c,
    "mi": lambda n, z, c, v: n,
    "vs": lambda n, z, c, v: v,
    "hi": lambda n, z, c, v: c and not z,
    "ge": lambda n, z, c, v: n == v,
    "gt": lambda n, z, c, v: n == v and not z,
}
_OPPOSITES = {"ne": "eq", "lo": "hs", "pl": "mi", "vc": "vs", "ls": "hi", "lt": "ge", "le": "gt"}


def unknown(*sources: Value) -> Value:
    """A new value, computed from these."""
    serial = next(_serials)
    return (-serial if any(base == STACK or base < 0 for base, _ in sources) else serial), 0


def signed(number: int) -> int:
    return (number + _WORD // 2) % _WORD - _WORD // 2


def _moved(value: Value, by: int) -> Value:
    return value[0], (value[1] + by) % _WORD


def _sum(first: Value, second: Value) -> Value:
    if ZERO in (first[0], second[0]):
        return first[0] + second[0], (first[1] + second[1]) % _WORD
    return unknown(first, second)


def _difference(first: Value, second: Value) -> Value:
    if second[0] in (ZERO, first[0]):
        return first[0] - second[0], (first[1] - second[1]) % _WORD
    return unknown(first, second)


def _joined(first: Value | None, second: Value | None) -> Value:
    return first if first and first == second else unknown(*filter(None, (first, second)))


@dataclass
class Machine:
    image: Image
    registers: dict[str, Value]
    is_callee: bool  # whether its arguments may point into a caller's stack
    slots: dict[int, Value] = field(default_factory=dict)  # words of the stack, by offset
    zero: bool | None = None
    flags: tuple[bool, bool, bool, bool] | None = None
    changed_caller: bool = False  # whether it may have written to a caller's stack

    @classmethod
    def at_entry(cls, image: Image, is_callee: bool) -> Self:
        sources = [(STACK, 0)] if is_callee else []
        return cls(image, {name: unknown(*sources) for name in REGISTERS} | {"sp": (STACK, 0)}, is_callee)

    def copy(self) -> "Machine":
        registers, slots = dict(self.registers), dict(self.slots)
        return Machine(
            self.image, registers, self.is_callee, slots, self.zero, self.flags, self.changed_caller
        )

    def join(self, other: "Machine") -> None:
        """Keep what holds in both."""
        if self.registers != other.registers:
            self.registers = {
                name: _joined(self.registers[name], other.registers[name]) for name in REGISTERS
            }
        if self.slots != other.slots:
            offsets = self.slots.keys() | other.slots.keys()
            self.slots = {at: _joined(self.slots.get(at), other.slots.get(at)) for at in offsets}
        if (self.zero, self.flags) != (other.zero, other.flags):
            self.zero = self.flags = None
        self.changed_caller |= other.changed_caller

    def forget(self, registers: Iterable[str]) -> None:
        """These registers, and the flags."""
        self.registers |= {name: unknown(self.registers[name]) for name in registers}
        self.zero = self.flags = None

    def forget_slots(self) -> None:
        self.slots = {at: unknown(value) for at, value in self.slots.items()}

    def holds(self, instruction: Instruction) -> bool | None:
        """Whether the instruction's condition is met, or None if that depends on the data."""
        condition = instruction.condition
        if condition is None:
            return True
        if condition in ("cbz", "cbnz"):
            base, offset = self._read(instruction.operands[0])
            return (offset == 0) == (condition == "cbz") if base == ZERO else None
        plain = _OPPOSITES.get(condition, condition)
        met = self.zero if plain == "eq" else _CONDITIONS[plain](*self.flags) if self.flags else None
        return None if met is None else met == (plain == condition)

    def execute(self, instruction: Instruction) -> None:
        name, operands = instruction.name, instruction.operands
        if instruction.sets_flags:
            self.zero = self.flags = None
        if name in _ADDRESSED:
            self._transfer_at_address(instruction)
        elif name in _UPWARDS or name in _DOWNWARDS:
            self._transfer_list(instruction)
        elif name in ("cmp", "cmn"):
            first, second = map(self._read, operands)
            self._arithmetic("sub" if name == "cmp" else "add", first, second, sets_flags=True)
        elif name not in _WRITES_NONE:
            result = self._result(instruction)
            if result is None:
                self._unmodelled(instruction)
            else:
                self.registers[str(operands[0].register)] = result

    def _read(self, operand: Operand) -> Value:
        if operand.register is None:
            return (ZERO, operand.number % _WORD) if operand.shift == 0 else unknown()
        return self._shifted(operand.register, operand.shift)

    def _shifted(self, register: str, shift: int | None) -> Value:
        value = self.registers.get(register) or unknown()
        if shift == 0:
            return value
        return (ZERO, (value[1] << shift) % _WORD) if shift and value[0] == ZERO else unknown(value)

    def _result(self, instruction: Instruction) -> Value | None:
        name, operands = instruction.name, instruction.operands
        if name in ("mov", "movw"):
            return self._read(operands[1])
        if name in ("add", "addw", "sub", "subw", "rsb"):
            first, second = map(self._read, operands[-2:])
            return self._arithmetic(name.removesuffix("w"), first, second, instruction.sets_flags)
        if name in _ON_CONSTANTS and len(operands) > 1:
            first, second = map(self._read, operands[-2:])
            if second[0] == ZERO and (first[0] == ZERO or name in ("mvn", "uxtb", "uxth")):
                return ZERO, _ON_CONSTANTS[name](first[1], second[1]) % _WORD
        return None

    def _arithmetic(self, name: str, first: Value, second: Value, sets_flags: bool) -> Value:
        if name == "rsb":
            first, second = second, first
        result = _sum(first, second) if name == "add" else _difference(first, second)
        if sets_flags and result[0] == ZERO:
            self.zero = result[1] == 0
            if first[0] == second[0] == ZERO:
                sign = 1 if name == "add" else -1
                carry = first[1] + second[1] >= _WORD if name == "add" else first[1] >= second[1]
                overflow = signed(first[1]) + sign * signed(second[1]) != signed(result[1])
                self.flags = signed(result[1]) < 0, self.zero, carry, overflow
        return result

    def _unmodelled(self, instruction: Instruction) -> None:
        named = [each.register for each in instruction.operands]
        sources = [self.registers[name] for name in named if name in self.registers]
        if any(each.is_address for each in instruction.operands):
            self._store(unknown(*sources), 4, unknown())
        results = {*instruction.writes, *named[: 2 if instruction.name in _WRITES_TWO else 1]}
        if instruction.name == "vmov" and named[0] not in self.registers:
            return
        self.registers |= {name: unknown(*sources) for name in REGISTERS if name in results}

    def _transfer_at_address(self, instruction: Instruction) -> None:
        at = next(index for index, each in enumerate(instruction.operands) if each.is_address)
        place, later = instruction.operands[at], instruction.operands[at + 1 :]
        base = str(place.register)
        start = (ZERO, instruction.address + 4 & ~3) if base == "pc" else self.registers[base]
        offset = self._shifted(place.index, place.shift) if place.index else (ZERO, place.number % _WORD)
        end = _sum(start, self._read(later[0]) if later else offset)
        is_post_indexed = "], " in instruction.text
        self._transfer(instruction, instruction.operands[:at], start if is_post_indexed else end)
        if is_post_indexed or instruction.text.endswith("!"):
            self.registers[base] = end

    def _transfer_list(self, instruction: Instruction) -> None:
        on_stack = instruction.name.endswith(("push", "pop"))
        base, *listed = (Operand("sp"), *instruction.operands) if on_stack else instruction.operands
        size, start = sum(map(_size, listed)), self._read(base)
        end = _moved(start, size if instruction.name in _UPWARDS else -size)
        self._transfer(instruction, listed, start if instruction.name in _UPWARDS else end)
        if on_stack or "!" in instruction.text:
            self.registers[str(base.register)] = end

    def _transfer(self, instruction: Instruction, listed: Iterable[Operand], address: Value) -> None:
        for operand in listed:
            size = _SINGLE.get(instruction.name) or _size(operand)
            if "st" in instruction.name or "push" in instruction.name:
                self._store(address, size, self._read(operand))
            elif operand.register in self.registers:
                self.registers[operand.register] = self._load(address) if size == 4 else unknown()
            address = _moved(address, size)

    def _load(self, address: Value) -> Value:
        base, offset = address
        if base == STACK:
            is_argument = self.is_callee and signed(offset) >= 0
            return self.slots.get(signed(offset)) or (unknown(address) if is_argument else unknown())
        word = self.image.constant(offset) if base == ZERO else None
        return unknown() if word is None else (ZERO, word)

    def _store(self, address: Value, size: int, value: Value) -> None:
        base, offset = address[0], signed(address[1])
        self.changed_caller |= base < 0 or (base == STACK and offset >= 0)
        if base < 0:
            self.forget_slots()
        elif base == STACK:
            for word in range(offset // 4 * 4, offset + size, 4):
                self.slots.pop(word, None)
            if size == 4 and offset % 4 == 0:
                self.slots[offset] = value


def _size(operand: Operand) -> int:
    return 8 if str(operand.register).startswith("d") else 4
