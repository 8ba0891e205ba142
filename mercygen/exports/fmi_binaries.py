"""Cross-compile an FMU's sources, to the same bytes on every run."""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from mercygen.errors import ToolError
from mercygen.files import write_scratch_files
from mercygen.toolchain.cache import cached
from mercygen.toolchain.compiler import Compiler, zig

FOLDERS = {
    "fmi2": {".so": "linux64", ".dll": "win64"},
    "fmi3": {".so": "x86_64-linux", ".dll": "x86_64-windows"},
}
_FLAGS = "-shared -fPIC -O2 -s -mcpu=baseline -fvisibility=hidden -ffp-contract=off -fno-math-errno"
_TARGETS = {
    ".so": "-target x86_64-linux-gnu.2.2.5",  # the first glibc for x86-64
    ".dll": "-target x86_64-windows-gnu -Wl,--entry,DllMain entry.c",
}
_WINDOWS_ENTRY = "int DllMain(void *module, unsigned long reason, void *reserved) { return 1; }\n"
# From msvcrt.dll, which every Windows has.
_WINDOWS_IMPORTS = ("calloc", "free", "strcat", "strcmp", "strcpy", "strlen", "strncat")
_MISSING = 'An FMU needs FMPy and ziglang. In the mercygen checkout, run: pip install ".[targets,vehicle]"'


def header_folder() -> Path:
    """The standard's headers, as FMPy ships them. An importer brings its own, so the FMU has none."""
    package = find_spec("fmpy")
    if package is None or package.origin is None:
        raise ToolError(_MISSING)
    return Path(package.origin).with_name("c-code")


def binaries(kind: str, identifier: str, sources: Mapping[str, str]) -> dict[str, bytes]:
    """By path in the archive."""
    compiler = zig()
    if compiler is None:
        raise ToolError(_MISSING)
    headers = {path.name: path.read_text("utf-8") for path in sorted(header_folder().glob(f"{kind}*.h"))}
    files = {**sources, **headers, "entry.c": _WINDOWS_ENTRY}
    built = {}
    for suffix, folder in FOLDERS[kind].items():
        flags = (
            f"{identifier}.c {_FLAGS} {_TARGETS[suffix]} -D{kind.upper()}_OVERRIDE_FUNCTION_PREFIX".split()
        )
        build = partial(_build, compiler, files, flags, identifier + suffix)
        library = cached((compiler.identity, files, flags), suffix, build)
        built[f"binaries/{folder}/{identifier}{suffix}"] = library.read_bytes()
    return built


def windows_flags(compiler: Compiler, folder: Path, imports: Mapping[str, Iterable[str]]) -> list[str]:
    """To link in `folder` against these functions of each DLL, and nothing else.

    MinGW's start-up code is left out: zig would take a minute to build it.
    """
    program = compiler.command[0]
    for name, functions in imports.items():
        (folder / f"{name}.def").write_text(
            "\n".join([f"LIBRARY {name}.dll", "EXPORTS", *functions]), "utf-8"
        )
        Compiler((program, "dlltool")).run(
            ["-m", "i386:x86-64", "-d", f"{name}.def", "-l", f"{name}.lib"], folder
        )
    headers = Path(program).parent / "lib/libc/include/any-windows-any"
    return ["-nostdlib", "-rtlib=compiler-rt", "-isystem", str(headers), *(f"{name}.lib" for name in imports)]


def _build(compiler: Compiler, files: Mapping[str, str], flags: list[str], name: str, output: Path) -> None:
    """Under its final name, since a DLL holds that."""
    write_scratch_files(output.parent, files)
    if output.suffix == ".dll":
        flags = [*flags, *windows_flags(compiler, output.parent, {"msvcrt": _WINDOWS_IMPORTS})]
    compiler.run([*flags, "-o", name], output.parent)
    output.with_name(name).replace(output)
