"""From settings to the models that they describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mercygen.errors import InputError, unknown
from mercygen.language.clashes import check_column_names
from mercygen.language.gaze import has_gaze, label_field
from mercygen.language.loader import MODELS
from mercygen.language.model import Model, load
from mercygen.language.names import check_prefix
from mercygen.project.settings import Settings
from mercygen.toolchain.translations import remembered_translation

ALGORITHMS = {
    name: MODELS / f"{name.replace('-', '_')}.py"
    for name in ("mercy", "mercy-events", "mercy-2016", "ivt", "idt")
}
HOST_ONLY = {
    "bmm": "its variational inference iterates until it converges, so a step has no bound on its time"
}


def is_host_only(settings: Settings) -> bool:
    return settings.model is None and settings.algorithm in HOST_ONLY


def load_model(settings: Settings) -> Model:
    """The model that the settings describe."""
    check_prefix(settings.prefix)
    if settings.model is not None:
        name, path = Path(settings.model).stem, Path(settings.model)
    elif is_host_only(settings):
        raise InputError(
            f"{settings.algorithm} runs on the host only: {HOST_ONLY[settings.algorithm]}. "
            "Use it with `classify` or `score`, and generate mercy instead."
        )
    elif settings.algorithm in ALGORITHMS:
        name, path = settings.algorithm, ALGORITHMS[settings.algorithm]
    else:
        raise unknown("algorithm", settings.algorithm, [*ALGORITHMS, *HOST_ONLY])
    model = _load(name, settings.prefix, path, settings, settings.options)
    check_column_names(model.program, model.unit)
    if settings.model is None and name == "mercy-events":  # [events] means the same wherever the detector is
        model = model.with_parameters({"events": settings.events})
    return model.with_parameters(settings.parameters)


def load_events(settings: Settings) -> Model:
    """The event detector that goes with any classifier."""
    return _load("events", f"{settings.prefix}_events", MODELS / "events.py", settings, {}).with_parameters(
        settings.events
    )


def load_camera(settings: Settings) -> Model:
    """The stage that makes steps from a camera's time-stamped samples."""
    model = _load("camera", f"{settings.prefix}_camera", MODELS / "camera.py", settings, {})
    return model.with_parameters(settings.camera)


def _load(name: str, prefix: str, path: Path, settings: Settings, options: Mapping[str, Any]) -> Model:
    return load(name, prefix, path, settings.dtype, settings.rate, options, remembered_translation)


def load_companions(settings: Settings) -> list[Model]:
    """The further models of a generated folder. Each is named like its table of the configuration."""
    unit = load_model(settings).unit
    if not has_gaze(unit):
        return []
    return [*([load_events(settings)] if label_field(unit) else []), load_camera(settings)]


def load_models(settings: Settings) -> list[Model]:
    """The model, and then its companions."""
    models = [load_model(settings), *load_companions(settings)]
    for name, table in (("events", settings.events), ("camera", settings.camera)):
        if table and not has_gaze(models[0].unit):
            raise InputError(
                f"[{name}] would have no effect, because {models[0].name} takes no gaze. Remove it."
            )
    return models
