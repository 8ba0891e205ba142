"""Write a commented configuration from the model's own field descriptions."""

from pathlib import Path

import tomli_w

from mercygen.codegen.render import render
from mercygen.errors import InputError
from mercygen.files import write_atomically
from mercygen.project.manifest import relative_path
from mercygen.project.models import ALGORITHMS, load_events, load_model
from mercygen.project.settings import Settings
from mercygen.project.tables.base import set_keys

_TABLES = ("logs", "formats", "targets", "can", "replay")  # written as they are, if they are set


def config_text(settings: Settings, folder: Path = Path()) -> str:
    """TOML for a file in `folder`. What the settings leave at its default is commented out."""
    return render(
        "config.toml.j2",
        load_model(settings),
        settings=settings,
        model_path=settings.model and relative_path(Path(settings.model), folder),
        events=load_events(settings),
        algorithms=ALGORITHMS,
        toml=lambda value: tomli_w.dumps({"v": value}).removeprefix("v = ").strip(),
        tables=tomli_w.dumps(
            {name: table for name, table in set_keys(settings).items() if name in _TABLES and table}
        ),
        faults=["[[faults]]\n" + tomli_w.dumps(set_keys(fault)) for fault in settings.faults],
    )


def write_config(path: Path, settings: Settings, force: bool = False) -> None:
    """An existing file may hold someone's work, so it is replaced only by `force`."""
    text = config_text(settings, path.parent)
    if path.exists() and not force and path.read_bytes() != text.encode():
        raise InputError(f"{path} exists. Choose another name with -o, or replace it with --force.")
    write_atomically(path, text)
