"""A model as the rest of mercygen sees it: source, typed tree and the parameter values in force."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mercygen.codegen import numba_printer
from mercygen.errors import InputError, unknown
from mercygen.language.loader import Program
from mercygen.language.structs import convert
from mercygen.language.translator import check_variables, translate
from mercygen.language.tree import BOOL, SCALARS, U8, Field, Unit
from mercygen.models.labels import LABELS


@dataclass(frozen=True)
class Model:
    name: str
    prefix: str
    program: Program
    unit: Unit
    source_hash: str  # of all that decides the arithmetic, so without the parameter values
    parameters: Mapping[str, Any]  # every parameter, as a NumPy scalar

    @property
    def hash(self) -> str:
        """Of the arithmetic and the parameter values."""
        return _digest(self.source_hash, self.plain_parameters)

    @property
    def short_hash(self) -> str:
        """The 32 bits of it that the C and the exports hold, in hexadecimal."""
        return self.hash[:8].upper()

    @property
    def plain_parameters(self) -> dict[str, bool | int | float]:
        """The shortest Python values that give the same bits."""
        return {name: plain(value) for name, value in self.parameters.items()}

    def params_record(self) -> NDArray[np.void]:
        """A new C-layout struct, as an array of one record."""
        return np.array([tuple(self.parameters.values())], self.unit.params.dtype)

    def with_parameters(self, values: Mapping[str, object]) -> "Model":
        """The same model with these parameters changed, once they are checked."""
        parameters = dict(self.parameters)
        for name, value in values.items():
            field = self.unit.params.get(name)
            if field is None:
                raise unknown(f"parameter of {self.name}:", name, parameters)
            try:
                parameters[name] = convert(value, field.type)
            except ValueError as error:
                raise InputError(f"Bad parameter {name}: {error}.") from None
            if field.range and not field.allows(parameters[name]):
                low, high = (plain(bound) for bound in field.range)
                raise InputError(
                    f"Bad parameter {name}: {value} is outside {low:g} to {high:g} {field.unit}".rstrip()
                    + "."
                )
        return replace(self, parameters=parameters)


def plain(value: np.generic) -> bool | int | float:
    """A NumPy scalar as the Python value that a person would write for it: 0.55, not 0.550000012."""
    if isinstance(value, np.floating):
        short = float(str(value))
        return short if type(value)(short) == value else float(value)
    return bool(value) if isinstance(value, np.bool_) else int(str(value))


def load(
    name: str, prefix: str, path: Path, dtype: str, rate: float, options: Mapping[str, Any], last_input: str
) -> Model:
    key = (
        name,
        prefix,
        path.absolute(),
        dtype,
        rate,
        msgspec.json.encode(options),
        last_input,
    )
    if not _translated(*key).program.is_current():
        _translated.cache_clear()
    return _translated(*key)


@lru_cache(maxsize=64)
def _translated(
    name: str, prefix: str, path: Path, dtype: str, rate: float, options: bytes, last_input: str
) -> Model:
    program = Program(path, dtype, rate, msgspec.json.decode(options))
    real = SCALARS[program.real.type]
    inputs = {
        "x": Field("x", real, "Horizontal gaze position, in the tracker's own unit.", "gaze"),
        "y": Field("y", real, "Vertical gaze position, in the same unit.", "gaze"),
        "valid": Field("valid", BOOL, "Whether the tracker saw the eye."),
        "label": Field("label", U8, "The classifier's label for this sample.", choices=LABELS),
    }
    unit = translate(program, (inputs["x"], inputs["y"], inputs[last_input]))
    check_variables(program, unit, prefix)
    defaults = {field.name: field.default for field in unit.params.fields}
    return Model(name, prefix, program, unit, _source_hash(program, unit), defaults)


def _source_hash(program: Program, unit: Unit) -> str:
    """The translation is in it, since a model's constants can come from a data file or a package."""
    fields = (*unit.params.fields, *unit.state.fields, *unit.output.fields)
    return _digest(
        [source.text for source in program.sources.values()],
        [program.real.name, program.rate, {name: option.value for name, option in program.options.items()}],
        [numba_printer.definition(function) for function in unit.functions],
        [(field.name, field.type.name, field.length, *map(plain, field.range or ())) for field in fields],
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()
