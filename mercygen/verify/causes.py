"""The likely cause of a mismatch, found by experiment where that is possible."""

import difflib
import re
from collections.abc import Iterator

from mercygen import __version__
from mercygen.codegen.render import core_files
from mercygen.errors import ToolError
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.verify.answers import Answers
from mercygen.verify.mismatches import Mismatch
from mercygen.verify.script import Words
from mercygen.verify.targets.base import CompiledTarget, Target
from mercygen.verify.targets.cross import LIBGCC_REPAIR, CortexTarget
from mercygen.verify.targets.host import NumbaTarget
from mercygen.verify.targets.probe import FLUSH_TO_ZERO, Crash


def likely_cause(
    code: GeneratedCode, model: Model, target: Target, mismatch: Mismatch, script: Words, expected: Answers
) -> str:
    if mismatch.is_nan:
        return "The model lets NaN into this field, and its bits are not portable. Guard it in the model."
    if isinstance(target, NumbaTarget):
        return "The translator and CPython read the model differently. Please report this, with the model."
    if isinstance(target, CompiledTarget):
        for flags, cause in _experiments(target):
            if _is_exact(target.with_flags(flags), code, model, script, expected):
                return cause
    return next(_changes(code, model), None) or (
        "The files are as generated, so this compiler or processor rounds differently: "
        "look for fused multiply-add, fast-math, excess precision, or a header that the flags bring in."
    )


def _experiments(target: CompiledTarget) -> Iterator[tuple[list[str], str]]:
    """Other flags, and what it means if the bits are right with them."""
    flags = list(target.flags)
    if FLUSH_TO_ZERO in flags:
        yield (
            [flag for flag in flags if flag != FLUSH_TO_ZERO],
            "The model computes with subnormal numbers, which flush-to-zero changes. See maths.OFFSET.",
        )
    yield (
        [*flags, "-ffp-contract=off"],
        "The compiler fused a multiply and an add. Build with -ffp-contract=off.",
    )
    if isinstance(target, CortexTarget) and "gcc" in target.toolchain.name:
        yield (
            [*flags, *LIBGCC_REPAIR],
            "GCC's library rounds some software additions of doubles wrongly. "
            f"Use float32, or link with: {' '.join(LIBGCC_REPAIR)}",
        )
    plain = [flag for flag in flags if not re.match(r"-(f(?!no-sanitize)|O|mfpmath|mdaz)", flag)]
    yield (
        [*plain, "-O0", "-ffp-contract=off"],
        "The compiler's flags change the arithmetic: at -O0, without them, the bits are right.",
    )


def _is_exact(target: Target, code: GeneratedCode, model: Model, script: Words, expected: Answers) -> bool:
    try:
        return target.load(code, model)(script).digest == expected.digest
    except (Crash, ToolError):
        return False


def _changes(code: GeneratedCode, model: Model) -> Iterator[str]:
    """What is no longer as it was at generation."""
    fresh = core_files(model)
    for name in code.edited():
        if name in fresh:
            now = (code.folder / name).read_text("utf-8", "replace").splitlines()
            yield f"{name} was edited after it was generated{_first_edit(fresh[name].splitlines(), now)}"
        elif name == f"{model.prefix}_self_test.c":
            yield f"{name} was edited after it was generated."
    if code.manifest.mercygen != __version__:
        yield f"mercygen {code.manifest.mercygen} generated them, not {__version__}. Generate again."


def _first_edit(generated: list[str], now: list[str]) -> str:
    for kind, _, _, start, _ in difflib.SequenceMatcher(None, generated, now, autojunk=False).get_opcodes():
        if kind != "equal" and start < len(now):
            return f", first at line {start + 1}: {now[start].strip()[:120]}"
    return "."
