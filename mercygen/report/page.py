"""A report as data, verdict first, for the terminal or for one self-contained HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mercygen.codegen.render import render
from mercygen.files import write_atomically


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str


@dataclass(frozen=True)
class Listing:
    """Preformatted text, folded away under its title."""

    title: str
    text: str


Block = str | Table | Picture | Listing


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """Every string is plain text, and is escaped wherever it is shown."""

    title: str
    verdict: str
    passed: bool | None  # None where nothing was checked
    sections: Sequence[Section]


def write_html(path: Path, page: Page) -> None:
    from base64 import b64encode

    write_atomically(
        path, render("report/page.html.j2", page=page, base64=lambda png: b64encode(png).decode())
    )
