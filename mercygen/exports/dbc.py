"""`--export dbc`: the CAN database, and the C that packs and unpacks its frames."""

import zlib

from mercygen.codegen.render import render
from mercygen.exports.text import bounds, one_line
from mercygen.language.model import Model
from mercygen.project.settings import Settings
from mercygen.wire import can_frames

MAX_NAME_LENGTH = 32


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    bus = can_frames.describe_bus(model, settings)
    database = render("can/database.dbc.j2", model, bus=bus, quoted=_quoted, short=_short, bounds=bounds)
    return {f"{model.prefix}.dbc": database.encode("cp1252", "replace"), **c_files(model, bus)}


def c_files(model: Model, bus: can_frames.Bus) -> dict[str, str]:
    return {
        f"{model.prefix}_can.{suffix}": render(f"can/can.{suffix}.j2", model, bus=bus, layout=can_frames)
        for suffix in ("h", "c")
    }


def _quoted(text: str) -> str:
    """Tools disagree on escapes in a DBC, so there are none."""
    return '"' + one_line(text).replace('"', "'").replace("\\", "/") + '"'


def _short(name: str) -> str:
    """A name that CANdb++ takes. An attribute holds the whole of a longer one."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH - 9]}_{zlib.crc32(name.encode()):08X}"
