"""Requirements, judged on the table of steps that any device gives."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from mercygen.backends.base import Array
from mercygen.errors import InputError
from mercygen.hil_harness.device import Observed
from mercygen.hil_harness.requirements.conditions import FALSE, TRUE, UNKNOWN, steps_lasting, steps_within
from mercygen.hil_harness.requirements.expressions import Evaluator
from mercygen.hil_harness.requirements.outcome import MAX_LISTED, MAX_PLOTTED, Excerpt, Outcome, Violation
from mercygen.language.tree import Unit
from mercygen.project.tables.bus import BusTable
from mercygen.project.tables.requirements import Requirement

_BUS_MARGIN = 1.0  # seconds at either end of a bus's log, in which answers may be yet to come
_CONTEXT, _MAX_CONTEXT = 2.0, 60.0  # seconds that a plot shows around a violation


class RequirementsJudge:
    def __init__(self, requirements: Sequence[Requirement], unit: Unit, bus: BusTable | None = None) -> None:
        """Refuses a bad requirement before anything is played. `bus` is that of a black box."""
        self._requirements, self._rate = requirements, unit.rate
        self._fields = {each.name: each for each in (*unit.inputs, *unit.output.fields)}
        self._margin = steps_within(_BUS_MARGIN, unit.rate) if bus else 0
        for name, count in Counter(each.name for each in requirements).items():
            if count > 1:
                raise InputError(f'{count} requirements have the name "{name}".')
        shown = [each for each in unit.output.fields if not bus or each.name in bus.outputs]
        inputs, outputs = (
            {each.name: np.zeros(0, each.type.dtype) for each in fields} for fields in (unit.inputs, shown)
        )
        for each in requirements:
            self._check(each, Observed(0, inputs, outputs, np.zeros(0, np.bool_)))

    def judge(
        self, name: str, path: Path | None, tables: Sequence[Observed], is_whole: bool
    ) -> list[Outcome]:
        """The outcomes in one log. `is_whole` says whether it was played to its end."""
        outcomes = [Outcome(each) for each in self._requirements]
        for outcome in outcomes:
            pattern, allowed = outcome.requirement.logs, outcome.requirement.unknown_steps
            if pattern and not (path and path.absolute().match(pattern)):
                nearby = path.absolute().parent.glob(PurePath(pattern).name) if path else ()
                outcome.is_for_another_log = any(each.match(pattern) for each in nearby)
                continue
            outcome.logs = 1
            firsts = [self._enter(outcome, name, table) for table in tables]
            if not is_whole:
                outcome.doubts.append(f"{name} was not played to its end.")
            elif outcome.unknown_steps > allowed:
                first = min(each for each in firsts if each is not None)
                outcome.doubts.append(
                    f"Steps that a missing answer or a NaN left unknown: {outcome.unknown_steps:,}, "
                    f"with {allowed:,} allowed, first at step {first:,} of {name}."
                )
        return outcomes

    def _check(self, requirement: Requirement, no_steps: Observed) -> None:
        where, evaluator = (
            f'Bad requirement "{requirement.name}"',
            Evaluator(self._fields, no_steps, self._rate),
        )
        for key, text in _texts(requirement).items():
            try:
                evaluator.condition(text)
            except InputError as error:
                raise InputError(f"{where}, in `{key}`: {error}") from None
        if not evaluator.read:
            raise InputError(f"{where}: it names no input or output.")
        if requirement.logs and not PurePath(requirement.logs).name:
            raise InputError(f'{where}: `logs` is a pattern of files, such as "night_*.csv".')

    def _enter(self, outcome: Outcome, log: str, table: Observed) -> int | None:
        """Adds one recording. Gives the first step that is unknown."""
        requirement, evaluator = outcome.requirement, Evaluator(self._fields, table, self._rate)
        truths = {key: evaluator.condition(text).truth for key, text in _texts(requirement).items()}
        demand = truths["then"] if requirement.then else -truths["never"]
        when = truths.get("when", np.full_like(demand, TRUE))
        patience = steps_within(requirement.within, self._rate)

        waits = _steps_until(demand == TRUE)
        is_met = waits <= patience
        is_lacking = ~is_met & self._is_due(table.answered, patience)
        # An answer that nobody heard meets nothing. Only where all are missing is the outcome unknown.
        is_broken = (when == TRUE) & is_lacking & (_steps_until(demand == FALSE) <= patience)
        unknown = np.flatnonzero((when != FALSE) & is_lacking & ~is_broken)
        is_met &= when == TRUE

        triggers, violations = _runs(when == TRUE), _runs(is_broken)
        found = Outcome(requirement, triggers=len(triggers), violations=len(violations))
        found.unknown_steps = len(unknown)
        if is_met.any():
            was_met, was_broken = (
                np.logical_or.reduceat(each, triggers[:, 0]) for each in (is_met, is_broken)
            )
            found.met = int((was_met & ~was_broken).sum())
            found.slowest = int(waits[is_met].max()) / self._rate if requirement.within else None
        for number, (start, end) in enumerate(violations[:MAX_LISTED].tolist(), len(outcome.listed)):
            is_plotted = number < MAX_PLOTTED
            excerpt = self._excerpt(evaluator, truths, table, start, end + patience) if is_plotted else None
            at, until = ((table.first + row) / self._rate for row in (start, end))
            found.listed.append(Violation(log, table.first + start, end - start, at, until, excerpt))
        outcome.add(found)
        return table.first + int(unknown[0]) if len(unknown) else None

    def _is_due(self, answered: Array, patience: int) -> Array:
        """Whether the log covers the whole time that each step allows."""
        start, end = (int(each.argmax()) for each in (answered, answered[::-1])) if len(answered) else (0, 0)
        start, end = (each if each <= self._margin else 0 for each in (start, end))
        is_due = np.zeros_like(answered)
        is_due[start : max(len(answered) - end - patience, 0)] = True
        return is_due

    def _excerpt(
        self, evaluator: Evaluator, truths: dict[str, Array], table: Observed, start: int, end: int
    ) -> Excerpt:
        context, most = (steps_lasting(each, self._rate) for each in (_CONTEXT, _MAX_CONTEXT))
        first = max(start - min(evaluator.reach, most) - context, 0)
        rows = slice(first, min(min(end, start + most) + context, len(table.answered)))
        return Excerpt(
            (table.first + np.arange(rows.start, rows.stop)) / self._rate,
            [(field, evaluator.column(name, rows)) for name, field in evaluator.read.items()],
            {
                key: np.where(each[rows] == UNKNOWN, np.nan, each[rows] == TRUE)
                for key, each in truths.items()
            },
        )


def _texts(requirement: Requirement) -> dict[str, str]:
    texts = {"when": requirement.when, "then": requirement.then, "never": requirement.never}
    return {key: text for key, text in texts.items() if text}


def _steps_until(flags: Array) -> Array:
    """From each step to the next at which the flag is set. If there is none, longer than any patience."""
    steps = np.arange(len(flags))
    waits: Array = np.minimum.accumulate(np.where(flags, steps, np.iinfo(steps.dtype).max)[::-1])[::-1]
    waits -= steps
    return waits


def _runs(flags: Array) -> Array:
    """A row for each run of set flags, with its start and its end."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
