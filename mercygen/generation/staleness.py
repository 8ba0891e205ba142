"""Whether a folder is stale: whether generating again, with the same options, would give another model."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mercygen.errors import InputError, StaleError
from mercygen.generation.calibrated import with_parameter_file
from mercygen.generation.exports import tables_used
from mercygen.generation.record import built_model, relative_settings
from mercygen.project.manifest import BuiltModel, GeneratedCode, Request, differs, located
from mercygen.project.models import load_models
from mercygen.project.settings import (
    DEFAULT_FILE,
    GENERATION_KEYS,
    Origin,
    Settings,
    Values,
    dotted,
    overlay,
    read_config,
    settings_of,
    with_paths,
)

MAX_CHANGES_SHOWN = 12
_MAX_VALUE_LENGTH = 60
_DIGESTED = ("function ", "table ")  # parts of a model whose value says nothing to a reader


@dataclass
class Staleness:
    changes: list[str] = field(default_factory=list)  # none, if the folder is current
    not_checked: dict[str, str] = field(default_factory=dict)  # what could not be read again, and why


def require_current(code: GeneratedCode, settings: Settings | None = None) -> dict[str, str]:
    """Raise StaleError, which names what changed. Otherwise give what could not be checked, and why."""
    found = staleness(code, settings)
    if found.changes:
        shown, more = found.changes[:MAX_CHANGES_SHOWN], len(found.changes) - MAX_CHANGES_SHOWN
        lines = [*shown, f"and {more} more"] if more > 0 else shown
        raise StaleError(f"{code.folder} is stale: {'; '.join(lines)}. Generate it again.")
    return found.not_checked


def staleness(code: GeneratedCode, settings: Settings | None = None) -> Staleness:
    """`settings` are those of the check. Only their configuration file counts here, not their options."""
    request = code.manifest.request
    if request is None:
        return Staleness([f"mercygen {code.manifest.mercygen} wrote it, and did not record from what"])
    found = Staleness()
    try:
        again = _settings_again(code, request, (settings or Settings()).origin, found)
        changes = _changes(code, again)
        found.changes = [*found.changes, *changes] if changes else []
    except InputError as error:
        found.changes = [*_edited_sources(code), f"generating would now stop at: {str(error).rstrip('.')}"]
    return found


def _settings_again(code: GeneratedCode, request: Request, check: Origin, found: Staleness) -> Settings:
    def here(values: Values) -> Values:
        return with_paths(values, lambda name: str(located(name, code.folder)))

    configured = _configured_again(code, request, check, found)
    configured = here(request.configured) if configured is None else configured
    if check.config and not check.by_default:
        # A configuration that is named for the check must not ask for another model either.
        configured = overlay(configured, check.configured)
    configured = {key: value for key, value in configured.items() if key in GENERATION_KEYS}

    options, replaced = here(request.options), here(request.replaced)
    configured, options = (
        {key: each[key] for key in each.keys() - replaced} for each in (configured, options)
    )
    options |= replaced
    model = overlay(configured, options).get("model")
    if model and code.settings.model and not Path(model).is_file():
        options["model"] = code.settings.model  # it has moved, and --model says where to

    calibration = request.parameter_file and located(request.parameter_file, code.folder)
    if calibration and (calibration.is_file() or _was_deleted(calibration, "Parameter file", code, found)):
        assigned = options.get("parameters", {}).items()
        options["parameters"] = {name: value for name, value in assigned if name not in request.calibrated}
    again = settings_of(Origin(configured=configured, options=options))
    return with_parameter_file(again, calibration) if calibration and calibration.is_file() else again


def _configured_again(
    code: GeneratedCode, request: Request, check: Origin, found: Staleness
) -> Values | None:
    """What the folder's configuration says now. A folder that has moved finds it by its name."""
    if request.config is None:
        looked_for = (located(request.start, code.folder) if request.start else Path()) / DEFAULT_FILE
        return read_config(looked_for) if request.by_default and looked_for.is_file() else {}
    recorded = located(request.config, code.folder)
    for path in (recorded, *map(Path, filter(None, [check.config])), DEFAULT_FILE):
        if path.name == recorded.name and path.is_file():
            return read_config(path)
    return {} if not request.configured or _was_deleted(recorded, "Configuration", code, found) else None


