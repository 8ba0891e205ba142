"""A verification for people: its verdict, its tables and its page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mercygen.language.gaze import has_gaze, label_field
from mercygen.project.manifest import GeneratedCode
from mercygen.report.page import Block, Listing, Page, Section, Table
from mercygen.verify import account
from mercygen.verify.evidence.misra import DEVIATIONS
from mercygen.verify.reference import reference_name
from mercygen.verify.results import Verification, first_failure

if TYPE_CHECKING:
    from mercygen.logs import Recording

SHOWN_FINDINGS = 10


def verdict(verification: Verification) -> str:
    if failures := verification.failures:
        return failures[0]
    steps = verification.results[0].steps
    names = ", ".join(result.target.name for result in verification.results)
    exports = [each for each in verification.exports if each.steps and not each.not_checked]
    lists = {
        "Also passed": [
            *(["SIMD lanes"] if verification.lanes else []),
            *(["exports"] if exports and verification.code.manifest.exports else []),
            *dict.fromkeys(each.check for each in verification.evidence),
        ],
        "Not run": list(verification.not_run),
        "Not checked": list(verification.not_checked),
    }
    more = (f"{title}: {', '.join(items)}." for title, items in lists.items() if items)
    return " ".join(
        [f"Every output and state bit equals Python's in {steps:,} steps on each of: {names}.", *more]
    )


def overview(verification: Verification) -> list[Block]:
    return [
        *_equivalence(verification),
        *_costs(verification),
        *_exports(verification, every_file=False),
        *_evidence(verification),
        *(f"Not run: {name}. {reason}" for name, reason in verification.not_run.items()),
        *(f"Not checked: {name}. {reason}" for name, reason in verification.not_checked.items()),
    ]


def sections(verification: Verification) -> list[Section]:
    gaps = account.left_out(verification) | verification.not_checked
    parts: dict[str, list[Block]] = {
        "Equivalence": _equivalence(verification),
        "Cost": _costs(verification),
        "Other files": _exports(verification, every_file=True),
        "Evidence": _evidence(verification, shown=None),
        "MISRA deviations": _deviations(verification),
        "Not run or not checked": [*(f"{name}. {why}" for name, why in gaps.items()), *account.LIMITS],
        "Stimuli": _stimuli(verification),
        "Files and tools": _files_and_tools(verification),
        "From the model to the C": _traceability(verification.code),
    }
    return [Section(title, blocks) for title, blocks in parts.items() if blocks]


def page(verification: Verification, recordings: Sequence["Recording"] = ()) -> Page:
    """With `recordings`, it also shows their gaze as the model classifies it."""
    found, model = sections(verification), verification.code.model
    if recordings and has_gaze(model.unit) and label_field(model.unit):
        from mercygen.classifier import Classifier
        from mercygen.report.gaze import gaze_sections

        found += gaze_sections(recordings, Classifier(verification.code.settings))
    return Page(f"Verification of {model.name}", verdict(verification), verification.passed, found)


def _equivalence(verification: Verification) -> list[Block]:
    code = verification.code
    rows = [
        [
            result.target.name,
            f"{result.steps:,}",
            "FAILED" if result.failure else "exact",
            result.target.runs_on.removeprefix("this ").partition(" ")[0].replace("computer", "host"),
            result.target.short_compiler,
        ]
        for result in verification.results
    ]
    if lanes := verification.lanes:
        steps = sum(check.steps for check in lanes)
        rows.append(["SIMD lanes", f"{steps:,}", "FAILED" if first_failure(lanes) else "exact", "host", ""])
    names = ", ".join(model.name for model in code.models)
    blocks: list[Block] = [f"{names}: {code.settings.dtype}, {code.settings.rate:g} Hz, in {code.folder}"]
    if edited := code.edited():
        blocks.append(f"Changed since generation: {', '.join(edited)}")
    return [*blocks, Table(["Target", "Steps", "Result", "Runs in", "Compiler"], rows)]


def _costs(verification: Verification) -> list[Block]:
    measured = [result for result in verification.results if result.costs]
    tables: list[Block] = []
    for index, model in enumerate(verification.code.models if measured else ()):
        costs = {result.target.name: result.costs[index] for result in measured}
        rows = [
            [
                name,
                *(
                    "unknown" if figure is None else f"{figure:,}"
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
            for name, cost in costs.items()
        ]
        notes = [f"No bound on {name}: {cost.no_bound}." for name, cost in costs.items() if cost.no_bound]
        header = [model.name, "Flash", "State", "Other RAM", "Stack", "Seen", "Bound"]
        tables.append(Table(header, rows, "\n".join(notes)))
    return (
        ["Sizes are in bytes. Seen and Bound are the most instructions in a step.", *tables] if tables else []
    )


def _exports(verification: Verification, every_file: bool) -> list[Block]:
    checks = [
        each
        for each in verification.exports
        if every_file or each.failure or (each.steps and verification.code.manifest.exports)
    ]
    rows = [
        [
            each.name,
            "FAILED" if each.failure else "not checked" if each.not_checked else "passed",
            each.summary,
        ]
        for each in checks
    ]
    failures = [f"{each.name}: {each.failure}" for each in checks if each.failure]
    return [Table(["File", "Result", "Check"], rows), *failures] if rows else []


def _evidence(verification: Verification, shown: int | None = SHOWN_FINDINGS) -> list[Block]:
    evidence = verification.evidence
    rows = [
        [each.check, each.model, "FAILED" if each.findings else "passed", each.summary] for each in evidence
    ]
    findings = [
        "\n  ".join([f"{each.check}, {each.model}:", *each.findings[:shown]])
        for each in evidence
        if each.findings
    ]
    return [Table(["Check", "Model", "Result", "Summary"], rows), *findings] if rows else []


def _deviations(verification: Verification) -> list[Block]:
    rows = [
        [rule, DEVIATIONS[rule], ", ".join(places)]
        for rule, places in account.deviation_places(verification).items()
    ]
    caption = "cppcheck checks the rules that a tool can, and not MISRA's directives."
    return [Table(["Advisory rule", "Reason", "Places"], rows, caption)] if rows else []


def _stimuli(verification: Verification) -> list[Block]:
    results = verification.results
    rows = [
        [
            check.model,
            check.stimulus,
            f"{check.steps:,}",
            *(
                "stopped" if each.checks[key].crash else f"{each.checks[key].mismatches:,}"
                for each in results
            ),
        ]
        for key, check in results[0].checks.items()
    ]
    header = ["Model", "Stimulus", "Steps", *(result.target.name for result in results)]
    return [Table(header, rows, "Calls that gave or changed any bit otherwise than Python.")]


def _files_and_tools(verification: Verification) -> list[Block]:
    code, targets = verification.code, [result.target for result in verification.results]
    tools = {each.check: each.tool for each in verification.evidence}
    rows = [
        ["reference", reference_name()],
        *([target.name, " ".join([target.compiler, *target.flags])] for target in targets),
        *map(list, tools.items()),
    ]
    return [
        Table(
            ["File", "SHA-256"],
            [*map(list, account.file_hashes(code).items())],
            f"Model hash: {code.model.hash}",
        ),
        Table(["For", "Tool and flags"], rows),
    ]


def _traceability(code: GeneratedCode) -> list[Block]:
    return [
        "Each function below is translated from the Python shown. Those that set and check parameters and "
        "state come from the fields' declared defaults and ranges. The rest are the subset's built-ins.",
        *(
            Listing(f"{each['c_function']}, from {each['origin']}", each["source"])
            for each in account.functions(code)
        ),
    ]
