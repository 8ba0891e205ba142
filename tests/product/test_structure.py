import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# A module may import from its own layer and from those after it. Each folder is a layer of its own.
LAYERS = """
__main__ cli demo batch configuration comparison hil_harness analysis verify generation exports report
classifier analysis.bmm logs simulate wire project backends toolchain codegen language models subset
files errors templates c_runtime __version__
""".split()  # noqa: SIM905


def depth(module):
    """That of the innermost layer that holds the module."""
    holders = [layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")]
    return LAYERS.index(max(holders, key=len))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    paths = [*ROOT.glob("mercygen/**/*.py"), *ROOT.glob("hil_harness/**/*.py")]
    paths.remove(ROOT / "mercygen/__init__.py")
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in paths
        for owner in [".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("mercygen.")]
        for name in imports(path)
        if name.startswith("mercygen.") and depth(name.removeprefix("mercygen.")) < depth(owner)
    ]
    assert len(paths) > 50 and upward == []


@pytest.mark.parametrize("arguments", [["--help"], ["verify", "--help"]])
def test_help_loads_no_numerical_library(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mercygen", *arguments], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "scipy", "matplotlib", "cffi", "pandas"}
