"""From a file's bytes to a table: delimited text, JSON lines and EyeLink ASC."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from mercygen.errors import InputError
from mercygen.logs.formats import Formats
from mercygen.logs.layout import Layout
from mercygen.logs.options import MAX_LINE_BYTES, MAX_ROWS, check_rows
from mercygen.logs.rows import CUT_OFF, Rows

HEAD_BYTES = 1 << 16
MAX_TITLE_LINES = 1000

_SEPARATORS = "\t;,| "
_PROBED_ROWS = 20
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:]*(e[-+]?\d+)?|nan", re.IGNORECASE)
_FLAGS = r"\s[.ICR]{3}(?:[.ICR]{2})?(?:\s|$)"  # EyeLink's status, for one eye or two
_SAMPLE = rf"\d[\d.]*(\t *[-\d.]+){{3,9}}{_FLAGS}"
_EYELINK = re.compile(rf"(?m)^(\*\* CONVERTED FROM|MSG\t\d|START\s+[\d.]+\s+(LEFT|RIGHT)|{_SAMPLE})".encode())
_EYELINK_SIGNS = (b"*", b"S", b"\t")  # every match has one, and a byte is far quicker to look for
_MOST_COLUMNS = 20_000
_JSON_WORDS = {b"True": b"true", b"False": b"false"}
_TOBII_GLASSES = {
    b'"gaze2d"': {
        "type": pl.String,
        "timestamp": pl.Float64,
        "data": pl.Struct({"gaze2d": pl.List(pl.Float64)}),
    },
    b'"gp"': {"ts": pl.Int64, "s": pl.Int64, "gp": pl.List(pl.Float64)},
}


def decode(data: bytes) -> bytes:
    """The text in UTF-8, with line ends that polars reads."""
    if b"\0" in data[:256] or not _is_utf8(data):
        from charset_normalizer import from_bytes

        text = from_bytes(data).best()
        data = b"\0" if text is None else str(text).encode()
    if b"\0" in data[:256]:
        raise InputError("It is not text, nor a binary format that mercygen reads.")
    # A logger that loses power leaves a block of zeros.
    data = data.removeprefix("\ufeff".encode()).rstrip(b"\0\x1a")
    if re.search(rb"\r[^\n]", data[:4096]) or b"\n" not in data[:4096]:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data or data.isspace():
        raise InputError("It is empty.")
    for start in range(0, len(data) - MAX_LINE_BYTES, MAX_LINE_BYTES // 2):
        if data.find(b"\n", start, start + MAX_LINE_BYTES) < 0:
            raise InputError(f"It has a line of over {MAX_LINE_BYTES >> 20} MiB, so it is not a log.")
    if len(data) > MAX_ROWS:
        check_rows(data.count(b"\n"))
    return data


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def read_text(data: bytes, formats: Formats) -> Rows:
    """The rows of decoded text, whichever kind it is."""
    head = data[:HEAD_BYTES]
    if re.match(rb"\s*(\[\s*)?{", head):
        return _read_json(data, formats)
    if any(sign in head for sign in _EYELINK_SIGNS) and _EYELINK.search(head):
        return _read_eyelink(data, formats)
    return _read_delimited(data, formats)


def _read_json(data: bytes, formats: Formats) -> Rows:
    """An object on each line, or one list of them."""
    if re.match(rb"\s*(\[\s*)?{'", data):  # Python's dicts as it prints them, which Tobii's SDK gives
        data = data.translate(bytes.maketrans(b"'()", b'"[]'))
        data = re.sub(rb"\b(nan|None|True|False)\b", lambda word: _JSON_WORDS.get(word[0], b"null"), data)
    data = data.replace(b"NaN", b"null").strip()  # not JSON, but what Python writes for a lost sample
    cut = data.startswith(b"{") and not data.endswith(b"}")
    schema = next((schema for key, schema in _TOBII_GLASSES.items() if key in data), None)
    read = pl.read_ndjson if data.startswith(b"{") else pl.read_json
    table = read(data[: data.rfind(b"\n") + 1] if cut else data, schema=schema, infer_schema_length=10_000)  # type: ignore[arg-type]
    table = table.unnest([name for name, kind in table.schema.items() if isinstance(kind, pl.Struct)])
    for point in [column for column in table if isinstance(column.dtype, pl.List)]:
        names = "xyz" if point.list.len().max() == 3 else "xy"
        axes = {f"{point.name}.{axis}": point.list.get(i, null_on_oob=True) for i, axis in enumerate(names)}
        table = table.with_columns(**axes).drop(point.name)
    return Rows(table, formats.require(table.columns), Counter({CUT_OFF: int(cut)}))


def _read_eyelink(data: bytes, formats: Formats) -> Rows:
    """Samples are `time x y pupil`, then the same for the right eye if the block's START names both."""
    line, value = pl.col("line"), r"\s+(\S+)"
    start = pl.when(line.str.contains(r"^START\s")).then(line)
    # An export of samples alone has no START; there, five status flags mean two eyes.
    both = (
        start.str.contains(r"LEFT\s+RIGHT").forward_fill().fill_null(line.str.contains(r"\s[.ICR]{5}(\s|$)"))
    )
    right = start.str.contains(r"\d\s+RIGHT").forward_fill().fill_null(False)
    last = data[data.rfind(b"\n") + 1 :].decode()
    cut = last[:1].isdigit() and not re.search(_FLAGS, last)
    lines = pl.DataFrame({"line": [data.decode()]}).select(line.str.split("\n").explode())
    fields = line.str.extract_groups(rf"^(\d+\.?\d*){value * 3}(?:{value * 2})?")
    table = (
        lines.head(lines.height - cut)
        .select(line, both=both, right=right, START=start.str.extract(r"(\d+)").forward_fill())
        .filter(line.str.contains(r"^\d+\.?\d*(\s+(-?[\d.]+(e\+\d+)?|(?i:nan))){3}(\s|$)"))
        .with_columns(fields)
        .unnest("line")
        .with_columns(pl.col(*"123456").cast(pl.Float64, strict=False))
    )
    time = pl.col("1")
    # At 2000 Hz the usual export prints each millisecond twice.
    columns = {"time": time + 0.5 * (time == time.shift()).fill_null(False), "START": pl.col("START")}
    for axis, first, second in ("x25", "y36"):
        columns[f"left {axis}"] = pl.when(~pl.col("right")).then(first)
        columns[f"right {axis}"] = pl.when("both").then(second).when("right").then(first)
    if table.is_empty():
        raise InputError("This EyeLink file has no samples. Convert the EDF again, with samples.")
    return Rows(table.select(**columns), formats.require(list(columns)), Counter({CUT_OFF: int(cut)}))


