"""Every file of a generated folder beside the models' own C: built as it stands, and run against Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import Compiler
from mercygen.verify.exports import bus, calibration, can, example, fmu, node, self_tests, simulink
from mercygen.verify.exports.bench import Bench, ExportCheck

__all__ = ["ExportCheck", "check_exports"]

Checker = Callable[[Bench], Iterable[ExportCheck]]

ALWAYS: tuple[Checker, ...] = (self_tests.check, example.check)
CHECKS: dict[str, Checker] = {
    "a2l": calibration.check,
    "bus": bus.check,
    "dbc": can.check,
    "fmi2": fmu.check_fmi2,
    "fmi3": fmu.check_fmi3,
    "node": node.check,
    "simulink": simulink.check,
}
# An export that brings the C of others with it.
_BRINGS = {"node": ("a2l", "dbc")}
# Files for other tools to read. Users adapt them, and nothing here can run them.
_DESCRIPTIONS = ("*.a2l", "*.dbc", "*.dcm", "*.m", "CMakeLists.txt")


def check_exports(code: GeneratedCode, compiler: Compiler, flags: Sequence[str]) -> list[ExportCheck]:
    """Each file of the manifest is in a result, but for a model's header and C file that are there."""
    kinds = {each for kind in code.manifest.exports for each in (kind, *_BRINGS.get(kind, ()))}
    checkers = [*ALWAYS, *(checker for kind, checker in CHECKS.items() if kind in kinds)]
    # Threads will do, since the time goes to compilers.
    with TemporaryDirectory(prefix="mercygen-") as scratch, ThreadPoolExecutor() as pool:
        bench = Bench(code, compiler, flags, Path(scratch))
        results = [each for found in pool.map(lambda check: list(check(bench)), checkers) for each in found]
    return [*results, *_the_rest(code, {name for each in results for name in each.files})]


def _the_rest(code: GeneratedCode, covered: set[str]) -> Iterator[ExportCheck]:
    cores = {model.prefix + suffix for model in code.models for suffix in (".h", ".c")}
    edited = code.edited()
    for name in sorted(code.manifest.files.keys() - covered):
        summary = "Compared with its hash in the manifest."
        if not (code.folder / name).is_file():
            yield ExportCheck(name, (name,), summary, failure="It is missing. Generate again.")
        elif any(map(PurePosixPath(name).match, _DESCRIPTIONS)):
            reason = "It was edited after it was generated." if name in edited else None
            yield ExportCheck(name, (name,), summary, not_checked=reason)
        elif name not in cores:
            yield ExportCheck(name, (name,), summary, failure="No check covers it. Generate again.")
