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
            result.target.runs_on,
            result.target.compiler,
        ]
        for result in verification.results
    ]
    blocks: list[Block] = [
        f"{code.model.name} and its events, {code.settings.dtype}, {code.settings.rate:g} Hz, in {code.folder}"
    ]
    if edited := code.edited():
        blocks.append(f"Changed since generation: {', '.join(edited)}")
    blocks.append(Table(["Target", "Steps", "Mismatches", "Result", "Runs on", "Compiler"], rows))
    blocks += _costs(verification)
    return [*blocks, *(f"Not run: {name}. {reason}" for name, reason in verification.not_run.items())]


def _costs(verification: Verification) -> list[Block]:
    costs = [(result.target.name, cost) for result in verification.results for cost in result.costs]
    rows = [
        [
            name,
            cost.model,
            *(
                "none" if figure is None else f"{figure:,}"
                for figure in (
                    cost.flash,
                    cost.state,
                    cost.params + cost.static_ram,
                    cost.stack,
                    cost.instructions_max,
                    cost.instructions_bound,
                )
            ),
        ]
        for name, cost in costs
    ]
    notes = [
        "Sizes are in bytes. Most seen and Bound are instructions per step, not cycles.",
        *(f"No bound for {cost.model} on {name}: {cost.no_bound}." for name, cost in costs if cost.no_bound),
    ]
    header = ["Target", "Model", "Flash", "State", "Other RAM", "Stack", "Most seen", "Bound"]
    return [Table(header, rows, "\n".join(notes))] if rows else []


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
        "not_run": verification.not_run,
        "targets": [
            {
                "name": result.target.name,
                "steps": result.steps,
                "mismatches": result.mismatches,
                "failure": result.failure,
                "compiler": result.target.compiler,
                "flags": list(result.target.flags),
                "runs_on": result.target.runs_on,
                **({"instructions_max": result.costs[0].instructions_max} if result.costs else {}),
                "costs": result.costs,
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
