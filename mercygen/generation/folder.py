"""Writing a folder of generated code without destroying anyone's work."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from mercygen.errors import InputError
from mercygen.files import replacing
from mercygen.project.manifest import FILE_NAME, Manifest, differs, read_manifest


def write_folder(folder: Path, files: Mapping[str, bytes], manifest: Manifest) -> None:
    """Write all of the files or none. What an earlier run wrote is replaced or removed, unless edited."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the generated code.")
    earlier = known.files if (known := read_manifest(folder)) else {}
    changing = [name for name in files if differs(folder / name, manifest.files[name])]
    for name in changing:
        path = folder / name
        if path.is_symlink() or (path.exists() and (name not in earlier or differs(path, earlier[name]))):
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
        if not differs(path, earlier[name]) and not any(path.samefile(folder / new) for new in files):
            path.unlink()
            with suppress(OSError):  # unless it was the last in its folder
                path.parent.rmdir()
