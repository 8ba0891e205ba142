"""The model on this computer, taken along the path that the device took."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array, Records, TracingBackend
from mercygen.language.model import Model
from mercygen.wire.protocol import wire_dtype


class Follower:
    """Its inputs and outputs are as frames hold them."""

    def __init__(self, model: Model, backend: str) -> None:
        tracing = make_backend(model, backend)
        assert isinstance(tracing, TracingBackend)
        self._backend, self._outputs = tracing, wire_dtype(model.unit.output.fields)

    def run(self, inputs: Records, cold: Array, tuned: Mapping[int, Mapping[str, Any]]) -> Records:
        """`cold` marks the rows that start afresh, and `tuned` has the parameters that change, by row."""
        backend, outputs = self._backend, np.zeros(len(inputs), self._outputs)
        for start, stop in pairwise(sorted({0, len(inputs), *np.flatnonzero(cold).tolist(), *tuned})):
            for name, value in tuned.get(start, {}).items():
                backend.params[name] = value
            if cold[start]:
                backend.reset()
            columns = [inputs[name][start:stop].copy() for name in inputs.dtype.names or ()]
            traced, _ = backend.trace(columns, with_states=False)
            for name in self._outputs.names or ():
                outputs[name][start:stop] = traced[name]
        return outputs
