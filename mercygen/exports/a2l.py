"""`--export a2l`: the ASAP2 description, the C of the instance that it describes, and its values as DCM."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from mercygen.codegen.c_text import literal
from mercygen.codegen.render import render
from mercygen.exports.dcm import dcm_file
from mercygen.exports.text import bounds, one_line
from mercygen.language.model import Model
from mercygen.language.tree import U8, U32, Field
from mercygen.project.settings import Settings

MAX_TEXT_BYTES = 255
TYPES = {
    "b1": "UBYTE",
    "u1": "UBYTE",
    "u2": "UWORD",
    "u4": "ULONG",
    "u8": "A_UINT64",
    "i1": "SBYTE",
    "i2": "SWORD",
    "i4": "SLONG",
    "f4": "FLOAT32_IEEE",
    "f8": "FLOAT64_IEEE",
}
# Upper case, which no field of a model can be.
RESTART = Field("RESTART", U8, "Change it to start cold, with the initial values.")


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    unit, prefix = model.unit, model.prefix
    groups = {
        "Parameters": _linked(f"{prefix}_calibration.params", unit.params.fields)
        | {f"{prefix}_calibration.restart": RESTART},
        "Inputs": _linked(f"{prefix}_measured.inputs", unit.inputs),
        "Outputs": _linked(f"{prefix}_measured.out", unit.output.fields)
        | {f"{prefix}_measured.check": _check(model)},
        "Estimates": _linked(f"{prefix}_measured.state", unit.estimates),
    }
    text = render(
        "a2l/description.a2l.j2", model, groups=groups, type_of=_type, bounds=bounds, quoted=_quoted
    )
    return {
        f"{prefix}.a2l": text.encode("ascii" if text.isascii() else "utf-8-sig"),  # unmarked, it is Latin-1
        f"{prefix}.dcm": dcm_file(model),
        **c_files(model),
    }


def c_files(model: Model) -> dict[str, str]:
    """The one instance that a calibration tool and the rig's node both tune."""
    defaults = "\n".join(_initializer(model, model.unit.params.fields, 0))
    context = {"restart": RESTART, "check": _check(model), "defaults": defaults}
    return {
        f"{model.prefix}_calibration.{suffix}": render(f"a2l/calibration.{suffix}.j2", model, **context)
        for suffix in ("h", "c")
    }


def _check(model: Model) -> Field:
    codes = ("OK", *(f"BAD_{field.name.upper()}" for field in model.unit.params.fields))
    doc = "Which parameter is out of range. Until none is, no change takes effect."
    return Field("CHECK", U32, doc, choices=codes)


def _initializer(model: Model, fields: Sequence[Field], depth: int) -> list[str]:
    """The members of a struct in order, since C89 cannot name them. A part has braces of its own."""
    indent, lines = 8 + 4 * depth, []
    for name, group in groupby(fields, lambda field: field.name.split(".")[depth]):
        members = list(group)
        if members[0].name.count(".") > depth:
            margin = " " * indent
            lines += [f"{margin}{{ /* {name} */", *_initializer(model, members, depth + 1), f"{margin}}},"]
        else:
            values = np.atleast_1d(model.parameters[members[0].name])
            texts = [literal(value, model.prefix) for value in values]
            rows = [", ".join(texts[start : start + 6]) for start in range(0, len(texts), 6)]
            text = "{" + f",\n{' ' * (indent + 1)}".join(rows) + "}" if members[0].length else rows[0]
            lines.append(f"{' ' * indent}{text}, /* {name} */")
    return lines or [" " * indent + "0"]


def _linked(owner: str, fields: tuple[Field, ...]) -> dict[str, Field]:
    return {f"{owner}.{field.name}": field for field in fields}


def _type(field: Field) -> str:
    return TYPES[field.type.dtype.str[1:]]


def _quoted(text: str) -> str:
    short = one_line(text).encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    return '"' + short.replace("\\", "\\\\").replace('"', '\\"') + '"'
