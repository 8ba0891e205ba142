"""The checkers that `--evidence` adds."""

from collections.abc import Callable

from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.verify.evidence.base import Evidence
from mercygen.verify.evidence.coverage import check_coverage
from mercygen.verify.evidence.misra import check_misra
from mercygen.verify.evidence.proof import check_proof

CHECKERS: dict[str, Callable[[GeneratedCode, Model], Evidence]] = {
    "MISRA C:2012": check_misra,
    "Coverage": check_coverage,
    "Proof": check_proof,
}