def _read_delimited(data: bytes, formats: Formats) -> Rows:
    start, separator, names, layout = find_header(data, formats)
    # Columns go by number, and one more catches what overflows from a row with too many cells.
    overflow = str(len(names))
    header = separator.join(map(str, range(len(names) + 1))).encode()
    text = b"\n".join([header, memoryview(data)[start:]])
    if layout.time is None:  # rows are the clock, and an empty line is not one
        text = re.sub(rb"(?m)^\r?\n", b"", text)
    probe = _probe(text, separator)
    if separator == " " and any(len(row) != len(names) for row in probe):
        text = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", text))
        probe = _probe(text, separator)
    if sum(any(row[len(names) :]) for row in probe) > len(probe) / 2:
        raise InputError(
            f"Its rows have more cells than its {len(names)} column names. "
            "With a decimal comma, save it with semicolons or tabs between the columns."
        )

    dropped: Counter[str] = Counter()
    notes = []
    last_is_read = names[-1] in layout.numbers
    if not text.endswith(b"\n"):
        end = text.rfind(b"\n") + 1
        needed = max(map(names.index, layout.columns)) + 1
        if len(_cells(text[end:].decode(), separator)) < min(needed + 1, max(map(len, probe), default=0)):
            text, dropped[CUT_OFF] = text[:end], 1
        elif last_is_read:
            notes.append("the last line has no line end, so its last number may be cut short")

    wanted = {str(names.index(name)): name for name in layout.columns}
    plain = [] if formats.options.decimal == "," else layout.numbers  # or 1.000 would be read as 1
    numbers = _number_types(probe, {str(names.index(name)) for name in plain})
    # A cell too many shifts the numbers, unless it comes from a last column of free text.
    ends_in_number = last_is_read or all(_NUMBER.fullmatch(row[-1]) for row in probe)
    table = _parse(text, separator, [*wanted, overflow] if ends_in_number else [*wanted], numbers)
    if ends_in_number and table[overflow].null_count() < table.height:
        whole = table[overflow].str.strip_chars().fill_null("").str.contains("^(#|$)")
        table, dropped["with too many cells"] = table.filter(whole), int((~whole).sum())
    return Rows(pl.DataFrame({name: table[key] for key, name in wanted.items()}), layout, dropped, notes)


