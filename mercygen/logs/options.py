"""The `[logs]` table of the configuration, and the limits on what is read."""

from typing import Annotated, Literal

from msgspec import Meta

from mercygen.errors import InputError
from mercygen.settings import Table

MAX_BYTES = 4 << 30
MAX_LINE_BYTES = 1 << 20
MAX_ROWS = 100_000_000
MAX_STEPS = 50_000_000
MAX_RECORDINGS = 100_000
MAX_EXPANSION = 100  # real logs pack to between a fifth and a thirtieth
ALWAYS_UNPACKED_BYTES = 16 << 20

TimeUnit = Literal["min", "s", "ms", "us", "100ns", "ns"]
USUAL_UNITS: tuple[TimeUnit, ...] = ("s", "ms", "us", "ns")
TICKS_PER_SECOND: dict[TimeUnit, float] = {
    "min": 1 / 60,
    "s": 1,
    "ms": 1e3,
    "us": 1e6,
    "100ns": 1e7,
    "ns": 1e9,
}


class LogOptions(Table, frozen=True, kw_only=True):
    """What the user says about a log. Whatever is None is told from its content."""

    format: str | None = None
    time: str | None = None
    time_unit: TimeUnit | None = None
    x: str | None = None
    y: str | None = None
    valid: str | None = None
    label: str | None = None
    recording: str | None = None
    lost_at: float | None = None  # a sample whose x and y both have this value is lost
    decimal: Literal[".", ","] | None = None
    log_rate: Annotated[float, Meta(ge=1.0, le=20_000.0)] | None = None  # in place of the log's times
    dbc: str | None = None
    max_gap: Annotated[float, Meta(ge=0.01, le=3600.0)] = 10.0  # seconds without rows that end a recording
    tolerance: Annotated[float, Meta(gt=0.0, le=1.0)] | None = None  # see `resample`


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
