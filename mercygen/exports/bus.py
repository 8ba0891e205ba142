"""`--export bus`: the C that takes and gives the frames of the user's DBC."""

from mercygen.codegen.render import render
from mercygen.exports.bus_text import BusText
from mercygen.language.model import Model
from mercygen.project.settings import Settings
from mercygen.wire.bus import BusLayout, describe_layout

# A burst of 24 camera frames, or a second of lost steps at the usual rate, fits between two ticks.
QUEUE_WITH_CAMERA = 32


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    return {**c_files(describe_layout(model, settings))}


def rate_notice(model: Model, settings: Settings) -> str | None:
    """Nothing in a DBC without cycle times says that the camera has the model's rate."""
    camera = describe_layout(model, settings).camera
    if camera and camera.is_rate_assumed(settings):
        return (
            f"The C expects the camera at {camera.rate:g} Hz. If it has another rate, set rate in [camera]."
        )
    return None


def c_files(layout: BusLayout) -> dict[str, str]:
    model, messages = layout.model, [*layout.taken, *layout.given]
    context = {
        "layout": layout,
        "camera": layout.camera,
        "text": BusText(model.prefix),
        "queue": QUEUE_WITH_CAMERA if layout.camera else 2,
        "longest": max(message.length for message in messages),
        "crcs": list(dict.fromkeys(each.protection.algorithm for each in messages if each.protection.crc)),
    }
    # The functions first, since they show which helpers the file needs.
    functions = render("bus/functions.c.j2", model, **context)
    return {
        f"{model.prefix}_bus.h": render("bus/bus.h.j2", model, **context),
        f"{model.prefix}_bus.c": render("bus/bus.c.j2", model, functions=functions, **context),
    }
