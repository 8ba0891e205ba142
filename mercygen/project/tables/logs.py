"""The `[logs]` and `[formats.NAME]` tables."""

from typing import Annotated, Literal

from msgspec import Meta, field

from mercygen.project.tables.base import Table

TimeUnit = Literal["min", "s", "ms", "us", "100ns", "ns"]
Names = str | tuple[str, ...]


class LogOptions(Table, frozen=True, kw_only=True):
    """What the user says about a log. Whatever is None is told from its content."""

    format: str | None = None
    time: str | None = None
    time_unit: TimeUnit | None = None
    x: str | None = None
    y: str | None = None
    z: str | None = None  # makes x, y and z a direction
    valid: str | None = None
    minimum: dict[str, float] = field(default_factory=dict)  # by column; a sample below it is lost
    inputs: dict[str, str] = field(default_factory=dict)  # a model's input -> its column or signal
    label: str | None = None
    recording: str | None = None
    lost_at: float | None = None  # a sample whose x and y both have this value is lost
    decimal: Literal[".", ","] | None = None
    log_rate: Annotated[float, Meta(ge=1.0, le=20_000.0)] | None = None  # in place of the log's times
    dbc: str | None = None
    max_gap: Annotated[float, Meta(ge=0.01, le=3600.0)] = 10.0  # seconds without rows that end a recording
    tolerance: Annotated[float, Meta(gt=0.0, le=1.0)] | None = None  # see `resample`


class Format(Table, frozen=True, kw_only=True):
    """One tracker's table: an entry of formats.toml, or a user's `[formats.NAME]`."""

    title: str = ""
    requires: Names = ()
    time: Names = ()
    host_time: Names = ()
    time_unit: TimeUnit | tuple[TimeUnit, ...] = ()
    x: Names
    y: Names
    z: Names = ()
    find_z: bool = False
    degrees: bool = False
    radians: bool = False
    not_gaze: Names = ()
    eyes: tuple[str, str] = ("left", "right")
    valid: Names = ()
    validity: Names = ()
    bits: dict[str, int] = field(default_factory=dict)
    minimum: dict[str, float] = field(default_factory=dict)
    above: dict[str, float] = field(default_factory=dict)
    maximum: dict[str, float] = field(default_factory=dict)
    lost_when: dict[str, Names] = field(default_factory=dict)
    lost_at: float | None = None
    stray: float = 0.0
    samples: dict[str, Names] = field(default_factory=dict)
    skip_empty: bool = False
    label: Names = ()
    recording: Names = ()

    def __post_init__(self) -> None:
        if len(several(self.x)) != len(several(self.y)) or len(several(self.z)) not in (
            0,
            len(several(self.x)),
        ):
            raise ValueError("x, y and z must list the same number of columns")


def several(names: Names) -> tuple[str, ...]:
    """A key that takes one value or a list, as a list."""
    return (names,) if isinstance(names, str) else names
