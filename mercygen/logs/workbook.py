"""Excel and OpenDocument workbooks, whose sheets are then read as any table in text is."""

import csv
import io
import zipfile
from collections.abc import Iterator

from mercygen.errors import InputError
from mercygen.logs import text
from mercygen.logs.formats import Formats
from mercygen.logs.header import listed
from mercygen.logs.libraries import parsing
from mercygen.logs.options import check_unpacked
from mercygen.logs.rows import Rows

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DIRECTORY_BYTES = 1 << 16  # a zip file lists its members at its end


def is_workbook(data: bytes) -> bool:
    names = data[-_DIRECTORY_BYTES:] if data.startswith(b"PK\x03\x04") else b""
    return data.startswith(_OLD_EXCEL) or b"xl/workbook." in names or b"content.xml" in names


def read_workbook(data: bytes, formats: Formats) -> Rows:
    """The first sheet that is a log."""
    problems = []
    for name, others, sheet in sheets(data):
        try:
            rows = text.read_text(text.decode(sheet), formats)
        except InputError as error:
            problems.append((len(sheet), f"Sheet {name!r}: {error}"))
            continue
        if others:
            rows.notes.append(f"read the sheet {name!r}, and not {listed(others, 5)}")
        return rows
    raise InputError(max(problems, default=(0, "It has no sheet."))[1])


def sheets(data: bytes, rows: int | None = None) -> Iterator[tuple[str, list[str], bytes]]:
    """Each sheet's name, those of the others, and its first `rows` with tabs between the cells."""
    from python_calamine import CalamineWorkbook

    with parsing("workbook"):
        if not data.startswith(_OLD_EXCEL):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            check_unpacked(sum(member.file_size for member in members), len(data))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            lines = io.StringIO()
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=rows)
            csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(cells)
            yield name, [other for other in book.sheet_names if other != name], lines.getvalue().encode()
