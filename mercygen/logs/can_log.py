"""Signals in CAN frames, by the user's DBC."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mercygen.errors import InputError
from mercygen.logs.formats import Formats
from mercygen.logs.frames import frames_in
from mercygen.logs.rows import OTHER_STREAMS, Rows
from mercygen.logs.trace import Reals
from mercygen.logs.vehicle import Catalogue, Channel, choose
from mercygen.wire.protection import describe_protection
from mercygen.wire.signals import Meaning, Payloads, describe_signal, load_dbc

if TYPE_CHECKING:
    import can
    from cantools.database.can import Message

_COUNTER_NAME = re.compile(r"counter|cnt|seq|alive", re.IGNORECASE)
_LOW, _HIGH = "__low", "__high"  # in our own DBC, the halves of a double in classic frames


class _Frames(NamedTuple):
    """Those of one message on one bus."""

    t: Reals
    payloads: Payloads


def read_can(data: bytes, formats: Formats) -> Rows:
    """Each bus that carries the gaze is a recording."""
    dropped: Counter[str] = Counter()
    return decode(frames_in(data, dropped), formats, dropped, "CAN log")


def decode(frames: Iterable["can.Message"], formats: Formats, dropped: Counter[str], container: str) -> Rows:
    dbc = formats.dbc
    if dbc is None:
        raise InputError("It holds CAN frames. Give the database that decodes them with --dbc.")
    places, aliases = _signal_names(load_dbc(dbc).messages)
    # A label on the bus is some classifier's answer, not the truth.
    names = [name for name in places if name.lower() != "label" or formats.options.label or formats.signals]
    homes = {name.removesuffix(_LOW): places[name][0].name for name in names if not name.endswith(_HIGH)}

    def meaning(name: str) -> Meaning:
        return describe_signal(*places[name]).meaning if name in places else Meaning(name, is_float=True)

    choice = choose(Catalogue(homes, aliases, meaning), formats)
    parts = {name: [name] if name in places else [name + _LOW, name + _HIGH] for name in choice.names}
    wanted = [places[part] for each in parts.values() for part in each]
    notes: list[str] = []
    buses = _collect(frames, wanted, formats, dropped, notes)
    channels = {}
    for name, each in parts.items():
        found = [_channels(*places[part], buses[places[part][0].name]) for part in each]
        channels[name] = found[0] if len(found) == 1 else list(map(_join_halves, *found))
        if not channels[name]:
            message = places[each[0]][0]
            raise InputError(
                f"It has no frame that decodes as {message.name} (0x{message.frame_id:X}), "
                f"which carries {name}. Check --dbc."
            )
    rows = choice.rows(channels, dropped, container)
    rows.notes += notes
    return rows


def _signal_names(messages: list["Message"]) -> tuple[dict[str, tuple["Message", str]], dict[str, str]]:
    """Each signal by its own name, or as `Message.Signal` if that is shared, and the aliases of those."""
    uses = Counter(signal.name for message in messages for signal in message.signals)
    places, aliases = {}, {}
    for message in messages:
        for name in (signal.name for signal in message.signals):
            full = f"{message.name}.{name}"
            aliases[full.casefold()] = key = full if uses[name] > 1 else name
            places[key] = message, name
    return places, aliases


def _collect(
    frames: Iterable["can.Message"],
    wanted: list[tuple["Message", str]],
    formats: Formats,
    dropped: Counter[str],
    notes: list[str],
) -> dict[str, dict[str, _Frames]]:
    """By message and then by bus, the frames that a receiver would accept."""
    messages = {(message.frame_id, message.is_extended_frame): message for message, _ in wanted}
    heard: dict[tuple[tuple[int, bool], object], tuple[list[float], bytearray]]
    heard = defaultdict(lambda: ([], bytearray()))
    others = 0
    for frame in frames:
        message = messages.get(key := (frame.arbitration_id, frame.is_extended_id))
        if message is None or frame.is_error_frame or frame.is_remote_frame:
            others += 1
        elif len(frame.data) < message.length:
            dropped["that do not fit the DBC"] += 1
        else:
            times, data = heard[key, frame.channel]
            times.append(frame.timestamp)
            data += frame.data[: message.length]
    dropped[OTHER_STREAMS] += others

    buses: dict[str, dict[str, _Frames]] = defaultdict(dict)
    protections = formats.bus.protection if formats.bus else {}
    for (key, channel), (times, data) in heard.items():
        message = messages[key]
        payloads = np.frombuffer(data, np.uint8).reshape(len(times), message.length)
        checked = describe_protection(message, protections.get(message.name)).check(payloads)
        if (refused := len(times) - np.count_nonzero(checked.accepted)) > len(times) / 2:
            raise InputError(
                f"{refused:,} of {len(times):,} frames of {message.name} fail their checksum or counter. "
                f"Check [bus.protection.{message.name}]."
            )
        dropped["with a wrong checksum or counter"] += int(checked.corrupt.sum())
        dropped["with a repeated counter"] += int(checked.repeated.sum())
        if missing := int(checked.skipped.sum()):
            notes.append(f"the counter of {message.name} skips {missing:,} frames")
        signals = [describe_signal(message, name) for each, name in wanted if each is message]
        useful = np.any([signal.present(payloads) for signal in signals], axis=0)
        dropped[OTHER_STREAMS] += int(np.count_nonzero(checked.accepted & ~useful))
        kept = checked.accepted & useful
        buses[message.name][f"channel {channel}"] = _Frames(np.array(times)[kept], payloads[kept])
    return buses


def _channels(message: "Message", name: str, buses: dict[str, _Frames]) -> list[Channel]:
    signal = describe_signal(message, name)
    counters = [each.name for each in message.signals if _COUNTER_NAME.search(each.name)]
    pages = tuple((multiplexer.name, values) for multiplexer, values in signal.selectors)
    channels = []
    for bus, (t, payloads) in buses.items():
        if (present := signal.present(payloads)).any():
            raw = signal.raw(payloads[present])
            counter = describe_signal(message, counters[0]).raw(payloads[present]) if counters else None
            values = signal.meaning.physical(raw)
            channels.append(
                Channel(bus, (bus, message.name, pages), t[present], raw, values, signal.unit, counter)
            )
    return channels


def _join_halves(low: Channel, high: Channel) -> Channel:
    """The halves may travel in two frames, which their counter ties."""
    after = np.searchsorted(high.t, low.t).clip(max=len(high.t) - 1)
    whole = np.column_stack([low.raw, high.raw[after]]).astype("<u4").view("<f8").ravel()
    if low.counter is not None and high.counter is not None:
        whole = np.where(low.counter == high.counter[after], whole, np.nan)
    return low._replace(raw=whole, values=whole)
