"""The branch coverage and the MC/DC that the built-in stimuli reach, as GCC counts them."""

import json
import operator
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mercygen.codegen.c_printer import CPrinter
from mercygen.codegen.primitives import primitives
from mercygen.codegen.render import render
from mercygen.errors import ToolError
from mercygen.language.loader import MODELS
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
_NOT_REACHED = "In this model, the stimuli do not reach all of the parts that it takes from mercygen.models:"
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
    for name, title in (("lines", "lines"), ("branches", "branches"), ("conditions", "MC/DC")):
        reached, total = map(int, np.sum([_counts(line)[name] for line in lines], axis=0))
        figures |= {name: total, f"{name}_covered": reached}
        parts.append(f"{title} {reached} of {total}")
    origins = {CPrinter(model.prefix).function_name(each.name): each for each in model.unit.functions}
    borrowed = set() if source in code.edited() else _library_files(model)
    findings: list[str] = []
    in_library: list[str] = []
    for line in lines:
        number, origin = line["line_number"], origins.get(line.get("function_name"))
        where = f"{source}:{number}" + (
            f", from the function at {origin.file}:{origin.line}" if origin else ""
        )
        missed = [
            f"{done} of {total} {name}" for name, (done, total) in _counts(line).items() if done < total
        ]
        if missed:
            statement = " ".join(re.split(r"(?<=[;{])", "".join(text[number - 1 : number + 4]))[0].split())
            group = in_library if origin and origin.file in borrowed else findings
            group.append(f"{where}: {', '.join(missed)}: {statement}")
    gap = "\n  ".join([_NOT_REACHED, *in_library]) if in_library else None
    summary = f"Reached: {', '.join(parts)}."
    return Evidence("Coverage", model.name, tool, summary, findings, figures, not_checked=gap)


def _library_files(model: Model) -> set[str]:
    """The names of mercygen's own models that this one imports. Its author cannot change their guards."""
    program = model.program
    own = {path.name for path in program.sources if path.parent != MODELS or path == program.main.path}
    return {path.name for path in program.sources} - own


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
