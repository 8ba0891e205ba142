"""Formats as data, and which one fits a log's column names."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from mercygen.errors import InputError, unknown
from mercygen.logs import own_results
from mercygen.logs.header import Header, listed, time_unit_in
from mercygen.logs.layout import MAYBE_QUALITY, QUALITY, Eye, Layout, Rule, Test
from mercygen.logs.options import USUAL_UNITS
from mercygen.project.tables.base import read_table
from mercygen.project.tables.bus import BusTable, InputTable
from mercygen.project.tables.logs import Format, LogOptions, TimeUnit, several

PLAIN = "table"
CONFIDENCE = "confidence"
GAZE_OPTIONS = ("x", "y", "z", "valid")


@dataclass(frozen=True)
class Wanted:
    """What to read from a log."""

    gaze: bool = True
    signals: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # with the names of their values
    least_confidence: float | None = None  # the camera stage's, where `[bus.inputs]` gives it a confidence


class Formats:
    """The formats to try on a log, with the user's options over each."""

    def __init__(
        self, options: LogOptions, own: Mapping[str, Format], wanted: Wanted, bus: BusTable | None
    ) -> None:
        if wanted.gaze:
            mapped = {key: name for key, name in options.inputs.items() if key in GAZE_OPTIONS}
            options = replace(options, **(mapped | _given(options)))
        self.options, self.wanted, self.bus, self._own = options, wanted, bus, own
        self.signals = {name: options.inputs.get(name, name) for name in wanted.signals}
        known = dict(own) | {name: table for name, table in _built_in().items() if name not in own}
        if options.format is not None and options.format not in known:
            raise unknown("log format", options.format, known)
        if (options.x is None) != (options.y is None) or (options.z and not options.x):
            raise InputError("Give both --x and --y, or neither.")
        self._known = {
            name: table if table.title else replace(table, title=name)
            for name, table in known.items()
            if options.format in (None, name)
        }
        self._found: dict[tuple[object, ...], Layout] = {}  # a fleet's logs share their header

    def with_options(self, options: LogOptions) -> "Formats":
        return Formats(options, self._own, self.wanted, self.bus)

    @property
    def dbc(self) -> str | None:
        return self.options.dbc or (self.bus.dbc if self.bus else None)

    @property
    def bus_inputs(self) -> dict[str, InputTable]:
        return {name: self.bus.signal_of(name) for name in self.bus.inputs} if self.bus else {}

    @property
    def named(self) -> list[str]:
        """The columns that the user asked for by name."""
        options = self.options
        names = [*_given(options).values(), options.time, options.label, options.recording]
        return [name for name in (*names, *options.minimum, *self.signals.values()) if name]

    def find(
        self, names: Sequence[str], time: str | None = None, aliases: Mapping[str, str] | None = None
    ) -> Layout | None:
        """The first format that fits. `time` names the seconds of a file that has its own time axis."""
        if layout := self._found.get(key := (time, *names, *(aliases or {}).items())):
            return layout
        header = Header(names, aliases or {})
        for name, table in self._known.items():
            chosen = name == PLAIN or self.options.format is not None
            # A user's format needs no clock of its own where the file has one, or where it names none.
            timeless = name in self._own and bool(time or not table.time)
            if (chosen or _shows(header, table, timeless)) and (layout := self._lay_out(table, header, time)):
                self._found = {key: layout}
                return layout
        return None

    def require(
        self, names: Sequence[str], time: str | None = None, aliases: Mapping[str, str] | None = None
    ) -> Layout:
        """As `find`, or else the error that says which option is missing."""
        layout = self.find(names, time, aliases)
        if layout is None:
            raise self.misfit(names, aliases)
        return layout

    def misfit(self, names: Sequence[str], aliases: Mapping[str, str] | None = None) -> InputError:
        """The error for columns that fit no format."""
        header, options = Header(names, aliases or {}), self.options
        has = f"It has: {listed(names)}."
        for role, name in (("x", options.x), ("y", options.y), ("z", options.z), ("time", options.time)):
            if name is not None and not header.matches(name):
                return InputError(f"It has no column {name!r} for --{role}. {has}")
        gazes = (any(_gaze(header, table, options)) for table in self._known.values())
        if self.wanted.gaze and not any(gazes):
            return InputError(f"Found no gaze columns. Name them with --x and --y. {has}")
        if missing := [key for key, name in self.signals.items() if not header.matches(name)]:
            return InputError(
                f"It has no column or signal {listed([self.signals[key] for key in missing])}. To feed an "
                f"input from another, give --input {missing[0]}=COLUMN, or name it in [logs.inputs]. {has}"
            )
        return InputError(f"Found no time column. Name it with --time, or give --log-rate. {has}")

    def _lay_out(self, table: Format, header: Header, own_time: str | None) -> Layout | None:
        options = self.options
        times, units = self._clock(table, header, own_time)
        choices = list(_gaze(header, table, options)) if self.wanted.gaze else []
        signals = {key: header.first(name) for key, name in self.signals.items()}
        if (self.wanted.gaze and not choices) or not (times or options.log_rate) or not all(signals.values()):
            return None
        if choices and len(choices[0]) > 1:
            found = listed([eyes[0].axes[0] for eyes in choices[0]])
            raise InputError(f"Several columns could be the gaze: {found}. Choose with --x and --y.")
        if len(times) > 1:
            raise InputError(f"Several columns could be the time: {listed(times)}. Choose with --time.")
        for key, columns in signals.items():
            if len(columns) > 1:
                raise InputError(f"Several columns could be {key}: {listed(columns)}. Choose with --input.")
        roles = [("valid", options.valid), ("label", options.label), ("recording", options.recording)]
        for role, name in (*roles, *(("minimum", name) for name in options.minimum)):
            if name and not header.matches(name):
                raise InputError(f"It has no column {name!r} for --{role}. It has: {listed(header.names)}.")

        ours = own_results.our_columns(header.names, has_own_time=own_time is not None)
        label, notes = next(iter(header.first(options.label or table.label)), None), []
        if label in ours:
            if options.label:
                raise InputError(f"Its column {label!r} is mercygen's own answer, so it cannot be the truth.")
            label, notes = None, ["its labels are mercygen's own, so they are not taken as the truth"]
        if options.x:
            table = replace(table, radians=False, degrees=True)
        if options.lost_at is not None:
            table = replace(table, lost_at=options.lost_at)
        marks = ((header.nearest(name), several(values)) for name, values in table.samples.items())
        groups = map(header.nearest, several(options.recording or table.recording))
        layout = Layout(
            table,
            times[0] if times else None,
            units,
            [choice[0] for choice in choices if len(choice) == 1],
            next(({column: values} for column, values in marks if column and choices), {}),
            label,
            tuple(dict.fromkeys(filter(None, groups))),
            {key: columns[0] for key, columns in signals.items()},
            tuple(name for name in header.names if choices and name not in ours and _may_judge(name)),
            tuple(notes),
        )
        header.check_unique(layout.columns, self.named)
        return layout

    def _clock(
        self, table: Format, header: Header, own_time: str | None
    ) -> tuple[list[str], tuple[TimeUnit, ...]]:
        """The columns that could be the time, and the units that the first may have."""
        options = self.options
        if options.log_rate:
            return [], ()
        if own_time:
            return [own_time], ("s",)
        usual = _clocks(header, table)
        times = header.first(options.time) if options.time else usual or _clocks(header, _built_in()[PLAIN])
        if stated := options.time_unit or time_unit_in(times[0] if times else ""):
            return times, (stated,)
        units = (table.time_unit,) if isinstance(table.time_unit, str) else table.time_unit
        if units and times != usual and table.time:  # another clock than the tracker's may have any unit
            units = () if options.time else (*units, *USUAL_UNITS)
        return times, units


