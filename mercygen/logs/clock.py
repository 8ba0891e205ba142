"""The unit and the origin of a log's times."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mercygen.errors import InputError
from mercygen.logs.options import TICKS_PER_SECOND, USUAL_UNITS
from mercygen.logs.trace import Reals
from mercygen.project.tables.logs import TimeUnit

CALENDAR = 1e8  # seconds; a clock beyond this counts from a date

_LATEST = 1e30
_FIRST_TICKS = 2500
_TRACKER_RATES = (9.5, 2200.0)  # less than a factor of 1000 apart, so that only one unit can fit
_WINDOWS_DATES = (1e17, 7e17)  # today in 100 ns, from the year 1601 or the year 1
_UNIX_DATES = (1e9, 4e9)  # today in seconds
_MOST_FRAMES = 250_000  # hours of a camera, and four minutes of a clock in milliseconds


class Clock(NamedTuple):
    """How a column of ticks becomes seconds."""

    per_second: float
    first: float = 0  # the tick taken off a calendar clock, whose size would cost the seconds their precision

    @property
    def origin(self) -> float:
        return float(self.first / self.per_second)

    def seconds(self, column: pl.Series) -> Reals:
        ticks = _ticks(column)
        return np.asarray((ticks - self.first if self.first else ticks) / self.per_second, np.float64)


def find_clock(column: pl.Series, units: tuple[TimeUnit, ...], notes: list[str]) -> Clock:
    """`units` are the possible ones, or none if nothing says."""
    ticks = _ticks(column if len(units) != 1 else column.head(_FIRST_TICKS))
    _check_grouping(ticks[:_FIRST_TICKS], column.name)
    unit = units[0] if len(units) == 1 else _unit_from_steps(ticks, column.name, units)
    if len(units) != 1 and unit != "s":
        notes.append(f"times taken as {unit} from their spacing (--time-unit overrides)")
    per_second = TICKS_PER_SECOND[unit]
    # The first time that is not a wild one.
    early = ticks[:5]
    first = early[np.abs(early - np.sort(early)[len(early) // 2]) <= 60 * per_second][0]
    return Clock(per_second, first if abs(first / per_second) > CALENDAR else 0)


def _ticks(column: pl.Series) -> NDArray[Any]:
    ticks = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64).to_numpy()
    if column.dtype.is_float() and max(-ticks.min(initial=0), ticks.max(initial=0)) > _LATEST:
        return ticks.clip(-_LATEST, _LATEST)
    return ticks


def _check_grouping(ticks: Reals, name: str) -> None:
    """983 and then 1.000 would read as a clock that starts again."""
    for before in np.flatnonzero(np.diff(ticks) < -500)[:1]:
        if 0 < 1000.0 * ticks[before + 1] - ticks[before] < 200 and ticks[before] < 1000:
            raise InputError(
                f"{name!r} goes from {ticks[before]:g} to {ticks[before + 1]:.3f}, as if a point grouped "
                "its thousands. If so, give --decimal ,"
            )


def _unit_from_steps(ticks: Reals, name: str, units: tuple[TimeUnit, ...]) -> TimeUnit:
    every = np.diff(ticks[:2000])
    if np.count_nonzero(every < 0) > len(every) / 5:
        every = np.diff(np.sort(ticks))
    steps = every[every > 0]
    if not len(steps):
        raise InputError(
            f"The times in {name!r} do not advance. Name another column with --time, or give --log-rate."
        )
    # Rows that were stamped on arrival come in bursts, so a few are taken together.
    step = _middle(steps[: len(steps) // 12 * 12].reshape(-1, 12).mean(axis=1) if len(steps) > 60 else steps)
    start = _middle(ticks[:5])
    if not units and _WINDOWS_DATES[0] < start < _WINDOWS_DATES[1]:
        units = ("100ns",)
    # Steps of 1 are as likely to count frames as milliseconds, unless they start later than frames do.
    is_late = start > _MOST_FRAMES and not _UNIX_DATES[0] < start < _UNIX_DATES[1]
    if units or _middle(steps) != 1 or start > 1000 * CALENDAR or (is_late and len(steps) > 0.4 * len(every)):
        slowest, fastest = _TRACKER_RATES
        # The rows of a burst may also share one time.
        for spacing, unit in product((step, step * len(steps) / len(every)), units or USUAL_UNITS):
            if (2.5 if unit == "s" else slowest) <= TICKS_PER_SECOND[unit] / spacing <= fastest:
                return unit
    raise InputError(
        f"The unit of {name!r} cannot be told from its steps of {step:g}. "
        "Give --time-unit, or --log-rate if it counts frames."
    )


def _middle(values: Reals) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])
