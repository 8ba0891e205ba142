"""One replay to a node: the loop, joined to the checks, the record and the progress bar."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import numpy.ma  # NumPy and polars would import it between two steps, and so miss one

from mercygen.backends.base import Records
from mercygen.errors import InputError
from mercygen.hil_harness.device import Job, Observed
from mercygen.hil_harness.links import Link
from mercygen.hil_harness.node.faults import FaultPlan, FaultyLink
from mercygen.hil_harness.node.follower import Follower
from mercygen.hil_harness.node.judge import Judge, JudgedSteps
from mercygen.hil_harness.node.ledger import Entry
from mercygen.hil_harness.node.loop import Loop
from mercygen.hil_harness.node.record import read_record, recording_to
from mercygen.hil_harness.node.recovery import Recovery
from mercygen.hil_harness.node.stimulus import Stretch, first_steps, stretches_of
from mercygen.hil_harness.node.tuning import Tuner, parameters_to_set, timed_changes
from mercygen.hil_harness.options import MILLISECOND, SECOND
from mercygen.hil_harness.result import Replay
from mercygen.logs import Recording, load_recordings
from mercygen.wire.protocol import wire_dtype

_LOCAL_GRACE = SECOND  # a node on this computer must not take a busy moment for a lost input
_PYTHON_STEPS = 30_000  # beyond that, the reference is the model's Numba twin


class Playback:
    """It reads and checks all that it will send when it is made, so bad input starts no device."""

    def __init__(self, job: Job, result: Replay) -> None:
        self._job, self._result, self._model = job, result, job.code.model
        pace, options, faults = result.pace, job.options, job.settings.faults
        record = read_record(Path(job.log), self._model) if isinstance(job.log, Path | str) else None
        stretches = record.stretches if record else self._read_log()
        if not stretches:
            raise InputError("There are no samples to replay.")
        if options.duration is not None:
            stretches = first_steps(stretches, max(1, round(options.duration * pace.rate)))
        self._stretches, self._is_record = stretches, record is not None
        steps = result.planned_steps = stretches[-1].end

        if record:
            result.notes += record.notes
            result.not_checked |= record.not_checked
            if faults or options.changes:
                result.notes.append(
                    "The configured faults and changes were left out: a record holds its own."
                )
            faults, changes = [], record.changes
        else:
            changes = timed_changes(options.changes, pace.rate, steps)
        changes[0] = changes.get(0, {}) | parameters_to_set(job.settings)
        self._tuner = Tuner(self._model, changes, options.as_tuned, result)
        self._plan = FaultPlan(faults, options, pace, steps, self._model.unit, self._tuner.changes)
        self._batch = max(8, min(1024, round(pace.rate * pace.speed / 20))) if pace.speed else 1024
        result.reference = "numba" if steps > _PYTHON_STEPS or self._python_would_delay_steps() else "python"
        self._outputs = wire_dtype(self._model.unit.output.fields)
        self._shown = 0.0

    def play(self, link: Link, record: Path | None) -> None:
        result, plan = self._result, self._plan
        result.local = link.local
        explain = Recovery(result, plan, self._model).explain
        judge, loop = Judge(result, self._model, self._tuner, explain), self._loop(link)
        started = link.now()
        with ExitStack() as stack:
            stack.callback(self._finish, link, started)
            loop.shake_hands()
            # Only now, so that a device that is absent costs no earlier record.
            write = stack.enter_context(recording_to(record, self._model)) if record else None
            for stretch in self._stretches:
                sent = plan.disturb(stretch)
                result.observed.append(_table_for(sent, self._outputs))
                loop.play(sent, partial(self._take, judge, stretch, write))
                if loop.stop.is_set():
                    break
            loop.restore_parameters()
        if self._is_record and not (judge.compared_with_record or result.interrupted):
            result.problems.append("No answer could be compared with the record.")

    def _read_log(self) -> list[Stretch]:
        log, unit = self._job.log, self._model.unit
        if not isinstance(log, Path | str):
            return stretches_of([log] if isinstance(log, Recording) else log, unit)
        trace, recordings = load_recordings(log, self._job.code.for_logs(self._job.settings), unit=unit)
        self._result.notes.insert(0, trace.describe())
        return stretches_of(recordings, unit)

    def _python_would_delay_steps(self) -> bool:
        """The reference runs between two steps, a batch at a time, so it has a part of one period."""
        pace, inputs = self._result.pace, self._stretches[0].inputs[:8]
        if not pace.speed:
            return False
        follower, started = Follower(self._model, "python"), time.thread_time_ns()
        follower.run(inputs, np.arange(len(inputs)) == 0, {})
        batch = (time.thread_time_ns() - started) * self._batch / len(inputs)
        tick = float(pace.tick)
        return batch > min(max(pace.period, tick), self._batch * tick) / 4

    def _loop(self, link: Link) -> Loop:
        pace, options, plan = self._result.pace, self._job.options, self._plan
        grace = _LOCAL_GRACE if link.local else pace.period
        return Loop(
            link=FaultyLink(link, plan) if plan.injections else link,
            pace=pace,
            grace=grace if options.grace_ms is None else round(options.grace_ms * MILLISECOND),
            timeout=round(options.timeout * SECOND),
            model_hash=int(self._model.short_hash, 16),
            output_bytes=self._outputs.itemsize,
            batch=self._batch,
            plan=plan,
            tuner=self._tuner,
            stop=self._job.stop,
        )

    def _take(
        self,
        judge: Judge,
        stretch: Stretch,
        write: Callable[[JudgedSteps], None] | None,
        entries: list[Entry],
    ) -> None:
        if not entries:
            return
        result, judged = self._result, judge.take(stretch, entries)
        table, start = result.observed[-1], entries[0].step - stretch.first
        rows = slice(start, start + len(entries))
        table.answered[rows] = judged.answered
        for columns, records in ((table.inputs, judged.inputs), (table.outputs, judged.outputs)):
            for name, column in columns.items():
                column[rows] = records[name]
        if write:
            write(judged)
        if self._job.progress and time.monotonic() - self._shown > 0.25:
            self._shown = time.monotonic()
            doing = f"Step {result.steps:,}: {result.mismatches:,} wrong, {result.deadline_misses:,} overdue"
            self._job.progress(doing, result.steps, result.planned_steps)

    def _finish(self, link: Link, started: int) -> None:
        result = self._result
        result.seconds = (link.now() - started) / SECOND
        result.interrupted = self._job.stop.is_set() and result.steps < result.planned_steps
        if result.observed and (last := result.observed.pop()).first < result.steps:
            result.observed.append(last.head(result.steps - last.first))


def _table_for(stretch: Stretch, outputs: np.dtype[np.void]) -> Observed:
    def columns(records: Records) -> dict[str, Records]:
        return {name: records[name].copy() for name in records.dtype.names or ()}

    count = len(stretch.inputs)
    return Observed(
        stretch.first, columns(stretch.inputs), columns(np.zeros(count, outputs)), np.full(count, False)
    )
