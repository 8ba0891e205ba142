"""Targets by name: the built-in ones, and those that the configuration's `[targets.NAME]` tables describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

import msgspec

from mercygen.errors import InputError, ToolError, install_hint, unknown
from mercygen.project.settings import Settings
from mercygen.project.tables.base import set_keys
from mercygen.project.tables.targets import Recipe
from mercygen.toolchain.compiler import cross_compiler
from mercygen.toolchain.cortex_m import CORES
from mercygen.toolchain.flags import with_absolute_paths
from mercygen.toolchain.processors import PROCESSORS
from mercygen.toolchain.tools import NotInstalled, locate, split_command
from mercygen.verify.targets.base import Target
from mercygen.verify.targets.cross import CortexTarget, ProgramTarget

ALWAYS = ("host", "numba", "lanes")
# Without errno the square root is one instruction. Contraction is left on: the source must stop it.
_FLAGS = "-O2 -fno-math-errno -fomit-frame-pointer -fno-unwind-tables -fno-asynchronous-unwind-tables"
BUILT_IN = {
    name: Recipe(compiler=each.compiler, flags=_FLAGS, runner=each.runner, emulator=each.emulator)
    for name, each in PROCESSORS.items()
}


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
    compiler, processor = cross_compiler(recipe.compiler)
    own = split_command("-O2" if recipe.flags is None else recipe.flags)
    flags = with_absolute_paths([*processor, *own, *cflags])
    if compiler.is_zig:
        flags.append("-fno-sanitize=undefined")  # unoptimised, it would link its own sanitizer
    if recipe.emulator:
        if not all(map(find_spec, ("unicorn", "elftools", "capstone"))):
            raise NotInstalled(f"It needs unicorn, pyelftools and capstone. {install_hint('targets')}")
        return CortexTarget(name, compiler, flags, recipe.emulator)
    runner = split_command(recipe.runner)
    runner[:1] = map(locate, runner[:1])
    stream = "linux" if any("-freestanding" in word for word in processor) else "stdio"
    return ProgramTarget(name, compiler, flags, runner, stream)
