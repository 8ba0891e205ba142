"""A table as lines of text that fit a width, with its names and numbers whole."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

Row = Sequence[str]

_GAP, _TIGHT_GAP = 3, 2


def lay_out(header: Row, rows: Sequence[Row], console: Console) -> tuple[list[str], list[str]]:
    """The lines of the header, and those from the rule under it on."""
    columns = list(zip(header, *rows, strict=True))
    is_roomy = sum(map(_longest_line, columns)) + _GAP * (len(columns) - 1) <= console.width
    gap = " " * (_GAP if is_roomy else _TIGHT_GAP)
    widths = _widths(columns, console.width - len(gap) * (len(columns) - 1))

    def lines(row: Row) -> Iterator[str]:
        if _longest_word(row[:1]) > widths[0]:  # such as a path, which then has a line of its own
            yield row[0]
            row = ["", *row[1:]]
        cells = [Text(cell).wrap(console, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*cells, fillvalue=Text()):
            yield gap.join(map(set_cell_size, map(str, parts), widths)).rstrip()

    rule = ("-" if console.options.ascii_only else "─") * len(gap.join(" " * width for width in widths))
    return list(lines(header)), [rule, *(line for row in rows for line in lines(row))]


def _widths(columns: Sequence[Row], room: int) -> list[int]:
    """Headings are wrapped first, and then cells. A word is broken only if nothing else will do."""
    widths = list(map(_longest_line, columns))
    cells = [max(_longest_word(each[:1]), _longest_line(each[1:])) for each in columns]
    words = list(map(_longest_word, columns))
    if sum(words) > room and words[0] == max(words):
        widths[0] = cells[0] = words[0] = _longest_line(columns[0][:1])
    for least in (cells, words, [1] * len(columns)):
        while sum(widths) > room and (slack := [at for at, each in enumerate(least) if widths[at] > each]):
            widths[max(slack, key=widths.__getitem__)] -= 1
    return widths


def _longest_line(cells: Row) -> int:
    return max([1, *(cell_len(line) for cell in cells for line in cell.split("\n"))])


def _longest_word(cells: Row) -> int:
    return max([1, *(cell_len(word) for cell in cells for word in cell.split())])
