"""Write a commented configuration from the model's own field descriptions."""

import json
import textwrap
from pathlib import Path

import tomli_w

from mercygen.codegen.render import render
from mercygen.errors import InputError
from mercygen.files import write_atomically
from mercygen.project.manifest import relative_path
from mercygen.project.models import ALGORITHMS, load_models
from mercygen.project.settings import NAMED_BY_THE_MODEL, Settings, dotted, with_paths
from mercygen.project.tables.base import set_keys

_WIDTH = 100
# The template has these. Any other key is written as it is, if it is set.
_DESCRIBED = ("version", "algorithm", "model", "dtype", "rate", "prefix", "origin", *NAMED_BY_THE_MODEL)


def config_text(settings: Settings, folder: Path = Path()) -> str:
    """TOML for a file in `folder`. What the settings leave at its default is commented out."""
    model, *companions = load_models(settings)
    values = with_paths(set_keys(settings), lambda name: relative_path(Path(name), folder))
    others = {key: value for key, value in values.items() if key not in _DESCRIBED and value}
    return render(
        "config.toml.j2",
        model,
        settings=settings,
        model_path=values.get("model"),
        companions=companions,
        given={name: dotted(values.get(name, {})) for name in NAMED_BY_THE_MODEL},
        algorithms=ALGORITHMS,
        toml=_toml,
        remark=_remark,
        assignment=_assignment,
        tables="".join(_table(key, value) for key, value in others.items()),
    )


def write_config(path: Path | str, settings: Settings, force: bool = False) -> None:
    """An existing file may hold someone's work, so it is replaced only by `force`."""
    path = Path(path)
    text = config_text(settings, path.parent)
    if path.exists() and not force and path.read_bytes() != text.encode():
        raise InputError(f"{path} exists. Choose another name with -o, or replace it with --force.")
    write_atomically(path, text)


def _toml(value: object) -> str:
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()


def _remark(text: str) -> str:
    """A comment. TOML allows any character in one but those of control."""
    words = "".join(each if each.isprintable() else " " for each in text).split()
    return textwrap.fill(
        " ".join(words), _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def _assignment(name: str, value: object, is_set: bool) -> str:
    """A long array goes over several lines. Numbers and booleans are spelt in TOML as in JSON."""
    lines = textwrap.wrap(
        f"{name} = {json.dumps(value)}",
        _WIDTH,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(line if is_set else f"# {line}" for line in lines)


def _table(key: str, value: object) -> str:
    """An array of tables is always written with headers. Inline, it would fall into the table before it."""
    if not isinstance(value, list):
        return tomli_w.dumps({key: value})
    return "".join(tomli_w.dumps({key: each}).replace(f"[{key}]", f"[[{key}]]", 1) for each in value)
