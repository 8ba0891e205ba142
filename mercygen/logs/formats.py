"""Formats as data, and which one fits a log's column names."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mercygen.errors import InputError, unknown
from mercygen.logs.options import USUAL_UNITS
from mercygen.project.tables.base import read_table
from mercygen.project.tables.logs import Format, LogOptions, Names, TimeUnit, several

PLAIN = "table"
_LONGEST_NAME = 200
_TIME_UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "μs", "usec", "microseconds"], "us"),
    **dict.fromkeys(["ns", "nanoseconds"], "ns"),
    "100ns": "100ns",
}
_UNITS = "|".join([*_TIME_UNITS, "px", "pix", "pixels?", "deg", "degrees", "rad", "norm", "mm"])
_TIME_UNITS |= dict.fromkeys(["min", "minutes"], "min")  # not in _UNITS, since `x_min` is not x


@dataclass(frozen=True)
class Eye:
    """The columns of one gaze point, and those that say when it is lost."""

    axes: tuple[str, ...]
    valid: tuple[str, ...]
    minimum: dict[str, float]
    maximum: dict[str, float]
    lost_when: dict[str, tuple[str, ...]]

    @property
    def flags(self) -> tuple[str, ...]:
        """Every column that says when it is lost."""
        return (*self.valid, *self.minimum, *self.maximum, *self.lost_when)


@dataclass(frozen=True)
class Layout:
    """A format, with its patterns replaced by the names of one log's columns."""

    format: Format
    time: str | None
    time_units: tuple[TimeUnit, ...]  # the possible ones; none if nothing says
    gaze: list[list[Eye]]  # alternatives in order of preference, each of one eye or two
    samples: dict[str, tuple[str, ...]]
    label: str | None
    recording: tuple[str, ...]

    @property
    def numbers(self) -> list[str]:
        """The columns that hold numbers."""
        eyes = [eye for choice in self.gaze for eye in choice]
        names = [name for eye in eyes for name in (*eye.axes, *eye.minimum, *eye.maximum)]
        return list(dict.fromkeys(names if self.time is None else [*names, self.time]))

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        flags = [name for choice in self.gaze for eye in choice for name in eye.flags]
        label = [] if self.label is None else [self.label]
        return list(dict.fromkeys([*self.numbers, *flags, *self.samples, *self.recording, *label]))


class Formats:
    """The formats to try on a log, with the user's options over each."""

    def __init__(self, options: LogOptions, own: Mapping[str, Format]) -> None:
        self.options = options
        known = dict(own)
        known |= {name: table for name, table in _built_in().items() if name not in known}
        if options.format is not None and options.format not in known:
            raise unknown("log format", options.format, known)
        if (options.x is None) != (options.y is None):
            raise InputError("Give both --x and --y, or neither.")
        self._known = {
            name: table if table.title else replace(table, title=name)
            for name, table in known.items()
            if options.format in (None, name)
        }
        self._found: dict[tuple[str | None, ...], Layout] = {}  # a fleet's logs share their header

    def find(self, names: Sequence[str], time: str | None = None) -> Layout | None:
        """The first format that fits. `time` names the seconds of a file that has its own time axis."""
        if layout := self._found.get(key := (time, *names)):
            return layout
        header = _Header(names)
        for name, table in self._known.items():
            chosen = name == PLAIN or self.options.format is not None
            if (chosen or header.shows(table)) and (layout := self._lay_out(table, header, time)):
                self._found = {key: layout}
                return layout
        return None

    def require(self, names: Sequence[str], time: str | None = None) -> Layout:
        """As `find`, or else the error that says which option is missing."""
        layout = self.find(names, time)
        if layout is None:
            raise self.misfit(names)
        return layout

    def misfit(self, names: Sequence[str]) -> InputError:
        """The error for columns that fit no format."""
        header, options = _Header(names), self.options
        listed = f"It has: {_listed(names)}."
        for role in ("x", "y", "time"):
            name = getattr(options, role)
            if name is not None and not header.matches(name):
                return InputError(f"It has no column {name!r} for --{role}. {listed}")
        if options.x is not None or any(any(header.gaze(table)) for table in self._known.values()):
            return InputError(f"Found no time column. Name it with --time, or give --log-rate. {listed}")
        return InputError(f"Found no gaze columns. Name them with --x and --y. {listed}")

    def _lay_out(self, table: Format, header: "_Header", own_time: str | None) -> Layout | None:
        options = self.options
        given = {
            role: getattr(options, role) for role in ("x", "y", "valid", "label", "recording", "lost_at")
        }
        given = {role: value for role, value in given.items() if value is not None}
        usual_time, usual_units = header.first(table.time), several(table.time_unit)
        table = replace(table, **given, **({"z": (), "radians": False, "not_gaze": ()} if options.x else {}))
        times = [own_time] if own_time else header.first(options.time or table.time)
        if not times and not options.time:
            times = header.first(_built_in()[PLAIN].time)
        choices = list(header.gaze(table))
        if not choices or not (times or options.log_rate):
            return None
        if len(choices[0]) > 1:
            found = _listed([eyes[0].axes[0] for eyes in choices[0]])
            raise InputError(f"Several columns could be the gaze: {found}. Choose with --x and --y.")
        if len(times) > 1 and not options.log_rate:
            raise InputError(f"Several columns could be the time: {_listed(times)}. Choose with --time.")
        for role in ("valid", "label", "recording"):
            if given.get(role) and not header.matches(given[role]):
                raise InputError(
                    f"It has no column {given[role]!r} for --{role}. It has: {_listed(header.names)}."
                )

        time = None if options.log_rate else times[0]
        stated = "s" if own_time else options.time_unit or _unit_in(time or "")
        if usual_units and times != usual_time:  # another clock than the tracker's own may have any unit
            usual_units = () if options.time else (*usual_units, *USUAL_UNITS)
        units = several(stated or usual_units)
        layout = Layout(
            table,
            time,
            units,  # type: ignore[arg-type]
            [choice[0] for choice in choices if len(choice) == 1],
            dict(list(header.rules(table.samples, several).items())[:1]),
            next(iter(header.first(table.label)), None),
            header.each(table.recording),
        )
        header.check_unique(layout.columns, named=(options.time, *given.values()))
        return layout


