"""What the manifest keeps of a run of `generate`."""

from collections.abc import Sequence
from pathlib import Path

from mercygen.generation.exports import tables_used
from mercygen.language.hashing import fingerprint
from mercygen.language.loader import MODELS
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.project.manifest import BuiltModel, Port, Request, relative_path, source_sha256
from mercygen.project.provenance import effective_settings
from mercygen.project.settings import GENERATION_KEYS, Settings, Values, as_values, settings_of, with_paths


def relative_settings(
    settings: Settings, models: Sequence[Model], kinds: Sequence[str], folder: Path
) -> Values:
    values = effective_settings(settings, models)
    if "bus" not in tables_used(kinds):
        values.pop("bus", None)
    return _relative(values, folder)


def request_of(settings: Settings, folder: Path) -> Request:
    origin = settings.origin
    loaded = settings_of(origin)
    now, then = ({key: getattr(each, key) for key in GENERATION_KEYS} for each in (settings, loaded))
    now, then = as_values(now), as_values(then)
    is_inside = folder.resolve().is_relative_to(Path.cwd())
    return Request(
        start=relative_path(Path.cwd(), folder) if is_inside else None,
        config=origin.config and relative_path(Path(origin.config), folder),
        by_default=origin.by_default,
        configured=_relative(origin.configured, folder),
        parameter_file=origin.parameter_file and relative_path(Path(origin.parameter_file), folder),
        calibrated=origin.calibrated,
        options=_relative(origin.options, folder),
        replaced=_relative({key: value for key, value in now.items() if value != then[key]}, folder),
    )


def sources_of(
    settings: Settings, models: Sequence[Model], kinds: Sequence[str], folder: Path
) -> dict[str, str]:
    paths = [path for model in models for path in (*model.program.sources, *model.program.reads)]
    paths = [path for path in paths if path.parent != MODELS]
    if settings.bus and "bus" in tables_used(kinds):
        paths.append(Path(settings.bus.dbc))
    return {relative_path(path, folder): source_sha256(path) for path in paths}


def built_model(model: Model) -> BuiltModel:
    unit = model.unit
    estimates = [field for field in unit.state.fields if field.estimate]
    described = (*unit.inputs, *unit.params.fields, *estimates, *unit.output.fields)
    return BuiltModel(
        name=model.name,
        prefix=model.prefix,
        hash=model.hash,
        inputs=list(map(_port, model.unit.inputs)),
        outputs=list(map(_port, model.unit.output.fields)),
        parts=fingerprint(model),
        units={field.name: field.unit for field in described if field.unit},
    )


def _port(field: Field) -> Port:
    bounds = (float(field.range[0]), float(field.range[1])) if field.range and not field.choices else None
    return Port(
        name=field.name, dtype=field.type.dtype.name, unit=field.unit, choices=field.choices, range=bounds
    )


def _relative(values: Values, folder: Path) -> Values:
    """Only the keys that shape code, with their paths relative to the folder."""
    kept = {key: value for key, value in values.items() if key in GENERATION_KEYS}
    return with_paths(kept, lambda name: relative_path(Path(name), folder))
