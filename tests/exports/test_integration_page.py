"""Runs every example in docs/integration.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from mercygen.project.manifest import open_code
from mercygen.project.tables.base import read_table
from mercygen.project.tables.can import CanSettings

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
OVER_CAN = """
static mercy_can_result answer;
void can_send(const mercy_can_frame *frame)
{
    static mercy_can_result_receiver rig;
    (void)mercy_can_unpack_result(&rig, frame, &answer);
}
#define gaze_start can_start
static int gaze_every_40_ms(float x, float y, int valid)
{
    static mercy_can_gaze sample;
    mercy_can_frame frames[MERCY_CAN_GAZE_FRAMES];
    sample.counter++, sample.x = x, sample.y = y, sample.valid = valid;
    mercy_can_pack_gaze(&sample, frames);
    for (unsigned i = 0; valid && i < MERCY_CAN_GAZE_FRAMES; i++) can_received(&frames[i]);
    can_every_40_ms();
    return answer.out.label;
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
    assert counts == {"sh": 2, "c": 3, "cmake": 2, "python": 1, "matlab": 1, "toml": 1}


@pytest.mark.parametrize(("index", "companion"), [(0, "self_test"), (1, "calibration"), (2, "can")])
def test_c(app, cc, index, companion):
    Path("app.c").write_text(BLOCKS["c"][index] + OVER_CAN * (companion == "can") + MAIN, "utf-8")
    cc.run(
        [
            "-g",
            "-Wall",
            "-Werror",
            "-Igen",
            "app.c",
            "gen/mercy.c",
            f"gen/mercy_{companion}.c",
            "-lm",
            "-o",
            "app",
        ]
    )
    app("app")
    if companion == "calibration":
        shell(BLOCKS["sh"][1])
        assert "ECU_ADDRESS 0x0\n" not in Path("app.a2l").read_text("utf-8")


@pytest.mark.parametrize("index", [0, 1])
def test_cmake(app, require, index):
    require(shutil.which("cmake"), "cmake")
    Path("app.c").write_text(BLOCKS["c"][0] + MAIN, "utf-8")
    Path("mercy.toml").write_text(BLOCKS["toml"][0], "utf-8")
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n"
    Path("CMakeLists.txt").write_text(start + BLOCKS["cmake"][index], "utf-8")
    shell(f"cmake -S . -B build -DMERCYGEN_CHECKOUT={shlex.quote(str(CHECKOUT))}")
    shell("cmake --build build")
    app("build/app")


def test_python(app):
    exec(BLOCKS["python"][0], {})


def test_matlab(app, octave):
    assert octave(BLOCKS["matlab"][0])["calls"][-1] == ["open_system", "untitled"]


def test_the_table_shows_the_defaults():
    assert read_table(tomllib.loads(BLOCKS["toml"][0])["can"], CanSettings, "") == CanSettings()