def _given(options: LogOptions) -> dict[str, str]:
    columns = zip(GAZE_OPTIONS, (options.x, options.y, options.z, options.valid), strict=True)
    return {role: name for role, name in columns if name is not None}


def _may_judge(name: str) -> bool:
    return bool(QUALITY.search(name) or MAYBE_QUALITY.search(name))


def _clocks(header: Header, table: Format) -> list[str]:
    """The first pattern's columns. A clock of the computer that did the logging is the last resort."""
    hosts = header.all(table.host_time)
    for pattern in several(table.time):
        if found := [name for name in header.first(pattern) if name not in hosts]:
            return found
    return header.first(table.time)


def _shows(header: Header, table: Format, timeless: bool) -> bool:
    """Whether the names are this tracker's: its gaze, and its clock or its mark of lost samples."""
    if not all(map(header.matches, several(table.requires))):
        return False
    ways = next(_gaze(header, table, LogOptions()), None)
    return ways is not None and bool(timeless or header.first(table.time) or ways[0][0].flags)


def _gaze(header: Header, table: Format, options: LogOptions) -> Iterator[list[list[Eye]]]:
    """For each alternative of the format that this log has, every way to read it."""
    barred = set() if options.x else header.all(table.not_gaze)
    xs, ys = several(options.x or table.x), several(options.y or table.y)
    zs = several((options.z or "") if options.x else table.z) or [""] * len(xs)
    for patterns in zip(xs, ys, zs, strict=True):
        ways: dict[tuple[str, ...], list[Eye]] = {}
        for side in table.eyes if "{eye}" in patterns[0] else [""]:
            axes = [header.matches(pattern.replace("{eye}", side)) for pattern in patterns if pattern]
            if "*" not in patterns[0] and all(len(axis) == 1 for axis in axes):
                axes = [{(): name} for axis in axes for name in axis.values()]
            for parts in axes[0]:
                if all(parts in axis for axis in axes) and axes[0][parts] not in barred:
                    columns = tuple(axis[parts] for axis in axes)
                    ways.setdefault(parts, []).append(_eye(header, table, options, columns, side))
        if ways:
            yield list(ways.values())


