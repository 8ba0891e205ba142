"""The reference: the model's own source, run as written on NumPy scalars. No translator is involved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.language.model import Model


class ReferenceBackend(TracingBackend):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._module = model.program.main.module

    def reset(self) -> None:
        state = self._module.State()
        with np.errstate(all="ignore"):
            self._module.init(state, _unpack(self._module.Params(), self.params))
        self.state[0] = _pack(state)

    def trace(self, inputs: Sequence[Array], with_states: bool = True) -> tuple[Records, Records]:
        module, count = self._module, len(inputs[0])
        state, params, out = (
            _unpack(module.State(), self.state),
            _unpack(module.Params(), self.params),
            module.Output(),
        )
        outputs = np.zeros(count, self.unit.output.dtype)
        states = np.zeros(count * with_states, self.unit.state.dtype)
        with np.errstate(all="ignore"):
            for index, values in enumerate(zip(*inputs, strict=True)):
                module.step(state, params, *values, out)
                outputs[index] = _pack(out)
                if with_states:
                    states[index] = _pack(state)
        self.state[0] = _pack(state)
        return outputs, states


def _pack(instance: Any) -> tuple[Any, ...]:
    return tuple([getattr(instance, name) for name in instance.__dataclass_fields__])


def _unpack(instance: Any, record: Records) -> Any:
    for name in instance.__dataclass_fields__:
        value = record[name][0]
        setattr(instance, name, list(value) if value.ndim else value)
    return instance
