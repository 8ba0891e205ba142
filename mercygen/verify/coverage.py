"""The branch coverage and the MC/DC that the built-in stimuli reach, as GCC counts them."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import Compiler
from mercygen.verify.cross import program_files
from mercygen.verify.evidence import Evidence, NotInstalled, run_tool, scratch
from mercygen.verify.stimuli import built_in
from mercygen.verify.targets import Crash, play_in_process

SETTING = "MERCYGEN_COVERAGE_CC"
_NAMES = ("gcc", *(f"gcc-{version}" for version in range(20, 13, -1)))
_FLAGS = ("-O0", "--coverage", "-fcondition-coverage", "-Werror=coverage-too-many-conditions")


def check_coverage(code: GeneratedCode, model: Model) -> Evidence:
    compiler, gcov = coverage_tools()
    tool, source = " ".join([compiler.version(), *_FLAGS]), f"{model.prefix}.c"
    with scratch({}) as folder:
        compiler.compile(program_files(code, model), [*_FLAGS, "-lm"], folder / "probe.exe")
        try:
            play_in_process(
                [str(folder / "probe.exe")], model, np.vstack([each.script for each in built_in(model)])
            )
        except Crash as crash:
            return Evidence("Coverage", model.name, tool, "Nothing was counted.", [str(crash)])
        counts = [path.name for path in folder.glob("*.gcda")]
        reports = run_tool(
            [gcov, "--json-format", "--stdout", "--branch-probabilities", "--conditions", *counts], folder
        )
        text = (folder / source).read_text("utf-8", "replace").split("\n")
    files = (file for report in reports.stdout.splitlines() for file in json.loads(report)["files"])
    lines = [line for file in files if file["file"] == source for line in file["lines"]]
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
