"""Take steps from thousands of planted states, and see how near each comparison comes to a tie.

This only guides the choice of stimuli. What the C must answer always comes from the reference.
"""

from dataclasses import replace

import numpy as np

from mercygen.backends.base import Array
from mercygen.backends.native import load_function, pointer
from mercygen.codegen.render import core_files, render
from mercygen.language.model import Model
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, Compiler
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.verify import script
from mercygen.verify.script import Words
from mercygen.verify.stimuli.watched_tree import WatchedTree


class Watcher:
    def __init__(self, model: Model, compiler: Compiler) -> None:
        watched = WatchedTree(model.unit)
        self.sites, self.width = watched.sites, script.command_width(model.unit)
        self.work = 0  # operations and filled words so far, which stand for time on any computer
        model = replace(model, prefix="model")  # whose names are none of the watcher's
        source = core_files(replace(model, unit=watched.unit))
        files = {name.replace(".c", ".inc"): text for name, text in source.items()}
        files["watcher.c"] = render("verify/watcher.c.j2", model, watched=watched, script=script)
        library = compiler.build(files, compiler.library_flags(["-O1", "-w", *EXACT_FLAGS]), LIBRARY_SUFFIX)
        arguments = "void *, size_t, size_t, void *, void *"
        self._watch = load_function(library, "watch_scripts", arguments, "uint64_t")

    def gaps(self, scripts: Words) -> tuple[Array, Array]:
        """For each of these equally long scripts: a gap for each site, and whether it is portable.

        A gap says how far the left operand is above the right, relative to their size, where they come
        nearest. It is NaN where they are not compared. A script is portable unless it computes a NaN
        or a subnormal number, on which processors disagree.
        """
        count, length, _ = scripts.shape
        gaps, portable = np.full((count, self.sites + 1), np.nan, np.float32), np.ones(count, bool)
        self.work += self._watch(
            pointer(np.ascontiguousarray(scripts)), count, length, pointer(gaps), pointer(portable)
        )
        return gaps, portable

    def is_portable(self, words: Words) -> bool:
        return bool(self.gaps(words[None])[1][0])
