"""The cost on each bare-metal target. With `--mutants`, how many faults in the C `verify` finds instead.

The mutants take about five minutes. Name algorithms, or `events`, to measure only those.
"""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mercygen
from mercygen.backends.reference import ReferenceBackend
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.project.settings import Settings, load_settings
from mercygen.report.terminal import show_blocks
from mercygen.toolchain.compiler import BuildError, host_compiler
from mercygen.verify import answers, summary
from mercygen.verify.stimuli import built_in
from mercygen.verify.targets.catalogue import select_targets
from mercygen.verify.targets.probe import Crash, Frame, ProgramPlayer, program_files
from mercygen.verify.verification import verify

BARE_METAL = {
    "float32": ("cortex-m4f", "cortex-m4f-gcc", "cortex-m7", "cortex-m0"),
    "float64": ("cortex-m4f", "cortex-m7"),
}
SWAPS = {
    **{"<": ["<=", ">"], "<=": ["<", ">"], ">": [">=", "<"], ">=": [">", "<"], "==": ["!="], "!=": ["=="]},
    **{"+": ["-"], "-": ["+"], "*": ["/"], "/": ["*"], "&": ["|"], "|": ["&"], ">>": ["<<"], "<<": [">>"]},
    **{"&&": ["||"], "||": ["&&"]},
}
# Why a survivor lives, by a pattern for its description.
REASONS = {
    r"return \(b \[": "Equivalent, but for the sign of a zero: at a tie, min and max choose between equals.",
    r"FIELD_OUT_OF_RANGE \[": "Equivalent: any code but OK means that the state is not valid.",
    r"above_mean = \[0": "Equivalent: both values are below the least that counts as a crossing.",
    r"\[0\.0f => ": "Shows only with a subnormal state or parameter, which the stimuli leave out.",
    r"\[ move->jump_": "Equivalent: the jump is read only after a usable sample, which sets it.",
    r"_m(in|ax)\(.*\[1\.0f => |MAX_VARIANCE \[|samples \+ 1\.0f, \[": (
        "The last bit of a limit that is there for the proof. No stimulus gets past it."
    ),
    r"saccade_(mean|variance) = .*\[\+ => -\]( MERCY_\w*FLOOR|$)|VARIANCE_FLOOR \[": (
        "Shows only where a guard of 1e-15 or less outweighs the estimate. No stimulus has that."
    ),
    r"\[[<>]=? => [<>]=?\].*(FLOOR|MIN_MOVE)|FLOOR \[< |MIN_MOVE \[": (
        "Shows only at an exact tie with a guard of 1e-12 or less. No stimulus has one that matters."
    ),
    r"\[mercy_abs => \]\(divisor": (
        "Shows only where the saccade class is the slower and the wider. No stimulus has such a crossing."
    ),
    r"series = .*\[|(MAX_RISE|YOUNG_LEEWAY) \[|\[0\.\d{1,5}f => .*f, ": (
        "The last bit of a weight or a small term, which rounding nearly always absorbs."
    ),
}


@dataclass(frozen=True)
class Mutant:
    start: int
    stop: int
    text: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.stop :]

    def describe(self, source: str) -> str:
        before, after = source[: self.start].rpartition("\n")[2], source[self.stop :].partition("\n")[0]
        return " ".join(f"{before}[{source[self.start : self.stop]} => {self.text}]{after}".split())


