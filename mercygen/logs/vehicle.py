"""Gaze among a vehicle's signals: ASAM MDF, and CAN logs with a DBC."""

import io
import logging
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from mercygen.errors import InputError, MercygenError, require_extra
from mercygen.logs.formats import Formats, Layout
from mercygen.logs.options import check_rows, check_unpacked
from mercygen.logs.samples import OTHER_STREAMS, Rows

if TYPE_CHECKING:
    from cantools.database.can import Message

_TIME, _COUNTER, _SOURCE = "time stamp", "frame counter", "signal source"
_COUNTER_NAME = re.compile(r"counter|cnt|seq|alive", re.IGNORECASE)
_LOW, _HIGH = "__low", "__high"  # in our own DBC, the halves of a double in classic frames

_Identifier = tuple[int, bool]  # with whether it is extended


class _Wanted(NamedTuple):
    message: "Message"
    signals: dict[str, str]  # by column


def read_mdf(data: bytes, formats: Formats) -> Rows:
    """Gaze channels of an MDF file. Groups that each have all of them are separate recordings."""
    require_extra("asammdf", "vehicle")
    from asammdf import MDF

    _quiet_asammdf()
    with _parsing("MDF file"), MDF(io.BytesIO(data)) as mdf:
        places = {
            name: [place for place in found if mdf.masters_db.get(place[0]) != place[1]]
            for name, found in mdf.channels_db.items()
        }
        layout = formats.require(
            [name for name, found in places.items() if found and "\\" not in name], _TIME
        )
        names = [name for name in layout.columns if name != _TIME]
        groups = {group for name in names for group, _ in places[name]}
        check_rows(sum(mdf.groups[group].channel_group.cycles_nr for group in groups))
        parts = []
        for number, (group, _) in enumerate(places[names[0]]):
            chosen = [places[name][min(number, len(places[name]) - 1)] for name in names]
            signals = mdf.select([(None, *place) for place in chosen], ignore_value2text_conversions=True)
            streams: dict[int, dict[str, pl.Series]] = defaultdict(dict)
            for name, place, signal in zip(names, chosen, signals, strict=True):
                values = pl.Series(
                    signal.samples.astype(np.float64 if signal.samples.dtype.kind in "fiub" else str)
                )
                if signal.invalidation_bits is not None:
                    values = values.scatter(np.flatnonzero(signal.invalidation_bits), None)
                streams[place[0]] |= {_TIME: pl.Series(signal.timestamps, dtype=pl.Float64), name: values}
            source = mdf.groups[group].channel_group.acq_name or f"group {group}"
            parts.append(_align([pl.DataFrame(stream) for stream in streams.values()], source))
    return _rows(parts, layout, Counter(), "ASAM MDF")


def read_can(data: bytes, formats: Formats) -> Rows:
    """Gaze signals of a BLF or ASC log. Each bus that carries them is a recording."""
    if formats.options.dbc is None:
        raise InputError("It is a CAN log. Give the database that decodes it with --dbc.")
    for module in ("can", "cantools"):
        require_extra(module, "vehicle")
    import cantools

    with _parsing(f"DBC ({formats.options.dbc})"):
        database = cantools.database.load_file(Path(formats.options.dbc), database_format="dbc", strict=False)
    assert isinstance(database, cantools.database.can.Database)
    signals = _signal_names(database.messages, formats)
    # A label on the bus is some classifier's answer, not the truth.
    names = [name.removesuffix(_LOW) for name in signals if name.lower() != "label" or formats.options.label]
    layout = formats.require(names, _TIME)
    split = [name for name in layout.columns if name + _LOW in signals and name + _HIGH in signals]
    wanted: dict[_Identifier, _Wanted] = {}
    for name in layout.columns:
        for column in [name + _LOW, name + _HIGH] if name in split else [name] * (name in signals):
            message, signal = signals[column]
            counters = [other.name for other in message.signals if _COUNTER_NAME.search(other.name)]
            entry = _Wanted(message, {_COUNTER: counters[0]} if counters else {})
            wanted.setdefault((message.frame_id, message.is_extended_frame), entry).signals[column] = signal

    dropped: Counter[str] = Counter()
    with _parsing("CAN log"):
        buses = _decode(_frames(data), wanted, dropped)
    parts = [_align(streams, f"channel {channel}") for channel, streams in buses.items() if streams[0].height]
    if not parts:
        message = next(iter(wanted.values())).message
        raise InputError(
            f"It has no frame that decodes as {message.name} (0x{message.frame_id:X}). Check --dbc."
        )
    parts = [part.with_columns(_join_halves(part, name) for name in split) for part in parts]
    return _rows(parts, layout, dropped, "CAN log")


