"""The configuration: what `mercy.toml` holds, and how it is read."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from mercygen.errors import InputError
from mercygen.project.tables.base import Table, read_table
from mercygen.project.tables.can import CanSettings
from mercygen.project.tables.logs import Format, LogOptions
from mercygen.project.tables.replay import Fault, ReplayOptions
from mercygen.project.tables.targets import Recipe

FORMAT_VERSION = 1
DEFAULT_FILE = Path("mercy.toml")
MAX_FILE_BYTES = 1 << 20


class Settings(Table, frozen=True, kw_only=True):
    """One configuration. The keys of `parameters`, `options` and `events` are the model's to check."""

    version: int = FORMAT_VERSION
    algorithm: str = "mercy"
    model: str | None = None  # a user's model file, which takes the algorithm's place
    dtype: Literal["float32", "float64"] = "float32"
    rate: Annotated[float, msgspec.Meta(ge=1.0, le=2000.0)] = 25.0
    prefix: str = "mercy"
    parameters: dict[str, Any] = msgspec.field(default_factory=dict)
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    events: dict[str, Any] = msgspec.field(default_factory=dict)
    logs: LogOptions = LogOptions()
    formats: dict[str, Format] = msgspec.field(default_factory=dict)
    targets: dict[str, Recipe] = msgspec.field(default_factory=dict)
    can: CanSettings = CanSettings()
    replay: ReplayOptions = ReplayOptions()
    faults: list[Fault] = msgspec.field(default_factory=list)


def load_settings(config: Path | str | None = None, **overrides: object) -> Settings:
    """The defaults, then the file `config`, then the `overrides` that are not None."""
    values = _read_file(Path(config)) if config is not None else {}
    given = {key: value for key, value in overrides.items() if value is not None}
    if "algorithm" in given and "model" in given:
        raise InputError("Give an algorithm or a model file, not both.")
    if "algorithm" in given:
        values.pop("model", None)
    if "model" in given:
        given["model"] = str(given["model"])
    for key, value in given.items():
        earlier = values.get(key)
        values[key] = earlier | value if isinstance(earlier, dict) and isinstance(value, dict) else value
    return _checked(values, "Bad setting")


def _checked(values: dict[str, Any], where: str) -> Settings:
    # msgspec does not say under which key of a mapping an error lies.
    for group, shape in (("formats", Format), ("targets", Recipe)):
        if isinstance(tables := values.get(group), dict):
            for name, table in tables.items():
                read_table(table, shape, f"{where}: [{group}.{name}]")
    return read_table(values, Settings, where)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over 1 MiB, so it is not a configuration.")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    version = values.get("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version!r}; this mercygen reads {FORMAT_VERSION}.")
    model = _checked(values, str(path)).model
    if model is not None:
        values["model"] = str(path.parent / model)
    return values
