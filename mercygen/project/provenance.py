"""How a result was made. Every JSON, HTML, Parquet and MDF4 file that we write carries it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from mercygen import __version__
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode
from mercygen.project.models import is_host_only, load_models
from mercygen.project.settings import GENERATION_KEYS, Settings, Values, as_values
from mercygen.reads import file_sha256


@dataclass(frozen=True)
class Provenance:
    mercygen: str
    model: str
    model_hash: str | None  # None for an algorithm that is not a model
    settings: Values  # every effective one, defaults included
    logs: dict[str, str | None]  # SHA-256 by path; None for a pipe
    databases: dict[str, str | None]
    date: str | None = None  # in UTC. A result that should repeat byte for byte has none.

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "date" or value}

    def as_metadata(self) -> dict[str, str]:
        """For formats whose metadata is text by key."""
        return {"mercygen": msgspec.json.encode(self.as_dict()).decode()}


def provenance(
    settings: Settings,
    logs: Iterable[Path | str] = (),
    code: GeneratedCode | None = None,
    dated: bool = False,
) -> Provenance:
    """With `code`, the model and its settings are those that the folder was generated with."""
    values = {key: value for key, value in _spelt_out(settings).items() if key != "origin"}
    model_hash: str | None = None
    if code is not None:
        built = code.manifest.settings
        name, model_hash = code.name, code.manifest.model_hash
        values = {key: value for key, value in values.items() if key not in ("algorithm", "model")} | built
        settings = code.for_logs(settings)
    elif is_host_only(settings):
        name = settings.algorithm
    else:
        models = load_models(settings)
        name, model_hash = models[0].name, models[0].hash
        values.pop("algorithm" if settings.model else "model")
        values |= effective_settings(settings, models)
    if values.get("camera"):  # logs are resampled with these, and with no rate, at the rate of each
        values["camera"] = values["camera"] | {"rate": None} | settings.camera
    return Provenance(
        __version__,
        name,
        model_hash,
        values,
        {str(path): file_sha256(Path(path)) for path in logs},
        {str(path): file_sha256(path) for path in settings.databases},
        datetime.now(UTC).isoformat(timespec="seconds") if dated else None,
    )


def effective_settings(settings: Settings, models: Sequence[Model]) -> Values:
    """All that shapes the code of a model and its companions, with the defaults filled in."""
    model, *companions = models
    unused = ("algorithm" if settings.model else "model", "events", "camera")
    spelt_out = _spelt_out(settings)
    values = {
        key: spelt_out[key] for key in GENERATION_KEYS if key not in unused and spelt_out[key] is not None
    }
    values["options"] = {name: option.value for name, option in model.program.options.items()}
    values["parameters"] = model.plain_parameters
    for each in companions:
        values[each.name] = each.plain_parameters
    return as_values(values)


def _spelt_out(value: Any) -> Any:
    """Tables as plain values, with the keys that are at their defaults."""
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return {key: _spelt_out(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelt_out, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
