"""Play a batch of stimuli on every target, and judge the answers.

The cache keeps a SHA-256 of the reference's answers. A target whose answers have that digest has every
bit right, so the reference runs again only for new scripts, or to say what differs.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import msgspec
import numpy as np

from mercygen.backends.reference import ReferenceBackend
from mercygen.toolchain.cache import cached
from mercygen.verify import answers
from mercygen.verify.answers import Answers
from mercygen.verify.bits import first_difference
from mercygen.verify.causes import likely_cause
from mercygen.verify.mismatches import compare, range_breach
from mercygen.verify.portable import ModelOf
from mercygen.verify.reference import reference_key
from mercygen.verify.results import Check
from mercygen.verify.stimuli import Stimulus
from mercygen.verify.targets.base import Player, Target
from mercygen.verify.targets.probe import Crash


@dataclass(frozen=True)
class Expectation:
    digest: str
    breach: str | None = None
    broken_join: str | None = None


@dataclass
class Judgement:
    expectation: Expectation
    checks: list[list[Check]] = field(default_factory=list)  # by target and stimulus
    most_instructions: list[int] = field(default_factory=list)  # by target


def judge(
    subject: ModelOf, stimuli: Sequence[Stimulus], players: Sequence[tuple[Target, Player]]
) -> Judgement:
    batch = _Batch(subject, stimuli)
    judgement = Judgement(batch.expectation)
    for target, player in players:
        checks = [Check(batch.model.name, each.name, each.steps) for each in stimuli]
        try:
            most = batch.play(target, player, checks)
        except Crash as crash:
            checks, most = [Check(batch.model.name, each.name, crash=str(crash)) for each in stimuli], 0
        judgement.checks.append(checks)
        judgement.most_instructions.append(most)
    return judgement


class _Batch:
    def __init__(self, subject: ModelOf, stimuli: Sequence[Stimulus]) -> None:
        self.code, self.model, self.stimuli = subject.code, subject.model, stimuli
        self.script = np.vstack([each.script for each in stimuli])
        about = [
            (
                each.name,
                len(each.script),
                each.reachable,
                each.first_step,
                each.ends_in is None or each.ends_in.tobytes(),
            )
            for each in stimuli
        ]
        self.key = (reference_key(self.model), hashlib.sha256(self.script.data).hexdigest(), about)
        self.expectation = self._remembered("reference", lambda: self._reference[1])

    def _remembered(self, whose: object, compute: Callable[[], Expectation]) -> Expectation:
        def write(path: Path) -> None:
            path.write_bytes(msgspec.json.encode(compute()))

        return msgspec.json.decode(cached((whose, *self.key), ".json", write).read_bytes(), type=Expectation)

    @cached_property
    def _reference(self) -> tuple[list[Answers], Expectation]:
        backend, parts, breach, broken_join = ReferenceBackend(self.model), [], None, None
        for each in self.stimuli:
            parts.append(answers.play(backend, each.script))
            if each.reachable:
                breach = breach or range_breach(self.model.unit, each, parts[-1])
            if each.ends_in is not None and (found := first_difference(backend.state, each.ends_in)):
                broken_join = broken_join or (
                    f"{each.name}, step {each.first_step + each.steps - 1}: "
                    f"state.{found.field} is {found.actual}, and Python has {found.expected}."
                )
        return parts, Expectation(answers.joined(parts).digest, breach, broken_join)

    def play(self, target: Target, player: Player, checks: Sequence[Check]) -> int:
        """Enter what differs into the checks. Gives the most instructions of a step, if they are counted."""
        if target.fingerprint:
            known = self._remembered(target.fingerprint, lambda: Expectation(player(self.script).digest))
            if known.digest == self.expectation.digest:
                return 0
        actual = player(self.script)
        if actual.digest == self.expectation.digest:
            return actual.most_instructions
        parts, cause = self._reference[0], None
        edges = pairwise(accumulate((len(each.rows) for each in parts), initial=0))
        for check, stimulus, expected, (start, stop) in zip(checks, self.stimuli, parts, edges, strict=True):
            check.mismatches, check.first = compare(self.model, stimulus, expected, actual[start:stop])
            if check.first:
                check.cause = cause = cause or likely_cause(
                    self.code, self.model, target, check.first, stimulus.script, expected
                )
        return actual.most_instructions
