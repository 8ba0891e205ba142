"""The configuration: what `mercy.toml` holds, and how it is read."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from mercygen.errors import InputError

FORMAT_VERSION = 1
DEFAULT_FILE = Path("mercy.toml")
MAX_FILE_BYTES = 1 << 20

Shape = TypeVar("Shape")


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of every table of the configuration, so that a misspelt key is an error."""


class Settings(Table, frozen=True, kw_only=True):
    """One configuration. The part that uses a table checks it, with `read_table`."""

    version: int = FORMAT_VERSION
    algorithm: str = "mercy"
    model: str | None = None  # a user's model file, which takes the algorithm's place
    dtype: Literal["float32", "float64"] = "float32"
    rate: Annotated[float, msgspec.Meta(ge=1.0, le=2000.0)] = 25.0
    prefix: str = "mercy"
    parameters: dict[str, Any] = {}
    options: dict[str, Any] = {}
    events: dict[str, Any] = {}
    logs: dict[str, Any] = {}
    formats: dict[str, Any] = {}
    targets: dict[str, Any] = {}
    can: dict[str, Any] = {}
    replay: dict[str, Any] = {}
    faults: list[dict[str, Any]] = []


def read_table(values: object, shape: type[Shape], where: str) -> Shape:
    """Check TOML or JSON `values` against a type. `where` starts the error message."""
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {str(error).replace('`$.', '`')}") from None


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
    return read_table(values, Settings, "Bad setting")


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
    model = read_table(values, Settings, str(path)).model
    if model is not None:
        values["model"] = str(path.parent / model)
    return values
