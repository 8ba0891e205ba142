"""The node that `mercygen replay` talks to, as source for the user's own unit."""

from collections.abc import Iterable
from importlib.resources import files

import numpy as np

from mercygen.codegen.model import Model
from mercygen.codegen.render import render
from mercygen.codegen.tree import Field
from mercygen.settings import Settings

CORE = ("rig_frame.h", "rig_frame.c", "rig_node.h", "rig_node.c")
PORTS = {
    "in-process": ("rig_clock.h", "rig_clock.c", "rig_port_in_process.c"),
}


def wire_dtype(fields: Iterable[Field]) -> np.dtype[np.void]:
    """How fields lie in a frame."""
    return np.dtype([(field.name, field.type.dtype.newbyteorder("<")) for field in fields])


def node_sources(model: Model, *ports: str) -> dict[str, str]:
    """All but the model's own files."""
    unit, runtime = model.unit, files("mercygen.c_runtime")
    layout = {"inputs": wire_dtype(unit.inputs), "outputs": wire_dtype(unit.output.fields)}
    copied = (*CORE, *(name for port in ports for name in PORTS[port]))
    return {name: (runtime / name).read_text("utf-8") for name in copied} | {
        name: render(f"rig/{name}.j2", model, **layout) for name in ("rig_model.h", "rig_model.c")
    }


def export(kind: str, model: Model, settings: Settings) -> dict[str, str]:
    return {f"node/{name}": text for name, text in node_sources(model).items()}
