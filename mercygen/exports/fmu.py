"""`--export fmi2` and `fmi3`: a Co-Simulation FMU with its sources and binaries."""

import io
import re
import uuid
import zipfile
from collections.abc import Mapping

from mercygen import __version__
from mercygen.codegen.c_text import literal
from mercygen.codegen.render import core_files, render
from mercygen.exports.fmi_binaries import binaries, header_folder
from mercygen.exports.fmi_variables import TYPES, described, input_starts, resting, variables
from mercygen.exports.text import one_line
from mercygen.language.model import Model
from mercygen.project.self_test import self_test_source
from mercygen.project.settings import Settings

MOST_SAVED_STATES, FEWEST_SAVED_STATES, SAVED_BYTES = 64, 4, 16 << 20


def export(kind: str, model: Model, settings: Settings) -> dict[str, str | bytes]:
    identifier = f"{model.prefix}_{kind}"
    context = {
        "fmi": kind,
        "identifier": identifier,
        "token": f"{{{uuid.uuid5(uuid.NAMESPACE_OID, f'{__version__} {identifier} {model.hash}')}}}",
    }
    table = variables(kind, model)
    wrapper = render(
        f"fmu/{kind}.c.j2",
        model,
        **context,
        variables=table,
        types=TYPES[kind],
        resting=[literal(resting(field), model.prefix) for field in model.unit.inputs],
        input_starts=input_starts(model.unit),
        saved_states=_saved_states(model),
    )
    wrapper += render("fmu/refusals.c.j2", fmi=kind, functions=_functions_left(kind, wrapper))
    sources = core_files(model)
    sources |= {f"{model.prefix}_self_test.c": self_test_source(model), f"{identifier}.c": wrapper}
    if kind == "fmi3":
        sources["buildDescription.xml"] = render("fmu/buildDescription.xml.j2", model, **context)
    files: dict[str, str | bytes] = {
        "modelDescription.xml": render(
            "fmu/modelDescription.xml.j2",
            model,
            **context,
            variables=described(kind, table),
            one_line=one_line,
        ),
        **{f"sources/{name}": text for name, text in sources.items()},
        **binaries(kind, identifier, sources),
    }
    return {f"{identifier}.fmu": _archive(files)}


def _saved_states(model: Model) -> int:
    """How many FMU states an instance has room for: fewer of a large model."""
    size = model.unit.state.dtype.itemsize + model.unit.params.dtype.itemsize
    return min(max(SAVED_BYTES // size, FEWEST_SAVED_STATES), MOST_SAVED_STATES)


def _functions_left(kind: str, wrapper: str) -> dict[str, list[str]]:
    """The arguments of each function of the standard that the wrapper does not define."""
    header = (header_folder() / f"{kind}FunctionTypes.h").read_text("utf-8")
    return {
        name: [" ".join(argument.split()) for argument in arguments.split(",")]
        for name, arguments in re.findall(r"typedef\s+fmi\dStatus\s+(\w+)TYPE\s*\((.*?)\)", header, re.S)
        if f" {name}(" not in wrapper
    }


def _archive(files: Mapping[str, str | bytes]) -> bytes:
    """With nothing of the time or the system that made it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # a plain Unix file
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
