"""Tuning the running unit: which parameters the rig wants, and which it has seen there.

A set of parameters is its bytes, as frames hold them, and the node names it by their CRC: its fingerprint.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from mercygen.errors import InputError
from mercygen.hil_harness.result import Replay
from mercygen.language.model import Model
from mercygen.language.scalars import plain
from mercygen.project.settings import Settings, dotted
from mercygen.project.tables.replay import TimedChange
from mercygen.wire.protocol import PIECE_BYTES, wire_dtype

Changes = dict[int, dict[str, Any]]  # new values by name, by the step that first has them

_LISTED = 4  # values in one sentence


class ParameterSets:
    """Between a set's bytes and its values."""

    def __init__(self, model: Model) -> None:
        self._layout = wire_dtype(model.unit.params.fields)
        self.generated = self.changed(bytes(self._layout.itemsize), model.parameters)

    def values(self, whole: bytes) -> dict[str, Any]:
        record = np.ndarray((), self._layout, whole)
        return {name: record[name][()] for name in self._layout.names or ()}

    def changed(self, whole: bytes, values: Mapping[str, Any]) -> bytes:
        record = np.ndarray((), self._layout, bytearray(whole))
        for name, value in values.items():
            record[name] = value
        return record.tobytes()

    def news(self, before: bytes, after: bytes) -> dict[str, Any]:
        """The values of `after` that differ in any bit."""
        old = self.values(before)
        return {name: new for name, new in self.values(after).items() if new.tobytes() != old[name].tobytes()}


class Tuner:
    """Decides what to send. The loop does the sending, and tells it what the unit said."""

    def __init__(self, model: Model, changes: Changes, as_tuned: bool, result: Replay) -> None:
        self.sets = ParameterSets(model)
        self.changes = _checked(model, changes)
        self.known = {crc32(self.sets.generated): self.sets.generated}
        self.found = self.wanted = self.sets.generated  # `found` is how the unit would be without the rig
        self.fingerprint = crc32(self.wanted)
        self.tries = 0  # at sending `wanted`, since the unit was last seen with it
        self.is_owed = False  # whether it has to be sent again
        self._sent_for = -1
        self._as_tuned, self._result = as_tuned, result

    def learn(self, whole: bytes, step: int) -> None:
        """Take a set that something else gave the unit, such as a calibration tool. It stays."""
        news = self.sets.news(self.wanted, whole)
        self.found = self.sets.changed(self.found, news)
        self.tries = 0
        self._want(whole)
        if self._sent_for < 0:  # what the rig is about to set does not matter
            news = {name: value for name, value in news.items() if name not in self.changes.get(0, {})}
        if news:
            self.object_to(f"The unit has {listed(plain_values(news))}.", step)

    def object_to(self, what: str, step: int) -> None:
        if not self._as_tuned:
            self._result.count("retuned", [step])
            self._result.remarks.setdefault("retuned", f"{what} To test it as it is, use --as-tuned.")

    def follow(self, fingerprint: int, step: int, rebooted: bool) -> None:
        """The unit ran `step` with this known set."""
        if step < self._sent_for:
            return
        if fingerprint == self.fingerprint:
            self.tries = 0
        elif self.tries or (rebooted and self.known[fingerprint] == self.sets.generated):
            self.is_owed = True
        else:
            self.learn(self.known[fingerprint], max(step, 0))

    def advance(self, step: int) -> bool:
        """Take the change that is due at this step. Gives whether that is news to the unit."""
        before = self.wanted
        self._want(self.sets.changed(before, self.changes[step]))
        return self.wanted != before

    def restore(self) -> bool:
        """Want what the unit had. Gives whether it may have anything else."""
        before = self.wanted
        self._want(self.found)
        return self.tries > 0 or self.wanted != before

    def pieces(self, step: int) -> list[tuple[int, bytes]]:
        """What to send before this step, by offset: enough to make `wanted` from any known set."""
        self.tries, self.is_owed, self._sent_for = self.tries + 1, False, step
        spans = (slice(start, start + PIECE_BYTES) for start in range(0, len(self.wanted), PIECE_BYTES))
        return [
            (span.start, self.wanted[span])
            for span in spans
            if any(other[span] != self.wanted[span] for other in self.known.values())
        ]

    def _want(self, whole: bytes) -> None:
        self.wanted, self.fingerprint = whole, crc32(whole)
        self.known[self.fingerprint] = whole


def parameters_to_set(settings: Settings) -> dict[str, Any]:
    """Those that are not just the configuration file's. Its own are built in, or the code is stale."""
    configured, options = (
        each.get("parameters", {}) for each in (settings.origin.configured, settings.origin.options)
    )
    given = dotted(settings.parameters).items()
    return {name: value for name, value in given if name in options or name not in configured}


def timed_changes(table: Sequence[TimedChange], rate: float, steps: int) -> Changes:
    changes: Changes = {}
    for change in table:
        step, values = round(change.at * rate), dotted(change.set, "Bad change")
        if step >= steps:
            raise InputError(
                f"The change at {change.at:g} s is after the replay's end at {steps / rate:g} s."
            )
        if twice := changes.setdefault(step, {}).keys() & values.keys():
            raise InputError(f"Bad change: {min(twice)} is set twice at {change.at:g} s.")
        changes[step] |= values
    return changes


def plain_values(values: Mapping[str, Any]) -> dict[str, object]:
    return {name: plain(value) for name, value in values.items()}


def listed(values: Mapping[str, object]) -> str:
    texts = [
        f"{name} = [{len(value)} values]"
        if isinstance(value, list) and len(value) > _LISTED
        else f"{name} = {value}"
        for name, value in values.items()
    ]
    return ", ".join(texts[:_LISTED]) + (f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else "")


def _checked(model: Model, changes: Changes) -> Changes:
    """With each value in range, and in its parameter's type."""
    typed = {step: model.with_parameters(values).parameters for step, values in changes.items() if values}
    return {step: {name: parameters[name] for name in changes[step]} for step, parameters in typed.items()}
