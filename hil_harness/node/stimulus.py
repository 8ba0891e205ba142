"""The inputs that a replay sends."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.language.tree import Unit
from mercygen.logs import Recording
from mercygen.wire.protocol import wire_dtype

_CHUNK = 1024


@dataclass(frozen=True)
class Stretch:
    """Steps that the device runs from one cold start."""

    first: int
    inputs: Records  # as frames hold them
    recorded: Records | None = None  # the outputs in a record
    comparable: Array | None = None  # and the steps that have them

    @property
    def end(self) -> int:
        return self.first + len(self.inputs)

    def payloads(self) -> Iterator[bytes]:
        rows = self.inputs.view(f"V{self.inputs.itemsize}")
        for start in range(0, len(rows), _CHUNK):
            yield from rows[start : start + _CHUNK].tolist()


def stretches_of(recordings: Iterable[Recording], unit: Unit) -> list[Stretch]:
    stretches: list[Stretch] = []
    for recording in recordings:
        inputs = np.zeros(len(recording.t), wire_dtype(unit.inputs))
        for field, values in zip(unit.inputs, recording.inputs_for(unit), strict=True):
            inputs[field.name] = values
        if len(inputs):
            stretches.append(Stretch(stretches[-1].end if stretches else 0, inputs))
    return stretches


def first_steps(stretches: Iterable[Stretch], steps: int) -> list[Stretch]:
    return [
        replace(each, inputs=each.inputs[: steps - each.first]) for each in stretches if each.first < steps
    ]
