"""A verification as a page, as JSON and as JUnit cases."""

import platform
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from mercygen.classifier import Classifier
from mercygen.codegen.c_printer import CPrinter
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode, sha256
from mercygen.report.machine import Case
from mercygen.report.page import Block, Listing, Page, Section, Table
from mercygen.verify.misra import DEVIATIONS
from mercygen.verify.verification import CHECKERS, STRESSES, Verification

SHOWN_FINDINGS = 10
LIMITS = (
    "Nothing ran on the vehicle's hardware unless a runner above says so. An emulator shows bits and "
    "instructions, not time. The results hold for the compilers and flags listed.",
    "Neither mercygen nor a tool that it ran is qualified under ISO 26262-8 or any other standard. "
    "This report is material for your own safety argument.",
)


def verdict(verification: Verification) -> str:
    for result in verification.results:
        if result.failure:
            return f"{result.target.name} differs from Python. {result.failure}"
    for name, breach in verification.breaches.items():
        return f"The bits agree, but {name} breaks its own declaration. {breach}"
    for each in verification.evidence:
        if each.findings:
            return f"The bits agree, but {each.model} fails a check. {each.check}: {each.findings[0]}"
    steps = verification.results[0].steps
    names = ", ".join(result.target.name for result in verification.results)
    checks = ", ".join(dict.fromkeys(each.check for each in verification.evidence))
    return (
        f"Every output and state bit equals Python's in {steps:,} steps on each of: {names}."
        + f" Also passed: {checks}." * bool(checks)
        + f" Not run: {', '.join(verification.not_run)}." * bool(verification.not_run)
    )


def overview(verification: Verification) -> list[Block]:
    return [
        *_equivalence(verification),
        *_costs(verification),
        *_evidence(verification),
        *(f"Not run: {name}. {reason}" for name, reason in verification.not_run.items()),
    ]


def sections(verification: Verification) -> list[Section]:
    parts: dict[str, list[Block]] = {
        "Equivalence": _equivalence(verification),
        "Cost": _costs(verification),
        "Evidence": _evidence(verification, shown=None),
        "MISRA deviations": _deviations(verification),
        "Not run": [*(f"{name}. {why}" for name, why in _left_out(verification).items()), *LIMITS],
        "Stimuli": _stimuli(verification),
        "Files and tools": _provenance(verification),
        "From the model to the C": _traceability(verification.code),
    }
    return [Section(title, blocks) for title, blocks in parts.items() if blocks]


def page(verification: Verification, recordings: Sequence[Recording] = ()) -> Page:
    """With `recordings`, it also shows their gaze as the model classifies it."""
    found = sections(verification)
    if recordings:
        from mercygen.report.gaze import gaze_sections

        found += gaze_sections(recordings, Classifier(verification.code.settings))
    return Page(
        f"Verification of {verification.code.model.name}",
        verdict(verification),
        verification.passed,
        found,
    )


def _equivalence(verification: Verification) -> list[Block]:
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
    settings = f"{code.settings.dtype}, {code.settings.rate:g} Hz"
    blocks: list[Block] = [f"{code.model.name} and its events, {settings}, in {code.folder}"]
    if edited := code.edited():
        blocks.append(f"Changed since generation: {', '.join(edited)}")
    return [*blocks, Table(["Target", "Steps", "Mismatches", "Result", "Runs on", "Compiler"], rows)]


