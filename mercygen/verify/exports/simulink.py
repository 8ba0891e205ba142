"""The C of the Simulink block, called as the Legacy Code Tool calls it."""

from collections.abc import Iterator

from mercygen.exports.simulink import Argument, interface
from mercygen.verify.exports.bench import Bench, Columns, ExportCheck, within
from mercygen.verify.exports.trial import STEPS, then_a_bad_start


def check(bench: Bench) -> Iterator[ExportCheck]:
    files = [f"{bench.model.prefix}_simulink.h", f"{bench.model.prefix}_simulink.c"]
    block = interface(bench.model.unit)

    def run() -> int:
        trial = then_a_bad_start(bench.trial)
        for values in (*trial.in_force.values(), *trial.outputs.values()):
            values[STEPS:] = 0  # with no good parameters yet, the block waits
        given = {
            **_ports("input.", block.inputs, trial.inputs),
            **_ports("parameter.", block.parameters, trial.wanted),
            "restart": trial.restart,
        }
        expected = {
            **within("in_force.", trial.in_force),
            **_ports("output.", block.outputs, trial.outputs | {"CHECK": trial.check}),
        }
        return bench.exchange("drivers/simulink.c.j2", files, given, expected, **block._asdict())

    summary = "Run and tuned, without Simulink."
    yield bench.attempt(files[-1], files, summary, run)


def _ports(owner: str, arguments: list[Argument], values: Columns) -> Columns:
    return {owner + each.field.identifier: values[each.field.name] for each in arguments}
