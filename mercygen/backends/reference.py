"""The reference: the model's own source, run as written on NumPy scalars. No translator is involved."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.language.inputs import spelt_out
from mercygen.language.model import Model
from mercygen.language.tree import Struct


class ReferenceBackend(TracingBackend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        module, unit = model.program.main.module, model.unit
        self._init, self._step = module.init, module.step
        self._state = _Instance(module.State(), unit.state)
        self._params = _Instance(module.Params(), unit.params)
        self._out = _Instance(module.Output(), unit.output)

    def reset(self) -> None:
        with np.errstate(all="ignore"):
            self._init(self._state.load(self.state), self._params.load(self.params))
        self.state[0] = self._state.values()

    def step(self, *values: float) -> tuple[Any, ...]:
        outputs, _ = self.trace(
            spelt_out(self.unit, [np.array([value]) for value in values]), with_states=False
        )
        return tuple(outputs.item(0))

    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        count, step, out = len(inputs[0]), self._step, self._out.object
        state, params = self._state.load(self.state), self._params.load(self.params)
        outputs = np.zeros(count, self.unit.output.dtype)
        states = np.zeros(count if with_states else 0, self.unit.state.dtype)
        with np.errstate(all="ignore"):
            for index, values in enumerate(zip(*inputs, strict=True)):
                step(state, params, *values, out)
                outputs[index] = self._out.values()
                if with_states:
                    states[index] = self._state.values()
        self.state[0] = self._state.values()
        return outputs, states


class _Instance:
    """An object of one of the model's own classes. Its arrays are NumPy's, which are copied in one go."""

    def __init__(self, instance: Any, struct: Struct) -> None:
        self.object, self._places = instance, []
        for field in struct.fields:
            path, _, name = field.name.rpartition(".")
            self._places.append((attrgetter(path)(instance) if path else instance, name, field))

    def load(self, record: Records) -> Any:
        for owner, name, field in self._places:
            setattr(owner, name, record[field.name][0].astype(field.type.dtype))
        return self.object

    def values(self) -> tuple[Any, ...]:
        return tuple([getattr(owner, name) for owner, name, _ in self._places])
