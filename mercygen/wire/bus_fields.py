"""From a signal to one of a model's inputs, and from one of its outputs to a signal. The C does the same."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError, unknown
from mercygen.language.scalars import BOOL
from mercygen.language.tree import Field
from mercygen.project.tables.bus import InputTable
from mercygen.wire.bus_messages import BusMessage, Frames, Times
from mercygen.wire.signals import CanSignal, Mask, Payloads, Span, spans_of, within

Array = NDArray[Any]

# Without a `timeout_ms`, an input is held for so many cycles of its message, or seconds.
_TIMEOUT_CYCLES, _LEAST_TIMEOUT, _TIMEOUT_WITHOUT_CYCLE = 3, 0.25, 2.5
_HALF_MICROSECOND = 0.5e-6


@dataclass(frozen=True)
class Mapped:
    field: Field
    message: BusMessage
    signal: CanSignal

    @property
    def source(self) -> str:
        return f"{self.message.name}.{self.signal.name}"

    def exact_raw(self, values: Array) -> NDArray[np.float64]:
        """Physical values as raw ones, before any rounding or limit."""
        with np.errstate(over="ignore", invalid="ignore"):
            return (values.astype(np.float64) - self.signal.meaning.offset) / self.signal.meaning.scale

    @cached_property
    def no_value(self) -> float | None:
        """The raw value that says "not available", if the signal has one."""
        meaning = self.signal.meaning
        named = [raw for raw in meaning.absent if meaning.storable.low <= raw <= meaning.storable.high]
        if named:
            plainest = [
                raw for raw in named if any(each in meaning.names[raw].lower() for each in ("sna", "avail"))
            ]
            return (plainest or named)[-1]
        if meaning.is_float:
            return math.nan
        return next((end for end in reversed(meaning.storable) if end not in meaning.limits), None)

    def rounded(self, raw: NDArray[np.float64], ends: Span) -> NDArray[np.float64]:
        """To the nearest value between the ends, and for NaN to "not available" or the start value."""
        limited = np.clip(raw, *ends) if self.signal.meaning.is_float else np.rint(np.clip(raw, *ends))
        return np.where(
            np.isnan(raw), self.signal.initial if self.no_value is None else self.no_value, limited
        )


@dataclass(frozen=True)
class BusInput(Mapped):
    factor: float
    fallback: np.generic
    timeout: float  # seconds
    true: tuple[Span, ...]  # for a bool, the raw values that mean true

    @cached_property
    def available(self) -> tuple[Span, ...]:
        """The raw values that are taken. An integer input takes none that its type cannot hold."""
        meaning, spans = self.signal.meaning, self.signal.meaning.available
        if self.field.type == BOOL:
            return (*spans, *(span for span in self.true if not within(np.array(span), spans).all()))
        low, high = meaning.storable
        if self.field.type.is_integer:
            least, most = self.field.type.limits
            low, high = sorted(self.exact_raw(np.array([least, min(most, 2**32 - 1)]) / self.factor).tolist())
            low, high = (low, high) if meaning.is_float else (math.ceil(low), math.floor(high))
        narrowed = (Span(max(span.low, low), min(span.high, high)) for span in spans)
        return tuple(span for span in narrowed if span.low <= span.high)

    def read(self, payloads: Payloads) -> tuple[Array, Mask]:
        """The value in each frame, and whether there is one."""
        raw, meaning = self.signal.raw(payloads), self.signal.meaning
        there = self.signal.present(payloads) & within(raw, self.available)
        if self.field.type == BOOL:
            return within(raw, self.true), there
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.where(there, raw, 0).astype(np.float64)
            if (meaning.scale, meaning.offset) != (1, 0):
                values = values * meaning.scale + meaning.offset
            values *= self.factor
            return (values if self.field.type.is_real else np.rint(values)).astype(
                self.field.type.dtype
            ), there

    def held(self, frames: Frames, at: Times) -> Array:
        """The last value that was available at each time, until it times out."""
        values, there = self.read(frames.payloads)
        latest = np.searchsorted(frames.t[there], at + _HALF_MICROSECOND)
        expired = at - np.r_[-np.inf, frames.t[there]][latest] > self.timeout + _HALF_MICROSECOND
        return np.append(self.fallback, values[there])[np.where(expired, 0, latest)]

    def raw_for(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """What a sender puts in the frame for each of the model's values."""
        ends = Span(min(self.available).low, max(self.available).high)
        if self.field.type != BOOL:
            return self.rounded(self.exact_raw(values / self.factor), ends)
        candidates = np.array(
            [0, 1, *(end for span in (*self.available, self.signal.meaning.storable) for end in span)]
        )
        candidates = np.r_[candidates, [span.high + 1 for span in self.true]]
        false = candidates[
            ~within(candidates, self.true) & within(candidates, [self.signal.meaning.storable])
        ]
        best = min(false, key=lambda raw: (not within(raw, self.available), abs(raw)))
        raw = np.where(
            np.isnan(values),
            np.nan,
            np.where(values != 0, max(self.true[0].low, min(self.true[0].high, 1)), best),
        )
        return self.rounded(raw, self.signal.meaning.storable)


