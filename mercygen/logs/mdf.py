"""Signals in an ASAM MDF file: its channels, or else the CAN frames that it logged."""

import math
from collections import Counter
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np

from mercygen.errors import InputError
from mercygen.logs import can_log
from mercygen.logs.formats import Formats
from mercygen.logs.frames import MDF_FRAME, frames_in_mdf
from mercygen.logs.libraries import open_mdf, parsing
from mercygen.logs.options import check_rows
from mercygen.logs.rows import Rows
from mercygen.logs.vehicle import Catalogue, Channel, choose
from mercygen.wire.signals import Meaning

_BUS_EVENTS = ("CAN_DataFrame", "CAN_ErrorFrame", "CAN_RemoteFrame")
_HAS_LIMITS = 1 << 4  # a channel's flag
_MOST_NAMED = 1024  # of the raw values in one range of a value table


def read_mdf(data: bytes, formats: Formats) -> Rows:
    """Groups that each have all the gaze channels are separate recordings."""
    with parsing("MDF file"), closing(open_mdf(data)) as mdf:
        places = {
            name: found
            for name, every in mdf.channels_db.items()
            if not name.startswith(_BUS_EVENTS)
            and (found := [place for place in every if mdf.masters_db.get(place[0]) != place[1]])
        }
        # asammdf also lists a channel with its device, message and bus, and a DBC names its message.
        own = {name: mdf.groups[group].channels[index].name for name, ((group, index), *_) in places.items()}
        names = [name for name in places if own[name] == name or own[name] not in places]
        names = [name for name in names if "\\" not in name or name.partition("\\")[0] not in names]
        known = {name.casefold(): name for name in names}
        given = [*formats.named, *(entry.signal for entry in formats.bus_inputs.values())]
        tails = {key: key.rpartition(".")[2] for key in map(str.casefold, given) if key not in known}
        aliases = {key: known[tail] for key, tail in tails.items() if tail in known}
        # A long name that the user gave picks one of the channels that share a short one.
        long = [name for name in dict.fromkeys(given) if name in places and name not in names]
        aliases = {key: name for key, name in aliases.items() if key not in map(str.casefold, long)}
        replaced = {own[name] for name in long if places.get(own[name]) == places[name]}
        replaced -= {*given, *aliases.values()}
        names = [name for name in names if name not in replaced] + long

        @cache
        def meaning(name: str) -> Meaning:
            group, index = places[name][0]
            return _meaning(name, mdf.groups[group].channels[index])

        try:
            choice = choose(
                Catalogue({name: places[name][0][0] for name in names}, aliases, meaning), formats
            )
        except InputError:
            if MDF_FRAME not in mdf.channels_db:
                raise
            return can_log.decode(frames_in_mdf(mdf), formats, Counter(), "CAN frames in ASAM MDF")
        groups = {group for name in choice.names for group, _ in places[name]}
        check_rows(sum(mdf.groups[group].channel_group.cycles_nr for group in groups))
        wanted = [(name, place) for name in choice.names for place in places[name]]
        signals = mdf.select([(None, *place) for _, place in wanted], raw=True)
        channels: dict[str, list[Channel]] = {name: [] for name in choice.names}
        for (name, (group, index)), signal in zip(wanted, signals, strict=True):
            channels[name].append(_channel(name, signal, mdf.groups[group], group, index))
    return choice.rows(channels, Counter(), "ASAM MDF")


def _channel(name: str, signal: Any, group: Any, number: int, index: int) -> Channel:
    described, t = group.channels[index], np.asarray(signal.timestamps, np.float64)
    is_version_4 = described.id == b"##CN"
    source = (is_version_4 and group.channel_group.acq_name) or f"group {number}"
    if signal.samples.dtype.kind not in "fiub":
        return Channel(source, number, t, np.zeros(len(t)), signal.samples.astype(str))
    raw = signal.samples.astype(np.float64)
    values = np.array(signal.physical(ignore_value2text_conversions=True).samples, np.float64)
    if signal.invalidation_bits is not None:
        raw[np.asarray(signal.invalidation_bits, bool)] = np.nan
    absent = np.isnan(raw) | np.isin(raw, _meaning(name, described).absent)
    if is_version_4 and described.flags & _HAS_LIMITS:
        low, high = described.lower_limit, described.upper_limit
        if low < high:
            slack = 1e-6 * (high - low)  # a limit may be printed in fewer digits than a value has
            absent |= (values < low - slack) | (values > high + slack)
    values[absent] = np.nan
    return Channel(source, number, t, raw, values, signal.unit)


def _meaning(name: str, channel: Any) -> Meaning:
    """With the value table: each raw value or range that the channel's conversion turns into text."""
    from asammdf.blocks.conversion_utils import conversion_transfer
    from asammdf.blocks.v4_constants import CONVERSION_TYPE_RTABX, CONVERSION_TYPE_TABX

    conversion = channel.conversion and conversion_transfer(channel.conversion, version=4, copy=True)
    raws: list[int] = []
    if conversion and conversion.conversion_type == CONVERSION_TYPE_TABX:
        raws = [int(conversion[f"val_{number}"]) for number in range(conversion.val_param_nr)]
    elif conversion and conversion.conversion_type == CONVERSION_TYPE_RTABX:
        for number in range(conversion.val_param_nr // 2):
            low, high = conversion[f"lower_{number}"], conversion[f"upper_{number}"]
            raws += range(math.ceil(low), math.floor(high) + 1) if high - low < _MOST_NAMED else ()
    texts = {raw: conversion.convert(np.array([raw]))[0] for raw in raws}
    names = {raw: text.decode(errors="replace") for raw, text in texts.items() if isinstance(text, bytes)}
    return Meaning(name, names, maximum=1 if channel.bit_count == 1 else None)
