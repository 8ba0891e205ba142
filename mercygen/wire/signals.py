"""What a signal's own description says, in a DBC or an MDF, and its bits in many frames at once."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError, require_extra

if TYPE_CHECKING:
    import cantools.database.can as dbc

Payloads = NDArray[np.uint8]  # a row for each frame, and a column for each byte
Mask = NDArray[np.bool_]

MAX_DBC_BYTES = 64 << 20

# Value names are matched as lower-case words. Many databases are written in German.
_NEGATION = r"(?:not|no|non|nicht|kein|keine) ?"
_FAULT = r"(?:error|err|fault|faulty|failure|failed|fail|fehler|defect|defective|defekt)"
_ABSENT = re.compile(
    rf"\b(?:sna|snv|n a|na|nan|{_FAULT}|init|initiali[sz]\w+|invalid|ungue?ltig|ungültig|unavailable|unknown"
    r"|undefined|reserved|reserviert|unused|implausible|timeout|lost|void|out of range"
    rf"|{_NEGATION}(?:avail\w*|avl|valid|used|defined|signal|data|value|wert|verf\w+|init\w*|track\w*|detect\w*))\b"
)
_FAULTLESS = re.compile(rf"\b{_NEGATION}{_FAULT}\b|\b{_FAULT} free\b|\bfehlerfrei\b")
_GOOD = re.compile(
    r"\b(?:valid|vld|gue?ltig|gültig|ok|okay|good|tracked|tracking|detected|available|normal|accurate|reliable|open)\b"
)
_POOR = re.compile(
    rf"\b(?:{_NEGATION}\b|(?:nok|bad|poor|blink\w*|closed|occluded|blocked|untracked|degraded)\b)"
)
_SET, _CLEAR = (
    {"true", "yes", "on", "active", "set"},
    {"false", "no", "off", "inactive", "not active", "not set"},
)


class Span(NamedTuple):
    """Raw values from `low` to `high`, both included."""

    low: float
    high: float


def within(raw: NDArray[Any], spans: Iterable[Span]) -> Mask:
    """NaN is in no span."""
    found = np.zeros(raw.shape, np.bool_)
    for low, high in spans:
        found |= (raw >= low) & (raw <= high)
    return found


def spans_of(values: Iterable[int]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for value in sorted(set(values)):
        spans.append(Span(spans.pop().low if spans and spans[-1].high == value - 1 else value, value))
    return tuple(spans)


def _words(name: str) -> str:
    return " ".join(
        re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name))
    ).lower()


def means_absent(name: str) -> bool:
    """Whether a value with this name, such as "SNA" or "Init", stands in for a measurement."""
    words = _words(name)
    return bool(_ABSENT.search(words)) and not _FAULTLESS.search(words)


@dataclass(frozen=True)
class Meaning:
    """How raw values read. For an MDF channel whose values are already physical, leave the scale at 1."""

    name: str
    names: Mapping[int, str] = field(default_factory=dict)  # the value table, by raw value
    scale: float = 1
    offset: float = 0
    minimum: float | None = None  # physical
    maximum: float | None = None
    is_float: bool = False  # whether raw values can have fractions
    storable: Span = Span(-math.inf, math.inf)  # noqa: RUF009

    @cached_property
    def limits(self) -> Span:
        """The range as raw values."""
        ends = (
            -math.inf if self.minimum is None else self.minimum,
            math.inf if self.maximum is None else self.maximum,
        )
        low, high = sorted((end - self.offset) / self.scale for end in ends)
        low, high = max(low, self.storable.low), min(high, self.storable.high)
        if self.is_float:
            return Span(low, high)
        # A database prints its range in few digits, so an end may miss its raw value by a little.
        return Span(_whole(low), -_whole(-high))

    @cached_property
    def absent(self) -> tuple[int, ...]:
        """The raw values whose names say that there is no measurement."""
        return tuple(sorted(raw for raw, name in self.names.items() if means_absent(name)))

    @cached_property
    def available(self) -> tuple[Span, ...]:
        """The raw values that are measurements: in range, and not named as absent."""
        return self.without(self.absent)

    def physical(self, raw: NDArray[Any]) -> NDArray[np.float64]:
        """NaN where the value is not available."""
        with np.errstate(invalid="ignore", over="ignore"):
            values = raw.astype(np.float64) * self.scale + self.offset
        return np.where(within(raw, self.available) & np.isfinite(values), values, np.nan)

    @cached_property
    def good(self) -> tuple[Span, ...]:
        """Of a status signal, the raw values that mean valid. With no names to go by, all but 0."""
        flags_trouble = means_absent(self.name)
        verdicts = {raw: _verdict(name, flags_trouble) for raw, name in self.names.items()}
        good, bad, unclear = (
            [raw for raw in verdicts if verdicts[raw] is each] for each in (True, False, None)
        )
        if good:
            return spans_of(good)
        if unclear and 0 in bad:  # as in: not tracked, one eye, both eyes
            return spans_of(unclear)
        if unclear:
            table = ", ".join(f"{raw} {name!r}" for raw, name in sorted(self.names.items())[:8])
            raise InputError(f"The value table of {self.name} does not say which value means valid: {table}.")
        if 0 not in bad and (1 in bad or flags_trouble):
            return (Span(0, 0),)
        return self.without([0, *bad])

    def says_valid(self, raw: NDArray[Any]) -> Mask:
        return within(raw, self.good)

    def without(self, values: Iterable[int]) -> tuple[Span, ...]:
        (low, high), spans = self.limits, []
        for value in sorted(value for value in set(values) if low <= value <= high):
            spans.append(Span(low, self._beside(value, -1)))
            low = self._beside(value, 1)
        return tuple(span for span in (*spans, Span(low, high)) if span.low <= span.high)

    def _beside(self, value: int, side: int) -> float:
        # A float32 array would round a nearer neighbour back onto the value.
        return value + side * max(abs(value) * 2.0**-23, 2.0**-126) if self.is_float else value + side


def _whole(low: float) -> float:
    return low if isinstance(low, int) or math.isinf(low) else math.ceil(low - 0.01)


def _verdict(name: str, flags_trouble: bool) -> bool | None:
    """Whether a status with this name is valid, or None if the name does not say."""
    words = _words(name)
    if words in _SET | _CLEAR:
        return (words in _SET) != flags_trouble
    if _FAULTLESS.search(words):
        return True
    if _ABSENT.search(words) or _POOR.search(words):
        return False
    return True if _GOOD.search(words) else None


class Piece(NamedTuple):
    """The part of a signal that lies in one byte."""

    byte: int
    shift: int  # of its lowest bit in the byte
    width: int
    place: int  # of that bit in the raw value

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1


@dataclass(frozen=True)
class CanSignal:
    """One signal of a CAN message: where its bits are, and what they mean."""

    meaning: Meaning
    pieces: tuple[Piece, ...]  # from the lowest bits up
    is_signed: bool
    unit: str = ""
    initial: float = 0  # raw
    # Each multiplexer above it, outermost first, with the raw values under which this signal is sent.
    selectors: tuple[tuple["CanSignal", tuple[int, ...]], ...] = ()

    @property
    def name(self) -> str:
        return self.meaning.name

    @property
    def length(self) -> int:
        return sum(piece.width for piece in self.pieces)

    def overlaps(self, other: "CanSignal") -> bool:
        return any(
            mine.byte == theirs.byte and mine.mask << mine.shift & theirs.mask << theirs.shift
            for mine in self.pieces
            for theirs in other.pieces
        )

    def present(self, payloads: Payloads) -> Mask:
        """Which frames carry it. One that is not multiplexed is in all."""
        present = np.ones(len(payloads), np.bool_)
        for multiplexer, values in self.selectors:
            present &= np.isin(multiplexer.raw(payloads), values)
        return present

    def raw(self, payloads: Payloads) -> NDArray[Any]:
        """As int64, or as uint64 or a float where the signal is one."""
        bits = np.zeros(len(payloads), np.uint64)
        for piece in self.pieces:
            bits |= (payloads[:, piece.byte] >> piece.shift & piece.mask).astype(np.uint64) << piece.place
        if self.meaning.is_float:
            return bits.astype(f"u{self.length // 8}").view(f"f{self.length // 8}")
        spare = 64 - self.length
        if self.is_signed:
            return (bits << spare).view(np.int64) >> spare
        return bits.view(np.int64) if spare else bits

    def physical(self, payloads: Payloads) -> NDArray[np.float64]:
        """NaN where the value is not available, or the frame carries other signals."""
        return np.where(self.present(payloads), self.meaning.physical(self.raw(payloads)), np.nan)

    def put(self, payloads: Payloads, raw: NDArray[Any] | float) -> None:
        """Write raw values into the frames."""
        if self.meaning.is_float:
            bits = np.asarray(raw, f"f{self.length // 8}").view(f"u{self.length // 8}").astype(np.uint64)
        else:
            values = np.asarray(raw)  # a negative float has no defined cast to an unsigned integer
            bits = np.where(values < 0, values, 0).astype(np.int64).astype(np.uint64) | np.where(
                values < 0, 0, values
            ).astype(np.uint64)
        for piece in self.pieces:
            payloads[:, piece.byte] &= 0xFF ^ piece.mask << piece.shift
            payloads[:, piece.byte] |= (bits >> piece.place & piece.mask).astype(np.uint8) << piece.shift


def describe_signal(message: "dbc.Message", name: str) -> CanSignal:
    """From cantools' description."""
    signal = message.get_signal_by_name(name)
    pieces = _pieces(signal.start, signal.length, signal.byte_order == "big_endian")
    if not pieces or signal.length > 64 or any(piece.byte >= message.length for piece in pieces):
        raise InputError(f"The DBC's {name} does not fit the {message.length} bytes of {message.name}.")
    if not signal.scale or (signal.is_float and signal.length not in (32, 64)):
        raise InputError(f"The DBC gives {name} a scale of 0, or a float of neither 32 nor 64 bits.")
    storable = Span(0, 2**signal.length - 1)
    if signal.is_float:
        largest = float(np.finfo(f"f{signal.length // 8}").max)
        storable = Span(-largest, largest)
    elif signal.is_signed:
        storable = Span(-(2 ** (signal.length - 1)), 2 ** (signal.length - 1) - 1)
    names = {int(raw): str(text) for raw, text in (signal.choices or {}).items()}
    if signal.is_signed and not signal.is_float:  # some tools write a negative value as its bits
        names = {raw - 2**signal.length if raw > storable.high else raw: text for raw, text in names.items()}
    selectors: tuple[tuple[CanSignal, tuple[int, ...]], ...] = ()
    if signal.multiplexer_signal and signal.multiplexer_ids:
        multiplexer = describe_signal(message, signal.multiplexer_signal)
        selectors = (*multiplexer.selectors, (multiplexer, tuple(signal.multiplexer_ids)))
    has_range = signal.minimum is not None and signal.maximum is not None and signal.minimum < signal.maximum
    minimum, maximum = (signal.minimum, signal.maximum) if has_range else (None, None)
    meaning = Meaning(name, names, signal.scale, signal.offset, minimum, maximum, signal.is_float, storable)
    return CanSignal(meaning, pieces, signal.is_signed, signal.unit or "", signal.raw_initial or 0, selectors)


