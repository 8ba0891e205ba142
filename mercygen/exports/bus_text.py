"""A signal's bits, range and scale as C expressions. The helpers that they call are in bus.c.j2."""

import math
import sys
from collections.abc import Iterable, Sequence

from mercygen.language.scalars import BOOL
from mercygen.wire.bus_fields import BusInput, BusOutput
from mercygen.wire.bus_messages import BusMessage
from mercygen.wire.signals import CanSignal, Piece, Span

_WORD = 32


class BusText:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def is_word(self, signal: CanSignal) -> bool:
        """Whether its raw value is held as an unsigned integer. Any other is held as a double."""
        return not (signal.is_signed or signal.meaning.is_float) and signal.length <= _WORD

    def summary(self, signal: CanSignal) -> str:
        meaning = signal.meaning
        kind = "float" if meaning.is_float else "signed" if signal.is_signed else "unsigned"
        facts = [f"{signal.length}-bit {kind}"]
        facts += [f"scale {meaning.scale:g}"] if meaning.scale != 1 else []
        facts += [f"offset {meaning.offset:g}"] if meaning.offset else []
        return f"{signal.name}: {', '.join([*facts, signal.unit] if signal.unit else facts)}."

    def bits(self, signal: CanSignal, word: int = 0) -> str:
        """32 bits of the raw value, from `data`."""
        terms = []
        for piece in _pieces_of(signal, word):
            term = f"({self._prefix}_u32)data[{piece.byte}]"
            term = f"({term} >> {piece.shift}u)" if piece.shift else term
            term = f"({term} & 0x{piece.mask:02X}u)" if piece.width < 8 else term
            terms.append(f"({term} << {piece.place}u)" if piece.place else term)
        return _bare(" | ".join(terms))

    def raw(self, signal: CanSignal) -> str:
        low = self.bits(signal)
        if signal.length <= _WORD:
            if signal.meaning.is_float:
                return f"from_float({low})"
            return f"with_sign({low}, 0x{1 << signal.length - 1:X}u)" if signal.is_signed else low
        high = self.bits(signal, 1)
        if signal.meaning.is_float:
            return f"from_double({high}, {low})"
        if signal.is_signed:
            return f"from_words(with_sign({high}, 0x{1 << signal.length - _WORD - 1:X}u), {low})"
        return f"from_words(from_word({high}), {low})"

    def among(self, name: str, signal: CanSignal, spans: Sequence[Span]) -> str:
        """The condition that a raw value is in one of the spans, or nothing if each one is."""
        storable, tests = signal.meaning.storable, []
        number = (lambda value: f"{int(value)}u") if self.is_word(signal) else _double
        for low, high in spans:
            if low == high and self.is_word(signal):
                tests.append(f"({name} == {number(low)})")
                continue
            # Both ends of a float are tested, which keeps out infinities and NaN.
            ends = [f"({name} >= {number(low)})"] if low > storable.low or signal.meaning.is_float else []
            ends += [f"({name} <= {number(high)})"] if high < storable.high or signal.meaning.is_float else []
            if not ends:
                return ""
            tests.append(ends[0] if len(ends) == 1 else f"({' && '.join(ends)})")
        return _bare(" || ".join(tests))

    def selected(self, signal: CanSignal) -> str:
        """The condition that a frame carries this multiplexed signal."""
        tests = []
        for multiplexer, values in signal.selectors:
            choices = [f"(({self.bits(multiplexer)}) == {value}u)" for value in values]
            tests.append(choices[0] if len(choices) == 1 else f"({' || '.join(choices)})")
        return _bare(" && ".join(tests))

    def by_page(self, inputs: Iterable[BusInput], last: BusInput | None) -> dict[str, list[BusInput]]:
        """By the condition that a frame carries them. The group that has `last` is the last."""
        groups: dict[str, list[BusInput]] = {}
        for each in inputs:
            groups.setdefault(self.selected(each.signal), []).append(each)
        return dict(sorted(groups.items(), key=lambda group: last in group[1]))

    def value(self, taken: BusInput) -> str:
        """The model's input, from `raw`."""
        kind, meaning = taken.field.type, taken.signal.meaning
        if kind == BOOL:
            upper = self._prefix.upper()
            if taken.true == taken.available:
                return f"{upper}_TRUE"
            return f"({self.among('raw', taken.signal, taken.true)}) ? {upper}_TRUE : {upper}_FALSE"
        cast, is_word = f"({self._prefix}_{kind.name})", self.is_word(taken.signal)
        if is_word and (meaning.scale, meaning.offset, taken.factor) == (1, 0, 1):
            return f"{cast}raw"
        value = "(double)raw" if is_word else "raw"
        if (meaning.scale, meaning.offset) != (1, 0):
            value = f"scaled({value}, {_double(meaning.scale)}, {_double(meaning.offset)})"
        if taken.factor != 1:
            value = f"scaled({value}, {_double(taken.factor)}, 0.0)"
        return f"{cast}{value}" if kind.is_real else f"{cast}rounded({value})"

    def unscaled(self, given: BusOutput) -> str:
        """The raw value, before any limit or rounding."""
        meaning, value = given.signal.meaning, f"out->{given.field.name}"
        if given.field.type == BOOL:
            value = f"(({value} != {self._prefix.upper()}_FALSE) ? 1.0 : 0.0)"
        else:
            value = f"(double){value}"
        value = f"({value} - {_double(meaning.offset, True)})" if meaning.offset else value
        return _bare(f"{value} / {_double(meaning.scale, True)}" if meaning.scale != 1 else value)

    def cleared(self, message: BusMessage, page: bytes, given: Sequence[BusOutput]) -> str:
        """The page's bytes, with zeros in each signal that the unit writes."""
        payload, protection = message.blank(page), message.protection
        for signal in filter(None, [protection.counter, protection.crc, *(each.signal for each in given)]):
            signal.put(payload, 0)
        return ", ".join(f"0x{byte:02X}u" for byte in payload[0])

    def packing(self, given: BusOutput) -> Iterable[str]:
        """The statements that put an output into `data`."""
        signal, (low, high) = given.signal, map(_double, given.ends)
        raw = f"limited({self.unscaled(given)}, {low}, {high})"
        if given.field.type.is_real and not math.isnan(given.no_value or 0):
            raw = f"or_else({raw}, {_double(signal.initial if given.no_value is None else given.no_value)})"
        if signal.length > _WORD:
            yield f"bits = double_word({raw}, 1u);"
            yield from self.storing(signal, "bits", 1)
            yield f"bits = double_word({raw}, 0u);"
        else:
            yield f"bits = {'float_bits' if signal.meaning.is_float else 'integer_bits'}({raw});"
        yield from self.storing(signal, "bits")

    def storing(self, signal: CanSignal, name: str, word: int = 0) -> Iterable[str]:
        """The signal's bits in `data` must be clear."""
        for piece in _pieces_of(signal, word):
            term = f"({name} >> {piece.place}u)" if piece.place else name
            term = f"({term} & 0x{piece.mask:02X}u)"
            term = f"({term} << {piece.shift}u)" if piece.shift else term
            yield f"data[{piece.byte}] {'=' if piece.width == 8 else '|='} ({self._prefix}_u8){term};"


def _pieces_of(signal: CanSignal, word: int) -> Iterable[Piece]:
    """Those of one word of the raw value, with their places in that word."""
    for byte, shift, width, place in signal.pieces:
        first, end = max(place, _WORD * word), min(place + width, _WORD * (word + 1))
        if first < end:
            yield Piece(byte, shift + first - place, end - first, first - _WORD * word)


def _double(value: float, as_operand: bool = False) -> str:
    text = repr(float(value)).replace(repr(sys.float_info.max), "DBL_MAX")
    return f"({text})" if as_operand and value < 0 else text


def _bare(text: str) -> str:
    """Without the parentheses that enclose all of it."""
    depth = 0
    for character in text[:-1]:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if not depth:
            return text
    return text[1:-1]
