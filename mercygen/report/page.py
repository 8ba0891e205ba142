"""A report as data, verdict first, for the terminal or for one self-contained HTML file."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mercygen.codegen.render import render
from mercygen.files import write_atomically
from mercygen.project.provenance import Provenance
from mercygen.project.settings import dotted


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


def provenance_section(made: Provenance) -> Section:
    facts = {"mercygen": made.mercygen, "Date": made.date, "Model": made.model, "Model hash": made.model_hash}
    blocks: list[Block] = [Table(["Made with", ""], [[name, text] for name, text in facts.items() if text])]
    for title, hashes in (("Log", made.logs), ("Database", made.databases)):
        if hashes:
            blocks.append(
                Table([title, "SHA-256"], [[name, sha or "a stream"] for name, sha in hashes.items()])
            )
    settings = (
        f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in dotted(made.settings).items()
    )
    return Section("How this was made", [*blocks, Listing("Every setting", "\n".join(settings))])


def write_html(path: Path, page: Page, made: Provenance | None = None) -> None:
    if made:
        page = replace(page, sections=[*page.sections, provenance_section(made)])
    write_atomically(
        path, render("report/page.html.j2", page=page, base64=lambda png: b64encode(png).decode())
    )
