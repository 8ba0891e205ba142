"""What a verification covered and left out, and the whole of it for programs: as JSON and as JUnit cases."""

from dataclasses import asdict

from mercygen.codegen.c_printer import CPrinter
from mercygen.project.manifest import GeneratedCode, sha256
from mercygen.report.machine import Case
from mercygen.verify.evidence import CHECKERS
from mercygen.verify.evidence.misra import DEVIATIONS
from mercygen.verify.reference import reference_name
from mercygen.verify.results import Verification
from mercygen.verify.targets.stress import STRESSES

LIMITS = (
    "Nothing ran on the vehicle's hardware unless a runner above says so. An emulator shows bits and "
    "instructions, not time. The results hold for the compilers and flags listed.",
    "Neither mercygen nor a tool that it ran is qualified under ISO 26262-8 or any other standard. "
    "This report is material for your own safety argument.",
)


def left_out(verification: Verification) -> dict[str, str]:
    """What is not installed, and also what nobody asked for."""
    ran = {result.target.name for result in verification.results} | {
        each.check for each in verification.evidence
    }
    unasked = {name: "Ask for it with --evidence." for name in (*STRESSES, *CHECKERS) if name not in ran}
    if ran <= {"numba", "host", *STRESSES, *CHECKERS}:
        unasked["Other processors"] = "Ask for them with --target."
    return unasked | verification.not_run


def deviation_places(verification: Verification) -> dict[str, list[str]]:
    places = {
        rule: [place for each in verification.evidence for place in each.deviations.get(rule, ())]
        for rule in DEVIATIONS
    }
    return {rule: found for rule, found in places.items() if found}


def file_hashes(code: GeneratedCode) -> dict[str, str]:
    """Of the text of the models, and of the folder's files as they stand."""
    sources = (pair for model in code.models for pair in model.program.sources.items())
    present = (name for name in code.manifest.files if (code.folder / name).is_file())
    return {path.name: sha256(source.text.encode()) for path, source in sources} | {
        name: sha256((code.folder / name).read_bytes()) for name in present
    }


def functions(code: GeneratedCode) -> list[dict[str, str]]:
    return [
        {
            "c_file": f"{model.prefix}.c",
            "c_function": CPrinter(model.prefix).function_name(function.name),
            "origin": f"{function.file}:{function.line}",
            "source": function.source,
        }
        for model in code.models
        for function in model.unit.functions
    ]


def as_json(verification: Verification, verdict: str) -> dict[str, object]:
    code = verification.code
    return {
        "passed": verification.passed,
        "verdict": verdict,
        "model": code.model.name,
        "model_hash": code.model.hash,
        "settings": code.manifest.settings,
        "files": file_hashes(code),
        "edited": code.edited(),
        "reference": reference_name(),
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
        "lanes": verification.lanes,
        "exports": verification.exports,
        "evidence": [{"passed": not each.findings, **asdict(each)} for each in verification.evidence],
        "deviations": {rule: DEVIATIONS[rule] for rule in deviation_places(verification)},
        "not_run": left_out(verification),
        "not_checked": verification.not_checked,
        "limits": LIMITS,
        "functions": functions(code),
    }


def cases(verification: Verification) -> list[Case]:
    checks = {result.target.name: list(result.checks.values()) for result in verification.results}
    return [
        *(
            Case(f"{name}: {check.model}: {check.stimulus}", check.failure, output=f"{check.steps} steps")
            for name, each in (checks | {"lanes": verification.lanes}).items()
            for check in each
        ),
        *(Case(f"The backend of {name}", why) for name, why in verification.broken_joins.items()),
        *(
            Case(f"{model.name} stays in its ranges", verification.breaches.get(model.name))
            for model in verification.code.models
        ),
        *(
            Case(each.name, each.failure, output=each.summary)
            for each in verification.exports
            if each.failure or not each.not_checked
        ),
        *(
            Case(f"{each.check}: {each.model}", each.failure, output=f"{each.summary}\n{each.tool}")
            for each in verification.evidence
        ),
        *(Case(name, skipped=reason) for name, reason in verification.not_run.items()),
        *(Case.not_checked(name, why) for name, why in verification.not_checked.items()),
    ]
