"""A folder of generated code, and the manifest that says what it holds and how it was made."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from mercygen.errors import InputError
from mercygen.language.model import Model
from mercygen.language.scalars import SCALARS
from mercygen.project.models import load_companions, load_model
from mercygen.project.settings import Settings, Values, overlay, with_paths
from mercygen.project.tables.base import Table, read_table

FORMAT_VERSION = 2
FILE_NAME = "manifest.json"
MAX_FILE_BYTES = 16 << 20


class Port(Table, frozen=True, kw_only=True):
    """An input or output of a step."""

    name: str
    dtype: str
    unit: str = ""
    choices: tuple[str, ...] = ()
    range: tuple[float, float] | None = None


class BuiltModel(Table, frozen=True, kw_only=True):
    """Enough of a model to call its C without its source, and to tell what has changed in that source."""

    name: str
    prefix: str
    hash: str
    inputs: list[Port]
    outputs: list[Port]
    parts: dict[str, str]  # each function, constant and field, as text or as a digest
    units: dict[str, str] = msgspec.field(default_factory=dict)  # by field; the hash leaves them out


class Request(Table, frozen=True, kw_only=True):
    """What `generate` was asked for, so that it can be asked again."""

    start: str | None = None  # the folder in which it ran, if the code is somewhere inside that
    config: str | None = None
    by_default: bool = False  # no configuration was named, so mercy.toml is read if there is one
    configured: Values = msgspec.field(default_factory=dict)  # what the configuration said
    parameter_file: str | None = None
    calibrated: tuple[str, ...] = ()  # the options that came from that file
    options: Values = msgspec.field(default_factory=dict)
    replaced: Values = msgspec.field(default_factory=dict)  # what a program set in its `Settings` itself

    @property
    def stated(self) -> Values:
        """All that was set, and so no default."""
        return overlay(self.configured, self.options) | self.replaced


class Manifest(Table, frozen=True, kw_only=True):
    """Every path in it is relative to the folder."""

    version: int
    mercygen: str
    model_hash: str
    settings: Values  # every effective one
    exports: list[str]
    files: dict[str, str]  # SHA-256 by name
    export_files: dict[str, list[str]]
    request: Request | None  # None where version 1 did not record it
    sources: dict[str, str]  # SHA-256 of each user's file that the model or an export read
    models: list[BuiltModel]


@dataclass(frozen=True)
class GeneratedCode:
    """A folder that `generate` wrote, as it stands now."""

    folder: Path
    manifest: Manifest
    settings: Settings

    @property
    def name(self) -> str:
        """The model's, without loading it."""
        return Path(self.settings.model).stem if self.settings.model else self.settings.algorithm

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings)

    @cached_property
    def models(self) -> list[Model]:
        """The model, and then its companions."""
        return [self.model, *load_companions(self.settings)]

    def companion(self, name: str) -> Model | None:
        return next((model for model in self.models[1:] if model.name == name), None)

    @property
    def events(self) -> Model | None:
        return self.companion("events")

    def sources(self, model: Model | BuiltModel, *suffixes: str) -> dict[str, bytes]:
        """The model's header and C file, and those with these further suffixes, such as `_self_test.c`."""
        names = [model.prefix + suffix for suffix in (".h", ".c", *suffixes)]
        if missing := [name for name in names if not (self.folder / name).is_file()]:
            raise InputError(f"{self.folder / missing[0]} is missing. Run `mercygen generate` again.")
        return {name: (self.folder / name).read_bytes() for name in names}

    def for_logs(self, settings: Settings) -> Settings:
        """With what brings a log to this folder's steps, whichever configuration a check has read."""
        camera = (self.manifest.request or Request()).stated.get("camera", {})
        return msgspec.structs.replace(
            settings, rate=self.settings.rate, dtype=self.settings.dtype, camera=camera
        )

    @property
    def include_flag(self) -> str:
        """For a header that the user has put beside the generated ones."""
        return f"-I{self.folder.resolve()}"

    def paths(self) -> list[Path]:
        """Every file that belongs to this code, and every user's file that it was made from."""
        manifest, request = self.manifest, self.manifest.request or Request()
        names = (FILE_NAME, *manifest.files, *manifest.sources, request.config, request.parameter_file)
        return [*(located(name, self.folder) for name in names if name), *self.settings.files]

    def edited(self) -> list[str]:
        """The files that differ from what was generated, the missing ones included."""
        return [name for name, known in self.manifest.files.items() if differs(self.folder / name, known)]

    def missing(self) -> list[str]:
        return [name for name in self.manifest.files if not (self.folder / name).is_file()]


def open_code(folder: Path | str, model: Path | None = None) -> GeneratedCode:
    """`model` says where a user's model file is, if it has moved since generation."""
    code = open_folder(folder)
    folder, settings = code.folder, code.settings
    if model is not None:
        if settings.model is None:
            raise InputError(
                f"{folder} was generated from {settings.algorithm}, not from {model}. Drop --model."
            )
        return GeneratedCode(
            folder, code.manifest, msgspec.structs.replace(settings, model=str(model.resolve()))
        )
    if settings.model is not None and not Path(settings.model).is_file():
        raise InputError(f"The model of {folder} is no longer at {settings.model}. Name it with --model.")
    return code


def open_folder(folder: Path | str) -> GeneratedCode:
    """For the C alone: the model's source need not be there."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(f"{folder} has no {FILE_NAME}, so it is not generated code. {_way_to_code(folder)}")
    values = with_paths(manifest.settings, lambda name: str(located(name, folder)))
    return GeneratedCode(folder, manifest, read_table(values, Settings, str(folder / FILE_NAME)))


def _way_to_code(folder: Path) -> str:
    if folder.is_file():
        return "Name the folder that generate wrote."
    if inside := min(folder.glob(f"*/{FILE_NAME}"), default=None):
        return f"Did you mean {inside.parent}?"
    return f"Run: mercygen generate -o {folder}"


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
    if values.get("version") == 1:
        values = _from_version_1(values)
    if values.get("version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {values.get('version')!r}; this mercygen reads {FORMAT_VERSION}."
        )
    manifest = read_table(values, Manifest, str(path))
    types = {port.dtype for each in manifest.models for port in (*each.inputs, *each.outputs)}
    if (manifest.request and not manifest.models) or types - {each.dtype.name for each in SCALARS.values()}:
        raise InputError(f"{path} is damaged in its list of models. Restore it, or use another folder.")
    for name in manifest.files:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts or set(name) & set("\\:\0"):
            raise InputError(f"{path} lists {name!r}, which is not inside its folder.")
    return manifest


def _from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    return values | {"version": 2, "export_files": {}, "request": None, "sources": {}, "models": []}


def relative_path(path: Path, folder: Path) -> str:
    """A link keeps its own name, so that pointing it elsewhere is seen as a change."""
    target, start = path.parent.resolve() / path.name, folder.resolve()
    return (Path(os.path.relpath(target, start)) if target.anchor == start.anchor else target).as_posix()


def located(name: str, folder: Path) -> Path:
    """The inverse of `relative_path`."""
    return Path(os.path.normpath(folder.resolve() / name))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def source_sha256(path: Path) -> str:
    """The same whichever line ends version control gave the file."""
    return sha256(path.read_bytes().replace(b"\r\n", b"\n"))


def differs(path: Path, known: str) -> bool:
    """Line ends that version control has converted are no edit."""
    return not path.is_file() or (known != sha256(path.read_bytes()) and known != source_sha256(path))
