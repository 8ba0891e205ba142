"""`--export node`: the node that `mercygen replay` talks to, as source for the user's own unit."""

from importlib.resources import files

from mercygen.codegen.render import render
from mercygen.errors import InputError
from mercygen.exports import a2l, dbc
from mercygen.language.model import Model
from mercygen.project.settings import Settings
from mercygen.wire import protocol
from mercygen.wire.can_frames import describe_bus
from mercygen.wire.envelopes import Envelopes

# Those with `model` in their name are generated. The others are copied from c_runtime.
_CORE = ("rig_frame.h", "rig_frame.c", "rig_node.h", "rig_node.c", "rig_model.h", "rig_model.c")
_CLOCK = ("rig_clock.h", "rig_clock.c")
_CAN = ("rig_can.h", "rig_can.c", "rig_can_model.h", "rig_can_model.c")
PORTS = {
    "in-process": (*_CLOCK, "rig_port_in_process.c"),
    "posix": (*_CLOCK, *_CAN, "rig_port_posix.c"),
    "cortex-m": ("rig_port_cortex_m.c", "rig_cortex_m.ld"),
}


def node_sources(model: Model, settings: Settings, *ports: str) -> dict[str, str]:
    """What these ports need beside the model's own files."""
    if model.prefix.lower().partition("_")[0] == "rig":
        raise InputError(f"The prefix {model.prefix!r} clashes with the node's own names. Choose another.")
    unit, runtime = model.unit, files("mercygen.c_runtime")
    if not unit.inputs:
        raise InputError(f"{model.name} has no inputs, so there is nothing to send to its node.")
    outputs = protocol.wire_dtype(unit.output.fields)
    if outputs.itemsize > protocol.MAX_OUTPUT_BYTES:
        raise InputError(f"The node carries at most {protocol.MAX_OUTPUT_BYTES:,} bytes of outputs.")
    context: dict[str, object] = {
        "inputs": protocol.wire_dtype(unit.inputs),
        "outputs": outputs,
        "parameters": protocol.wire_dtype(unit.params.fields),
    }
    sources = a2l.c_files(model)
    if "posix" in ports:
        bus = describe_bus(model, settings)
        sources |= dbc.c_files(model, bus)
        context |= {"bus": bus, "envelopes": Envelopes(bus, unit)}
    for name in (*_CORE, *(name for port in ports for name in PORTS[port])):
        generated = "model" in name
        sources[name] = (
            render(f"rig/{name}.j2", model, **context) if generated else (runtime / name).read_text("utf-8")
        )
    return sources


def export(kind: str, model: Model, settings: Settings) -> dict[str, str]:
    sources = node_sources(model, settings, "posix", "cortex-m")
    placed = {f"node/{name}" if name.startswith("rig_") else name: text for name, text in sources.items()}
    return placed | {"node/CMakeLists.txt": render("rig/CMakeLists.txt.j2", model)}
