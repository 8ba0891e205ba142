"""`--export a2l`: the ASAP2 description, the C of the instance that it describes, and its values as DCM."""

import numpy as np

from mercygen.codegen.c_text import literal
from mercygen.codegen.render import render
from mercygen.exports.dcm import dcm_file
from mercygen.exports.text import bounds, one_line
from mercygen.language.model import Model
from mercygen.language.scalars import U8, U32
from mercygen.language.tree import Field, Part, Struct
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
        | ({f"{prefix}_measured.check": _check(model)} if unit.params.fields else {}),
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
    defaults = "\n".join(_initializer(model, model.unit.params))
    context = {"restart": RESTART, "check": _check(model), "defaults": defaults}
    return {
        f"{model.prefix}_calibration.{suffix}": render(f"a2l/calibration.{suffix}.j2", model, **context)
        for suffix in ("h", "c")
    }


def _check(model: Model) -> Field:
    codes = ("OK", *(f"BAD_{field.identifier.upper()}" for field in model.unit.params.fields))
    doc = "Which parameter is out of range. Until none is, no change takes effect."
    return Field("CHECK", U32, doc, choices=codes)


def _initializer(model: Model, struct: Struct, path: str = "") -> list[str]:
    """The members of a struct in order, since C89 cannot name them. An empty one has a filler."""
    lines = []
    for member in struct.members:
        if isinstance(member, Part):
            inner = _initializer(model, member.type, f"{path}{member.name}.")
            lines += [f"{{ /* {member.name} */", *(f"    {line}" for line in inner), "},"]
            continue
        texts = [
            literal(value, model.prefix) for value in np.atleast_1d(model.parameters[path + member.name])
        ]
        if member.length:
            rows = (", ".join(texts[start : start + 6]) for start in range(0, len(texts), 6))
            lines += [f"{{ /* {member.name} */", *(f"    {row}," for row in rows), "},"]
        else:
            lines.append(f"{texts[0]}, /* {member.name} */")
    return lines or ["0u"]


def _linked(owner: str, fields: tuple[Field, ...]) -> dict[str, Field]:
    return {f"{owner}.{field.name}": field for field in fields}


def _type(field: Field) -> str:
    return TYPES[field.type.dtype.str[1:]]


def _quoted(text: str) -> str:
    short = one_line(text).encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    return '"' + short.replace("\\", "\\\\").replace('"', '\\"') + '"'
