"""Keep the typed trees of our own models between runs, since every command would wait for them."""

import pickle
from pathlib import Path

import numpy as np

from mercygen.language.loader import Program
from mercygen.language.model import Translation, translation
from mercygen.toolchain.cache import cached, package_digest


def remembered_translation(program: Program) -> Translation:
    """A user's model can read anything while it loads, so no key would cover it."""
    if not program.main.is_ours:
        return translation(program)

    def store(path: Path) -> None:
        path.write_bytes(pickle.dumps(translation(program)))

    key = (
        package_digest(),
        np.__version__,
        program.main.path.name,
        program.real,
        program.rate,
        program.options,
    )
    found: Translation = pickle.loads(cached(key, ".pickle", store).read_bytes())
    return found
