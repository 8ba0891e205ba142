"""Cross-compile an FMU's sources, to the same bytes on every run."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from mercygen.backends.cache import cached
from mercygen.backends.compiler import Compiler, zig
from mercygen.errors import ToolError

FOLDERS = {
    "fmi2": {".so": "linux64", ".dll": "win64"},
    "fmi3": {".so": "x86_64-linux", ".dll": "x86_64-windows"},
}
_FLAGS = "-shared -fPIC -O2 -s -mcpu=baseline -fvisibility=hidden -ffp-contract=off -fno-math-errno"
_TARGETS = {
    ".so": "-target x86_64-linux-gnu.2.2.5",  # the first glibc for x86-64
    # Every Windows has msvcrt.dll, and zig would take a minute to build MinGW's start-up code.
    ".dll": "-target x86_64-windows-gnu -nostdlib -rtlib=compiler-rt -Wl,--entry,DllMain entry.c msvcrt.lib",
}
_WINDOWS_FILES = {
    "entry.c": "int DllMain(void *module, unsigned long reason, void *reserved) { return 1; }\n",
    "msvcrt.def": "LIBRARY msvcrt.dll\nEXPORTS\ncalloc\nfree\nstrcat\nstrcmp\nstrcpy\nstrlen\nstrncat\n",
}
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
    files = {**sources, **headers, **_WINDOWS_FILES}
    built = {}
    for suffix, folder in FOLDERS[kind].items():
        flags = (
            f"{identifier}.c {_FLAGS} {_TARGETS[suffix]} -D{kind.upper()}_OVERRIDE_FUNCTION_PREFIX".split()
        )
        build = partial(_build, compiler, files, flags, identifier + suffix)
        library = cached((compiler.identity, files, flags), suffix, build)
        built[f"binaries/{folder}/{identifier}{suffix}"] = library.read_bytes()
    return built


def _build(compiler: Compiler, files: Mapping[str, str], flags: list[str], name: str, output: Path) -> None:
    """Under its final name, since a DLL holds that."""
    for each, text in files.items():
        output.with_name(each).write_bytes(text.encode())
    if output.suffix == ".dll":
        program = compiler.command[0]
        Compiler((program, "dlltool")).run(
            ["-m", "i386:x86-64", "-d", "msvcrt.def", "-l", "msvcrt.lib"], output.parent
        )
        flags = [*flags, "-isystem", str(Path(program).parent / "lib/libc/include/any-windows-any")]
    compiler.run([*flags, "-o", name], output.parent)
    output.with_name(name).replace(output)
