"""Targets by name: the built-in ones, and those that the configuration's `[targets.NAME]` tables describe."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import msgspec

from mercygen.errors import InputError, ToolError, unknown
from mercygen.project.settings import Settings
from mercygen.project.tables.base import set_keys
from mercygen.project.tables.targets import Recipe
from mercygen.toolchain.compiler import Compiler, zig
from mercygen.toolchain.cortex_m import CORES
from mercygen.toolchain.tools import split_command
from mercygen.verify.cross import CortexTarget, ProgramTarget
from mercygen.verify.evidence import NotInstalled
from mercygen.verify.targets import Target

GET_EXTRA = 'In the mercygen checkout, run: pip install ".[targets]"'
ALWAYS = ("host", "numba")


# Without errno the square root is one instruction. Contraction is left on: the source must stop it.
_FLAGS = "-O2 -fno-math-errno -fomit-frame-pointer -fno-unwind-tables -fno-asynchronous-unwind-tables"


def _bare(compiler: str, core: str) -> Recipe:
    return Recipe(compiler=compiler, flags=_FLAGS, emulator=core)


def _linux(triple: str, cpu: str, runner: str) -> Recipe:
    return Recipe(compiler=f"zig cc -target {triple} -mcpu={cpu}", flags=_FLAGS, runner=runner)


BUILT_IN = {
    # Plain cortex_m4 and cortex_m7 would silently get software floats.
    "cortex-m4f": _bare("zig cc -target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp", "cortex-m4"),
    "cortex-m7": _bare("zig cc -target thumb-freestanding-eabihf -mcpu=cortex_m7+fp_armv8d16", "cortex-m7"),
    "cortex-m0": _bare("zig cc -target thumb-freestanding-eabi -mcpu=cortex_m0", "cortex-m0"),
    "cortex-m4f-gcc": _bare(
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard", "cortex-m4"
    ),
    "powerpc": _linux("powerpc-freestanding-eabihf", "750", "qemu-ppc -cpu 750gl"),
    "armv7": _linux("arm-freestanding-eabihf", "cortex_a15", "qemu-arm -cpu cortex-a15"),
    "aarch64": _linux("aarch64-freestanding-none", "cortex_a53", "qemu-aarch64 -cpu cortex-a53"),
    "x86": _linux("x86-freestanding-none", "pentium4", "qemu-i386"),
}
_DEBIAN = {"arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi", "qemu-": "qemu-user"}


@dataclass
class Selection:
    targets: list[Target] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # what `all` had to leave out, and how to get it


def select_targets(names: Iterable[str], settings: Settings, cflags: Sequence[str] = ()) -> Selection:
    """`all` stands for what is installed. A target that is named and cannot run is an error."""
    recipes, named = (
        _recipes(settings),
        [name if name in settings.targets else name.lower() for name in names],
    )
    for name in named:
        if name not in (*recipes, *ALWAYS, "all"):
            raise unknown("target", name, [*recipes, "host", "all"])
    selection = Selection()
    for name in recipes if "all" in named else dict.fromkeys(name for name in named if name in recipes):
        try:
            selection.targets.append(_target(name, recipes[name], cflags))
        except NotInstalled as error:
            if name in named:
                raise ToolError(f"The target {name} cannot run. {error}") from None
            selection.missing[name] = str(error)
    return selection


def find_target(name: str, settings: Settings) -> Target | None:
    """The target, or None if its tools are not installed."""
    recipes = _recipes(settings)
    if name not in recipes:
        raise unknown("target", name, recipes)
    try:
        return _target(name, recipes[name], ())
    except NotInstalled:
        return None


def _recipes(settings: Settings) -> dict[str, Recipe]:
    recipes = dict(BUILT_IN)
    for name, recipe in settings.targets.items():
        where = f"[targets.{name}]"
        if name in (*ALWAYS, "all"):
            raise InputError(f"{where}: this name is taken. For the host, use --cc and --cflags.")
        if recipe.runner and recipe.emulator:
            raise InputError(f"{where}: give a runner or an emulator, not both.")
        if recipe.emulator and recipe.emulator not in CORES:
            raise unknown(f"emulator in {where}:", recipe.emulator, CORES)
        if name in BUILT_IN:
            replaced = {"runner": "", "emulator": ""} if recipe.runner or recipe.emulator else {}
            recipe = msgspec.structs.replace(BUILT_IN[name], **(replaced | set_keys(recipe)))
        if not recipe.compiler.strip():
            raise InputError(f'{where} needs a compiler, such as compiler = "powerpc-linux-gnu-gcc -static".')
        recipes[name] = recipe
    return recipes


def _target(name: str, recipe: Recipe, cflags: Sequence[str]) -> Target:
    program, *processor = split_command(recipe.compiler)
    if program == "zig":
        compiler, processor = zig(), processor[processor[:1] == ["cc"] :]
        if compiler is None:
            raise NotInstalled(f"It needs zig. {GET_EXTRA}")
    else:
        compiler = Compiler((_locate(program),))
    flags = [*processor, *split_command("-O2" if recipe.flags is None else recipe.flags), *cflags]
    if program == "zig":
        flags.append("-fno-sanitize=undefined")  # unoptimised, it would link its own sanitizer
    if recipe.emulator:
        if not (find_spec("unicorn") and find_spec("elftools")):
            raise NotInstalled(f"It needs unicorn and pyelftools. {GET_EXTRA}")
        return CortexTarget(name, compiler, flags, recipe.emulator)
    runner = split_command(recipe.runner)
    runner[:1] = map(_locate, runner[:1])
    stream = "linux" if any("-freestanding" in word for word in processor) else "stdio"
    return ProgramTarget(name, compiler, flags, runner, stream)


def _locate(program: str) -> str:
    if found := shutil.which(program):
        return str(Path(found).absolute())
    packages = [packages for start, packages in _DEBIAN.items() if program.startswith(start)]
    hint = f"On Debian or Ubuntu, run: apt install {packages[0]}" if packages else "Put it on the PATH."
    raise NotInstalled(f"It needs {program}. {hint}")
