"""Build the node around generated code as it stands."""

import shutil
from pathlib import Path

from mercygen.errors import ToolError
from mercygen.exports.node import node_sources
from mercygen.hil_harness import host
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, Compiler, host_compiler, zig

_FLAGS = ("-O2", "-ffp-contract=off", "-fno-math-errno")
_ZIG_M4F = ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp")
_GCC_M4F = ("-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-nostartfiles", "-lm")


def sources(code: GeneratedCode, port: str) -> dict[str, str | bytes]:
    """Files that the folder has are taken from it, edited or not. The rest is made now."""
    files: dict[str, str | bytes] = {**code.sources(code.model)}
    for name, text in node_sources(code.model, code.settings, port).items():
        exported = (code.folder / each for each in (name, f"node/{name}") if each in code.manifest.files)
        files[name] = next((path.read_bytes() for path in exported if path.is_file()), text)
    return files


def library(code: GeneratedCode) -> Path:
    compiler = host_compiler()
    return compiler.build(sources(code, "in-process"), compiler.library_flags(_FLAGS), LIBRARY_SUFFIX)


def program(code: GeneratedCode) -> Path:
    flags = (*_FLAGS, "-lm", *host.SOCKET_LIBRARIES)
    return host_compiler().build(sources(code, "posix"), flags, host.PROGRAM_SUFFIX)


def firmware(code: GeneratedCode) -> Path:
    flags: tuple[str, ...]
    if compiler := zig():
        flags = _ZIG_M4F
    elif gcc := shutil.which("arm-none-eabi-gcc"):
        compiler, flags = Compiler((gcc,)), _GCC_M4F
    else:
        raise ToolError(
            'This needs arm-none-eabi-gcc, or zig: in the mercygen checkout, run: pip install ".[targets]"'
        )
    return compiler.build(sources(code, "cortex-m"), (*_FLAGS, *flags, "-Wl,-T,rig_cortex_m.ld"), ".elf")
