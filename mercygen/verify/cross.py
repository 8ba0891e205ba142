"""Targets other than the host: an emulated Cortex-M, and any program that a runner can start."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import numpy as np

from mercygen.backends import script
from mercygen.backends.script import Words
from mercygen.codegen.render import render
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain import cortex_m, thumb
from mercygen.toolchain.compiler import Compiler
from mercygen.verify.targets import (
    MAX_PLAY_SECONDS,
    CompiledTarget,
    Crash,
    Player,
    play_in_process,
    probe_files,
    result_width,
)

# What a vehicle's program links. The self-test is left out, since it need not ship.
INTERFACE = ("default_params", "check_params", "set_params", "init", "step", "state_valid")
_RUNTIME = files("mercygen.c_runtime") / "emulation"
# No target has these flags unless the user adds them: a pass must hold for the library that ships.
LIBGCC_REPAIR = (str(_RUNTIME / "libgcc-double-add.c"), "-Wl,--wrap=__aeabi_dadd,--wrap=__aeabi_dsub")


@dataclass(frozen=True)
class Cost:
    """Of one model on one bare-metal target, with the library routines that it calls. Sizes are in bytes."""

    model: str
    flash: int
    state: int
    params: int
    static_ram: int
    stack: int | None  # of a step, on any path
    instructions_max: int | None  # the most that a step was seen to take
    instructions_bound: int | None  # the longest path through a step
    no_bound: str | None  # why a bound is missing


class ProgramTarget(CompiledTarget):
    """A program that reads the script and writes the results. `stream` names its input and output."""

    def __init__(
        self,
        name: str,
        compiler: Compiler,
        flags: Sequence[str],
        runner: Sequence[str],
        stream: str = "stdio",
    ) -> None:
        super().__init__(compiler, flags, name)
        self.runner, self.stream = runner, stream
        self.runs_on = " ".join([Path(runner[0]).name, *runner[1:]]) if runner else self.runs_on

    def load(self, code: GeneratedCode, model: Model) -> Player:
        flags = [*self.flags, *["-lm"] * (self.stream == "stdio")]
        program = self.toolchain.build(program_files(code, model, self.stream), flags, ".exe")
        return lambda words: play_in_process([*self.runner, str(program)], model, words)


def program_files(code: GeneratedCode, model: Model, stream: str = "stdio") -> dict[str, str | bytes]:
    widths = {"command_width": script.command_width(model.unit), "result_width": result_width(model)}
    # The dash keeps these names apart from a model's, whatever its prefix.
    return {
        **probe_files(code, model),
        "probe-stream.c": render("verify/stream.c.j2", model, **widths),
        "probe-stream.h": (_RUNTIME / "probe-stream.h").read_bytes(),
        f"probe-{stream}.c": (_RUNTIME / f"probe-{stream}.c").read_bytes(),
    }


class CortexTarget(CompiledTarget):
    """Bare metal, in unicorn."""

    def __init__(self, name: str, compiler: Compiler, flags: Sequence[str], core: str) -> None:
        super().__init__(compiler, flags, name)
        self.core, self.runs_on = core, f"unicorn {version('unicorn')} as {core}"

    def load(self, code: GeneratedCode, model: Model) -> "CortexPlayer":
        program = self._link(probe_files(code, model), [f"{model.prefix}_probe"])
        library = self._link({**code.sources(model)}, [f"{model.prefix}_{name}" for name in INTERFACE])
        return CortexPlayer(self.core, model, program, library)

    def _link(self, sources: dict[str, str | bytes], roots: list[str]) -> cortex_m.Image:
        """These functions and what they need, with no start-up code."""
        flags = [*self.flags, "-ffunction-sections", "-Wl,--gc-sections", f"-Wl,--entry={roots[0]}"]
        flags += [f"-Wl,-u,{root}" for root in roots[1:]]
        flags += ["-g"] if self.toolchain.name == "zig" else ["-nostartfiles", "-lm"]  # zig would strip
        return cortex_m.read_image(self.toolchain.build(sources, flags, ".elf"))


@dataclass
class CortexPlayer:
    """Counts the instructions of every step that it plays."""

    core: str
    model: Model
    program: cortex_m.Image
    library: cortex_m.Image  # the model alone, to measure
    most: int = 0

    def __call__(self, words: Words) -> Words:
        prefix, size = self.model.prefix, len(words) * result_width(self.model) * words.itemsize
        try:
            results, most = cortex_m.run(
                self.program,
                self.core,
                f"{prefix}_probe",
                f"{prefix}_step",
                words.tobytes(),
                len(words),
                size,
                MAX_PLAY_SECONDS,
            )
        except cortex_m.Fault as fault:
            raise Crash(str(fault)) from None
        self.most = max(self.most, most)
        return np.frombuffer(results, words.dtype).reshape(len(words), -1)

    def cost(self) -> Cost:
        unit, step = self.model.unit, f"{self.model.prefix}_step"
        bounds = thumb.bounds(self.program if step in self.program.functions else self.library, step)
        return Cost(
            self.model.name,
            self.library.flash,
            unit.state.dtype.itemsize,
            unit.params.dtype.itemsize,
            self.library.ram,
            bounds.stack,
            self.most or None,  # link-time optimisation can leave no step to count
            bounds.instructions,
            bounds.obstacle,
        )
