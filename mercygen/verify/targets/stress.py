"""Further builds for the host, which play the same scripts under harsher conditions."""

import platform

from mercygen.errors import ToolError
from mercygen.toolchain.tools import NotInstalled, run_tool
from mercygen.verify.targets.base import Target
from mercygen.verify.targets.cross import ProgramTarget
from mercygen.verify.targets.host import HostTarget
from mercygen.verify.targets.probe import FLUSH_TO_ZERO

_SANITIZERS = ("-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
_EMPTY_PROGRAM = """#include <sanitizer/asan_interface.h>
int main(int argc, char **argv) { return __asan_address_is_poisoned(argv + argc); }
"""


def sanitizers(host: HostTarget) -> Target:
    """AddressSanitizer and UBSan, which stop the program at their first finding."""
    try:
        run_tool([str(host.toolchain.build({"empty.c": _EMPTY_PROGRAM}, _SANITIZERS, ".exe"))])
    except ToolError:
        raise NotInstalled(
            f"{host.toolchain.name} has no AddressSanitizer that runs here. Name GCC or Clang with --cc."
        ) from None
    return ProgramTarget("sanitizers", host.toolchain, [*host.flags, *_SANITIZERS], [])


def flush_to_zero(host: HostTarget) -> Target:
    """The processor takes subnormal numbers for zero, as many real-time systems have it do."""
    if platform.machine().lower() not in ("x86_64", "amd64", "aarch64", "arm64"):
        raise NotInstalled("It needs an x86-64 or AArch64 computer.")
    return HostTarget(host.toolchain, [*host.flags, FLUSH_TO_ZERO], "flush-to-zero")


STRESSES = {"sanitizers": sanitizers, "flush-to-zero": flush_to_zero}