def _eye(header: Header, table: Format, options: LogOptions, axes: tuple[str, ...], side: str) -> Eye:
    """The rules for these columns: the format's, and over them the user's."""
    own = [Rule(header.nearest(name) or "", "minimum", least) for name, least in options.minimum.items()]
    valid = header.nearest(options.valid or "")

    def rules(eye: str) -> tuple[Rule, ...]:
        found = (
            Rule(column, test, value)
            for pattern, test, value in _rules(table)
            if ("{eye}" in pattern) == bool(eye)
            and (column := header.nearest(pattern.replace("{eye}", eye), axes[0]))
        )
        kept = (rule for rule in found if all(rule.column != each.column for each in own))
        # --valid takes the place of the format's flags, but leaves the format to say how its codes read.
        return tuple(r for r in kept if not valid or r.test != "valid" or r.column == valid)

    def is_of(eye: str) -> bool:
        return axes[0] in header.all(tuple(x.replace("{eye}", eye) for x in several(table.x) if "{eye}" in x))

    side = side or next(filter(is_of, table.eyes if options.x else ()), "")
    common = (*rules(""), *own, *(rules(side) if side else ()))
    sides = () if side else tuple(filter(None, map(rules, table.eyes)))
    if valid and not any(rule.column == valid and rule.test != "validity" for rule in common):
        # Named by the user, a flag counts whatever its values. Codes are still told from it.
        common = (*(rule for rule in common if rule.column != valid), Rule(valid, "valid"))
    return Eye(axes, common, sides, _depth(header, axes) if table.find_z and not options.x else None)


def _rules(table: Format) -> Iterator[tuple[str, Test, object]]:
    yield from ((name, "valid", None) for name in several(table.valid))
    yield from ((name, "validity", None) for name in several(table.validity))
    limits: dict[Test, Mapping[str, float]] = {
        "bits": table.bits,
        "minimum": table.minimum,
        "above": table.above,
        "maximum": table.maximum,
    }
    yield from ((name, test, limit) for test, each in limits.items() for name, limit in each.items())
    yield from ((name, "lost_when", several(values)) for name, values in table.lost_when.items())


def _depth(header: Header, axes: tuple[str, ...]) -> str | None:
    """The column named as x and y are, but for a z."""
    x, y = axes[:2]
    names = (
        x[:i] + z + x[i + 1 :]
        for i, letter in enumerate(x)
        for own, other, z in ("xyz", "XYZ")
        if letter == own and x[:i] + other + x[i + 1 :] == y
    )
    return next((name for name in names if name in header.names), None)


@cache
def _built_in() -> dict[str, Format]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return read_table(tomllib.loads(text), dict[str, Format], "formats.toml")