def _costs(verification: Verification) -> list[Block]:
    costs = [(result.target.name, cost) for result in verification.results for cost in result.costs]
    rows = [
        [
            name,
            cost.model,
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
        for name, cost in costs
    ]
    notes = [
        "Sizes are in bytes. Most seen and Bound are instructions per step, not cycles.",
        *(f"No bound for {cost.model} on {name}: {cost.no_bound}." for name, cost in costs if cost.no_bound),
    ]
    header = ["Target", "Model", "Flash", "State", "Other RAM", "Stack", "Most seen", "Bound"]
    return [Table(header, rows, "\n".join(notes))] if rows else []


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


def _deviation_places(verification: Verification) -> dict[str, list[str]]:
    places = {
        rule: [place for each in verification.evidence for place in each.deviations.get(rule, ())]
        for rule in DEVIATIONS
    }
    return {rule: found for rule, found in places.items() if found}


def _deviations(verification: Verification) -> list[Block]:
    rows = [
        [rule, DEVIATIONS[rule], ", ".join(places)]
        for rule, places in _deviation_places(verification).items()
    ]
    caption = "cppcheck checks the rules that a tool can, and not MISRA's directives."
    return [Table(["Advisory rule", "Reason", "Places"], rows, caption)] if rows else []


def _left_out(verification: Verification) -> dict[str, str]:
    """What is not installed, and also what nobody asked for."""
    ran = [
        *(result.target.name for result in verification.results),
        *(each.check for each in verification.evidence),
    ]
    unasked = {name: "Ask for it with --evidence." for name in (*STRESSES, *CHECKERS) if name not in ran}
    if set(ran) <= {"numba", "host", *STRESSES, *CHECKERS}:
        unasked["Other processors"] = "Ask for them with --target."
    return unasked | verification.not_run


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
    return [
        Table(
            header, rows, "Calls after which any bit of output, state or parameters differed from Python's."
        )
    ]


def _reference() -> str:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    return f"{python}, NumPy {np.__version__}, on {platform.system()} {platform.machine()}"


def _file_hashes(code: GeneratedCode) -> dict[str, str]:
    """Of the C as it was checked, and of the text of the models."""
    hashes: dict[str, str] = {}
    for model in (code.model, code.events):
        hashes |= {path.name: sha256(source.text.encode()) for path, source in model.program.sources.items()}
        hashes |= {name: sha256(content) for name, content in code.sources(model, "_self_test.c").items()}
    return hashes


def _provenance(verification: Verification) -> list[Block]:
    code, targets = verification.code, [result.target for result in verification.results]
    tools = {each.check: each.tool for each in verification.evidence}
    rows = [
        ["reference", _reference()],
        *([target.name, " ".join([target.compiler, *target.flags])] for target in targets),
        *map(list, tools.items()),
    ]
    return [
        Table(
            ["File", "SHA-256"], [*map(list, _file_hashes(code).items())], f"Model hash: {code.model.hash}"
        ),
        Table(["For", "Tool and flags"], rows),
        Listing("Settings", "\n".join(f"{name} = {value}" for name, value in code.manifest.settings.items())),
    ]


def _functions(code: GeneratedCode) -> list[dict[str, str]]:
    return [
        {
            "c_file": f"{model.prefix}.c",
            "c_function": CPrinter(model.prefix).function_name(function.name),
            "origin": f"{function.file}:{function.line}",
            "source": function.source,
        }
        for model in (code.model, code.events)
        for function in model.unit.functions
    ]


def _traceability(code: GeneratedCode) -> list[Block]:
    return [
        "Each function below is translated from the Python shown. Those that set and check parameters and "
        "state come from the fields' declared defaults and ranges. The rest are the subset's built-ins.",
        *(
            Listing(f"{each['c_function']}, from {each['origin']}", each["source"])
            for each in _functions(code)
        ),
    ]


def as_json(verification: Verification) -> dict[str, object]:
    code = verification.code
    return {
        "passed": verification.passed,
        "verdict": verdict(verification),
        "model": code.model.name,
        "model_hash": code.model.hash,
        "settings": code.manifest.settings,
        "files": _file_hashes(code),
        "edited": code.edited(),
        "reference": _reference(),
        "range_breaches": verification.breaches,
        "targets": [
            {
                "name": result.target.name,
                "steps": result.steps,
                "mismatches": result.mismatches,
                **({"instructions_max": result.costs[0].instructions_max} if result.costs else {}),
                "failure": result.failure,
                "runs_on": result.target.runs_on,
                "compiler": result.target.compiler,
                "flags": list(result.target.flags),
                "costs": result.costs,
                "checks": list(result.checks.values()),
            }
            for result in verification.results
        ],
        "evidence": [{"passed": not each.findings, **asdict(each)} for each in verification.evidence],
        "deviations": {rule: DEVIATIONS[rule] for rule in _deviation_places(verification)},
        "not_run": _left_out(verification),
        "limits": LIMITS,
        "functions": _functions(code),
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
        *(
            Case(f"{each.check}: {each.model}", each.failure, output=f"{each.summary}\n{each.tool}")
            for each in verification.evidence
        ),
        *(Case(name, skipped=reason) for name, reason in verification.not_run.items()),
    ]