def _pieces(start: int, length: int, big_endian: bool) -> tuple[Piece, ...]:
    """A DBC's start bit is a little-endian signal's lowest, and a big-endian signal's highest."""
    (byte, bit), pieces, done = divmod(start, 8), [], 0
    while done < length:
        width = min(bit + 1 if big_endian else 8 - bit, length - done)
        shift, place = (bit + 1 - width, length - done - width) if big_endian else (bit, done)
        pieces.append(Piece(byte, shift, width, place))
        byte, bit, done = byte + 1, 7 if big_endian else 0, done + width
    return tuple(sorted(pieces, key=lambda piece: piece.place))


def load_dbc(path: Path | str) -> "dbc.Database":
    require_extra("cantools", "vehicle")
    import cantools

    try:
        if Path(path).stat().st_size > MAX_DBC_BYTES:
            raise InputError(f"{path} is over {MAX_DBC_BYTES >> 20} MiB, which is the limit for a DBC.")
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the DBC {path}: {error.strerror}.") from None
    database = cantools.database.can.Database(strict=False)
    try:
        database.add_dbc_string(_text(data))
    except Exception as error:  # the parser reports damage with whatever exception that happens to cause
        raise InputError(f"Cannot read the DBC {path}: {str(error)[:200] or type(error).__name__}") from None
    return database


def _text(data: bytes) -> str:
    """CANdb++ writes Windows-1252, and editors write Unicode."""
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return "\n".join(text.splitlines()) + "\n"
