"""Alive counters and checksums of a user's messages, for many frames at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError, unknown
from mercygen.project.tables.bus import ProtectionTable
from mercygen.wire.signals import CanSignal, Mask, Payloads, describe_signal

if TYPE_CHECKING:
    import cantools.database.can as dbc


@dataclass(frozen=True)
class Crc8:
    """Most significant bit first, as on every vehicle bus."""

    polynomial: int
    start: int
    final_xor: int

    @cached_property
    def table(self) -> NDArray[np.uint8]:
        table = np.arange(256, dtype=np.uint8)
        for _ in range(8):
            table = np.where(table & 0x80, table << 1 ^ self.polynomial, table << 1)
        return table

    def of(self, rows: Payloads) -> NDArray[np.uint8]:
        crc = np.full(len(rows), self.start, np.uint8)
        for column in rows.T:
            crc = self.table[crc ^ column]
        return crc ^ np.uint8(self.final_xor)


_J1850_ZERO, _H2F = Crc8(0x1D, 0x00, 0x00), Crc8(0x2F, 0xFF, 0xFF)
CRCS = {
    "sae-j1850": Crc8(0x1D, 0xFF, 0xFF),
    "sae-j1850-zero": _J1850_ZERO,
    "8h2f": _H2F,
    "smbus": Crc8(0x07, 0x00, 0x00),
    "xor": Crc8(0x01, 0x00, 0x00),  # this polynomial gives the exclusive or of the bytes
    "e2e-p01": _J1850_ZERO,
    "e2e-p02": _H2F,
}
_COUNTS = {"e2e-p01": 15, "e2e-p02": 16}  # AUTOSAR fixes how many values their counters take


class Checked(NamedTuple):
    """For each frame. A receiver ignores the corrupt and the repeated ones."""

    corrupt: Mask  # its checksum is wrong, or its counter is out of range
    repeated: Mask  # it has the counter of the intact frame before it
    skipped: NDArray[np.int64]  # how many frames the counter shows to be missing before it

    @property
    def accepted(self) -> Mask:
        return ~self.corrupt & ~self.repeated


@dataclass(frozen=True)
class Protection:
    """Of one message. The CRC covers `before`, each byte but its own, and one of `after`."""

    counter: CanSignal | None = None
    counts: range = range(1)
    crc: CanSignal | None = None
    algorithm: Crc8 = _H2F
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()  # chosen by the counter

    def checksums(self, payloads: Payloads) -> NDArray[np.uint8]:
        assert self.crc
        parts = [
            np.tile(np.array(self.before, np.uint8), (len(payloads), 1)),
            np.delete(payloads, self.crc.pieces[0].byte, axis=1),
        ]
        if self.after and self.counter:
            parts.append(np.array(self.after, np.uint8)[self.counter.raw(payloads), None])
        return self.algorithm.of(np.hstack(parts))

    def check(self, payloads: Payloads) -> Checked:
        """The frames are those of one sender, in order, with as many columns as the message has bytes."""
        corrupt, repeated = np.zeros((2, len(payloads)), np.bool_)
        skipped = np.zeros(len(payloads), np.int64)
        if self.crc:
            corrupt |= self.checksums(payloads) != payloads[:, self.crc.pieces[0].byte]
        if self.counter:
            counters = self.counter.raw(payloads)
            corrupt |= (counters < self.counts.start) | (counters >= self.counts.stop)
            intact = np.flatnonzero(~corrupt)
            advance = np.diff(counters[intact]) % len(self.counts)
            repeated[intact[1:]], skipped[intact[1:]] = advance == 0, np.maximum(advance - 1, 0)
        return Checked(corrupt, repeated, skipped)

    def seal(self, payloads: Payloads, numbers: NDArray[np.int64] | None = None) -> None:
        """Write the counters and checksums of the frames with these numbers: by default 0, 1, 2 and so on."""
        if self.counter:
            numbers = np.arange(len(payloads)) if numbers is None else numbers
            self.counter.put(payloads, self.counts.start + numbers % len(self.counts))
        if self.crc:
            self.crc.put(payloads, self.checksums(payloads))


def describe_protection(message: "dbc.Message", table: ProtectionTable | None) -> Protection:
    """With no table, every frame is accepted."""
    if table is None:
        return Protection()
    where = f"Bad [bus.protection.{message.name}]:"
    counter, crc = (_signal(message, name, where) for name in (table.counter, table.crc))
    if not (counter or crc) or (crc is None) != (table.profile is None):
        raise InputError(f"{where} give `counter`, or `crc` with its `profile`, or all three.")
    if crc and (len(crc.pieces), crc.length) != (1, 8):
        raise InputError(f"{where} {crc.name} must be one whole byte.")
    if counter and (counter.length > 16 or counter.is_signed):
        raise InputError(f"{where} {counter.name} must be unsigned, with at most 16 bits.")
    counts = range(1)
    if table.profile in _COUNTS:
        if not counter or counter.length != 4:
            raise InputError(f"{where} {table.profile} needs a `counter` of four bits.")
        counts = range(_COUNTS[table.profile])
    elif counter:
        spans = counter.meaning.available
        if not spans or spans[0].low == spans[0].high:
            raise InputError(f"{where} the range of {counter.name} leaves it nothing to count.")
        counts = range(int(spans[0].low), int(spans[0].high) + 1)

    before, after = _data_id(table, where)
    return Protection(counter, counts, crc, CRCS[table.profile or "8h2f"], before, after)


def _data_id(table: ProtectionTable, where: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The bytes that the CRC takes before the frame's, and those of which it takes one after."""
    data_id = table.data_id
    if table.profile == "e2e-p02":
        if not isinstance(data_id, tuple) or len(data_id) != 16:
            raise InputError(f"{where} e2e-p02 needs a `data_id` that lists 16 bytes.")
        return (), data_id
    if table.profile == "e2e-p01" and not isinstance(data_id, int):
        raise InputError(f"{where} e2e-p01 needs a `data_id` that is one number.")
    if data_id is not None and table.profile is None:
        raise InputError(f"{where} a `data_id` needs a `crc`.")
    return tuple(data_id.to_bytes(2, "little")) if isinstance(data_id, int) else data_id or (), ()


def _signal(message: "dbc.Message", name: str | None, where: str) -> CanSignal | None:
    if name is None:
        return None
    names = [signal.name for signal in message.signals]
    if name not in names:
        raise unknown(f"signal of {message.name}:", name, names)
    signal = describe_signal(message, name)
    if signal.selectors:
        raise InputError(f"{where} {name} is multiplexed, so some frames would go unchecked.")
    return signal
