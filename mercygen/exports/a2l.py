"""`--export a2l`: the ASAP2 description, and the C of the instance that it describes."""

from mercygen.codegen.render import render
from mercygen.exports.text import bounds, one_line
from mercygen.language.model import Model
from mercygen.language.tree import U8, U32, Field
from mercygen.project.settings import Settings

MAX_TEXT_BYTES = 255
TYPES = {
    "b1": "UBYTE",
    "u1": "UBYTE",
    "u4": "ULONG",
    "u8": "A_UINT64",
    "f4": "FLOAT32_IEEE",
    "f8": "FLOAT64_IEEE",
}


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    unit, prefix = model.unit, model.prefix
    # Upper case, which no field of a model can be.
    restart = Field("RESTART", U8, "Change it to start cold, with the initial values.")
    codes = ("OK", *(f"BAD_{field.name.upper()}" for field in unit.params.fields))
    check = Field(
        "CHECK", U32, "Which parameter is out of range. Until none is, no change takes effect.", choices=codes
    )
    groups = {
        "Parameters": _linked(f"{prefix}_calibration.params", unit.params.fields)
        | {f"{prefix}_calibration.restart": restart},
        "Inputs": _linked(f"{prefix}_measured", unit.inputs),
        "Outputs": _linked(f"{prefix}_measured.out", unit.output.fields)
        | {f"{prefix}_measured.check": check},
        "Estimates": _linked(f"{prefix}_measured.state", unit.estimates),
    }
    text = render(
        "a2l/description.a2l.j2", model, groups=groups, type_of=_type, bounds=bounds, quoted=_quoted
    )
    return {
        f"{prefix}.a2l": text.encode("ascii" if text.isascii() else "utf-8-sig"),  # unmarked, it is Latin-1
        f"{prefix}_calibration.h": render("a2l/calibration.h.j2", model, restart=restart, check=check),
        f"{prefix}_calibration.c": render("a2l/calibration.c.j2", model),
    }


def _linked(owner: str, fields: tuple[Field, ...]) -> dict[str, Field]:
    return {f"{owner}.{field.name}": field for field in fields}


def _type(field: Field) -> str:
    return TYPES[field.type.dtype.str[1:]]


def _quoted(text: str) -> str:
    short = one_line(text).encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    return '"' + short.replace("\\", "\\\\").replace('"', '\\"') + '"'
