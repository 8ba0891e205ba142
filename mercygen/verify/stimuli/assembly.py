"""Put the stimuli of one model together."""

import numpy as np

from mercygen.language.model import Model
from mercygen.toolchain.compiler import Compiler
from mercygen.verify import script
from mercygen.verify.script import Command, Words
from mercygen.verify.stimuli import fields, gaze, signals
from mercygen.verify.stimuli.search import Search


def assemble(model: Model, compiler: Compiler) -> tuple[dict[str, Words], dict[str, Words], str | None]:
    """Scripts by name: those that start cold, and those that plant states. Then what the search left out."""
    unit, random = model.unit, np.random.default_rng(2016)
    wandering = signals.wandering(unit, random)
    special = list(gaze.signals(model, wandering.inputs, random))
    ordinary = (*special, wandering)[0]
    every = [*special, wandering, signals.steady(unit, random), signals.extremes(unit, ordinary.inputs)]
    start = script.cold_start(unit)
    reachable = {
        "self-test": [
            start,
            script.commands(unit, Command.SELF_TEST),
            script.commands(unit, Command.STATE_VALID),
            script.commands(unit, Command.MACRO, np.arange(len(script.macros(model)))),
        ],
        **{each.name: [each.script(model)] for each in every},
        "parameter changes": [start, *fields.parameter_changes(model, ordinary.inputs, random)],
    }
    search = Search(model, compiler, every[:-1], random)
    planted = {
        "state limits": [start, *fields.state_limits(unit)],
        "filled arrays": [start, *fields.filled_arrays(model, ordinary.inputs, random, search.watcher)],
        "unusual states": [start, search.unusual_states()],
        "ties at every comparison": [start, search.near_ties()],
    }
    first, second = (
        {name: np.vstack(parts) for name, parts in group.items() if len(parts) > 1 or group is reachable}
        for group in (reachable, planted)
    )
    return first, second, search.stopped_early
