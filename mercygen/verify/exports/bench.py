"""What the checks of the exports share: the folder's files, building them with a driver, and comparing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from threading import Lock

import numpy as np

from mercygen.backends.base import Array, Records
from mercygen.codegen.render import render
from mercygen.files import write_scratch_files
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import BuildError, Compiler
from mercygen.toolchain.tools import NotInstalled
from mercygen.verify.bits import first_difference
from mercygen.verify.exports.programs import Finding, output_of
from mercygen.verify.exports.trial import Trial, trial

# Arrays with one row for each step. For a driver, a key is the place in C that holds the row's value.
Columns = Mapping[str, Array]

# The user's flags are for the model. A dialect or a warning among them must not stop a driver or the node.
_LENIENT = ("-std=gnu99", "-w")


@dataclass(frozen=True)
class ExportCheck:
    """What became of some files. They passed if there is neither a failure nor a reason for no check."""

    name: str
    files: tuple[str, ...]
    summary: str
    steps: int = 0
    failure: str | None = None
    not_checked: str | None = None


class NotChecked(Exception):
    """This computer cannot run the files. The message says what it lacks."""


class Bench:
    """One generated folder, with the host's compiler. Checks use it from several threads."""

    def __init__(self, code: GeneratedCode, compiler: Compiler, flags: Sequence[str], scratch: Path) -> None:
        self.code, self.model, self.compiler = code, code.model, compiler
        self.scratch = scratch
        self.flags = [*flags, code.include_flag]
        self._objects: dict[str, Path] = {}
        self._locks = {model.prefix: Lock() for model in code.models}
        self._trial: Trial | None = None
        self._trial_lock = Lock()

    @property
    def trial(self) -> Trial:
        with self._trial_lock:
            self._trial = self._trial or trial(self.model)
            return self._trial

    def attempt(self, name: str, files: Sequence[str], summary: str, run: Callable[[], int]) -> ExportCheck:
        """`run` returns how many steps it compared."""
        try:
            self.read(files)
            return ExportCheck(name, tuple(files), summary, run())
        except (Finding, BuildError) as error:
            return ExportCheck(name, tuple(files), summary, failure=str(error))
        except (NotChecked, NotInstalled) as reason:
            return ExportCheck(name, tuple(files), summary, not_checked=str(reason))

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        """Files of the folder as they stand, by their names without a subfolder."""
        files = {}
        for name in names:
            if not (self.code.folder / name).is_file():
                raise Finding(f"{name} is missing. Generate again.")
            files[PurePosixPath(name).name] = (self.code.folder / name).read_bytes()
        return files

    def build(
        self,
        files: Mapping[str, str | bytes],
        models: Sequence[Model],
        flags: Sequence[str] = (),
        output: str = "program.exe",
        only: str | None = None,
    ) -> Path:
        """The C among these files, or `only` the one that includes the others, linked with these models."""
        folder = Path(mkdtemp(dir=self.scratch))
        write_scratch_files(folder, {**self.read(f"{model.prefix}.h" for model in models), **files})
        units = [only] if only else [name for name in files if name.endswith(".c")]
        objects = [self._object(model) for model in models]
        self.compiler.run([*units, *objects, *self.flags, *_LENIENT, *flags, "-lm", "-o", output], folder)
        return folder / output

    def build_quickly(self, files: Mapping[str, str | bytes], models: Sequence[Model]) -> Path:
        """Unoptimised and through the cache, for the checks that every `verify` has."""
        cores = self.read(model.prefix + suffix for model in models for suffix in (".h", ".c"))
        level = "-O1" if self.compiler.is_zig else "-O0"  # at -O0, zig would build another runtime
        return self.compiler.build({**cores, **files}, [*self.flags, *_LENIENT, level, "-lm"], ".exe")

    def _object(self, model: Model) -> Path:
        with self._locks[model.prefix]:
            if model.prefix not in self._objects:
                files = self.read(model.prefix + suffix for suffix in (".h", ".c"))
                self._objects[model.prefix] = self.compiler.build(files, [*self.flags, "-c"], ".o")
            return self._objects[model.prefix]

    def exchange(
        self, template: str, names: Sequence[str], given: Columns, expected: Columns, **context: object
    ) -> int:
        """Build a driver with these files of the folder, give it the rows, and compare what it answers."""
        driver = render(template, self.model, given=given, answers=expected, **context)
        program = self.build({**self.read(names), "the-driver.c": driver}, [self.model])
        return compare(expected, answers_of([program], given, expected))


def answers_of(command: Sequence[str | Path], given: Columns, like: Columns) -> Records:
    """Run a driver on the rows. It answers each with a row of the same types as `like`."""
    rows = rows_of(given, len(next(iter(like.values()))))
    with TemporaryDirectory(prefix="mercygen-") as scratch:
        Path(scratch, "given").write_bytes(rows.tobytes())
        Path(scratch, "answers").touch()
        output_of(command, Path(scratch))
        data = Path(scratch, "answers").read_bytes()
    if len(data) != len(rows) * _row_type(like).itemsize:
        raise Finding(f"It ended the program before all {len(rows)} steps had run.")
    return np.frombuffer(data, _row_type(like))


def compare(expected: Columns, actual: Columns | Records) -> int:
    """Returns how many rows were equal, which is all of them."""
    if found := first_difference(expected, actual):
        raise Finding(f"Step {found.row}: {found.field} is {found.actual}, and Python has {found.expected}.")
    return len(next(iter(expected.values())))


def within(owner: str, columns: Columns) -> dict[str, Array]:
    """The columns as members of a C struct."""
    return {owner + name: values for name, values in columns.items()}


def rows_of(columns: Columns, count: int) -> Records:
    """Without padding, and in the columns' order."""
    rows = np.zeros(count, _row_type(columns))
    for name, values in columns.items():
        rows[name] = values
    return rows


def _row_type(columns: Columns) -> np.dtype[np.void]:
    return np.dtype([(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
