"""Run a bare-metal program on an emulated Cortex-M, and count the instructions of one of its functions."""

import ctypes
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from mercygen.errors import ToolError
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler

CORES = ("cortex-m0", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33")
MAX_IMAGE_BYTES = MAX_DATA_BYTES = 64 << 20

_PAGE = 0x1000
_STACK, _STACK_BYTES = 0x3000_0000, 64 << 20
_INPUT, _OUTPUT, _RETURN = 0x6000_0000, 0x8000_0000, 0x1000
_MOST = 6  # its place in the struct of c_runtime/emulation/meter.c


class EmulationError(Exception):
    """The emulated program crashed or hung."""


@dataclass(frozen=True)
class Image:
    """A linked program, as it lies in memory."""

    base: int
    memory: bytes
    functions: dict[str, range]  # their addresses
    flash: int  # bytes of code, constants and initial values
    variables: tuple[range, ...]  # the addresses of what can change

    @property
    def ram(self) -> int:
        return sum(map(len, self.variables))

    def constant(self, address: int) -> int | None:
        """The word here, if nothing can change it."""
        start = address - self.base
        if not 0 <= start <= len(self.memory) - 4 or any(address in each for each in self.variables):
            return None
        return int.from_bytes(self.memory[start : start + 4], "little")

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
            tuple(
                range(each["sh_addr"], each["sh_addr"] + each["sh_size"])
                for each in sections
                if each["sh_flags"] & SH_FLAGS.SHF_WRITE
            ),
        )


class Emulator:
    """Calls `caller(data, count, result)`, and counts the instructions in its calls of `metered`.

    The program's variables last from call to call. The function `unwatched` runs at full speed.
    """

    def __init__(self, image: Image, core: str, caller: str, metered: str, unwatched: str = "") -> None:
        import unicorn
        from unicorn.unicorn_py3.unicorn import Uc

        self.image, self.core, self.caller = image, core, image.functions[caller]
        # With UC_MODE_MCLASS, unicorn would ignore the model.
        self.machine = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.machine.ctl_set_cpu_model(_cores()[core])
        for address, length in (
            (image.base, len(image.memory)),
            (_STACK, _STACK_BYTES),
            (_INPUT, MAX_DATA_BYTES),
            (_OUTPUT, MAX_DATA_BYTES),
            (_RETURN, _PAGE),
        ):
            self.machine.mem_map(address, _whole_pages(length))
        self.machine.mem_write(image.base, image.memory)
        entry = image.functions.get(metered, range(0)).start
        slots = [entry, self.caller.start, self.caller.stop, image.base, image.base + len(image.memory), 0, 0]
        self.meter = np.concatenate([slots, np.frombuffer(image.memory, "<u2")], dtype=np.int64)
        gap = image.functions.get(unwatched, range(1, 1))
        _attach(self.machine, self.meter, 0, gap.start - 1)
        _attach(self.machine, self.meter, gap.stop, 2**32 - 1)

    @property
    def most(self) -> int:
        """Instructions in one call of `metered` so far."""
        return int(self.meter[_MOST])

    def call(self, data: bytes, count: int, seconds: int) -> int:
        """Gives what the function returns."""
        import unicorn
        from unicorn import arm_const as arm
        from unicorn.unicorn_py3.unicorn import UcError

        self.machine.mem_write(_INPUT, data)
        for register, value in (
            (arm.UC_ARM_REG_R0, _INPUT),
            (arm.UC_ARM_REG_R1, count),
            (arm.UC_ARM_REG_R2, _OUTPUT),
            (arm.UC_ARM_REG_SP, _STACK + _STACK_BYTES),
            (arm.UC_ARM_REG_LR, _RETURN | 1),
        ):
            self.machine.reg_write(register, value)
        try:
            self.machine.emu_start(self.caller.start | 1, _RETURN, timeout=seconds * unicorn.UC_SECOND_SCALE)
        except UcError as error:
            where = self.image.function_at(self.machine.reg_read(arm.UC_ARM_REG_PC))
            raise EmulationError(f"The {self.core} stopped in {where}: {error}.") from None
        if self.machine.reg_read(arm.UC_ARM_REG_PC) != _RETURN:
            raise EmulationError(f"The code did not finish in {seconds} s.")
        return int(self.machine.reg_read(arm.UC_ARM_REG_R0))

    def result(self, size: int) -> bytes:
        return bytes(self.machine.mem_read(_OUTPUT, min(size, MAX_DATA_BYTES)))


def _cores() -> dict[str, int]:
    from unicorn import arm_const as arm

    models = (
        arm.UC_CPU_ARM_CORTEX_M0,
        arm.UC_CPU_ARM_CORTEX_M3,
        arm.UC_CPU_ARM_CORTEX_M4,
        arm.UC_CPU_ARM_CORTEX_M7,
        arm.UC_CPU_ARM_CORTEX_M33,
    )
    return dict(zip(CORES, models, strict=True))


def _whole_pages(size: int) -> int:
    return (size // _PAGE + 1) * _PAGE


def _attach(machine: Any, meter: np.typing.NDArray[np.int64], first: int, last: int) -> None:
    """Through unicorn's C interface: a hook in Python would take minutes with software floats."""
    from unicorn import UC_HOOK_BLOCK
    from unicorn.unicorn_py3.unicorn import uclib

    span = ctypes.c_uint64(first), ctypes.c_uint64(last)
    hook, data = ctypes.cast(_meter().count_block, ctypes.c_void_p), ctypes.c_void_p(meter.ctypes.data)
    if uclib.uc_hook_add(machine._uch, ctypes.byref(ctypes.c_size_t()), UC_HOOK_BLOCK, hook, data, *span):
        raise ToolError("unicorn refused the hook that counts instructions.")


@cache
def _meter() -> ctypes.CDLL:
    compiler, source = host_compiler(), (files("mercygen.c_runtime") / "emulation/meter.c").read_bytes()
    return ctypes.CDLL(
        str(compiler.build({"meter.c": source}, compiler.library_flags(["-O2"]), LIBRARY_SUFFIX))
    )
