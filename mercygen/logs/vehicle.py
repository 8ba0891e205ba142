"""What CAN logs and MDF files share: signals with a description and with times of their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace as with_keys
from numpy.typing import NDArray

from mercygen.errors import InputError
from mercygen.logs.formats import CONFIDENCE, GAZE_OPTIONS, Formats
from mercygen.logs.layout import QUALITY, Eye, Layout, Rule
from mercygen.logs.rows import SOURCE, Rows
from mercygen.logs.trace import Reals, Signal
from mercygen.project.tables.bus import InputTable
from mercygen.wire.signals import Meaning

TIME = "time stamp"
_COUNTER = "frame counter"
_ABOUT_GAZE = re.compile(r"gaze|eye|track(ing)?|dir(ection)?|sig(nal)?|flag")


class Channel(NamedTuple):
    """One signal's samples on one bus or in one channel group."""

    source: str
    carrier: Hashable  # the same for signals that come together
    t: Reals
    raw: NDArray[Any]
    values: NDArray[Any]  # physical, NaN where not available; or text
    unit: str = ""
    counter: NDArray[Any] | None = None  # the alive counter of its frames


@dataclass(frozen=True)
class Catalogue:
    """The signals that a file may hold."""

    homes: Mapping[str, Hashable]  # each name's message or channel group
    aliases: Mapping[str, str]  # in lower case, `Message.Signal` -> its name here
    meaning: Callable[[str], Meaning]


@dataclass(frozen=True)
class Choice:
    """The signals to read, once the user's bus and each signal's description have had their say."""

    catalogue: Catalogue
    layout: Layout
    tuning: Mapping[str, InputTable]  # by name, the entries of `[bus.inputs]` that apply

    @property
    def names(self) -> list[str]:
        return [name for name in self.layout.columns if name != TIME]

    def rows(self, channels: Mapping[str, list[Channel]], dropped: Counter[str], container: str) -> Rows:
        """One table row for each sample of gaze, or else of the fastest signal."""
        layout = self.layout
        for name in layout.signals.values():
            if not any(len(channel.t) for channel in channels[name]):
                raise InputError(f"It has no sample of {name}.")
        streams = {key: self._streams(name, channels[name]) for key, name in layout.signals.items()}
        if layout.gaze:
            names = [name for name in replace(layout, signals={}).columns if name != TIME]
        else:
            names = [max(layout.signals.values(), key=lambda name: sum(len(c.t) for c in channels[name]))]
        parts = []
        for number, leader in enumerate(channels[names[0]]):
            tables: dict[Hashable, dict[str, pl.Series]] = defaultdict(dict)
            for name in names:
                channel = _beside(leader, number, channels[name])
                tables[channel.carrier][TIME] = pl.Series(channel.t, dtype=pl.Float64)
                if channel.counter is not None:
                    tables[channel.carrier][_COUNTER] = pl.Series(channel.counter, dtype=pl.Int64)
                tables[channel.carrier][name] = pl.Series(self._column(name, channel), nan_to_null=True)
            aligned = _align([pl.DataFrame(table) for table in tables.values()], layout, dropped)
            parts.append(aligned.select(TIME, *names, pl.lit(leader.source).alias(SOURCE)))
        layout = replace(layout, recording=(SOURCE, *layout.recording))
        table = pl.concat(parts, how="vertical_relaxed")
        return Rows(table, layout, dropped, container=container, streams=streams)

    def _streams(self, name: str, channels: list[Channel]) -> dict[str, Signal]:
        if any(channel.values.dtype.kind == "U" for channel in channels):
            raise InputError(f"{name} holds text, and an input needs numbers.")
        entry = self.tuning.get(name)
        scaled = entry is not None and entry.factor != 1
        return {c.source: Signal(c.t, self._values(name, c), "" if scaled else c.unit) for c in channels}

    def _values(self, name: str, channel: Channel) -> NDArray[Any]:
        entry = self.tuning.get(name)
        if entry is None or channel.values.dtype.kind == "U":
            return channel.values
        if entry.true_values is None:
            return np.asarray(channel.values * entry.factor)
        return np.isin(channel.raw, _raw_values(self.catalogue.meaning(name), entry.true_values)).astype(
            np.float64
        )

    def _column(self, name: str, channel: Channel) -> NDArray[Any]:
        rules = [rule for eye in self.layout.eyes for rule in eye.all_rules if rule.column == name]
        if not rules or rules[0].test != "status":
            return self._values(name, channel)
        if channel.values.dtype.kind == "U":
            words, places = np.unique(channel.values, return_inverse=True)
            good = Meaning(name, dict(enumerate(words.tolist()))).says_valid(places)
        elif rules[0].value is None:
            good = self.catalogue.meaning(name).says_valid(channel.raw)
        else:
            good = np.isin(channel.raw, rules[0].value[1]) == rules[0].value[0]
        return np.asarray(good & ~np.isnan(channel.raw), np.float64)


