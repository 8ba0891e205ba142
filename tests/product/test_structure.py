import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# A module may import from its own layer and from those after it. Each folder is a layer of its own.
LAYERS = """
__main__ cli demo batch configuration comparison hil_harness analysis verify generation exports report
classifier analysis.bmm logs simulate wire project backends toolchain codegen language models subset
files reads errors templates c_runtime __version__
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


def test_every_folder_is_a_layer_and_is_installed():
    folders = {
        ".".join(("mercygen", *path.parent.relative_to(ROOT).parts)).replace("mercygen.mercygen", "mercygen")
        for top in ("mercygen", "hil_harness", "templates", "c_runtime")
        for path in (ROOT / top).rglob("__init__.py")
    }
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert set(listed) == folders
    assert {name.split(".")[1] for name in folders if "." in name} <= set(LAYERS)


def is_scipy_result(node):
    """SciPy calls its solutions `x`."""
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "least_squares"


def names_gaze(path):
    """The lines that use the name of a gaze input or of the label: as a key, an attribute or in C."""
    text = path.read_text("utf-8")
    if path.suffix != ".py":
        code = re.sub(r"/\*.*?\*/|\{#.*?#\}|__asm__\(.*?;", "", text, flags=re.S)
        return re.findall(r"(?<![\w%#\\-])(?:x|valid|label)\b(?![-=])", code)
    words = {"x", "valid", "label"}
    return [
        node.lineno
        for node in ast.walk(ast.parse(text))
        if (isinstance(node, ast.Constant) and node.value in words)
        or (isinstance(node, ast.Attribute) and node.attr in words and not is_scipy_result(node.value))
        or (isinstance(node, ast.Name) and node.id in words)
    ]


def test_only_the_models_and_the_gaze_code_know_gaze():
    gaze_code = re.compile(
        r"gaze|^mercygen/(models|logs|analysis)/|^mercygen/(classifier|simulate|cli/log_options|project/tables/(logs|bus))\.py"
    )
    paths = [
        path
        for top in ("mercygen", "hil_harness", "templates", "c_runtime")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".py", ".j2", ".c", ".h")
        and not gaze_code.search(path.relative_to(ROOT).as_posix())
    ]
    assert len(paths) > 150 and names_gaze(ROOT / "mercygen/language/gaze.py")
    assert {str(path.relative_to(ROOT)): found for path in paths if (found := names_gaze(path))} == {}


@pytest.mark.parametrize("arguments", [["--help"], ["verify", "--help"]])
def test_help_loads_no_numerical_library(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mercygen", *arguments], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "scipy", "matplotlib", "cffi", "pandas"}
