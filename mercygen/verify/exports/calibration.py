"""The instance that the A2L describes: its defaults, its tuning, and all that a tool can measure."""

from collections.abc import Iterator

import numpy as np

from mercygen.verify.exports.bench import Bench, ExportCheck, within
from mercygen.verify.exports.trial import RESTART_AT, SPOILED_AT, STEPS, then_a_bad_start


def check(bench: Bench) -> Iterator[ExportCheck]:
    prefix = bench.model.prefix
    files = [f"{prefix}_calibration.h", f"{prefix}_calibration.c"]

    def run() -> int:
        trial = then_a_bad_start(bench.trial)
        step = np.arange(len(trial.check))
        given = within("in.", trial.inputs) | within("wanted.", trial.wanted)
        # A restart that is asked for while a parameter is out of range has to wait until it is back.
        restart_at = SPOILED_AT if trial.check.any() else RESTART_AT
        given |= {"is_tuned": trial.is_tuned, "restart": step == restart_at, "init": step == STEPS}
        expected = {
            # Until the first tuning, these are the defaults that the file was compiled with.
            **within(f"{prefix}_calibration.params.", trial.wanted),
            **within(f"{prefix}_measured.in_force.params.", trial.in_force),
            f"{prefix}_measured.check": trial.check,
            **within(f"{prefix}_measured.inputs.", trial.inputs),
            **within(f"{prefix}_measured.out.", trial.outputs),
            **within(f"{prefix}_measured.state.", trial.estimates),
            **within("returned.", trial.outputs),
        }
        return bench.exchange("drivers/calibration.c.j2", files, given, expected)

    yield bench.attempt(files[-1], files, "Run on its defaults, tuned and restarted.", run)
