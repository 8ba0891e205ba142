"""A folder of generated code: its manifest, and writing into it without destroying anyone's work."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from mercygen.errors import InputError
from mercygen.files import replacing
from mercygen.language.model import Model
from mercygen.project.models import load_events, load_model
from mercygen.project.settings import Settings
from mercygen.project.tables.base import Table, read_table

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"
MAX_FILE_BYTES = 16 << 20


class Manifest(Table, frozen=True, kw_only=True, omit_defaults=False):
    version: int = FORMAT_VERSION
    mercygen: str
    model_hash: str
    settings: dict[str, Any]  # every effective one; a model's path is relative to the folder
    exports: list[str]
    files: dict[str, str]  # SHA-256 by name


@dataclass(frozen=True)
class GeneratedCode:
    """A folder that `generate` wrote, as it stands now."""

    folder: Path
    manifest: Manifest
    settings: Settings

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings)

    @cached_property
    def events(self) -> Model:
        return load_events(self.settings)

    def sources(self, model: Model, *suffixes: str) -> dict[str, bytes]:
        """The model's header and C file, and those with these further suffixes, such as `_self_test.c`."""
        names = [model.prefix + suffix for suffix in (".h", ".c", *suffixes)]
        if missing := [name for name in names if not (self.folder / name).is_file()]:
            raise InputError(f"{self.folder / missing[0]} is missing. Run `mercygen generate` again.")
        return {name: (self.folder / name).read_bytes() for name in names}

    def paths(self) -> list[Path]:
        """Every file that belongs to this code, the model's source included."""
        return [
            *(self.folder / name for name in (FILE_NAME, *self.manifest.files)),
            *self.model.program.sources,
        ]

    def ignored(self, settings: Settings) -> list[str]:
        """What `settings` ask for that this code was not generated with."""
        built, default = self.manifest.settings, Settings()
        names = [
            key
            for key in ("algorithm", "dtype", "rate", "prefix")
            if getattr(settings, key) not in (getattr(default, key), built.get(key))
        ]
        for table in ("parameters", "options", "events"):
            names += [
                key
                for key, value in getattr(settings, table).items()
                if built.get(table, {}).get(key) != value
            ]
        return names

    def edited(self) -> list[str]:
        """The files that differ from what was generated."""
        return [name for name, known in self.manifest.files.items() if _differs(self.folder / name, known)]


def open_code(folder: Path | str, model: Path | None = None) -> GeneratedCode:
    """`model` says where a user's model file is, if it has moved since generation."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(
            f"{folder} has no {FILE_NAME}, so it is not generated code. Run: mercygen generate -o {folder}"
        )
    settings = read_table(manifest.settings, Settings, str(folder / FILE_NAME))
    if model is not None and settings.model is None:
        raise InputError(f"{folder} was generated from {settings.algorithm}, not from {model}. Drop --model.")
    if model is None and settings.model is not None:
        model = folder / settings.model
        if not model.is_file():
            raise InputError(
                f"The model of {folder} is no longer at {model.resolve()}. Name it with --model."
            )
    return GeneratedCode(
        folder, manifest, msgspec.structs.replace(settings, model=model and str(model.resolve()))
    )


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / FILE_NAME
    if not path.is_file():
        return None
    try:
        values = msgspec.json.decode(path.read_bytes()) if path.stat().st_size <= MAX_FILE_BYTES else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        values = None
    if not isinstance(values, dict) or "mercygen" not in values:
        raise InputError(f"{path} is damaged, or is not mercygen's. Restore it, or use another folder.")
    if values.get("version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {values.get('version')!r}; this mercygen reads {FORMAT_VERSION}."
        )
    manifest = read_table(values, Manifest, str(path))
    for name in manifest.files:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts or set(name) & set("\\:\0"):
            raise InputError(f"{path} lists {name!r}, which is not inside its folder.")
    return manifest


def relative_path(path: Path, folder: Path) -> str:
    target, start = path.resolve(), folder.resolve()
    return (Path(os.path.relpath(target, start)) if target.anchor == start.anchor else target).as_posix()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_folder(folder: Path, files: Mapping[str, bytes], manifest: Manifest) -> None:
    """Write all of the files or none. What an earlier run wrote is replaced or removed, unless edited."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the generated code.")
    earlier = known.files if (known := read_manifest(folder)) else {}
    changing = [
        name
        for name in files
        if not (folder / name).exists() or _differs(folder / name, manifest.files[name])
    ]
    for name in changing:
        path = folder / name
        if path.is_symlink() or (path.exists() and (name not in earlier or _differs(path, earlier[name]))):
            reason = "was edited after it was generated" if name in earlier else "was not written by mercygen"
            raise InputError(
                f"{path} {reason}, so nothing was changed. Move or delete it, or use another folder."
            )
    text = msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n"
    with ExitStack() as renames:  # last in, first out: the manifest follows the files
        renames.enter_context(replacing(folder / FILE_NAME)).write_bytes(text)
        for name in changing:
            renames.enter_context(replacing(folder / name)).write_bytes(files[name])
    for name in earlier.keys() - files.keys():
        path = folder / name
        # Where letter case is ignored, it can be one of the new files.
        if not _differs(path, earlier[name]) and not any(path.samefile(folder / new) for new in files):
            path.unlink()
            with suppress(OSError):  # unless it was the last in its folder
                path.parent.rmdir()


def _differs(path: Path, known: str) -> bool:
    """Line ends that version control has converted are no edit."""
    if not path.is_file():
        return True
    content = path.read_bytes()
    return known != sha256(content) and known != sha256(content.replace(b"\r\n", b"\n"))
