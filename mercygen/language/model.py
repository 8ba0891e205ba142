"""A model as the rest of mercygen sees it: source, typed tree and the parameter values in force."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from mercygen.errors import InputError, unknown
from mercygen.language import hashing
from mercygen.language.clashes import check_c_names
from mercygen.language.loader import Program
from mercygen.language.scalars import convert, convert_array, plain
from mercygen.language.translator import translate
from mercygen.language.tree import Field, Unit


@dataclass(frozen=True)
class Model:
    name: str
    prefix: str
    program: Program
    unit: Unit
    source_hash: str  # of all that decides the arithmetic, so without the parameter values
    parameters: Mapping[str, Any]  # every parameter, as a NumPy scalar or array

    @property
    def hash(self) -> str:
        """Of the arithmetic and the parameter values."""
        return hashing.digest(self.source_hash, self.plain_parameters)

    @property
    def short_hash(self) -> str:
        """The 32 bits of it that the C and the exports hold, in hexadecimal."""
        return self.hash[:8].upper()

    @property
    def plain_parameters(self) -> dict[str, Any]:
        """The shortest Python values that give the same bits."""
        return {name: plain(value) for name, value in self.parameters.items()}

    def params_record(self) -> NDArray[np.void]:
        """A new C-layout struct, as an array of one record."""
        record = np.zeros(1, self.unit.params.dtype)
        for name, value in self.parameters.items():
            record[name] = value
        return record

    def with_parameters(self, values: Mapping[str, object]) -> "Model":
        """The same model with these parameters changed, once they are checked.

        Those of a part have dotted names, or stand in a mapping under the part's name.
        """
        parameters = dict(self.parameters)
        for name, value in _dotted(values):
            field = self.unit.params.get(name)
            if field is None:
                raise unknown(f"parameter of {self.name}:", name, parameters)
            parameters[name] = _checked(field, value)
        return replace(self, parameters=parameters) if values else self


class Translation(NamedTuple):
    unit: Unit
    source_hash: str


Translator = Callable[[Program], Translation]


def translation(program: Program) -> Translation:
    unit = translate(program)
    options = {name: option.value for name, option in program.options.items()}
    return Translation(unit, hashing.digest(hashing.parts(unit, options)))


def load(
    name: str,
    prefix: str,
    path: Path,
    dtype: str,
    rate: float,
    options: Mapping[str, Any],
    translator: Translator = translation,
) -> Model:
    """The model in this file, with its default parameters."""
    key = name, prefix, path.absolute(), dtype, rate, msgspec.json.encode(options), translator
    if not _loaded(*key).program.is_current():
        _loaded.cache_clear()
    return _loaded(*key)


@lru_cache(maxsize=64)
def _loaded(
    name: str, prefix: str, path: Path, dtype: str, rate: float, options: bytes, translator: Translator
) -> Model:
    program = Program(path, dtype, rate, msgspec.json.decode(options))
    unit, source_hash = translator(program)
    check_c_names(program, unit, prefix)
    return Model(
        name, prefix, program, unit, source_hash, {each.name: each.default for each in unit.params.fields}
    )


def _dotted(values: Mapping[str, object], start: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        yield from (
            _dotted(value, f"{start}{name}.") if isinstance(value, Mapping) else [(start + name, value)]
        )


def _checked(field: Field, value: object) -> Any:
    try:
        typed = convert_array(value, field.type, field.length) if field.length else convert(value, field.type)
    except ValueError as error:
        raise InputError(f"Bad parameter {field.name}: {error}.") from None
    if field.range and len(outside := np.extract(~field.allows(typed), typed)):
        low, high = map(plain, field.range)
        shown = plain(outside[0]) if field.length else value
        raise InputError(
            f"Bad parameter {field.name}: {shown} is outside {low:g} to {high:g} {field.unit}".rstrip() + "."
        )
    return typed