def choose(catalogue: Catalogue, formats: Formats) -> Choice:
    """Lay the formats over a file's signals."""
    formats, tuning = _with_bus(catalogue, formats)
    names = list(catalogue.homes)
    aliases = {
        key: catalogue.aliases[key] for key in map(str.casefold, formats.named) if key in catalogue.aliases
    }
    layout = formats.require(names, TIME, aliases)
    if layout.signals and layout.time is None:
        raise InputError("--log-rate would part its signals from each other. Leave it out.")
    near = {catalogue.homes[name] for eye in layout.eyes for name in eye.axes}
    # A vehicle has hundreds of status signals, and only these can be about the gaze.
    qualities = [n for n in layout.qualities if catalogue.homes[n] in near or re.search("(?i)gaze|eye", n)]

    def described(rule: Rule) -> Rule:
        meaning, entry = catalogue.meaning(rule.column), tuning.get(rule.column)
        if entry is not None and entry.true_values is not None:
            return Rule(rule.column, "status", (True, _raw_values(meaning, entry.true_values)))
        if rule.test == "valid" or (rule.test == "validity" and meaning.names):
            return Rule(rule.column, "status")
        if rule.test == "lost_when" and meaning.names and "*" not in rule.value:
            return Rule(rule.column, "status", (False, _raw_values(meaning, rule.value, strict=False)))
        return rule

    def with_status(eye: Eye) -> Eye:
        unclaimed = [] if formats.options.valid else [name for name in qualities if name not in eye.flags]
        found = [
            Rule(name, "status")
            for name in unclaimed
            if QUALITY.search(name) and _judges(name, eye, catalogue)
        ]
        sides = tuple(tuple(map(described, side)) for side in eye.sides)
        return replace(eye, rules=(*map(described, eye.rules), *found), sides=sides)

    gaze = [list(map(with_status, layout.gaze[0]))] if layout.gaze else []
    return Choice(catalogue, replace(layout, gaze=gaze, qualities=tuple(qualities)), tuning)


def _with_bus(catalogue: Catalogue, formats: Formats) -> tuple[Formats, dict[str, InputTable]]:
    """`[bus.inputs]` names what the options leave open, where this file has those signals."""
    options, inputs, minimum, tuning = formats.options, {}, {}, {}
    taken = {*options.inputs, *(("x", "y", "z") if options.x else ()), *(("valid",) if options.valid else ())}
    for key, entry in formats.bus_inputs.items():
        name = catalogue.aliases.get(entry.signal.casefold(), entry.signal)
        is_wanted = key in formats.signals or (formats.wanted.gaze and key in GAZE_OPTIONS)
        if is_wanted and key not in taken and name in catalogue.homes:
            inputs[key], tuning[name] = name, entry
        elif key == CONFIDENCE and name in catalogue.homes and formats.wanted.least_confidence is not None:
            minimum[name], tuning[name] = formats.wanted.least_confidence, entry
    options = with_keys(options, inputs=options.inputs | inputs, minimum=minimum | options.minimum)
    return formats.with_options(options), tuning


def _judges(name: str, eye: Eye, catalogue: Catalogue) -> bool:
    """Whether this is a status of that gaze, and of nothing else, that says which values are valid."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.rpartition(".")[2]).lower()

    subject = letters(QUALITY.sub("", name))
    is_near = catalogue.homes[name] in {catalogue.homes[axis] for axis in eye.axes}
    if is_near:
        subject = _ABOUT_GAZE.sub("", subject)
    axes = [_ABOUT_GAZE.sub("", letters(axis)) if is_near else letters(axis) for axis in eye.axes]
    if not ((is_near or "gaze" in subject) and any(axis.startswith(subject) for axis in axes)):
        return False
    meaning = catalogue.meaning(name)
    is_flag = meaning.limits.high == 1 and re.search("(?i)valid|vld|lost|tracked|detected", name) is not None
    # A confidence whose table names only its SNA is a measurement, not a status.
    if not is_flag and set(meaning.names) <= set(meaning.absent) and 0 not in meaning.names:
        return False
    try:
        return bool(meaning.good) and not re.search("(?i)conf", name)
    except InputError:
        return False


def _raw_values(meaning: Meaning, given: Iterable[int | str], strict: bool = True) -> list[int]:
    """Numbers, or names from the value table."""
    codes = {text.casefold(): raw for raw, text in meaning.names.items()}
    found = {each: int(each) if str(each).isdigit() else codes.get(str(each).casefold()) for each in given}
    if strict and (missing := [each for each, raw in found.items() if raw is None]):
        raise InputError(f"{meaning.name} has no value named {missing[0]!r}.")
    return [raw for raw in found.values() if raw is not None]


def _beside(leader: Channel, number: int, channels: list[Channel]) -> Channel:
    """The channel that goes with the `number`th of the gaze."""
    same = [each for each in channels if each.carrier == leader.carrier]
    same = same or [each for each in channels if each.source == leader.source]
    return same[0] if same else channels[min(number, len(channels) - 1)]


def _align(streams: list[pl.DataFrame], layout: Layout, dropped: Counter[str]) -> pl.DataFrame:
    """One row for each of the first stream's, with the values that the others sent along with it."""

    def spacing(stream: pl.DataFrame) -> float:
        return float(np.median(np.diff(stream[TIME].to_numpy()))) if stream.height > 1 else np.inf

    table, *others = (stream.sort(TIME) for stream in streams) if len(streams) > 1 else streams
    for other in others:
        own, theirs = spacing(table), spacing(other)
        other = other.with_row_index("partner")
        joined = None
        if _COUNTER in table.columns and _COUNTER in other.columns:
            joined = table.join_asof(
                other, on=TIME, by=_COUNTER, strategy="nearest", tolerance=0.9 * own, check_sortedness=False
            )
        # Counters that run apart tie nothing together; the times then do.
        if joined is None or 2 * joined["partner"].null_count() > joined.height:
            other = other.drop(_COUNTER, strict=False)
            if theirs > 1.5 * own:  # a slower signal holds until it is sent again
                joined = table.join_asof(other, on=TIME, strategy="backward")
            else:
                joined = table.join_asof(other, on=TIME, strategy="nearest", tolerance=0.55 * own)
        if any(axis in other.columns for eye in layout.eyes for axis in eye.axes):
            dropped["without their other axis"] += other.height - joined["partner"].drop_nulls().n_unique()
        table = joined.drop("partner")
    return table
