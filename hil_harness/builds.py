"""Build the node around generated code as it stands."""

from pathlib import Path

from mercygen.errors import InputError
from mercygen.exports.node import node_sources
from mercygen.hil_harness import host
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.toolchain.processors import cortex_m4f


def _flags(code: GeneratedCode) -> tuple[str, ...]:
    return "-O2", *EXACT_FLAGS, code.include_flag


def sources(code: GeneratedCode, port: str) -> dict[str, str | bytes]:
    """Files that were generated into the folder are taken from it, edited or not. The rest is made now."""
    files: dict[str, str | bytes] = {
        **code.sources(code.model),
        **node_sources(code.model, code.settings, port),
    }
    for exported in code.manifest.files:
        if (name := exported.removeprefix("node/")) in files:
            if not (code.folder / exported).is_file():
                raise InputError(f"{code.folder / exported} is missing. Run `mercygen generate` again.")
            files[name] = (code.folder / exported).read_bytes()
    return files


def library(code: GeneratedCode) -> Path:
    compiler = host_compiler()
    return compiler.build(sources(code, "in-process"), compiler.library_flags(_flags(code)), LIBRARY_SUFFIX)


def program(code: GeneratedCode) -> Path:
    flags = (*_flags(code), "-lm", *host.SOCKET_LIBRARIES)
    return host_compiler().build(sources(code, "posix"), flags, host.PROGRAM_SUFFIX)


def firmware(code: GeneratedCode) -> Path:
    compiler, flags = cortex_m4f()
    return compiler.build(
        sources(code, "cortex-m"), (*_flags(code), *flags, "-Wl,-T,rig_cortex_m.ld"), ".elf"
    )
