"""The example program: what it prints for a trial's inputs."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from mercygen.backends.base import Array
from mercygen.exports.example import printed_events
from mercygen.language.model import Model
from mercygen.verify.exports import gaze_example
from mercygen.verify.exports.bench import Bench, ExportCheck
from mercygen.verify.exports.programs import Finding, output_of
from mercygen.verify.exports.trial import STEPS, in_python, sample_inputs


def check(bench: Bench) -> Iterator[ExportCheck]:
    model, events = bench.model, printed_events(bench.code.model, bench.code.events)
    name, models = f"{model.prefix}_example.c", [model, events] if events else [model]

    def run() -> int:
        program = bench.build_quickly(
            bench.read([name, *(f"{each.prefix}_self_test.c" for each in models)]), models
        )
        given, expected = gaze_example.lines(model, events) if events else _lines(model)
        printed = output_of([program], stdin="\n".join(given).encode()).decode(errors="replace")
        pairs = zip_longest(printed.splitlines(), ["Self-test passed.", *expected])
        for number, (actual, wanted) in enumerate(pairs, 1):
            if actual != wanted:
                said, should = (repr(line[:200]) if line else "nothing" for line in (actual, wanted))
                raise Finding(f"On line {number} it prints {said}, and Python has {should}.")
        return len(given)

    yield bench.attempt(name, [name], "Run, and what it prints compared.", run)


def _lines(model: Model) -> tuple[list[str], list[str]]:
    """What the example is given, and what it has to print."""
    inputs = sample_inputs(model)
    results = in_python(model, inputs, np.zeros(STEPS, bool))
    outputs = [results[field.name] for field in model.unit.output.fields]
    return _rows(list(inputs.values()), 17), _rows(outputs, 9 if model.unit.real.dtype.itemsize == 4 else 17)


def _rows(columns: list[Array], digits: int) -> list[str]:
    return [
        " ".join(f"{value:.{digits}g}" if isinstance(value, float) else f"{value:d}" for value in row)
        for row in zip(*(values.tolist() for values in columns), strict=True)
    ]
