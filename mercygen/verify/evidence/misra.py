"""MISRA C:2012, as far as cppcheck's addon checks it."""

import re
import sys
from collections.abc import Iterator
from xml.etree import ElementTree

from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.tools import locate_in_extra, run_tool
from mercygen.verify.evidence.base import Evidence, scratch

# All of these rules are advisory. A finding under any other rule fails, whatever its category.
DEVIATIONS = {
    "2.3": "Unused type. The header gives the same types for every model.",
    "2.5": "Unused macro. The header names labels, result codes and the model's hash for the caller.",
    "8.7": "External linkage. These functions are the interface, and their callers are not analysed.",
    "15.5": "More than one exit. The model returns early, and the C keeps its statements.",
    "17.8": "A parameter is changed. The model assigns to it, and the C keeps its statements.",
    "19.2": "Union. It reads the bits of a real as an unsigned integer of the same size, without a library "
    "call or a pointer cast. Comparing every bit on the target checks the layout.",
}
# The code has one form for GCC and Clang, and one for any other compiler.
_COMPILERS = (("-D__GNUC__=12", "--include=gcc-builtins.h", "--suppress=*:gcc-builtins.h"), ("-U__GNUC__",))
_BUILTINS = """
double __builtin_sqrt(double value);
double __builtin_fabs(double value);
float __builtin_sqrtf(float value);
float __builtin_fabsf(float value);
"""
_OPTIONS = ("--addon=misra", "--enable=style", "--std=c99", "--platform=unix32", "--check-level=exhaustive")
_MACROS = ("-D__STDC_VERSION__=199901L", "-DFLT_RADIX=2", "-DFLT_MANT_DIG=24", "-DDBL_MANT_DIG=53")

Place = tuple[str, int, str]  # file, line and message


def check_misra(code: GeneratedCode, model: Model) -> Evidence:
    # The extra's own, since versions disagree about the rules.
    program, files = locate_in_extra("cppcheck", "cppcheck", "Cppcheck"), code.sources(model, "_self_test.c")
    sources = [name for name in files if name.endswith(".c")]
    places: dict[str, set[Place]] = {}
    with scratch({**files, "gcc-builtins.h": _BUILTINS}) as folder:
        for compiler in _COMPILERS:
            options = [*_OPTIONS, *_MACROS, *compiler, f"--addon-python={sys.executable}", "--xml", "--quiet"]
            report = ElementTree.fromstring(
                run_tool([program, *options, f"-I{code.folder.absolute()}", *sources], folder).stderr
            )
            for rule, place in _findings(report, files):
                places.setdefault(rule, set()).add(place)
    deviations = {
        rule: [f"{file}:{line}" for file, line, _ in sorted(places.pop(rule))]
        for rule in DEVIATIONS
        if rule in places
    }
    findings = [
        f"{file}:{line}: " + (f"rule {rule}" if rule[0].isdigit() else f"{message} ({rule})")
        for rule, found in sorted(places.items())
        for file, line, message in sorted(found)
    ]
    return Evidence(
        "MISRA C:2012",
        model.name,
        " ".join([run_tool([program, "--version"]).stdout.strip(), *_OPTIONS]),
        f"Findings: {len(findings)}. Advisory rules deviated from: {', '.join(deviations) or 'none'}.",
        findings,
        deviations=deviations,
    )


def _findings(report: ElementTree.Element, files: dict[str, bytes]) -> Iterator[tuple[str, Place]]:
    for error in report.iter("error"):
        rule = error.attrib["id"].removeprefix("misra-c2012-")
        where = next((each.attrib for each in error.iter("location")), {})
        file, line = where.get("file", ""), int(where.get("line", 0))
        # The addon takes names such as `pull` and `all` for numbers with the suffix l.
        if (
            rule == "7.3"
            and file in files
            and not re.search(rb"\b\d[\w.]*l", files[file].splitlines()[line - 1])
        ):
            continue
        # An error of cppcheck's own can mean that it never read the file.
        if error.attrib["id"].startswith("misra") or error.get("severity") in ("error", "warning"):
            yield rule, (file, line, error.attrib["msg"])