def _was_deleted(path: Path, what: str, code: GeneratedCode, found: Staleness) -> bool:
    """For a file that is not there. Either it is gone, or the folder has moved away from it. Notes which."""
    request = code.manifest.request or Request()
    is_where_it_began = request.start is not None and located(request.start, code.folder) == Path.cwd()
    if is_where_it_began or any(located(name, code.folder).is_file() for name in code.manifest.sources):
        found.changes.append(f"{path} is gone")
        return True
    found.not_checked[what] = (
        f"{code.folder} was generated from {path}, which is not there, so a change to it would go unseen."
    )
    return False


def _changes(code: GeneratedCode, settings: Settings) -> list[str]:
    manifest, models = code.manifest, load_models(settings)
    before, after = manifest.models, list(map(built_model, models))
    was, now = manifest.settings, relative_settings(settings, models, manifest.exports, code.folder)

    changes = []
    if [(each.prefix, each.hash) for each in before] != [(each.prefix, each.hash) for each in after]:
        shaping = [key for key in GENERATION_KEYS if key not in ("can", "bus")]
        if was["rate"] != now["rate"]:
            shaping.remove("camera")  # its defaults follow the rate
        changes = list(
            changed_settings(*({key: each[key] for key in shaping if key in each} for each in (was, now)))
        )
        changes += _edited_sources(code)
        # Another rate or precision changes most parts, and says it better.
        if all(was.get(key) == now.get(key) for key in ("algorithm", "rate", "dtype", "options")):
            changes += _changed_parts(before, after)
        changes = changes or [f"this mercygen gives {code.name} another hash than {manifest.mercygen} did"]
    elif [model.hash for model in code.models] != [each.hash for each in before]:
        # Either --model names another model, or the manifest was edited.
        changes = [f"{code.name}, with the manifest's settings, is not the model that was generated"]
        changes += _changed_parts(before, list(map(built_model, code.models)))
    else:  # logs, the bus and calibration tools go by them
        changes = [f"the unit of {each}" for each in changed_settings(before[0].units, after[0].units)]

    for table in sorted(tables_used(manifest.exports)):
        tables = ({table: each.get(table, {}) | {"dbc": None}} for each in (was, now))
        changes += changed_settings(*tables)
    if settings.bus and "bus" in tables_used(manifest.exports):
        database = Path(settings.bus.dbc)
        if not database.is_file():
            changes.append(f"{database} is missing")
        elif differs(database, manifest.sources.get(was["bus"]["dbc"], "")):
            changes.append(f"{database.name} has changed")
    return list(dict.fromkeys(changes))


def differing_settings(
    old: Mapping[str, object], new: Mapping[str, object]
) -> dict[str, tuple[object, object]]:
    """Both values by dotted name. None stands for a setting that only the other has."""
    was, now = dotted(old), dotted(new)
    return {name: (was.get(name), now.get(name)) for name in was | now if was.get(name) != now.get(name)}


def changed_settings(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name, (was, now) in differing_settings(old, new).items():
        yield f"{name} was {shown_value(was)} and is now {shown_value(now)}"


def shown_value(value: object) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."


def _edited_sources(code: GeneratedCode) -> Iterator[str]:
    for name, known in code.manifest.sources.items():
        path = located(name, code.folder)
        if path.is_file() and differs(path, known):
            yield f"{path.name} has changed"


def _changed_parts(before: list[BuiltModel], after: list[BuiltModel]) -> Iterator[str]:
    old, new = before[0].parts, after[0].parts
    for part in old | new:
        was, now = old.get(part), new.get(part)
        if was == now:
            continue
        if was is None or now is None:
            yield f"{part} is {'new' if was is None else 'gone'}"
        elif part.startswith(_DIGESTED) or len(was + now) > 2 * _MAX_VALUE_LENGTH:
            yield f"{part} differs"
        else:
            yield f"{part} was {was} and is now {now}"
    companions = {each.name: each.parts for each in before[1:]}
    for each in after[1:]:
        if companions.get(each.name, each.parts) != each.parts:
            yield f"this mercygen has another {each.prefix}.c"
