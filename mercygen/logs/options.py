"""The limits on what is read, and the units of time."""

from mercygen.errors import InputError
from mercygen.project.tables.logs import TimeUnit

MAX_BYTES = 4 << 30
MAX_LINE_BYTES = 1 << 20
MAX_ROWS = 100_000_000
MAX_STEPS = 50_000_000
MAX_RECORDINGS = 100_000
MAX_EXPANSION = 100  # real logs pack to between a fifth and a thirtieth
ALWAYS_UNPACKED_BYTES = 16 << 20

USUAL_UNITS: tuple[TimeUnit, ...] = ("s", "ms", "us", "ns")
TICKS_PER_SECOND: dict[TimeUnit, float] = {
    "min": 1 / 60,
    "s": 1,
    "ms": 1e3,
    "us": 1e6,
    "100ns": 1e7,
    "ns": 1e9,
}


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse compressed data that holds more than any log of its size does."""
    if unpacked > min(MAX_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed)):
        raise InputError(
            f"It unpacks to over {MAX_EXPANSION} times its size, or over {MAX_BYTES >> 30} GiB. "
            "If it is a log, store it uncompressed, or split it."
        )


def check_rows(rows: int) -> None:
    """Refuse a table that is too long, before it is loaded."""
    if rows > MAX_ROWS:
        raise InputError(f"It has {rows:,} rows, and the limit is {MAX_ROWS:,}. Split it.")