def _decode(
    frames: Iterator[Any], wanted: dict[_Identifier, _Wanted], dropped: Counter[str]
) -> dict[object, list[pl.DataFrame]]:
    """For each bus, a table for each wanted message."""
    from cantools.database import DecodeError

    buses: dict[object, dict[_Identifier, list[Any]]] = defaultdict(lambda: {key: [] for key in wanted})
    for frame in frames:
        key = frame.arbitration_id, frame.is_extended_id
        if key not in wanted or frame.is_error_frame or frame.is_remote_frame:
            dropped[OTHER_STREAMS] += 1
            continue
        message, signals = wanted[key]
        try:
            values = message.decode_simple(bytes(frame.data), decode_choices=False)
        except DecodeError:
            dropped["that do not fit the DBC"] += 1
            continue
        # A multiplexed frame may carry other signals this time.
        if any(signal in values for column, signal in signals.items() if column != _COUNTER):
            buses[frame.channel][key].append((frame.timestamp, *map(values.get, signals.values())))
    schemas = {key: dict.fromkeys([_TIME, *entry.signals], pl.Float64) for key, entry in wanted.items()}
    return {
        channel: [pl.DataFrame(rows, schemas[key], orient="row") for key, rows in messages.items()]
        for channel, messages in buses.items()
    }


def _join_halves(table: pl.DataFrame, name: str) -> pl.Series:
    halves = table.select(name + _LOW, name + _HIGH)
    whole = np.ascontiguousarray(halves.fill_null(0).to_numpy(), "<u4").view("<f8").ravel()
    return pl.Series(name, np.where(np.isnan(halves.to_numpy()).any(axis=1), np.nan, whole))


def _signal_names(messages: list["Message"], formats: Formats) -> dict[str, tuple["Message", str]]:
    """Each signal by its own name, or as `Message.Signal` if that is shared or the user wrote it so."""
    options = formats.options
    given = {name.lower() for name in (options.x, options.y, options.valid, options.label) if name}
    uses = Counter(signal.name for message in messages for signal in message.signals)
    names = {}
    for message in messages:
        for name in (signal.name for signal in message.signals):
            full = f"{message.name}.{name}"
            names[full if uses[name] > 1 or full.lower() in given else name] = message, name
    return names


def _frames(data: bytes) -> Iterator[Any]:
    import can

    if data.startswith(b"LOGG"):
        reader = can.BLFReader(io.BytesIO(data))
        check_unpacked(reader.uncompressed_size, len(data))
        if reader.file_size > len(data):
            raise InputError(f"It is cut off: {len(data):,} of {reader.file_size:,} bytes are there.")
        return iter(reader)
    if re.search(rb"timestamps\s+relative", data[:4096]):
        raise InputError("Its time stamps are relative. Export it with absolute ones.")
    # The last line goes if it has no end: a frame cut short would decode to other values.
    return iter(can.ASCReader(io.TextIOWrapper(io.BytesIO(data[: data.rfind(b"\n") + 1]), encoding="utf-8")))


def _align(streams: list[pl.DataFrame], source: str) -> pl.DataFrame:
    """One row for each of the first stream's, with the values that the others sent along with it."""

    def spacing(stream: pl.DataFrame) -> float:
        return float(np.median(np.diff(stream[_TIME].to_numpy()))) if stream.height > 1 else np.inf

    table, *others = (stream.sort(_TIME) for stream in streams) if len(streams) > 1 else streams
    for other in others:
        own, theirs = spacing(table), spacing(other)
        joined = None
        if _COUNTER in table.columns and _COUNTER in other.columns:
            joined = table.join_asof(
                other, on=_TIME, by=_COUNTER, strategy="nearest", tolerance=0.9 * own, check_sortedness=False
            )
        # Counters that run apart tie nothing together; the times then do.
        if joined is None or 2 * joined[:, -1].null_count() > joined.height:
            other = other.drop(_COUNTER, strict=False)
            if theirs > 1.5 * own:  # a slower signal holds until it is sent again
                joined = table.join_asof(other, on=_TIME, strategy="backward")
            else:
                joined = table.join_asof(other, on=_TIME, strategy="nearest", tolerance=0.55 * own)
        table = joined
    return table.with_columns(pl.lit(source).alias(_SOURCE))


def _rows(parts: list[pl.DataFrame], layout: Layout, dropped: Counter[str], container: str) -> Rows:
    layout = replace(layout, recording=(_SOURCE, *layout.recording))
    return Rows(pl.concat(parts, how="vertical_relaxed"), layout, dropped, container=container)


@cache
def _quiet_asammdf() -> None:
    """For a damaged file, asammdf logs a traceback, and prints another when its object is collected."""
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)
    usual = sys.unraisablehook

    def hook(failure: "sys.UnraisableHookArgs") -> None:
        if not getattr(failure.object, "__module__", "").startswith("asammdf."):
            usual(failure)

    sys.unraisablehook = hook


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """These libraries report a damaged file with whatever exception the damage happens to cause."""
    try:
        yield
    except MercygenError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read the {kind}: {str(error)[:200] or type(error).__name__}") from None
