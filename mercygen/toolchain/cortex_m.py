"""Run a bare-metal program on an emulated Cortex-M, and count the instructions of one of its functions."""

import ctypes
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mercygen.errors import ToolError

CORES = ("cortex-m0", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33")
MAX_IMAGE_BYTES = 64 << 20

_PAGE = 0x1000
_STACK, _STACK_BYTES = 0x3000_0000, 1 << 20
_INPUT, _OUTPUT, _RETURN = 0x6000_0000, 0x8000_0000, 0x1000
# The meter's slots. The image's halfwords follow them.
_ENTRY, _CALLER, _CALLER_END, _BASE, _END, _RUNNING, _MOST, _CODE = range(8)


class Fault(Exception):
    """The emulated program crashed or hung."""


@dataclass(frozen=True)
class Image:
    """A linked program, as it lies in memory."""

    base: int
    memory: bytes
    functions: dict[str, range]  # their addresses
    flash: int  # bytes of code, constants and initial values
    ram: int  # bytes of static variables

    def halfword(self, address: int) -> int:
        return int.from_bytes(self.memory[address - self.base : address - self.base + 2], "little")

    def function_at(self, address: int) -> str:
        return next((name for name, span in self.functions.items() if address in span), hex(address))


def read_image(path: Path) -> Image:
    from elftools.common.exceptions import ELFError
    from elftools.elf.constants import SH_FLAGS
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
        except ELFError:
            raise ToolError("The compiler did not give an ELF file.") from None
        symbols = elf.get_section_by_name(".symtab")
        if elf["e_machine"] != "EM_ARM" or not isinstance(symbols, SymbolTableSection):
            raise ToolError("The emulator needs a program for 32-bit Arm that still has its symbols.")
        if not elf["e_entry"] & 1:
            raise ToolError("A Cortex-M runs only Thumb code. Give the compiler a flag like -mcpu=cortex-m4.")
        sections = [each for each in elf.iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        base = min(each["sh_addr"] for each in sections) // _PAGE * _PAGE
        size = max(each["sh_addr"] + each["sh_size"] for each in sections) - base
        if size > MAX_IMAGE_BYTES:
            raise ToolError("The program spans over 64 MiB. Link it without a board's linker script.")
        memory = bytearray(_whole_pages(size))
        for each in sections:
            memory[each["sh_addr"] - base : each["sh_addr"] - base + each["sh_size"]] = each.data()
        return Image(
            base,
            bytes(memory),
            {
                # The lowest bit of an address only marks Thumb code.
                each.name: range(each["st_value"] & ~1, (each["st_value"] & ~1) + each["st_size"])
                for each in symbols.iter_symbols()
                if each["st_info"]["type"] == "STT_FUNC"
            },
            # Tables for unwinding C++ exceptions are no part of a C program.
            sum(
                each["sh_size"] for each in sections if each["sh_type"] not in ("SHT_NOBITS", "SHT_ARM_EXIDX")
            ),
            sum(each["sh_size"] for each in sections if each["sh_flags"] & SH_FLAGS.SHF_WRITE),
        )


def run(
    image: Image, core: str, caller: str, metered: str, data: bytes, count: int, size: int, seconds: int
) -> tuple[bytes, int]:
    """Call `caller(data, count, result)`.

    Gives the `size` bytes of the result, and the most instructions that one call of `metered` took.
    """
    unicorn, arm = import_module("unicorn"), import_module("unicorn.arm_const")  # they have no usable types

    # With UC_MODE_MCLASS, unicorn would ignore the model.
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    machine.ctl_set_cpu_model(getattr(arm, f"UC_CPU_ARM_{core.upper().replace('-', '_')}"))
    for address, length in (
        (image.base, len(image.memory)),
        (_STACK, _STACK_BYTES),
        (_INPUT, len(data)),
        (_OUTPUT, size),
        (_RETURN, _PAGE),
    ):
        machine.mem_map(address, _whole_pages(length))
    machine.mem_write(image.base, image.memory)
    machine.mem_write(_INPUT, data)
    for register, value in (
        (arm.UC_ARM_REG_R0, _INPUT),
        (arm.UC_ARM_REG_R1, count),
        (arm.UC_ARM_REG_R2, _OUTPUT),
        (arm.UC_ARM_REG_SP, _STACK + _STACK_BYTES),
        (arm.UC_ARM_REG_LR, _RETURN | 1),
    ):
        machine.reg_write(register, value)

    outer = image.functions[caller]
    entry = image.functions.get(metered, range(0)).start
    slots = [entry, outer.start, outer.stop, image.base, image.base + len(image.memory), 0, 0]
    meter = np.concatenate([slots, np.frombuffer(image.memory, "<u2")], dtype=np.int64)
    _attach(machine, meter)
    try:
        machine.emu_start(outer.start | 1, _RETURN, timeout=seconds * unicorn.UC_SECOND_SCALE)
    except unicorn.UcError as error:
        where = image.function_at(machine.reg_read(arm.UC_ARM_REG_PC))
        raise Fault(f"The {core} stopped in {where}: {error}.") from None
    if machine.reg_read(arm.UC_ARM_REG_PC) != _RETURN:
        raise Fault(f"The code did not finish in {seconds} s.")
    return bytes(machine.mem_read(_OUTPUT, size)), int(meter[_MOST])


def _whole_pages(size: int) -> int:
    return (size // _PAGE + 1) * _PAGE


def _attach(machine: Any, meter: np.typing.NDArray[np.int64]) -> None:
    """Through unicorn's C interface: a hook in Python would take minutes with software floats."""
    from unicorn import UC_HOOK_BLOCK
    from unicorn.unicorn_py3.unicorn import uclib

    everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
    hook, data = ctypes.c_void_p(_compiled_hook().address), ctypes.c_void_p(meter.ctypes.data)
    if uclib.uc_hook_add(
        machine._uch, ctypes.byref(ctypes.c_size_t()), UC_HOOK_BLOCK, hook, data, *everywhere
    ):
        raise ToolError("unicorn refused the hook that counts instructions.")


@cache
def _compiled_hook() -> Any:
    import numba

    return numba.cfunc("void(voidptr, int64, uint32, CPointer(int64))")(_count_block)


def _count_block(_: object, address: int, size: int, meter: list[int]) -> None:
    """Whole blocks are counted, so an instruction that its IT condition skips counts too."""
    if meter[_CALLER] <= address < meter[_CALLER_END]:
        meter[_MOST] = max(meter[_MOST], meter[_RUNNING])
        meter[_RUNNING] = 0
    elif meter[_RUNNING] == 0 and address != meter[_ENTRY]:
        meter[_RUNNING] = -1  # the caller has gone into another function
    elif meter[_RUNNING] >= 0 and meter[_BASE] <= address <= meter[_END] - size:
        end = address + size
        while address < end:
            address += 4 if meter[_CODE + (address - meter[_BASE]) // 2] >= 0xE800 else 2
            meter[_RUNNING] += 1
