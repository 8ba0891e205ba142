"""A verification as a page, as JSON and as JUnit cases."""

from mercygen.report.machine import Case
from mercygen.report.page import Block, Page, Section, Table
from mercygen.verify.verification import Verification


def verdict(verification: Verification) -> str:
    for result in verification.results:
        if result.failure:
            return f"{result.target.name} differs from Python. {result.failure}"
    for name, breach in verification.breaches.items():
        return f"The bits agree, but {name} breaks its own declaration. {breach}"
    steps = verification.results[0].steps
    names = ", ".join(result.target.name for result in verification.results)
    return f"Every output and state bit equals Python's in {steps:,} steps on each of: {names}."


def overview(verification: Verification) -> list[Block]:
    code = verification.code
    rows = [
        [
            result.target.name,
            f"{result.steps:,}",
            f"{result.mismatches:,}",
            "FAILED" if result.failure else "exact",
            " ".join([result.target.compiler, *result.target.flags]),
        ]
        for result in verification.results
    ]
    blocks: list[Block] = [
        f"{code.model.name} and its events, {code.settings.dtype}, {code.settings.rate:g} Hz, in {code.folder}"
    ]
    if edited := code.edited():
        blocks.append(f"Changed since generation: {', '.join(edited)}")
    return [*blocks, Table(["Target", "Steps", "Mismatches", "Result", "Built with"], rows)]


def sections(verification: Verification) -> list[Section]:
    results = verification.results
    rows = [
        [
            check.model,
            check.stimulus,
            f"{check.steps:,}",
            *(f"{result.checks[key].mismatches:,}" for result in results),
        ]
        for key, check in results[0].checks.items()
    ]
    header = ["Model", "Stimulus", "Steps", *(result.target.name for result in results)]
    return [
        Section("Equivalence", overview(verification)),
        Section(
            "Stimuli",
            [
                Table(
                    header,
                    rows,
                    "Calls after which any bit of output, state or parameters differed from Python's.",
                )
            ],
        ),
    ]


def page(verification: Verification) -> Page:
    return Page(
        f"Verification of {verification.code.model.name}",
        verdict(verification),
        verification.passed,
        sections(verification),
    )


def as_json(verification: Verification) -> dict[str, object]:
    code = verification.code
    return {
        "passed": verification.passed,
        "verdict": verdict(verification),
        "model": code.model.name,
        "model_hash": code.model.hash,
        "settings": code.manifest.settings,
        "edited": code.edited(),
        "range_breaches": verification.breaches,
        "targets": [
            {
                "name": result.target.name,
                "steps": result.steps,
                "mismatches": result.mismatches,
                "failure": result.failure,
                "compiler": result.target.compiler,
                "flags": list(result.target.flags),
                "checks": list(result.checks.values()),
            }
            for result in verification.results
        ],
    }


def cases(verification: Verification) -> list[Case]:
    code = verification.code
    return [
        *(
            Case(
                f"{result.target.name}: {check.model}: {check.stimulus}",
                check.failure,
                output=f"{check.steps} steps",
            )
            for result in verification.results
            for check in result.checks.values()
        ),
        *(
            Case(f"{model.name} stays in its ranges", verification.breaches.get(model.name))
            for model in (code.model, code.events)
        ),
    ]
