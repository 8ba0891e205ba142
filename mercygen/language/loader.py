"""Run a model's source with the vocabulary bound to one precision, rate and set of options."""

import ast
import builtins
import itertools
import re
import sys
import tokenize
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from mercygen import subset
from mercygen.errors import InputError, unknown
from mercygen.reads import file_sha256, watching_reads

MODELS = Path(subset.__file__).with_name("models")
MAX_SOURCE_BYTES = 1 << 20

# Far quicker than the tokenize module, which every command would wait for.
_STRING_OR_COMMENT = re.compile(r"""("{3}|'{3}|"|')(?:\\.|[^\\])*?\1|#(?P<comment>[^\n]*)""", re.DOTALL)

_serial = itertools.count()


@dataclass
class Source:
    """One file of a model: its text, and the module that running it gave."""

    path: Path
    text: str
    module: ModuleType

    @cached_property
    def is_ours(self) -> bool:
        return self.path.parent == MODELS

    @property
    def part_name(self) -> str:
        """What its names start with in the C of a model that is built from it."""
        return f"part_{self.path.stem.strip('_')}"

    @property
    def has_structs(self) -> bool:
        return any(isinstance(node, ast.ClassDef) for node in self.syntax.body)

    @cached_property
    def syntax(self) -> ast.Module:
        return ast.parse(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line number. Remarks to linters are left out."""
        found, line, position = {}, 1, 0
        for match in _STRING_OR_COMMENT.finditer(self.text):
            line, position = line + self.text.count("\n", position, match.start()), match.start()
            if match["comment"] is not None:
                found[line] = match["comment"].strip()
        return {line: text for line, text in found.items() if not text.startswith(("noqa", "type:", "fmt:"))}

    def comments_above(self, line: int) -> tuple[str, ...]:
        first = line
        while first - 1 in self.comments and self.lines[first - 2].lstrip().startswith("#"):
            first -= 1
        return tuple(self.comments[number] for number in range(first, line + 1) if number in self.comments)

    def origin(self, name: str) -> ast.stmt | None:
        """The statement at the top level that last defined or imported the name."""
        for node in reversed(self.syntax.body):
            match node:
                case ast.FunctionDef(found) | ast.ClassDef(found) | ast.AnnAssign(ast.Name(found)):
                    names = [found]
                case ast.Assign(targets):
                    names = [target.id for target in targets if isinstance(target, ast.Name)]
                case ast.ImportFrom(_, aliases):
                    names = [alias.asname or alias.name for alias in aliases]
                case _:
                    continue
            if name in names:
                return node
        return None

    def error(self, node: ast.AST | None, problem: str) -> InputError:
        where = f":{node.lineno}" if node is not None and hasattr(node, "lineno") else ""
        return InputError(f"{self.path}{where}: {problem}")


@dataclass(frozen=True)
class Option:
    value: bool
    doc: str


class Program:
    """A model file and the model files that it imports, all run with one vocabulary."""

    def __init__(self, path: Path, dtype: str, rate: float, options: Mapping[str, object]) -> None:
        self.real = np.dtype(dtype)
        self.rate = rate
        self.options: dict[str, Option] = {}
        self.sources: dict[Path, Source] = {}  # each after those that it imports
        self._wanted = options
        self._folder = path.parent
        self._vocabulary = SimpleNamespace(
            **vars(subset)
            | {"Real": self.real.type, "Bits": np.dtype(f"u{self.real.itemsize}").type}
            | {"DOUBLE": dtype == "float64", "RATE": rate, "option": self._option}
        )
        with watching_reads() as self.reads:  # data files and modules too
            self.main = self._load(path)
        for name in options.keys() - self.options.keys():
            raise unknown("option", name, self.options)

    def is_current(self) -> bool:
        """Whether the files still say what they said. Those of mercygen itself do not change."""
        return all(file_sha256(path) == known for path, known in self.reads.items()) and all(
            source.is_ours or _read(path) == source.text for path, source in self.sources.items()
        )

    def source_of(self, cls: type) -> Source:
        """The file that defines a class."""
        return next(
            (each for each in self.sources.values() if each.module.__name__ == cls.__module__), self.main
        )

    def _option(self, name: str, default: bool, doc: str) -> bool:
        value = self._wanted.get(name, default)
        if not isinstance(value, bool):
            raise InputError(f"The option {name} is true or false, not {value!r}.")
        self.options[name] = Option(value, doc)
        return value

    def _import(self, name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0) -> Any:
        package, _, last = name.rpartition(".")
        beside = self._folder / f"{name}.py"
        if name == subset.__name__ and names:
            return self._vocabulary
        if name == "mercygen.models" and names:
            return SimpleNamespace(**{each: self._ours(each) for each in names})
        if package == "mercygen.models" and names:
            return self._ours(last)
        if not package and beside.is_file() and not (scope and Path(scope["__file__"]).parent == MODELS):
            return self._load(beside).module
        if name.partition(".")[0] == "mercygen":
            raise ImportError(
                "write `from mercygen.subset import Real` or `from mercygen.models import mercy`"
            )
        return builtins.__import__(name, scope, None, names, level)

    def _ours(self, name: str) -> ModuleType:
        known = sorted(path.stem for path in MODELS.glob("[!_]*.py"))
        if name not in known:
            raise ImportError(str(unknown("file of mercygen.models:", name, known)))
        return self._load(MODELS / f"{name}.py").module

    def _load(self, path: Path) -> Source:
        if path in self.sources:
            return self.sources[path]
        module = ModuleType(f"mercygen_model_{next(_serial)}")
        module.__dict__.update(__file__=str(path), __builtins__=vars(builtins) | {"__import__": self._import})
        source = self.sources[path] = Source(path, _read(path), module)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            with np.errstate(all="ignore"):
                exec(compile(source.text, path, "exec"), vars(module))
        except InputError:
            raise
        except SyntaxError as error:
            raise InputError(f"{path}:{error.lineno or 1}: {error.msg}") from None
        except (Exception, SystemExit) as error:
            lines = [
                frame.lineno
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == str(path)
            ]
            raise InputError(f"{path}:{lines[-1] if lines else 1}: {type(error).__name__}: {error}") from None
        finally:
            del sys.modules[module.__name__]
        self.sources[path] = self.sources.pop(path)
        return source


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(f"{path} is over 1 MiB, so it is not a model.")
        with tokenize.open(path) as file:
            return file.read()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path} is not Python source in UTF-8.") from None
