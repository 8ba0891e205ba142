"""What every reader gives: a table, and which of its columns hold what."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from mercygen.logs.layout import Layout
from mercygen.logs.trace import Flags, Signal

OTHER_STREAMS = "of other streams"
CUT_OFF = "cut off"
SOURCE = "signal source"  # the column that names each row's bus or channel group


@dataclass
class Rows:
    """A log's table as it was parsed, and what has been left out of it so far."""

    table: pl.DataFrame
    layout: Layout
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    container: str = ""  # the kind of file, where that says more than its columns do
    # Where the other inputs are not columns of the table: each by its name, and then by its source.
    streams: dict[str, dict[str, Signal]] | None = None

    def drop(self, unwanted: Flags, reason: str) -> None:
        """Leave rows out, and count them."""
        if unwanted.any():
            self.dropped[reason] += int(unwanted.sum())
            self.table = self.table.filter(~unwanted)
