"""`verify`: play the same scripts in Python and on every target, and compare every bit."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mercygen.generation.staleness import require_current
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode, open_code
from mercygen.project.settings import Settings
from mercygen.report.terminal import Progress
from mercygen.toolchain.compiler import BuildError, Compiler, host_compiler
from mercygen.toolchain.flags import with_absolute_paths
from mercygen.toolchain.tools import NotInstalled
from mercygen.verify.batches import Judgement, judge
from mercygen.verify.evidence import CHECKERS
from mercygen.verify.evidence.base import Evidence
from mercygen.verify.exports import ExportCheck, check_exports
from mercygen.verify.portable import ModelOf
from mercygen.verify.results import Check, TargetResult, Verification
from mercygen.verify.stimuli import Stimuli, Stimulus, built_in
from mercygen.verify.targets.base import Player, Target
from mercygen.verify.targets.cross import CortexTarget, Cost
from mercygen.verify.targets.host import HostTarget, NumbaTarget
from mercygen.verify.targets.lanes import check_lanes, why_no_lanes
from mercygen.verify.targets.stress import STRESSES

__all__ = ["Verification", "verify"]

DEFAULT_FLAGS = ("-O2",)

if TYPE_CHECKING:
    from mercygen.logs import Recording

Result = TypeVar("Result")


def verify(
    code: GeneratedCode | Path | str,
    recordings: Iterable["Recording"] = (),
    *,
    cflags: Sequence[str] = (),
    compiler: str | None = None,
    targets: Sequence[Target] = (),
    evidence: bool = False,
    settings: Settings | None = None,
    executor: Executor | None = None,
    progress: Progress = lambda doing, done, total: None,
) -> Verification:
    """Check the files as they stand on the built-in stimuli and the recordings.

    `targets` add to the host. `evidence` adds those of the stresses and checkers that are installed. The
    folder must not be stale, also against the configuration file of `settings`. The reference is Python, so
    only an `executor` of processes runs it on several cores. Its workers must see the same files and cache.
    """
    # A model that the caller's object loaded earlier may have changed since.
    code = replace(code) if isinstance(code, GeneratedCode) else open_code(code)
    not_checked = require_current(code, settings)
    host = HostTarget(host_compiler(compiler), [*DEFAULT_FLAGS, *with_absolute_paths(cflags)])
    results = [TargetResult(target) for target in (NumbaTarget(), host, *targets)]
    verification = Verification(code, results, not_checked=dict(not_checked))
    for name, stress in STRESSES.items() if evidence else ():
        try:
            results.append(TargetResult(stress(host)))
        except NotInstalled as error:
            verification.not_run[name] = str(error)
    with ExitStack() as stack:
        # Threads suffice for compilers, emulators and checkers.
        workers = executor or stack.enter_context(ThreadPoolExecutor(min(os.cpu_count() or 1, 8)))
        run = _Run(verification, host, workers, progress)
        stack.callback(run.cancel)
        run.all(recordings, evidence)
    return verification


class _Run:
    """Each job is submitted as soon as what it needs is there, and the results are taken in a fixed order."""

    def __init__(
        self, verification: Verification, host: HostTarget, workers: Executor, progress: Progress
    ) -> None:
        self.verification, self.host, self.workers, self.progress = verification, host, workers, progress
        self.code = verification.code
        self.subjects = {model.prefix: ModelOf.naming(self.code, model) for model in self.code.models}
        self.jobs: list[Future[Any]] = []

    def submit(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        self.jobs.append(self.workers.submit(function, *arguments))
        return self.jobs[-1]

    def wait(self, doing: str, job: Future[Result]) -> Result:
        self.progress(doing, sum(each.done() for each in self.jobs), len(self.jobs))
        return job.result()

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancel()

    def all(self, recordings: Iterable["Recording"], evidence: bool) -> None:
        verification, subjects, main = self.verification, self.subjects, self.subjects[self.code.model.prefix]
        targets = [result.target for result in verification.results]
        builds = {
            key: [self.submit(_load, each, target) for target in targets] for key, each in subjects.items()
        }
        making = {key: self.submit(_stimuli, each, self.host.toolchain) for key, each in subjects.items()}
        exports = self.submit(_exports, main, self.host)
        batches, left_out = self._batches(list(recordings))  # they may be read only now
        players = {
            key: [(target, self.wait("Building", job)) for target, job in zip(targets, jobs, strict=True)]
            for key, jobs in builds.items()
        }
        on_logs = [
            (model.prefix, self.submit(judge, subjects[model.prefix], batch, players[model.prefix]))
            for model, batch in batches
        ]
        stimuli = {key: self.wait("Making stimuli", job) for key, job in making.items()}
        on_stimuli = [
            (key, self.submit(judge, subjects[key], stimuli[key].all, players[key])) for key in subjects
        ]
        no_lanes = why_no_lanes(main.model)
        lanes = None if no_lanes else self.submit(_lanes, main, stimuli[main.prefix])
        costs = [
            (result, self.submit(_cost, each, result.target))
            for result in verification.results
            if isinstance(result.target, CortexTarget)
            for each in subjects.values()
        ]
        checkers = [
            (name, self.submit(_evidence, each, name))
            for name in CHECKERS
            if evidence
            for each in subjects.values()
        ]

        for result, cost in costs:
            result.costs.append(self.wait("Measuring", cost))
        for key, job in (*on_stimuli, *on_logs):
            self._enter(key, self.wait("Comparing", job))
        verification.lanes = self.wait("SIMD lanes", lanes) if lanes else []
        verification.exports = self.wait("Exports", exports)
        for name, checker in checkers:
            try:
                verification.evidence.append(self.wait(name, checker))
            except NotInstalled as error:
                verification.not_run[name] = str(error)
        self._name_the_gaps(no_lanes, stimuli, left_out)

    def _batches(
        self, recordings: list["Recording"]
    ) -> tuple[list[tuple[Model, list[Stimulus]]], dict[str, str]]:
        """What is played of them, and why the rest is not."""
        if not recordings:
            return [], {}
        from mercygen.verify.recordings import batches, left_out

        return list(batches(self.code.models, recordings)), dict(left_out(self.code.models, recordings))

    def _enter(self, prefix: str, judgement: Judgement) -> None:
        verification, name = self.verification, self.subjects[prefix].model.name
        if judgement.expectation.breach:
            verification.breaches.setdefault(name, judgement.expectation.breach)
        if judgement.expectation.broken_join:
            verification.broken_joins.setdefault(name, judgement.expectation.broken_join)
        index = list(self.subjects).index(prefix)
        for result, checks, most in zip(
            verification.results, judgement.checks, judgement.most_instructions, strict=True
        ):
            for check in checks:
                result.checks.setdefault((prefix, check.stimulus), Check(name, check.stimulus)).extend(check)
            if most and most > (result.costs[index].instructions_max or 0):
                result.costs[index] = replace(result.costs[index], instructions_max=most)

    def _name_the_gaps(
        self, no_lanes: str | None, stimuli: dict[str, Stimuli], left_out: dict[str, str]
    ) -> None:
        gaps = {"SIMD lanes": no_lanes}
        gaps |= {
            f"The whole search for ties in {each.name}": stimuli[each.prefix].stopped_early
            for each in self.code.models
        }
        gaps |= left_out
        gaps |= {each.name: each.not_checked for each in self.verification.exports}
        gaps |= {
            f"Part of {each.check}: {each.model}": each.not_checked for each in self.verification.evidence
        }
        self.verification.not_checked |= {name: why for name, why in gaps.items() if why}


# The jobs. Another process can be sent their names and their arguments.


def _load(subject: ModelOf, target: Target) -> Player:
    try:
        return target.load(subject.code, subject.model)
    except BuildError as error:
        raise BuildError(f"The build for {target.name} stopped. {error}") from None


def _stimuli(subject: ModelOf, compiler: Compiler) -> Stimuli:
    return built_in(subject.model, compiler)


def _exports(subject: ModelOf, host: HostTarget) -> list[ExportCheck]:
    return check_exports(subject.code, host.toolchain, host.flags)


def _lanes(subject: ModelOf, stimuli: Stimuli) -> list[Check]:
    return check_lanes(subject.model, stimuli)


def _cost(subject: ModelOf, target: CortexTarget) -> Cost:
    return target.cost(subject.code, subject.model)


def _evidence(subject: ModelOf, name: str) -> Evidence:
    return CHECKERS[name](subject.code, subject.model)
