"""The configuration: what `mercy.toml` holds, and how it is read."""

import copy
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from mercygen.errors import InputError
from mercygen.project.tables.base import Table, read_table
from mercygen.project.tables.bus import BusTable
from mercygen.project.tables.can import CanSettings
from mercygen.project.tables.logs import Format, LogOptions
from mercygen.project.tables.replay import Fault, ReplayOptions
from mercygen.project.tables.requirements import Requirement
from mercygen.project.tables.targets import Recipe

FORMAT_VERSION = 1
DEFAULT_FILE = Path("mercy.toml")
MAX_FILE_BYTES = 1 << 20

# The keys that can shape generated code. The others say how to read logs and run checks.
GENERATION_KEYS = (
    *("algorithm", "model", "dtype", "rate", "prefix"),
    *("parameters", "options", "events", "camera", "can", "bus"),
)
NAMED_BY_THE_MODEL = ("parameters", "options", "events", "camera")
_TABLES_WITH_A_DBC = ("logs", "bus")

Values = dict[str, Any]  # settings as TOML or JSON holds them


@dataclass(frozen=True)
class Origin:
    """Where settings came from, so that they can be read again. It makes no two settings unequal."""

    config: str | None = field(default=None, compare=False)
    by_default: bool = field(default=False, compare=False)  # a command looked for mercy.toml on its own
    configured: Values = field(default_factory=dict, compare=False)  # what that file said
    options: Values = field(default_factory=dict, compare=False)  # what was given over it
    parameter_file: str | None = field(default=None, compare=False)
    calibrated: tuple[str, ...] = field(default=(), compare=False)  # the options that came from that file


class Settings(Table, frozen=True, kw_only=True):
    """One configuration. The keys of its plain dicts are the models' to check."""

    version: int = FORMAT_VERSION
    algorithm: str = "mercy"
    model: str | None = None  # a user's model file, which takes the algorithm's place
    dtype: Literal["float32", "float64"] = "float32"
    rate: Annotated[float, msgspec.Meta(ge=1.0, le=2000.0)] = 25.0
    prefix: str = "mercy"
    parameters: dict[str, Any] = msgspec.field(default_factory=dict)
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    events: dict[str, Any] = msgspec.field(default_factory=dict)
    camera: dict[str, Any] = msgspec.field(default_factory=dict)
    logs: LogOptions = LogOptions()
    formats: dict[str, Format] = msgspec.field(default_factory=dict)
    targets: dict[str, Recipe] = msgspec.field(default_factory=dict)
    can: CanSettings = CanSettings()
    bus: BusTable | None = None
    replay: ReplayOptions = ReplayOptions()
    faults: list[Fault] = msgspec.field(default_factory=list)
    requirements: list[Requirement] = msgspec.field(default_factory=list)
    origin: Origin = Origin()

    @property
    def databases(self) -> list[Path]:
        return [Path(table.dbc) for table in (self.logs, self.bus) if table and table.dbc]

    @property
    def files(self) -> list[Path]:
        """The files that these settings came from or name."""
        names = (self.origin.config, self.origin.parameter_file, self.model)
        return [*(Path(name) for name in names if name), *self.databases]


def load_settings(config: Path | str | None = None, **overrides: object) -> Settings:
    """The defaults, then the file `config`, then the `overrides` that are not None. Tables are merged."""
    given = {key: value for key, value in overrides.items() if value is not None}
    if "algorithm" in given and "model" in given:
        raise InputError("Give an algorithm or a model file, not both.")
    options = _with_dotted_names(as_values(given), "Bad setting")
    if config is None:
        return settings_of(Origin(options=options))
    return settings_of(
        Origin(str(Path(config).absolute()), configured=read_config(Path(config)), options=options)
    )


def settings_of(origin: Origin) -> Settings:
    values = overlay(origin.configured, origin.options)
    return msgspec.structs.replace(read_table(values, Settings, "Bad setting"), origin=origin)


def with_origin(settings: Settings, **changes: Any) -> Settings:
    return msgspec.structs.replace(settings, origin=replace(settings.origin, **changes))


def overlay(under: Values, over: Values) -> Values:
    """`over` wins, key by key in every table. Its algorithm takes the place of a model file."""
    kept = {key: value for key, value in under.items() if key != "model" or "algorithm" not in over}
    return dict(_merged(kept, over))


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def read_config(path: Path) -> Values:
    """What the file says, checked, with its paths made to hold from the current folder."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over 1 MiB, so it is not a configuration.")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not TOML in UTF-8. Save it with that encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    version = values.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version!r}; this mercygen reads {FORMAT_VERSION}.")
    if "origin" in values:
        raise InputError(f"{path}: Object contains unknown field `origin`")
    read_table(values, Settings, str(path))
    return with_paths(_with_dotted_names(values, str(path)), lambda name: str(path.parent / name))


def with_paths(values: Values, convert: Callable[[str], str]) -> Values:
    """The values with each path among them converted."""
    values = copy.deepcopy(values)
    for table, key in ((values, "model"), *((values.get(name), "dbc") for name in _TABLES_WITH_A_DBC)):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = convert(table[key])
    return values


def as_values(given: Mapping[str, object]) -> Values:
    """Tables, paths and NumPy's values as the plain values that a file would hold."""

    def plain(value: Any) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return dict(msgspec.to_builtins(given, enc_hook=plain))


def dotted(table: Mapping[str, Any], where: str = "Bad setting") -> Values:
    """Nested tables as one, whose keys are names such as `classifier.window`."""
    flat: Values = {}
    for key, value in table.items():
        inner = dotted(value, where) if isinstance(value, Mapping) else {"": value}
        for rest, each in inner.items():
            name = f"{key}.{rest}" if rest else key
            if name in flat:
                raise InputError(f"{where}: {name} is set twice.")
            flat[name] = each
    return flat


def _with_dotted_names(values: Values, where: str) -> Values:
    return {
        key: dotted(value, where) if key in NAMED_BY_THE_MODEL and isinstance(value, dict) else value
        for key, value in values.items()
    }
