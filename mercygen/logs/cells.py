"""What the cells of a column mean: numbers, times, flags and labels, however they are spelt."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from mercygen.errors import InputError
from mercygen.logs.trace import Flags, Indices, Labels
from mercygen.models.labels import FIXATION, SACCADE

_NO_VALUE = [
    *("", "-", "--", ".", "?", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "null", "none", "\\n", "missing"),
    *("#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#num!", "#zahl!"),  # Excel
    *("-nan(ind)", "nan(ind)", "1.#qnan", "-1.#ind", "-1.#ind00", "1.#qnan0"),  # Microsoft's printf
]
_TRUE = {"true", "t", "yes", "y", "valid", "ok", "wahr", "ja", "vrai"}
_FALSE = {"false", "f", "no", "n", "invalid", "lost", "falsch", "nein", "faux", *_NO_VALUE}
FLAG_WORDS = {"0", "1", *_TRUE, *_FALSE}
MOST_UNREADABLE = 0.05  # beyond this share, the column is the wrong one
_LABELS = {
    **dict.fromkeys(["1", "f", "fix", "fixation", "pursuit", "smooth pursuit", "sp"], FIXATION),
    **dict.fromkeys(["2", "s", "sac", "sacc", "saccade"], SACCADE),
}
_OSCILLATIONS = ["pso", "glissade"]
_CLOCK = r"(?:(\d+):)?(\d+):(\d+)(?:[.,:](\d+))?"
_FRAMES = r"\d:\d+:\d+:\d\d?$"  # a time code, whose last part could count anything
_MINUTE = 60 * 10**9


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark of these columns of text, or None if they use both."""
    cells = pl.concat([column.drop_nulls() for column in columns])
    if cells.head(1000).str.contains(r"^-?\d+,(\d\d?|\d{4,})$").any() and not _has_point(cells):
        return ","
    cells = cells.str.strip_chars()
    if not cells.str.contains(r"\d,\d").any():
        return "."
    cells = cells.filter(cells.str.contains(r"^[-+−]?[\d.,'\s]*\d([eE][-+]?\d+)?$"))
    # A mark is a decimal one if it is the last in its number and cannot be grouping thousands.
    marks = [
        mark
        for mark, other in (".,", ",.")
        if cells.str.contains(
            rf"(^[^\d]?0?|\d{{4}}|[{other}'\s]\d{{3}})[{mark}]\d+$|[{mark}](\d\d?|\d{{4,}}|\d+[eE].*)$"
        ).any()
    ]
    unsure = cells.filter(cells.str.contains(r"^[^,]*,\d{3}$"))
    if not marks and len(unsure):
        raise InputError(
            f"{unsure[0]!r} could have a decimal comma or thousands. Give --decimal , or --decimal ."
        )
    return None if len(marks) > 1 else next(iter(marks), ".")


def numbers(column: pl.Series, mark: str | None) -> tuple[pl.Series, pl.Series]:
    """The numbers in a column of text, as integers if all are, and where a cell is not even a blank."""
    # A decimal comma and nothing else unusual is common, and needs no tidying.
    is_plain = mark == "," and not _has_point(column)
    text = column.str.replace(",", ".", literal=True) if is_plain else _tidy(column, mark)
    values = text.cast(pl.Float64, strict=False)
    if is_plain and values.null_count() > column.null_count():
        text = _tidy(column, mark)
        values = text.cast(pl.Float64, strict=False)
    whole = text.cast(pl.Int64, strict=False)
    unreadable = values.is_null() & column.is_not_null()
    if unreadable.any():
        unreadable &= ~text.str.to_lowercase().is_in(_NO_VALUE).fill_null(True)
    return (whole if whole.null_count() == values.null_count() else values), unreadable


def check_readable(column: pl.Series, bad: Flags, meant: str) -> None:
    """Refuse a column with more than a few `bad` cells."""
    if bad.sum() > max(2, MOST_UNREADABLE * len(bad)):
        example = str(column[int(bad.argmax())] or "")[:40]
        raise InputError(
            f"{bad.sum():,} cells of the column {column.name!r} are not {meant}, such as {example!r}. "
            "Name the right columns with --time, --x and --y."
        )


def coordinates(column: pl.Series, count: int) -> list[pl.Series]:
    """The parts of cells such as `(0.25, 0.5)`, `[0.25 0.5]` or, with a decimal comma, `(0,25, 0,5)`."""
    if isinstance(column.dtype, pl.List | pl.Array):
        parts = column.cast(pl.List(pl.Float64))
    else:
        text = column.cast(pl.String).str.replace_all(r"np\.float\d+|[()\[\]]", "").str.strip_chars()
        between = r"[,;]?\s+|;" if text.str.contains(r"[\s;]").any() else ","
        parts = text.str.replace_all(between, "|").str.split("|")
    return [parts.list.get(index, null_on_oob=True) for index in range(count)]


