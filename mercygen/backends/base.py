"""What every way of running a model on the host offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.language.inputs import Feed, arrays_of, spelt_out
from mercygen.language.model import Model
from mercygen.language.tree import Field

Array = NDArray[Any]
Records = NDArray[np.void]

_CHUNK_BYTES = 1 << 19  # of records, so that they fit the processor's cache


class Backend(ABC):
    """One instance of a model. `params` and `state` are one record each, laid out as in C."""

    def __init__(self, model: Model) -> None:
        self.model, self.unit = model, model.unit
        self.params = model.params_record()
        self.state: Records = np.zeros(1, model.unit.state.dtype)

    @abstractmethod
    def reset(self) -> None:
        """Run the model's `init`. A new instance needs this before its first step."""

    @abstractmethod
    def step(self, *values: float) -> tuple[Any, ...]:
        """One step, with a value for each input. Gives the outputs as Python values."""

    @abstractmethod
    def run(self, inputs: Sequence[Feed], columns: Sequence[Field]) -> dict[str, Array]:
        """Many steps, keeping these outputs and estimates."""


class TracingBackend(Backend):
    """A backend that can show its whole state after every step."""

    @abstractmethod
    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        """The outputs and states, given every input in its own type."""

    def run(self, inputs: Sequence[Feed], columns: Sequence[Field]) -> dict[str, Array]:
        count = len(arrays_of(inputs)[0])
        results = {column.name: np.empty(count, column.type.dtype) for column in columns}
        with_states = any(column not in self.unit.output.fields for column in columns)
        chunk = _CHUNK_BYTES // (self.unit.output.dtype.itemsize + with_states * self.state.itemsize) + 1
        for start in range(0, count, chunk):
            part = slice(start, start + chunk)
            outputs, states = self.trace(spelt_out(self.unit, inputs, part), with_states)
            for column in columns:
                records = outputs if column in self.unit.output.fields else states
                results[column.name][part] = records[column.name]
        return results
