"""Runs every example in docs/integration.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mercygen.project.manifest import open_code

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="runs Linux programs")]

CHECKOUT = Path(__file__).parents[2]
BLOCKS = {}
for language, text in re.findall(
    r"```(\w+)\n(.*?)```", (CHECKOUT / "docs/integration.md").read_text("utf-8"), re.S
):
    BLOCKS.setdefault(language, []).append(text)

# Each prints the label of every "x y valid" on its standard input.
MAIN = """
#include <stdio.h>
int main(void)
{
    float x, y;
    int valid;
    if (!gaze_start()) return 1;
    while (scanf("%f %f %d", &x, &y, &valid) == 3) printf("%d\\n", gaze_every_40_ms(x, y, valid));
    return 0;
}
"""


def shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        shlex.split(command), env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def app(cli, unpacked, gaze, reference):
    """Generates as the page does, in the working folder. Gives a check of a program's labels."""
    assert cli(*shlex.split(BLOCKS["sh"][0])[1:]).status == 0

    def check(program):
        x, y, valid = gaze[0].astype("f4"), gaze[1].astype("f4"), gaze[2]
        lines = "".join(f"{a!s} {b!s} {c:d}\n" for a, b, c in zip(x, y, valid.tolist(), strict=True))
        printed = subprocess.run(
            [Path(program).absolute()], input=lines, capture_output=True, text=True, check=True
        )
        expected = reference(open_code("gen").model, x, y, valid)["label"]
        assert np.array_equal(np.array(printed.stdout.split(), int), expected)

    return check


def test_every_example_is_run_here():
    counts = {language: len(texts) for language, texts in BLOCKS.items()}
    assert counts == {"sh": 3, "c": 2, "cmake": 2, "python": 1, "matlab": 1}


@pytest.mark.parametrize(("index", "companion"), [(0, "self_test"), (1, "calibration")])
def test_c(app, cc, index, companion):
    Path("app.c").write_text(BLOCKS["c"][index] + MAIN, "utf-8")
    sources = ["app.c", "gen/mercy.c", f"gen/mercy_{companion}.c"]
    cc.run(["-g", "-Wall", "-Werror", "-Igen", *sources, "-lm", "-o", "app"])
    app("app")
    if companion == "calibration":
        shell(BLOCKS["sh"][1])
        assert "ECU_ADDRESS 0x0\n" not in Path("app.a2l").read_text("utf-8")


@pytest.mark.parametrize("index", [0, 1])
def test_cmake(app, require, index):
    require(shutil.which("cmake"), "cmake")
    Path("app.c").write_text(BLOCKS["c"][0] + MAIN, "utf-8")
    Path("mercy.toml").write_text("rate = 25\n", "utf-8")
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n"
    Path("CMakeLists.txt").write_text(start + BLOCKS["cmake"][index], "utf-8")
    shell(f"cmake -S . -B build -DMERCYGEN_CHECKOUT={shlex.quote(str(CHECKOUT))}")
    shell("cmake --build build")
    app("build/app")


def test_python(app):
    exec(BLOCKS["python"][0], {})


def test_matlab(app, octave):
    assert octave(BLOCKS["matlab"][0])["calls"][-1] == ["open_system", "untitled"]


def test_tuned_values_come_back(app, cli):
    name, tuned = "window", 12.5
    text = re.sub(
        rf"(mercy.{name}\n.*?WERT) \S+",
        rf"\1 {tuned}",
        Path("gen/mercy.dcm").read_text(),
        count=1,
        flags=re.S,
    )
    Path("tuned.dcm").write_text(text)
    assert cli(*shlex.split(BLOCKS["sh"][2])[1:]).status == 0
    assert open_code("gen").model.plain_parameters[name] == tuned
