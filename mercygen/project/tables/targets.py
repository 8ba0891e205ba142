"""The `[targets.NAME]` tables."""

from mercygen.project.tables.base import Table


class Recipe(Table, frozen=True, kw_only=True):
    """One `[targets.NAME]` table. Under a built-in name, it changes only the keys that it has."""

    compiler: str = ""  # takes GCC's options; with those that choose the processor
    flags: str | None = None  # -O2, unless the built-in target has others
    runner: str = ""  # the program's path is added to it
    emulator: str = ""  # a Cortex-M core, in the runner's place
