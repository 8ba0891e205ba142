"""A proof by Frama-C's abstract interpreter, Eva, that no step can go wrong."""

import re

from mercygen.codegen.render import render
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL
from mercygen.language.tree import Field
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.tools import locate, run_tool
from mercygen.verify.evidence.base import Evidence, scratch

LONGEST_LOOP = 2048  # that is followed round by round. The time grows with the square of it.
# Keeping paths apart, and remembering copies, lets a guard on abs(x) bound x.
# Subdividing shows that x * x >= 0.
_OPTIONS = (
    "-eva",
    "-eva-slevel=2000",
    f"-eva-auto-loop-unroll={LONGEST_LOOP}",
    "-eva-subdivide-non-linear=16",
    "-eva-domains=equality",
    "-eva-equality-through-calls=all",
)
# By the function of proof.c.j2 that starts each run: which special values are alarms.
_RUNS = {"special_input": "none", "finite_input": "non-finite"}
_MOST_SPLIT_INPUTS = 3
_CLAIM = (
    "From any valid state and input: no run-time error, no value that is not finite, and a valid state again."
)
# Eva goes on past a function that it has no code for, by assuming that it is harmless.
_ALARM = re.compile(r"^\[(?:eva:alarm|kernel:annot:missing-spec)\] (\S+:\d+): Warning:(.*(?:\n  .*)*)", re.M)


def check_proof(code: GeneratedCode, model: Model) -> Evidence:
    program = locate("frama-c")
    findings = _alarms(program, code, model, "special_input", split=False)
    # Each kind of each input on a path of its own is slower, and raises fewer false alarms.
    if findings and sum(each.type.is_real for each in model.unit.inputs) <= _MOST_SPLIT_INPUTS:
        findings = _alarms(program, code, model, "special_input", split=True)
    findings = list(dict.fromkeys(findings + _alarms(program, code, model, "finite_input", split=False)))
    version = run_tool([program, "-version"]).stdout.strip()
    summary = f"Not proved. Alarms: {len(findings)}." if findings else _CLAIM
    names = ", ".join(each.name for each in _long_arrays(model))
    gap = f"That init sets all of {names} is shown by the stimuli, not by the proof." if names else None
    tool = " ".join(["Frama-C", version, *_OPTIONS])
    return Evidence("Proof", model.name, tool, summary, findings, not_checked=gap)


def _long_arrays(model: Model) -> list[Field]:
    """Eva sees that a longer loop writes values in range, but not that it writes every element."""
    return [each for each in model.unit.state.fields if (each.length or 0) > LONGEST_LOOP]


def _alarms(program: str, code: GeneratedCode, model: Model, entry: str, split: bool) -> list[str]:
    sources = code.sources(model)
    # Paths stay apart only out of these functions. Out of all of them, there would be millions.
    tests = (f"{model.prefix}_{each.name}" for each in model.unit.functions if each.returns == BOOL)
    apart = [
        "proof_of_abs",
        *(name for name in (f"{model.prefix}_abs", *tests) if f" {name}(" in str(sources)),
    ]
    options = [
        *_OPTIONS,
        f"-main=proof_of_{entry}",
        f"-warn-special-float={_RUNS[entry]}",
        f"-eva-split-return-function={','.join(f'{name}:full' for name in apart)}",
        "-eva-no-print",
    ]
    harness = render("verify/proof.c.j2", model, split=split, long_arrays=_long_arrays(model))
    with scratch({**sources, "proof-harness.c": harness}) as folder:
        log = run_tool([program, "proof-harness.c", *options], folder).stdout
    findings = [_readable(model, place, " ".join(text.split())) for place, text in _ALARM.findall(log)]
    return (
        findings if "Frama_C_show_each_finished" in log else [*findings, "No path reaches the end of a step."]
    )


def _readable(model: Model, place: str, alarm: str) -> str:
    if claim := re.match(r"assertion '(init|step)_(state|out)_(\d+)' got status", alarm):
        call, owner, number = claim.groups()
        field = (model.unit.state if owner == "state" else model.unit.output).fields[int(number)]
        return f"After {call}, {owner}.{field.name} may be out of range or not finite."
    return f"{place}: {alarm}"
