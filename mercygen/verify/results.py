"""What a verification found."""

from dataclasses import dataclass, field

from mercygen.project.manifest import GeneratedCode
from mercygen.verify.evidence.base import Evidence
from mercygen.verify.exports import ExportCheck
from mercygen.verify.mismatches import Mismatch
from mercygen.verify.targets.base import Target
from mercygen.verify.targets.cross import Cost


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

    def extend(self, later: "Check") -> None:
        """With the next part of the recording."""
        self.steps += later.steps
        self.mismatches += later.mismatches
        self.crash = self.crash or later.crash
        if not self.first:
            self.first, self.cause = later.first, later.cause


def first_failure(checks: list[Check]) -> str | None:
    """With a mismatch in a step ahead of the self-test, which tells less."""
    failed = [check for check in checks if check.failure]
    failed.sort(key=lambda check: check.first is not None and check.first.call == "self_test")
    return failed[0].failure if failed else None


@dataclass
class TargetResult:
    target: Target
    checks: dict[tuple[str, str], Check] = field(
        default_factory=dict
    )  # by the model's prefix and the stimulus
    costs: list[Cost] = field(default_factory=list)  # on bare metal, one for each model

    @property
    def steps(self) -> int:
        return sum(check.steps for check in self.checks.values())

    @property
    def mismatches(self) -> int:
        return sum(check.mismatches for check in self.checks.values())

    @property
    def failure(self) -> str | None:
        return first_failure(list(self.checks.values()))


@dataclass
class Verification:
    code: GeneratedCode
    results: list[TargetResult]
    lanes: list[Check] = field(default_factory=list)
    exports: list[ExportCheck] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    breaches: dict[str, str] = field(default_factory=dict)  # the first time that each model left its ranges
    broken_joins: dict[str, str] = field(default_factory=dict)  # where the parts of a log did not meet
    not_run: dict[str, str] = field(default_factory=dict)  # what was asked for and is not installed, and why
    not_checked: dict[str, str] = field(default_factory=dict)  # what else a pass does not cover, and why

    @property
    def failures(self) -> list[str]:
        """The most telling first."""
        differing = [(each.target.name, each.failure) for each in self.results]
        differing += [("The code in SIMD lanes", first_failure(self.lanes))]
        differing += [(f"The backend of {name}", why) for name, why in self.broken_joins.items()]
        return [
            *(f"{name} differs from Python. {failure}" for name, failure in differing if failure),
            *(
                f"The bits agree, but {name} breaks its own declaration. {why}"
                for name, why in self.breaches.items()
            ),
            *(f"{each.name} fails its check. {each.failure}" for each in self.exports if each.failure),
            *(
                f"The bits agree, but {each.model} fails a check. {each.check}: {each.findings[0]}"
                for each in self.evidence
                if each.findings
            ),
        ]

    @property
    def passed(self) -> bool:
        return not self.failures
