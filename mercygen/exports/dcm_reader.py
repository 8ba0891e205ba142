"""`--parameters FILE.dcm`: the values that a calibration tool saved, checked against the model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from mercygen.errors import InputError, unknown
from mercygen.exports.a2l import RESTART
from mercygen.language.model import Model
from mercygen.language.scalars import BOOL, convert, plain
from mercygen.language.tree import Field

Number = bool | int | float

MAX_FILE_BYTES = 64 << 20
_VALUES = ("FESTWERT", "FESTWERTEBLOCK")
_OTHER_OBJECTS = re.compile(r"(FEST|GRUPPEN)?KENN(LINIE|FELD)|STUETZSTELLENVERTEILUNG|TEXTSTRING")
_DECLARATIONS = ("FUNKTIONEN", "VARIANTENKODIERUNG")
_FILE_HEAD = ("KONSERVIERUNG_FORMAT", "MODULKOPF")
_DESCRIPTIONS = ("LANGNAME", "DISPLAYNAME", "FUNKTION", "VAR")
_COMMENT_MARKS = ("*", "!", ".")
_WORD = re.compile(r'"[^"]*"|\S+')
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


class _LineError(Exception):
    def __init__(self, line: int, problem: object) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass
class _Entry:
    """From a keyword such as FESTWERT to its END. Each part keeps the number of its line."""

    line: int
    keyword: str
    name: str
    unit: tuple[int, str] = (0, "")
    words: list[tuple[int, str]] = field(default_factory=list)


def read_dcm(path: Path | str, model: Model) -> dict[str, Number | list[Number]]:
    """The parameters that the file holds, by the names that `--set` takes."""
    values: dict[str, Number | list[Number]] = {}
    lines: dict[str, int] = {}
    try:
        for entry in _entries(_read_text(Path(path))):
            if parameter := _parameter(entry, model):
                if (first := lines.setdefault(parameter.name, entry.line)) != entry.line:
                    raise _LineError(entry.line, f"{entry.name} is also on line {first}. Keep one of them.")
                values[parameter.name] = _value(entry, parameter, model)
    except _LineError as error:
        raise InputError(f"{path}, {error}") from None
    if not values and model.parameters:
        raise InputError(f"{path} holds no parameter. Save the values from your calibration tool as DCM.")
    return values


def _read_text(path: Path) -> str:
    """Names and numbers are ASCII, so the code page of the descriptions does not matter."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the parameters {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Save only this model's parameters.")
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def _entries(text: str) -> Iterator[_Entry]:
    entry = None
    for line, content in enumerate(re.split(r"\r\n?|\n", text.rstrip("\x1a")), 1):
        keyword, *words = _WORD.findall(content) or ["*"]
        if keyword.startswith(_COMMENT_MARKS) and not _NUMBER.fullmatch(keyword):
            continue
        if entry is None:
            entry = _opened(line, keyword, words)
        elif keyword == "END":
            if entry.keyword in _VALUES:
                yield entry
            entry = None
        elif keyword in ("WERT", "TEXT"):
            entry.words += [(line, word) for word in words]
        elif keyword == "EINHEIT_W":
            entry.unit = line, " ".join(words).strip('"')
        elif keyword in _VALUES:
            break
        elif entry.keyword in _VALUES and keyword not in _DESCRIPTIONS:
            raise _LineError(line, f"Expected WERT, TEXT or END for {entry.name}, not {keyword[:40]!r}.")
    if entry is not None:
        raise _LineError(entry.line, f"This {entry.keyword} has no END. Is the file cut short?")


def _opened(line: int, keyword: str, words: list[str]) -> _Entry | None:
    if keyword in _FILE_HEAD:
        return None
    if keyword in _DECLARATIONS:
        return _Entry(line, keyword, "")
    if keyword in _VALUES and words:
        return _Entry(line, keyword, words[0].strip('"'))
    if _OTHER_OBJECTS.fullmatch(keyword):
        raise _LineError(
            line, f"{' '.join([keyword, *words[:1]])} is no parameter. A model has values and value blocks."
        )
    raise _LineError(line, f"Expected FESTWERT or FESTWERTEBLOCK with a name, not {keyword[:40]!r}.")


def _parameter(entry: _Entry, model: Model) -> Field | None:
    """None for the restart byte, which tools save with the parameters."""
    name = entry.name.removeprefix(f"{model.prefix}.")
    found = model.unit.params.get(name) or model.unit.params.get(entry.name)
    if found is None and name != RESTART.name:
        known = [f"{model.prefix}.{each}" for each in model.parameters]
        raise _LineError(entry.line, unknown(f"parameter of {model.name}:", entry.name, known))
    return found


def _value(entry: _Entry, parameter: Field, model: Model) -> Number | list[Number]:
    line, unit = entry.unit
    if _letters(unit) and _letters(parameter.unit) and _letters(unit) != _letters(parameter.unit):
        raise _LineError(line, f"{entry.name} is in {unit!r} here, and in {parameter.unit!r} in the model.")
    if len(entry.words) != (length := parameter.length or 1):
        raise _LineError(entry.line, f"{entry.name} has {len(entry.words)} values, and needs {length}.")
    numbers = []
    for line, word in entry.words:
        try:
            numbers.append(_checked(_number(word, parameter), parameter))
        except ValueError as error:
            raise _LineError(line, f"Bad parameter {entry.name}: {error}.") from None
    return numbers if parameter.length else numbers[0]


def _letters(unit: str) -> str:
    """What every code page keeps of a unit. Tools write none as "" or "-"."""
    return re.sub("[^A-Za-z0-9]", "", unit)


def _number(word: str, parameter: Field) -> Number:
    """Tools write every number with decimals, and a choice or a flag as a number or by its name."""
    text, is_flag = word.strip('"').strip(), parameter.type == BOOL
    names = ("FALSE", "TRUE") if is_flag else tuple(name.upper() for name in parameter.choices)
    if text.upper() in names:
        text = str(names.index(text.upper()))
    if not _NUMBER.fullmatch(text):
        hint = f" or one of {', '.join(names)}" if names else " with a decimal point" if "," in text else ""
        raise ValueError(f"{word[:40]} is not a number{hint}")
    exact = Decimal(text)
    if parameter.type.is_real or exact != exact.to_integral_value():
        return float(exact)
    return bool(exact) if is_flag and exact in (0, 1) else int(exact)


def _checked(number: Number, parameter: Field) -> Number:
    """The range applies after rounding to the parameter's type, since tools print the digits of a double."""
    value = convert(number, parameter.type)
    if parameter.range and not parameter.allows(value):
        low, high = map(plain, parameter.range)
        raise ValueError(f"{plain(value)} is outside {low} to {high} {parameter.unit}".rstrip())
    checked: Number = plain(value)
    return checked
