"""Targets other than the host: an emulated Cortex-M, and any program that a runner can start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain import cortex_m
from mercygen.toolchain.compiler import Compiler, Files
from mercygen.toolchain.processors import bare_metal_flags
from mercygen.verify.answers import Answers
from mercygen.verify.script import Words
from mercygen.verify.targets import probe
from mercygen.verify.targets.base import CompiledTarget, Player
from mercygen.verify.targets.probe import Crash, Frame, ProgramPlayer

# What a vehicle's program links. The self-test is left out, since it need not ship.
INTERFACE = ("default_params", "check_params", "set_params", "init", "step", "state_valid")
# No target has these flags unless the user adds them: a pass must hold for the library that ships.
LIBGCC_REPAIR = (str(probe.RUNTIME / "libgcc-double-add.c"), "-Wl,--wrap=__aeabi_dadd,--wrap=__aeabi_dsub")
_COMMANDS_AT_ONCE = 4096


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
    """A program that reads the script and writes the answers. `stream` names its input and output."""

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
        flags = [*self.flags, *(["-lm"] if self.stream == "stdio" else [])]
        program = self.build(code, probe.program_files(code, model, self.stream), flags, ".exe")
        return ProgramPlayer([*self.runner, str(program)], Frame.of(model.unit))


class CortexTarget(CompiledTarget):
    """Bare metal, in unicorn."""

    def __init__(self, name: str, compiler: Compiler, flags: Sequence[str], core: str) -> None:
        super().__init__(compiler, flags, name)
        self.core, self.runs_on = core, f"unicorn {version('unicorn')} as {core}"

    def load(self, code: GeneratedCode, model: Model) -> Player:
        return CortexPlayer(self.core, model.prefix, self._program(code, model), Frame.of(model.unit))

    def cost(self, code: GeneratedCode, model: Model) -> Cost:
        """All but what only playing shows."""
        from mercygen.toolchain import thumb

        unit, step, program = model.unit, f"{model.prefix}_step", self._program(code, model)
        library = self._link(code, code.sources(model), [f"{model.prefix}_{name}" for name in INTERFACE])
        # Link-time optimisation can leave the program no step of its own.
        bounds = thumb.bounds(program if step in program.functions else library, step)
        sizes = library.flash, unit.state.dtype.itemsize, unit.params.dtype.itemsize, library.ram
        return Cost(model.name, *sizes, bounds.stack, None, bounds.instructions, bounds.obstacle)

    def _program(self, code: GeneratedCode, model: Model) -> cortex_m.Image:
        return self._link(code, probe.probe_files(code, model), [f"{model.prefix}_probe"])

    def _link(self, code: GeneratedCode, sources: Files, roots: list[str]) -> cortex_m.Image:
        """These functions and what they need, with no start-up code."""
        flags = [*self.flags, "-ffunction-sections", "-Wl,--gc-sections", f"-Wl,--entry={roots[0]}"]
        flags += [*(f"-Wl,-u,{root}" for root in roots[1:]), *bare_metal_flags(self.toolchain)]
        return cortex_m.read_image(self.build(code, sources, flags, ".elf"))


@dataclass(frozen=True)
class CortexPlayer:
    """Counts the instructions of every step that it plays."""

    core: str
    prefix: str
    program: cortex_m.Image
    frame: Frame

    def __call__(self, words: Words) -> Answers:
        functions = f"{self.prefix}_probe", f"{self.prefix}_step", "probe_changes"
        emulator = cortex_m.Emulator(self.program, self.core, *functions)
        frames, played = [], 0
        while played < len(words):
            part = words[played : played + _COMMANDS_AT_ONCE]
            try:
                length = emulator.call(part.tobytes(), len(part), probe.MAX_PLAY_SECONDS)
            except cortex_m.EmulationError as error:
                raise Crash(str(error)) from None
            frames.append(emulator.result(max(length, 1) * words.itemsize))
            played += int(np.frombuffer(frames[-1], words.dtype)[0]) or len(words)
        return replace(self.frame.read(b"".join(frames), words), most_instructions=emulator.most)