def find_header(data: bytes, formats: Formats) -> tuple[int, str, list[str], Layout]:
    """Where the rows start, their separator, and the names and layout of their columns.

    The header is the last line before the numbers that fits a format, as a title may also speak of x and y.
    """
    found = None
    nearest: list[str] = []  # the last line of words before the first of numbers
    numbers = 0
    for start, end, splits in first_lines(data):
        if found and _is_row(splits.get(found[1], []), found[2], found[3]):
            break
        splits = {
            key: cells for key, cells in splits.items() if any(cells) and 1 < len(cells) <= _MOST_COLUMNS
        }
        below = data[end : end + HEAD_BYTES].partition(b"\n")[0].decode(errors="replace")
        # Where the next line has as many cells by another separator, spaces are part of the names.
        if any(key != " " and 2 < len(cells) <= len(_cells(below, key)) for key, cells in splits.items()):
            splits.pop(" ", None)
        for separator, cells in splits.items():
            if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > sum(map(bool, cells)):
                if (formats.options.x or "").isdigit():
                    names = [str(index + 1) for index in range(len(cells))]
                    return start, separator, names, formats.require(names)
                numbers += 1
                break
            if layout := formats.find(cells):
                found = end, separator, cells, layout
                break
        else:
            if not numbers:
                words = next((cells for cells in splits.values() if sum(map(bool, cells)) > 1), nearest)
                is_row = len(words) == len(nearest) and any(map(_NUMBER.fullmatch, words))
                nearest = nearest if is_row else words
    if found:
        return found
    if nearest:
        raise formats.misfit(nearest)
    if numbers:
        raise InputError("Its columns have no names. Give their numbers, such as --time 1 --x 2 --y 3.")
    raise InputError(
        "It holds no table: no line has columns between tabs, commas, semicolons, bars or spaces."
    )


def _is_row(cells: list[str], names: list[str], layout: Layout) -> bool:
    return any(
        _NUMBER.search(cell) for name, cell in zip(names, cells, strict=False) if name in layout.numbers
    )


def first_lines(data: bytes) -> Iterator[tuple[int, int, dict[str, list[str]]]]:
    """Each line that could be the header: its start, its end, and its cells by each separator in it."""
    start = 0
    for _ in range(MAX_TITLE_LINES):
        end = data.find(b"\n", start) + 1 or len(data)
        line = data[start:end].decode().strip("\r\n")
        splits = {separator: _cells(line, separator) for separator in _SEPARATORS if separator in line}
        if " " in splits:
            splits[" "] = [cell for cell in splits[" "] if cell not in ("", "#", "%", "//")]
        yield start, end, splits
        if end >= min(len(data), MAX_LINE_BYTES):
            return
        start = end


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.rstrip("\r")], delimiter=separator, skipinitialspace=separator != " "))
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _probe(text: bytes, separator: str) -> list[list[str]]:
    """The cells of the first few rows."""
    lines = text[:HEAD_BYTES].split(b"\n", _PROBED_ROWS)[1:-1]
    return [_cells(line.decode(), separator) for line in lines if line.strip()]


def _number_types(probe: list[list[str]], columns: set[str]) -> dict[str, pl.DataType]:
    """Doubles, but integers for clocks with more digits than a double holds."""
    cells = {key: [row[int(key)] for row in probe if len(row) > int(key)] for key in columns}
    return {
        key: pl.Int64() if any(len(cell) > 15 and cell.isdigit() for cell in column) else pl.Float64()
        for key, column in cells.items()
    }


def _parse(text: bytes, separator: str, columns: list[str], numbers: dict[str, pl.DataType]) -> pl.DataFrame:
    """Numbers if all are plainly written, which is the quick way, and otherwise text."""

    quote = '"' if b'"' in text else None
    read = partial(
        pl.read_csv,
        columns=columns,
        separator=separator,
        quote_char=quote,
        infer_schema=False,
        truncate_ragged_lines=True,
    )

    def typed(text: bytes) -> pl.DataFrame:
        try:
            return read(text, schema_overrides=numbers)
        except pl.exceptions.ComputeError:
            return read(text)

    if quote is None:
        return typed(text)
    with suppress(pl.exceptions.ComputeError):
        table = typed(text)
        if table.height == text.count(b"\n") - text.endswith(b"\n"):
            return table
    # A quote that opens no cell, as in 5", would swallow the rows up to the next one.
    edge = re.escape(separator).encode()
    return typed(re.sub(rb'((?<![^%b\n])"(?:[^"]|""){0,1000}+"(?![^%b\r\n]))|"' % (edge, edge), rb"\1", text))
