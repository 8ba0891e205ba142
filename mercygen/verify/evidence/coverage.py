"""The branch coverage and the MC/DC that the built-in stimuli reach, as GCC counts them."""

import json
import operator
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mercygen.codegen.primitives import primitives
from mercygen.codegen.render import render
from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.subset import saturate
from mercygen.toolchain.compiler import Compiler
from mercygen.toolchain.tools import NotInstalled, run_tool
from mercygen.verify.evidence.base import Evidence, scratch
from mercygen.verify.stimuli import built_in
from mercygen.verify.targets.probe import Crash, Frame, ProgramPlayer, own_headers, program_files

SETTING = "MERCYGEN_COVERAGE_CC"
_NAMES = ("gcc", *(f"gcc-{version}" for version in range(20, 13, -1)))
_BY_SIGN: dict[str, Callable[..., Any]] = {"div": operator.floordiv, "mod": operator.mod, "abs": abs}
_FLAGS = ("-O0", "--coverage", "-fcondition-coverage", "-Werror=coverage-too-many-conditions")


def check_coverage(code: GeneratedCode, model: Model) -> Evidence:
    compiler, gcov = coverage_tools()
    tool, source = " ".join([compiler.version(), *_FLAGS]), f"{model.prefix}.c"
    files = program_files(code, model)
    with scratch({source: files.pop(source)}) as folder:
        compiler.compile(
            files | {"with-primitives.c": _with_primitives(model)},
            [*own_headers(code), *_FLAGS, "-lm"],
            folder / "probe.exe",
        )
        try:
            ProgramPlayer([str(folder / "probe.exe")], Frame.of(model.unit))(built_in(model, compiler).script)
        except Crash as crash:
            return Evidence("Coverage", model.name, tool, "Nothing was counted.", [str(crash)])
        counts = [path.name for path in folder.glob("*.gcda")]
        reports = run_tool(
            [gcov, "--json-format", "--stdout", "--branch-probabilities", "--conditions", *counts], folder
        )
        text = (folder / source).read_text("utf-8", "replace").split("\n")
    counted = (file for report in reports.stdout.splitlines() for file in json.loads(report)["files"])
    lines = [line for file in counted if file["file"] == source for line in file["lines"]]
    if not lines:
        raise ToolError(f"{gcov} reported nothing for {source}.")

    figures: dict[str, int] = {}
    parts = []
    for name, label in (("lines", "lines"), ("branches", "branches"), ("conditions", "MC/DC")):
        reached, total = map(int, np.sum([_counts(line)[name] for line in lines], axis=0))
        figures |= {name: total, f"{name}_covered": reached}
        parts.append(f"{label} {reached} of {total}")
    findings = [
        f"{source}:{number}: {reached} of {total} {name}: {text[number - 1].strip()}"
        for number, line in ((line["line_number"], line) for line in lines)
        for name, (reached, total) in _counts(line).items()
        if reached < total
    ]
    return Evidence("Coverage", model.name, tool, f"Reached: {', '.join(parts)}.", findings, figures)


def _with_primitives(model: Model) -> str:
    """The model's C, with direct calls of the built-ins that have branches which a model need not take.

    A model that converts only small numbers never makes `saturate` clamp, and cannot leave that code out.
    """
    calls = []
    for each in primitives(model.unit):
        integer, real = each.type.dtype.type, model.unit.real.dtype.type
        if each.operation == "saturate":
            calls += [
                (each, [real(value)], saturate(integer, real(value))) for value in (-1e30, 1.5, 1e30, np.nan)
            ]
        elif each.type.is_signed and each.operation in _BY_SIGN:
            cases = ([integer(value), integer(3)][: 1 if each.operation == "abs" else 2] for value in (-7, 7))
            calls += [(each, values, _BY_SIGN[each.operation](*values)) for values in cases]
    return render("verify/primitives.c.j2", model, calls=calls)


def _counts(line: dict[str, Any]) -> dict[str, tuple[int, int]]:
    """How many were reached, and of how many. Each condition counts twice: as true and as false."""
    return {
        "lines": (line["count"] > 0, 1),
        "branches": (sum(each["count"] > 0 for each in line["branches"]), len(line["branches"])),
        "conditions": (
            sum(each["covered"] for each in line["conditions"]),
            sum(each["count"] for each in line["conditions"]),
        ),
    }


def coverage_tools() -> tuple[Compiler, str]:
    """GCC 14 or later, and the gcov that came with it."""
    wanted = os.environ.get(SETTING)
    for found in filter(None, map(shutil.which, [wanted] if wanted else _NAMES)):
        path = Path(found).absolute()
        gcov = shutil.which(path.name.replace("gcc", "gcov"), path=path.parent)
        if gcov and "--conditions" in run_tool([gcov, "--help"]).stdout:
            return Compiler((str(path),)), gcov
    if wanted:
        raise ToolError(f"{SETTING} is {wanted!r}, which is not GCC 14 or later with its gcov beside it.")
    raise NotInstalled(
        f"It needs GCC 14 or later, as on conda-forge. Put it on the PATH, or name it in {SETTING}."
    )
