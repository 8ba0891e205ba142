"""`verify`: play the same scripts in Python and on every target, and compare every bit."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mercygen.backends import script
from mercygen.backends.reference import ReferenceBackend
from mercygen.backends.script import Operation, Words
from mercygen.errors import InputError
from mercygen.language.model import Model
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode, open_code
from mercygen.report.terminal import Progress
from mercygen.toolchain.compiler import BuildError, host_compiler
from mercygen.verify.causes import likely_cause
from mercygen.verify.compare import Mismatch, compare, range_breach
from mercygen.verify.coverage import check_coverage
from mercygen.verify.cross import CortexPlayer, Cost
from mercygen.verify.evidence import Evidence, NotInstalled
from mercygen.verify.misra import check_misra
from mercygen.verify.proof import check_proof
from mercygen.verify.stimuli import Stimulus, built_in, cold_start
from mercygen.verify.stress import flush_to_zero, sanitizers
from mercygen.verify.targets import Crash, HostTarget, NumbaTarget, Player, Target

DEFAULT_FLAGS = ("-O2",)
STRESSES = {"sanitizers": sanitizers, "flush-to-zero": flush_to_zero}
CHECKERS = {"MISRA C:2012": check_misra, "Coverage": check_coverage, "Proof": check_proof}
BATCH_STEPS = 30_000  # bounds the memory that a long log takes


@dataclass
class Check:
    """One stimulus or recording, through one model, on one target."""

    model: str
    stimulus: str
    steps: int = 0
    mismatches: int = 0
    first: Mismatch | None = None
    cause: str | None = None
    crash: str | None = None

    @property
    def failure(self) -> str | None:
        return f"{self.first}\nLikely cause: {self.cause}" if self.first else self.crash


@dataclass
class TargetResult:
    target: Target
    checks: dict[tuple[str, str], Check] = field(default_factory=dict)
    costs: list[Cost] = field(default_factory=list)  # on bare metal: the classifier's, then the events'

    @property
    def steps(self) -> int:
        return sum(check.steps for check in self.checks.values())

    @property
    def mismatches(self) -> int:
        return sum(check.mismatches for check in self.checks.values())

    @property
    def failure(self) -> str | None:
        """The first, with a mismatch in a step ahead of the self-test, which tells less."""
        failed = [check for check in self.checks.values() if check.failure]
        failed.sort(key=lambda check: check.first is not None and check.first.call == "self_test")
        return failed[0].failure if failed else None


@dataclass
class Verification:
    code: GeneratedCode
    results: list[TargetResult]
    breaches: dict[str, str] = field(default_factory=dict)  # the first time that each model left its ranges
    not_run: dict[str, str] = field(default_factory=dict)  # what was asked for and is not installed, and why
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        failures = [each.failure for each in self.results] + [each.failure for each in self.evidence]
        return not self.breaches and not any(failures)

    @contextmanager
    def if_installed(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotInstalled as error:
            self.not_run[name] = str(error)


def verify(
    code: GeneratedCode | Path | str,
    recordings: Iterable[Recording] = (),
    *,
    cflags: Sequence[str] = (),
    compiler: str | None = None,
    targets: Sequence[Target] = (),
    evidence: bool = False,
    progress: Progress = lambda doing, done, total: None,
) -> Verification:
    """Check the files as they stand on the built-in stimuli and the recordings.

    `targets` add to the host. `evidence` adds those of the stresses and checkers that are installed.
    """
    code = code if isinstance(code, GeneratedCode) else open_code(code)
    host = HostTarget(host_compiler(compiler), [*DEFAULT_FLAGS, *cflags])
    verification = Verification(code, [TargetResult(target) for target in (NumbaTarget(), host, *targets)])
    for name, stress in STRESSES.items() if evidence else ():
        with verification.if_installed(name):
            verification.results.append(TargetResult(stress(host)))
    recordings = list(recordings)
    total = sum(len(recording.x) for recording in recordings)

    progress("Building", 0, 1)
    classifier, events = (_Bench(verification, model) for model in (code.model, code.events))
    for index, bench in enumerate((classifier, events)):
        progress("Built-in stimuli", index, 2)
        for stimulus in built_in(bench.model):
            bench.add(stimulus)
    label_column = 1 + [cell.name for cell in code.model.unit.output.cells].index("label")
    done = 0
    for name, recording in zip(_distinct_names(recordings), recordings, strict=True):
        for start in range(0, len(recording.x), BATCH_STEPS):
            progress(name, done, total)
            x, y = (values[start : start + BATCH_STEPS] for values in (recording.x, recording.y))
            results = classifier.add_part(name, start, [x, y, np.isfinite(x) & np.isfinite(y)])
            events.add_part(name, start, [x, y, results[:, label_column]])
            done += len(x)
    classifier.finish()
    events.finish()
    for index, (name, check) in enumerate(CHECKERS.items() if evidence else ()):
        progress(name, index, len(CHECKERS))
        with verification.if_installed(name):
            verification.evidence += [check(code, model) for model in (code.model, code.events)]
    return verification


def _distinct_names(recordings: Sequence[Recording]) -> Iterator[str]:
    seen: dict[str, int] = {}
    for recording in recordings:
        seen[recording.name] = count = seen.get(recording.name, 0) + 1
        yield f"log {recording.name}" + f" ({count})" * (count > 1)


class _Bench:
    """One model on every target. Stimuli go to the targets in batches, since starting one takes time."""

    def __init__(self, verification: Verification, model: Model) -> None:
        self.verification, self.model, self.unit = verification, model, model.unit
        self.reference = ReferenceBackend(model)
        self.players = [self._load(result.target) for result in verification.results]
        self.waiting: list[tuple[Stimulus, Words]] = []

    def _load(self, target: Target) -> Player:
        code = self.verification.code
        try:
            return target.load(code, self.model)
        except BuildError as error:
            if code.manifest.model_hash != code.model.hash:
                raise InputError(
                    f"The model changed after {code.folder} was generated. Generate again."
                ) from error
            raise BuildError(f"The build for {target.name} stopped. {error}") from None

    def add(self, stimulus: Stimulus) -> Words:
        expected = script.play(self.reference, stimulus.script)
        if stimulus.reachable and (breach := range_breach(self.unit, stimulus, expected)):
            self.verification.breaches.setdefault(self.model.name, breach)
        self.waiting.append((stimulus, expected))
        if sum(len(each.script) for each, _ in self.waiting) >= BATCH_STEPS:
            self.flush()
        return expected

    def add_part(self, name: str, first_step: int, inputs: Sequence[Words]) -> Words:
        """Part of a recording, which goes on from the state that the previous part left."""
        start = cold_start(self.model)
        if first_step:
            start[-1:] = script.set_state(self.unit, self.reference.state)
        stimulus = Stimulus(name, np.vstack([start, script.steps(self.unit, inputs)]), first_step=first_step)
        return self.add(stimulus)[len(start) :]

    def finish(self) -> None:
        self.flush()
        for result, player in zip(self.verification.results, self.players, strict=True):
            if isinstance(player, CortexPlayer):
                result.costs.append(player.cost())

    def flush(self) -> None:
        if not self.waiting:
            return
        scripts = [stimulus.script for stimulus, _ in self.waiting]
        for result, play in zip(self.verification.results, self.players, strict=True):
            checks = [
                result.checks.setdefault((self.model.prefix, each.name), Check(self.model.name, each.name))
                for each, _ in self.waiting
            ]
            try:
                answers = np.split(play(np.vstack(scripts)), np.cumsum([len(each) for each in scripts])[:-1])
            except Crash as crash:
                for check in checks:
                    check.crash = str(crash)
                continue
            for check, (stimulus, expected), actual in zip(checks, self.waiting, answers, strict=True):
                self._judge(result, check, stimulus, expected, actual)
        self.waiting.clear()

    def _judge(
        self, result: TargetResult, check: Check, stimulus: Stimulus, expected: Words, actual: Words
    ) -> None:
        count, first = compare(self.unit, stimulus, expected, actual)
        check.steps += int(np.count_nonzero(stimulus.script[:, 0] == Operation.STEP))
        check.mismatches += count
        if first and not check.first:
            known = (
                other.cause for other in result.checks.values() if other.model == check.model and other.cause
            )
            check.cause = next(known, None) or likely_cause(
                self.verification.code, self.model, result.target, first, stimulus.script, expected
            )
            check.first = first
