"""The processors that we build for, with the flags that choose each and what runs its code."""

from dataclasses import dataclass

from mercygen.errors import install_hint
from mercygen.toolchain.compiler import Compiler, cross_compiler
from mercygen.toolchain.tools import NotInstalled


@dataclass(frozen=True)
class Processor:
    compiler: str  # a command, with the flags that choose the processor
    emulator: str = ""  # a Cortex-M core of unicorn's
    runner: str = ""  # or a command that runs a Linux program


def _zig(triple: str, cpu: str) -> str:
    return f"zig cc -target {triple} -mcpu={cpu}"


PROCESSORS = {
    # Plain cortex_m4 and cortex_m7 would silently get software floats.
    "cortex-m4f": Processor(_zig("thumb-freestanding-eabihf", "cortex_m4+vfp4d16sp"), emulator="cortex-m4"),
    "cortex-m7": Processor(_zig("thumb-freestanding-eabihf", "cortex_m7+fp_armv8d16"), emulator="cortex-m7"),
    "cortex-m0": Processor(_zig("thumb-freestanding-eabi", "cortex_m0"), emulator="cortex-m0"),
    "cortex-m4f-gcc": Processor(
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard", emulator="cortex-m4"
    ),
    "powerpc": Processor(_zig("powerpc-freestanding-eabihf", "750"), runner="qemu-ppc -cpu 750gl"),
    "armv7": Processor(_zig("arm-freestanding-eabihf", "cortex_a15"), runner="qemu-arm -cpu cortex-a15"),
    "aarch64": Processor(
        _zig("aarch64-freestanding-none", "cortex_a53"), runner="qemu-aarch64 -cpu cortex-a53"
    ),
    "x86": Processor(_zig("x86-freestanding-none", "pentium4"), runner="qemu-i386"),
}


def cortex_m4f() -> tuple[Compiler, list[str]]:
    """zig or else GCC, with the flags that link a Cortex-M4F program that has its own start-up code."""
    for name in ("cortex-m4f", "cortex-m4f-gcc"):
        try:
            compiler, flags = cross_compiler(PROCESSORS[name].compiler)
        except NotInstalled:
            continue
        return compiler, [*flags, *bare_metal_flags(compiler)]
    raise NotInstalled(f"This needs arm-none-eabi-gcc, or zig. {install_hint('targets')}")


def bare_metal_flags(compiler: Compiler) -> list[str]:
    """No start-up code, and the symbols kept."""
    return ["-g"] if compiler.is_zig else ["-nostartfiles", "-lm"]
