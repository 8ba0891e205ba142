"""`--export node`: the node that `mercygen replay` talks to, as source for the user's own unit."""

from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from mercygen.codegen.render import render
from mercygen.errors import InputError
from mercygen.exports import dbc
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.project.settings import Settings
from mercygen.wire.can_frames import Bus, describe_bus

# Those with `model` in their name are generated. The others are copied from c_runtime.
_CORE = ("rig_frame.h", "rig_frame.c", "rig_node.h", "rig_node.c", "rig_model.h", "rig_model.c")
_CLOCK = ("rig_clock.h", "rig_clock.c")
_CAN = ("rig_can.h", "rig_can.c", "rig_can_model.h", "rig_can_model.c")
PORTS = {
    "in-process": (*_CLOCK, "rig_port_in_process.c"),
    "posix": (*_CLOCK, *_CAN, "rig_port_posix.c"),
    "cortex-m": ("rig_port_cortex_m.c", "rig_cortex_m.ld"),
}
_ENVELOPE_OFFSET = 30  # from the base identifier, for every model, so that stale firmware still answers


class Envelopes(NamedTuple):
    """The CAN identifiers of what the DBC's messages do not carry."""

    to_node: int
    to_rig: int


def envelopes(bus: Bus) -> Envelopes:
    first = bus.settings.base_id + _ENVELOPE_OFFSET
    if bus.result.frames[-1].id >= first:
        raise InputError(
            "The model has too many outputs for the node on classic CAN. Set fd = true in [can]."
        )
    if first + 1 >= 2 ** (29 if bus.settings.extended else 11):
        raise InputError(
            f"Bad setting in [can]: the node needs identifiers up to {first + 1:#x}. Lower base_id."
        )
    return Envelopes(first, first + 1)


def wire_dtype(fields: Iterable[Field]) -> np.dtype[np.void]:
    """How fields lie in a frame."""
    return np.dtype([(field.name, field.type.dtype.newbyteorder("<")) for field in fields])


def node_sources(model: Model, settings: Settings, *ports: str) -> dict[str, str]:
    """What these ports need beside the model's own files."""
    if model.prefix.lower().partition("_")[0] == "rig":
        raise InputError(f"The prefix {model.prefix!r} clashes with the node's own names. Choose another.")
    unit, runtime = model.unit, files("mercygen.c_runtime")
    context: dict[str, object] = {
        "inputs": wire_dtype(unit.inputs),
        "outputs": wire_dtype(unit.output.fields),
    }
    sources = {}
    if "posix" in ports:
        bus = describe_bus(model, settings)
        sources, context["envelopes"] = dbc.c_files(model, bus), envelopes(bus)
    for name in (*_CORE, *(name for port in ports for name in PORTS[port])):
        generated = "model" in name
        sources[name] = (
            render(f"rig/{name}.j2", model, **context) if generated else (runtime / name).read_text("utf-8")
        )
    return sources


def export(kind: str, model: Model, settings: Settings) -> dict[str, str]:
    sources = node_sources(model, settings, "posix", "cortex-m")
    placed = {"node/" * name.startswith("rig_") + name: text for name, text in sources.items()}
    return placed | {"node/CMakeLists.txt": render("rig/CMakeLists.txt.j2", model)}