def mutants(source: str) -> Iterator[Mutant]:
    """Swap an operator, change a constant by its last bit, negate a test, or drop a call or a statement."""
    code = re.sub(
        r"/\*.*?\*/|^#(?:if|el|pragma|error|include)(?:\\\n|[^\n])*", _blank, source, flags=re.S | re.M
    )
    for match in re.finditer(r"(?<= )[-+*/<>=!&|]+(?=\s)", code):
        yield from (Mutant(*match.span(), other) for other in SWAPS.get(match[0], ()))
    changes: dict[str, Callable[[str], str]] = {
        r"(?<![\w.])\d[\d.]*(?:e[-+]\d+)?f\b": lambda text: f"{_next_real(text):.9e}f",
        r"\b(?:0x[\dA-F]+|\d+)u\b": lambda text: f"{int(text[:-1], 0) + 1}u",
        r"\b\w+_(?:TRUE|FALSE)\b": lambda text: f"!{text}",
        r"\b\w+_(?:FIXATION|SACCADE|NO_DECISION|OK|LOST|FROZEN|WARMING_UP|BAD_\w+)\b": lambda text: (
            f"({text} + 1u)"
        ),
        r"(?<=[ (])\w+_(?:abs|SQRT)(?=\()": lambda text: "",
        r"(?<=if )\([^;{]*\)(?= \{)": lambda text: f"(!{text})",
        r"(?m)^ +[\w>.\[\]-]+(?: =\s|\()[^;{]*;": lambda text: ";",
    }
    for pattern, change in changes.items():
        yield from (Mutant(*match.span(), change(match[0])) for match in re.finditer(pattern, code))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _next_real(literal: str) -> float:
    return float(np.nextafter(np.float32(literal[:-1]), np.float32(np.inf)))


def survivors(code: GeneratedCode, model: Model, work: Path) -> tuple[int, list[str]]:
    """For speed, `verify`'s scripts are played on each mutant directly. `verify` itself judges the rest."""
    name, compiler = f"{model.prefix}.c", host_compiler()
    source = (code.folder / name).read_text("utf-8")
    words = built_in(model).script
    expected = answers.play(ReferenceBackend(model), words).digest
    play = ProgramPlayer([str(work / "mutant.exe")], Frame.of(model.unit))
    files = program_files(code, model)
    compiler.compile(
        {key: text for key, text in files.items() if key != name}, ["-O2", "-r"], work / "probe.o"
    )

    def build(text: str) -> bytes:
        compiler.compile({name: text}, ["probe.o", "-w", "-lm"], work / "mutant.exe")
        return (work / "mutant.exe").read_bytes()

    original, count, alive = build(source), 0, []
    for mutant in mutants(source):
        try:
            if build(mutant.apply(source)) == original:
                continue  # the change is in code for another compiler
            count += 1
            if play(words).digest != expected:
                continue
        except (BuildError, Crash):
            continue
        shutil.copytree(code.folder, work / "mutated", dirs_exist_ok=True)
        (work / "mutated" / name).write_text(mutant.apply(source), "utf-8")
        if verify(work / "mutated").passed:
            alive.append(mutant.describe(source))
    return count, alive


def show_mutants(name: str, work: Path) -> bool:
    settings = Settings() if name == "events" else Settings(algorithm=name)
    code = mercygen.generate(work / "code", settings)
    count, alive = survivors(code, code.companion(name) or code.model, work)
    print(f"{name}: killed {count - len(alive)} of {count} mutants, {1 - len(alive) / count:.1%}", flush=True)
    reasons = [next((why for each, why in REASONS.items() if re.search(each, text)), None) for text in alive]
    for text, reason in zip(alive, reasons, strict=True):
        print(f"  {text}\n    {reason or 'NOT EXPLAINED'}")
    return all(reasons) and len(alive) <= 0.05 * count


def show_cost(name: str, work: Path) -> bool:
    passed = True
    for dtype, names in BARE_METAL.items():
        settings = load_settings(algorithm=name, dtype=dtype)
        result = verify(
            mercygen.generate(work / dtype, settings), targets=select_targets(names, settings).targets
        )
        show_blocks(summary.overview(result))
        passed &= result.passed
    return passed


def main() -> None:
    mutating = "--mutants" in sys.argv
    names = [word for word in sys.argv[1:] if word != "--mutants"] or [
        "mercy",
        "mercy-2016",
        *["events"] * mutating,
    ]
    results = []
    for name in names:
        with TemporaryDirectory() as work:
            results.append((show_mutants if mutating else show_cost)(name, Path(work)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