class _Header:
    """A log's column names, looked up by pattern, whatever their case, punctuation and unit."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._keys = [_key(name[:_LONGEST_NAME]) for name in names]
        self._all = cache(self._search)

    def matches(self, pattern: str) -> dict[tuple[str, ...], str]:
        """What the pattern's stars and the unit stood for -> the column. A match in full stands alone."""
        found = self._all(pattern)
        return {parts: name for parts, name in found.items() if not any(parts)} or found

    def _search(self, pattern: str) -> dict[tuple[str, ...], str]:
        if not pattern:
            return {}
        if pattern in self.names:
            return {("",): pattern}
        pairs = zip(map(_expression(pattern).fullmatch, self._keys), self.names, strict=True)
        return {match.groups(): name for match, name in pairs if match}

    def check_unique(self, columns: list[str], named: tuple[object, ...]) -> None:
        """Names that differ only in case or punctuation are told apart only by an option's exact spelling."""
        for name in columns:
            if self.names.count(name) > 1 or (self._keys.count(_key(name)) > 1 and name not in named):
                raise InputError(f"It has two columns named {name!r}. Rename one of them.")

    def first(self, patterns: Names) -> list[str]:
        """The columns of the first pattern that has any."""
        return next((list(found.values()) for found in map(self.matches, several(patterns)) if found), [])

    def each(self, patterns: Names, eye: str = "", beside: str = "") -> tuple[str, ...]:
        """The column of each pattern that has one."""
        return tuple(self.rules(dict.fromkeys(several(patterns)), bool, eye, beside))

    def rules(
        self, rules: Mapping[str, Any], convert: Any, eye: str = "", beside: str = ""
    ) -> dict[str, Any]:
        """`rules` by column instead of by pattern. Those that name no column of this log do not apply.

        Of several columns, the one that starts most like `beside` counts: filtered gaze has its own quality.
        """

        def distance(name: str) -> tuple[int, int]:
            return -sum(takewhile(bool, map(eq, name, beside))), len(name)

        patterns = {
            key.replace("{eye}", eye): rule for key, rule in rules.items() if eye or "{eye}" not in key
        }
        return {
            min(found, key=distance): convert(rule)
            for key, rule in patterns.items()
            if (found := self._all(key).values())
        }

    def shows(self, table: Format) -> bool:
        """Whether the names are this tracker's: its gaze, and its clock or its mark of lost samples."""
        if not all(map(self.matches, several(table.requires))):
            return False
        ways = next(self.gaze(table), None)
        return ways is not None and bool(self.first(table.time) or ways[0][0].flags)

    def gaze(self, table: Format) -> Iterator[list[list[Eye]]]:
        """For each alternative of the format that this log has, every way to read it."""
        barred = {name for pattern in several(table.not_gaze) for name in self._all(pattern).values()}
        depths = several(table.z) or [""] * len(several(table.x))
        for patterns in zip(several(table.x), several(table.y), depths, strict=True):
            ways: dict[tuple[str, ...], list[Eye]] = {}
            for eye in table.eyes if "{eye}" in patterns[0] else [""]:
                axes = [self.matches(pattern.replace("{eye}", eye)) for pattern in patterns if pattern]
                if "*" not in patterns[0] and all(len(axis) == 1 for axis in axes):
                    axes = [{(): name} for axis in axes for name in axis.values()]
                for parts in axes[0]:
                    if all(parts in axis for axis in axes) and axes[0][parts] not in barred:
                        ways.setdefault(parts, []).append(
                            self._eye(table, [axis[parts] for axis in axes], eye)
                        )
            if ways:
                yield list(ways.values())

    def _eye(self, table: Format, axes: list[str], eye: str) -> Eye:
        return Eye(
            tuple(axes),
            self.each(table.valid, eye, axes[0]),
            self.rules(table.minimum, float, eye, axes[0]),
            self.rules(table.maximum, float, eye, axes[0]),
            self.rules(table.lost_when, several, eye, axes[0]),
        )


@cache
def _built_in() -> dict[str, Format]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return read_table(tomllib.loads(text), dict[str, Format], "formats.toml")


def _key(name: str) -> str:
    """`Gaze_X (px)` -> `gaze x [ px `."""
    return "".join(f"{word} " for word in re.findall(r"[^\W_]+|[\[*]", name.casefold().replace("(", "[")))


@lru_cache(maxsize=1024)
def _expression(pattern: str) -> re.Pattern[str]:
    special = {"*": "(.*?)", "[": r"(?:\[ )?"}
    body = "".join(special.get(word, f"{word} ?") for word in _key(pattern).split())
    return re.compile(rf"{body}(?<= )(\[.*|(?:{_UNITS}) |)")


def _unit_in(name: str) -> TimeUnit | None:
    words = _key(name).replace("100 ns", "100ns").split()
    return _TIME_UNITS.get(words[-1]) if words else None


def _listed(names: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