def coded(column: pl.Series, choices: tuple[str, ...]) -> pl.Series:
    """Text with flags, and the names in `choices`, replaced by their numbers."""
    codes = {
        **dict.fromkeys([*_TRUE, "on"], "1"),
        **dict.fromkeys([*_FALSE.difference(_NO_VALUE), "off"], "0"),
    }
    codes |= {name.lower(): str(code) for code, name in enumerate(choices)}
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().replace(codes)


def _has_point(column: pl.Series) -> bool:
    return column.str.contains(".", literal=True).any()


def _tidy(column: pl.Series, mark: str | None) -> pl.Series:
    """Numbers as a program writes them: no spaces, no grouping of thousands, and a decimal point."""
    text = column.str.strip_chars()
    if mark is not None:
        grouping = "," if mark == "." else r"\."
        grouped = text.str.contains(rf"^[-+−]?[1-9]\d{{0,2}}([{grouping}'\u2019\s]\d{{3}})+([{mark}]\d*)?$")
        if grouped.any():
            text = text.str.replace_all(rf"[{grouping}'\u2019\s]", "").zip_with(
                grouped.fill_null(False), text
            )
    return text.str.normalize("NFKC").str.replace_many([",", "−"], [".", "-"])


def is_clock(column: pl.Series) -> bool:
    """Whether a column holds dates or times of day, rather than a count."""
    if column.dtype != pl.String:
        return column.dtype.is_temporal()
    cells = column.drop_nulls().head(100)
    return 2 * cells.str.contains(r"\d:\d").sum() > len(cells)


def nanoseconds(column: pl.Series) -> pl.Series:
    """Dates, durations or times of day as a count."""
    turn = 12 * 60 * _MINUTE
    if column.dtype == pl.String:
        column = column.str.strip_chars()
        if column.str.contains(r"^\d{4}-\d\d-\d\d").any():
            return nanoseconds(
                column.str.replace(",", ".").str.to_datetime(time_zone="UTC", time_unit="ns", strict=False)
            )
        column = column.str.replace(rf".*{_FRAMES}", "")
        hours, minutes, seconds, fraction = column.str.extract_groups(_CLOCK).struct.unnest()
        if hours.is_null().all():
            turn = 60 * _MINUTE
        hours, minutes, seconds = (
            part.cast(pl.Int32, strict=False).cast(pl.Int64) for part in (hours, minutes, seconds)
        )
        fraction = fraction.fill_null("").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
        count = ((hours.fill_null(0) * 60 + minutes) * 60 + seconds) * 10**9 + fraction
    elif column.dtype == pl.Time:
        count = column.to_physical()
    else:
        return column.dt.total_nanoseconds() if column.dtype == pl.Duration else column.dt.epoch("ns")
    # A clock face goes round: at midnight, at one o'clock, or every hour if it shows no hours.
    step = count.forward_fill().diff().fill_null(0)
    return count + ((step % turn - step) * ((step < -_MINUTE) & (step % turn < _MINUTE))).cum_sum()


def holds(column: pl.Series, values: Iterable[str]) -> Flags:
    """Where a cell is one of `values`. A star stands for any value at all."""
    wanted = {_word(value) for value in values}
    return _where(column, lambda word: word in wanted or ("*" in wanted and word not in _NO_VALUE))


def words(column: pl.Series) -> set[str]:
    """The different values of a column, each in one spelling."""
    return set(map(_word, column.unique().cast(pl.String).fill_null("")))


def is_true(column: pl.Series) -> Flags:
    """Where a flag is set: a number that is not 0, or a word such as `true`."""

    def meaning(word: str) -> bool:
        if word in _TRUE or word in _FALSE:
            return word in _TRUE
        try:
            return float(word.replace(",", ".")) != 0
        except ValueError:
            raise InputError(
                f"The column {column.name!r} holds {word[:40]!r}, which is neither true nor false."
            ) from None

    return _where(column, meaning)


def labels(column: pl.Series, notes: list[str]) -> tuple[Labels, Flags]:
    """The code of each label, and where it is a post-saccadic oscillation."""
    found, places = _distinct(column)
    if others := sorted({word[:20] for word in found if word not in (*_LABELS, *_NO_VALUE, "0")}):
        shown = others if len(others) < 7 else [*others[:6], "..."]
        notes.append(f"labels that count as none: {', '.join(shown)}")
    codes = np.array([_LABELS.get(word, 0) for word in found], np.uint8)
    return codes[places], np.array([word in _OSCILLATIONS for word in found])[places]


def _word(value: object) -> str:
    return re.sub(r"(?<=\w)[.,]0*$", "", unicodedata.normalize("NFKC", str(value)).strip().lower())


def _where(column: pl.Series, test: Callable[[str], bool]) -> Flags:
    found, places = _distinct(column)
    return np.array([test(word) for word in found], bool)[places]


def _distinct(column: pl.Series) -> tuple[list[str], Indices]:
    """The different words of a column and which is in each row, so that Python sees each only once."""
    column = column.cast(pl.String).fill_null("")
    values = column.unique()
    return list(map(_word, values)), column.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)