@dataclass(frozen=True)
class BusOutput(Mapped):
    @cached_property
    def ends(self) -> Span:
        """A value beyond them is sent as the nearer one, so that it never reads as "not available"."""
        meaning = self.signal.meaning
        if self.field.type.is_real and meaning.available:
            return Span(meaning.available[0].low, meaning.available[-1].high)
        return meaning.limits

    def raw_for(self, values: Array) -> NDArray[np.float64]:
        return self.rounded(self.exact_raw(values), self.ends)

    def value_of(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return raw * self.signal.meaning.scale + self.signal.meaning.offset


def describe_input(
    field: Field, message: BusMessage, signal: CanSignal, entry: InputTable, is_status: bool
) -> BusInput:
    """A status says by its value table which values are true. Any other bool is true unless it is 0."""
    where = f"Bad [bus.inputs] {field.name}:"
    if entry.true_values is not None and field.type != BOOL:
        raise InputError(f"{where} `valid` is for an input that is a bool.")
    if not entry.factor or not math.isfinite(entry.factor):
        raise InputError(f"{where} the factor must be a number other than 0.")
    true: tuple[Span, ...] = ()
    if field.type == BOOL:
        true = _true_values(signal, entry, is_status, where)
        if not true or any(
            span.low <= signal.meaning.storable.low and signal.meaning.storable.high <= span.high
            for span in true
        ):
            raise InputError(f"{where} {signal.name} would never change it. List the true values in `valid`.")
    timeout = input_timeout(message, signal, entry)
    found = BusInput(field, message, signal, entry.factor, _fallback(field, entry, where), timeout, true)
    if not found.available:
        raise InputError(f"{where} no value of {signal.name} is available and fits a {field.type}.")
    return found


def input_timeout(message: BusMessage, signal: CanSignal, entry: InputTable) -> float:
    timeout = _TIMEOUT_WITHOUT_CYCLE
    if message.cycle and not signal.selectors:  # a DBC does not say how often each page comes
        timeout = max(_LEAST_TIMEOUT, _TIMEOUT_CYCLES * message.cycle)
    timeout = entry.timeout_ms / 1000 if entry.timeout_ms else min(timeout, 600.0)
    return round(timeout, 6)


def _true_values(signal: CanSignal, entry: InputTable, is_status: bool, where: str) -> tuple[Span, ...]:
    meaning = signal.meaning
    if entry.true_values is None:
        try:
            return meaning.good if is_status else meaning.without([0, *meaning.absent])
        except InputError as error:
            raise InputError(f"{where} {error} Give {{ signal = ..., valid = [...] }}.") from None
    by_name = {name: raw for raw, name in meaning.names.items()}
    for value in entry.true_values:
        if isinstance(value, str) and value not in by_name:
            raise unknown(f"value of {signal.name}:", value, by_name)
        if isinstance(value, int) and not meaning.storable.low <= value <= meaning.storable.high:
            raise InputError(f"{where} {signal.name} cannot hold {value}.")
    return spans_of(by_name[value] if isinstance(value, str) else value for value in entry.true_values)


def _fallback(field: Field, entry: InputTable, where: str) -> np.generic:
    value = entry.fallback
    if value is None:
        value = 0 if field.range is None else min(max(0, field.range[0]), field.range[1])
    with np.errstate(over="ignore", invalid="ignore"):
        typed: np.generic = np.array([value]).astype(field.type.dtype)[0]
    if not np.isfinite(typed) or not field.allows(typed) or (not field.type.is_real and typed != value):
        raise InputError(f"{where} the model does not take the fallback {value:g}.")
    return typed


def describe_output(field: Field, message: BusMessage, signal: CanSignal) -> BusOutput:
    where, output = f"Bad [bus.outputs] {field.name}:", BusOutput(field, message, signal)
    if signal.length > 32 and not signal.meaning.is_float:
        raise InputError(
            f"{where} {signal.name} is an integer of over 32 bits, which is the limit for an output."
        )
    if field.choices or field.type == BOOL:
        values = np.arange(len(field.choices) or 2)
        if (output.value_of(output.raw_for(values)) != values).any():
            raise InputError(f"{where} {signal.name} cannot hold each of its values, 0 to {values[-1]}.")
    return output
