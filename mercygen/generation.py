"""`generate`: the C of a model, its companions and its exports."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import msgspec

from mercygen import __version__
from mercygen.codegen.render import core_files, render
from mercygen.errors import unknown
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode, Manifest, relative_path, sha256, write_folder
from mercygen.project.models import load_events, load_model
from mercygen.project.self_test import self_test_source
from mercygen.project.settings import Settings

# Each kind's module has `export(kind, model, settings)`, which gives files by name.
EXPORTS = {"fmi2": "fmu", "fmi3": "fmu", "simulink": "simulink", "a2l": "a2l", "dbc": "dbc", "node": "node"}


def generate(
    folder: Path | str, settings: Settings | None = None, exports: Iterable[str] = ()
) -> GeneratedCode:
    """Write the code into `folder`. The same settings give the same bytes, and an error changes nothing."""
    folder, settings = Path(folder), settings or Settings()
    kinds = sorted(set(exports))
    for kind in kinds:
        if kind not in EXPORTS:
            raise unknown("export", kind, EXPORTS)
    model, events = load_model(settings), load_events(settings)

    texts: dict[str, str | bytes] = {}
    for each in (model, events):
        texts |= core_files(each)
        texts[f"{each.prefix}_self_test.c"] = self_test_source(each)
    texts[f"{model.prefix}_example.c"] = render("c/example.c.j2", model)
    texts["CMakeLists.txt"] = render("c/CMakeLists.txt.j2", model)
    for kind in kinds:
        texts |= import_module(f"mercygen.exports.{EXPORTS[kind]}").export(kind, model, settings)

    files = {name: text.encode() if isinstance(text, str) else text for name, text in texts.items()}
    manifest = Manifest(
        mercygen=__version__,
        model_hash=model.hash,
        settings=_effective(settings, model, events, folder),
        exports=kinds,
        files={name: sha256(content) for name, content in files.items()},
    )
    write_folder(folder, files, manifest)
    return GeneratedCode(folder, manifest, settings)


def _effective(settings: Settings, model: Model, events: Model, folder: Path) -> dict[str, object]:
    """Everything that decided the output, defaults included."""
    source = (
        {"model": relative_path(Path(settings.model), folder)}
        if settings.model
        else {"algorithm": settings.algorithm}
    )
    return {
        **source,
        "dtype": settings.dtype,
        "rate": settings.rate,
        "prefix": settings.prefix,
        "options": {name: option.value for name, option in model.program.options.items()},
        "parameters": model.plain_parameters,
        "events": events.plain_parameters,
        "can": msgspec.structs.asdict(settings.can),
    }
