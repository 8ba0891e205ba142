"""The built-in stimuli. They come from a model's own description, so they suit a user's model too."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mercygen.backends.base import Records
from mercygen.language.model import Model
from mercygen.toolchain.cache import cached
from mercygen.toolchain.compiler import Compiler, host_compiler
from mercygen.verify.reference import reference_key
from mercygen.verify.script import Command, Words


@dataclass(frozen=True)
class Stimulus:
    """A script that clears the player first, so that it depends on no other."""

    name: str
    script: Words
    reachable: bool = True  # whether only init and step made its states, which must then stay in range
    first_step: int = 0  # of a recording that comes in parts
    ends_in: Records | None = None  # the state from which the next part starts

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.script[:, 0] == Command.STEP))


@dataclass(frozen=True)
class Stimuli:
    all: list[Stimulus]
    stopped_early: str | None  # what the search for ties left undone

    @property
    def script(self) -> Words:
        return np.vstack([each.script for each in self.all])


def built_in(model: Model, compiler: Compiler | None = None) -> Stimuli:
    """The same for the same model, so they are made once and kept in the cache."""

    def make(path: Path) -> None:
        from mercygen.verify.stimuli.assembly import assemble

        with np.errstate(all="ignore"):
            reachable, planted, stopped_early = assemble(model, compiler or host_compiler())
        about = msgspec.json.encode([list(reachable), list(planted), stopped_early])
        scripts: list[Any] = [*reachable.values(), *planted.values()]
        np.savez(path, *scripts, about=np.frombuffer(about, np.uint8))

    with np.load(cached(["stimuli", model.name, reference_key(model)], ".npz", make)) as stored:
        reachable, planted, stopped_early = msgspec.json.decode(stored["about"].tobytes())
        names = enumerate([*reachable, *planted])
        return Stimuli(
            [Stimulus(name, stored[f"arr_{at}"], name in reachable) for at, name in names], stopped_early
        )
