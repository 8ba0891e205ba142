"""A self-test has to pass on the model's C, and to fail on a copy that is wrong in one bit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mercygen.codegen.render import render
from mercygen.language.model import Model
from mercygen.verify.exports.bench import Bench, Columns, ExportCheck, answers_of
from mercygen.verify.exports.programs import Finding


def check(bench: Bench) -> Iterator[ExportCheck]:
    summary = "Run as it is, and with one wrong bit."
    for model in bench.code.models:
        name = f"{model.prefix}_self_test.c"
        yield bench.attempt(name, [name], summary, partial(_run, bench, model, name))


def _run(bench: Bench, model: Model, name: str) -> int:
    faults = list(_faults(model))
    given = {"fault": np.arange(len(faults) + 1, dtype=np.uint32)}  # 0 is none
    like: Columns = {"passed": np.zeros(len(faults) + 1, np.uint8), "steps": given["fault"]}
    driver = render("drivers/self_test.c.j2", model, given=given, answers=like, faults=faults)
    files: dict[str, str | bytes] = {"self-test.inc": bench.read([name])[name], "the-driver.c": driver}
    sound, *spoiled = answers_of([bench.build_quickly(files, [model])], given, like)
    if not sound["passed"]:
        raise Finding(f"It fails on {model.prefix}.c.")
    for (place, when), answer in zip(faults, spoiled, strict=True):
        if answer["passed"]:
            raise Finding(f"It cannot tell a wrong build: it passes with a wrong {place} in its {when} step.")
    return int(sound["steps"])


def _faults(model: Model) -> Iterator[tuple[str, str]]:
    """Where a bit is flipped, and in which step. No step may follow on a state that is out of range."""
    for field in model.unit.output.fields:
        yield from ((f"out->{field.name}", when) for when in ("first", "last"))
    for field in model.unit.state.fields:
        for index in ("[0]", f"[{field.length - 1}]") if field.length else ("",):
            yield f"state->{field.name}{index}", "last"
