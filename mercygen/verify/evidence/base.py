"""What a checker found, and where it works."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from mercygen.files import write_scratch_files


@dataclass(frozen=True)
class Evidence:
    """One checker's result for one model. It passed if there are no findings."""

    check: str
    model: str
    tool: str  # with its version and options
    summary: str
    findings: list[str]
    figures: dict[str, int] = field(default_factory=dict)
    deviations: dict[str, list[str]] = field(default_factory=dict)  # the places, by advisory rule
    not_checked: str | None = None  # what a pass leaves out

    @property
    def failure(self) -> str | None:
        return "\n".join([self.summary, *self.findings]) if self.findings else None


@contextmanager
def scratch(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """Checkers work on copies, since they leave files behind."""
    with TemporaryDirectory(prefix="mercygen-") as folder:
        write_scratch_files(Path(folder), files)
        yield Path(folder)
