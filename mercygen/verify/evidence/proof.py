"""A proof by Frama-C's abstract interpreter, Eva, that no step can go wrong."""

import re

from mercygen.codegen.render import render
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.tools import locate, run_tool
from mercygen.verify.evidence.base import Evidence, scratch

# Keeping paths apart, and remembering copies, lets a guard on abs(x) bound x.
# Subdividing shows that x * x >= 0.
_OPTIONS = (
    "-eva",
    "-eva-slevel=2000",
    "-eva-subdivide-non-linear=16",
    "-eva-domains=equality",
    "-eva-equality-through-calls=all",
)
# By the function of proof.c.j2 that starts each run: which special values are alarms.
_RUNS = {"special_input": "none", "finite_input": "non-finite"}
_CLAIM = (
    "From any valid state and input: no run-time error, no value that is not finite, and a valid state again."
)
# Eva goes on past a function that it has no code for, by assuming that it is harmless.
_ALARM = re.compile(r"^\[(?:eva:alarm|kernel:annot:missing-spec)\] (\S+:\d+): Warning:(.*(?:\n  .*)*)", re.M)


def check_proof(code: GeneratedCode, model: Model) -> Evidence:
    program, findings = locate("frama-c"), []
    files: dict[str, str | bytes] = {
        **code.sources(model),
        "proof-harness.c": render("verify/proof.c.j2", model),
    }
    # Paths stay apart only out of these functions. Out of all of them, there would be millions.
    tests = (f"{model.prefix}_{each.name}" for each in model.unit.functions if each.returns == BOOL)
    apart = ",".join(
        f"{name}:full" for name in ("proof_of_abs", f"{model.prefix}_abs", *tests) if name in str(files)
    )
    with scratch(files) as folder:
        for entry, special in _RUNS.items():
            options = [
                *_OPTIONS,
                f"-main=proof_of_{entry}",
                f"-warn-special-float={special}",
                f"-eva-split-return-function={apart}",
                "-eva-no-print",
            ]
            log = run_tool([program, "proof-harness.c", *options], folder).stdout
            findings += [
                _readable(model, place, " ".join(text.split())) for place, text in _ALARM.findall(log)
            ]
            if "Frama_C_show_each_finished" not in log:
                findings.append("No path reaches the end of a step.")
    findings = list(dict.fromkeys(findings))
    version = run_tool([program, "-version"]).stdout.strip()
    summary = f"Not proved. Alarms: {len(findings)}." if findings else _CLAIM
    return Evidence("Proof", model.name, " ".join(["Frama-C", version, *_OPTIONS]), summary, findings)


def _readable(model: Model, place: str, alarm: str) -> str:
    if claim := re.match(r"assertion '(init|step)_(state|out)_(\d+)' got status", alarm):
        call, owner, number = claim.groups()
        field = (model.unit.state if owner == "state" else model.unit.output).fields[int(number)]
        return f"After {call}, {owner}.{field.name} may be out of range or not finite."
    return f"{place}: {alarm}"
