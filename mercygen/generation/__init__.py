"""`generate`: the C of a model, its companions and its exports."""

from collections.abc import Iterable
from pathlib import Path

from mercygen import __version__
from mercygen.codegen.render import core_files, render
from mercygen.errors import unknown
from mercygen.exports.example import example_source
from mercygen.files import as_bytes
from mercygen.generation.exports import EXPORTS
from mercygen.generation.folder import write_folder
from mercygen.generation.record import built_model, relative_settings, request_of, sources_of
from mercygen.project.manifest import FORMAT_VERSION, GeneratedCode, Manifest, sha256
from mercygen.project.models import load_models
from mercygen.project.self_test import self_test_source
from mercygen.project.settings import Settings


def generate(
    folder: Path | str, settings: Settings | None = None, exports: Iterable[str] = ()
) -> GeneratedCode:
    """Write the code into `folder`. The same settings give the same bytes, and an error changes nothing."""
    folder, settings = Path(folder), settings or Settings()
    kinds = sorted(set(exports))
    for kind in kinds:
        if kind not in EXPORTS:
            raise unknown("export", kind, EXPORTS)
    models = load_models(settings)
    model = models[0]

    texts: dict[str, str | bytes] = {}
    for each in models:
        texts |= core_files(each)
        texts[f"{each.prefix}_self_test.c"] = self_test_source(each)
    events = next((each for each in models[1:] if each.name == "events"), None)
    texts[f"{model.prefix}_example.c"] = example_source(model, events)
    texts["CMakeLists.txt"] = render("c/CMakeLists.txt.j2", model, models=models, exports=kinds)
    exported = {kind: EXPORTS[kind].write(kind, model, settings) for kind in kinds}
    for written in exported.values():
        texts |= written

    files = {name: as_bytes(text) for name, text in texts.items()}
    manifest = Manifest(
        version=FORMAT_VERSION,
        mercygen=__version__,
        model_hash=model.hash,
        settings=relative_settings(settings, models, kinds, folder),
        exports=kinds,
        files={name: sha256(content) for name, content in files.items()},
        export_files={kind: list(written) for kind, written in exported.items()},
        request=request_of(settings, folder),
        sources=sources_of(settings, models, kinds, folder),
        models=list(map(built_model, models)),
    )
    write_folder(folder, files, manifest)
    return GeneratedCode(folder, manifest, settings)
