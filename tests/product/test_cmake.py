import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import mercygen

ROOT = Path(__file__).parents[2]


@pytest.fixture
def build(require, tmp_path):
    require(shutil.which("cmake"), "cmake")
    command = shutil.which("mercygen", path=sysconfig.get_path("scripts"))

    def configure_and_build(source):
        subprocess.run(
            ["cmake", "-S", source, "-B", tmp_path / "build", f"-DMERCYGEN_EXECUTABLE={command}"], check=True
        )
        subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
        return tmp_path / "build"

    return configure_and_build


@pytest.mark.slow
def test_the_top_level_project_generates_builds_and_passes_ctest(build):
    done = subprocess.run(["ctest", "--output-on-failure"], cwd=build(ROOT), capture_output=True, text=True)
    assert "100% tests passed" in done.stdout


@pytest.mark.slow
def test_a_users_build_generates_again_when_its_configuration_changes(build, tmp_path):
    project = tmp_path / "my project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(ecu C)
        add_subdirectory("{ROOT.as_posix()}" mercygen)
        mercygen_add_library(gaze PREFIX eye CONFIG gaze.toml)
        add_executable(ecu main.c)
        target_link_libraries(ecu PRIVATE gaze)
    """)
    (project / "main.c").write_text(
        '#include "eye.h"\nint main(void) { return eye_self_test() ? (int)EYE_RATE : 0; }\n'
    )
    (project / "gaze.toml").write_text("rate = 30")
    folder = build(project)
    assert subprocess.run([folder / "ecu"]).returncode == 30
    (project / "gaze.toml").write_text("rate = 60")
    subprocess.run(["cmake", "--build", folder], check=True)
    assert subprocess.run([folder / "ecu"]).returncode == 60


@pytest.mark.slow
def test_a_users_build_generates_again_when_an_import_or_a_data_file_changes(build, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(ecu C)
        add_subdirectory("{ROOT.as_posix()}" mercygen)
        mercygen_add_library(cruise PREFIX pi MODEL cruise.py)
        add_executable(ecu main.c)
        target_link_libraries(ecu PRIVATE cruise)
    """)
    (project / "main.c").write_text(
        '#include "pi.h"\nint main() { pi_params p; pi_default_params(&p); return (int)p.proportional; }\n'
    )
    source = (ROOT / "tests/sample_models/controller.py").read_text().replace("default=12.0", "default=GAIN")
    (project / "cruise.py").write_text(source.replace("from typing", "from gains import GAIN\nfrom typing"))
    gains = "from pathlib import Path\nGAIN = {} + float(Path(__file__).with_name('gain.txt').read_text())\n"
    (project / "gains.py").write_text(gains.format(10))
    (project / "gain.txt").write_text("1")
    folder = build(project)
    assert subprocess.run([folder / "ecu"]).returncode == 11
    for name, text, expected in (("gains.py", gains.format(20), 21), ("gain.txt", "2", 22)):
        (project / name).write_text(text)
        subprocess.run(["cmake", "--build", folder], check=True)
        assert subprocess.run([folder / "ecu"]).returncode == expected


@pytest.mark.slow
def test_a_generated_folders_ctest_runs_the_self_test_of_every_library(build, tmp_path):
    code = mercygen.generate(tmp_path / "gen")
    source = code.folder / "mercy_camera_self_test.c"
    source.write_text(source.read_text().replace("return hash ==", "return hash !="))
    done = subprocess.run(["ctest"], cwd=build(code.folder), capture_output=True, text=True)
    assert "1 tests failed out of 3" in done.stdout and "mercy_camera_self_test (Failed)" in done.stdout
