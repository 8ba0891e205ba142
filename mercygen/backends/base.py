"""What every way of running a model on the host offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercygen.language.model import Model
from mercygen.language.tree import Field

Array = NDArray[Any]
Records = NDArray[np.void]

_CHUNK = 1 << 14  # steps whose records fit the processor's cache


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
    def step(self, x: float, y: float, last: bool | int) -> tuple[Any, ...]:
        """One step, whose last input is `valid` or `label`. Gives the outputs as Python values."""

    @abstractmethod
    def run(self, inputs: Sequence[Array], columns: Sequence[Field]) -> dict[str, Array]:
        """Many steps, keeping these outputs and estimates. A sample is `valid` if x and y are finite."""


class TracingBackend(Backend):
    """A backend that can show its whole state after every step."""

    @abstractmethod
    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        """The outputs and states, given every input in its own type."""

    def step(self, x: float, y: float, last: bool | int) -> tuple[Any, ...]:
        outputs, _ = self.trace(self._typed([np.array([value]) for value in (x, y, last)]), with_states=False)
        return tuple(outputs.item(0))

    def run(self, inputs: Sequence[Array], columns: Sequence[Field]) -> dict[str, Array]:
        count = len(inputs[0])
        results = {column.name: np.empty(count, column.type.dtype) for column in columns}
        with_states = any(column not in self.unit.output.fields for column in columns)
        for start in range(0, count, _CHUNK):
            chunk = self._typed([values[start : start + _CHUNK] for values in inputs])
            if len(chunk) < len(self.unit.inputs):
                chunk.append(np.isfinite(chunk[0]) & np.isfinite(chunk[1]))
            outputs, states = self.trace(chunk, with_states)
            for column in columns:
                records = outputs if column in self.unit.output.fields else states
                results[column.name][start : start + _CHUNK] = records[column.name]
        return results

    def _typed(self, inputs: Sequence[Array]) -> list[Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            return [
                values.astype(field.type.dtype)
                for values, field in zip(inputs, self.unit.inputs, strict=False)
            ]
