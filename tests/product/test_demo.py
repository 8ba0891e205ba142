import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_demo_does_the_main_job_and_says_that_it_is_simulated(cli):
    outcome = cli("demo", "-o", "out", "--duration", "0.2")
    assert outcome.status == 0, outcome.out
    assert "cortex-m4f" in outcome.out and "simulated" in outcome.out
    report = Path("out/report.html").read_text("utf-8")
    assert "simulator" in report and report.count("<img") == 4
    assert Path("out/gen/mercy.c").is_file()
    assert cli("classify", "out/simulated_drive.csv", "-o", "labels.csv").status == 0


def test_the_demo_keeps_someone_elses_report(cli):
    Path("report.html").write_text("mine")
    assert cli("demo", "-o", ".").status == 2
    assert Path("report.html").read_text() == "mine"


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_built_from_git_with_no_extras(tmp_path, require):
    require(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")

    def run(program, *arguments):
        return subprocess.run([scripts / program, *arguments], cwd=tmp_path, capture_output=True, text=True)

    assert run("pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}").returncode == 0
    assert run("pip", "install", "--no-compile", *tmp_path.glob("*.whl")).returncode == 0
    demo = run("mercygen", "demo", "--duration", "0.2")
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert ".[targets]" in demo.stdout
    missing = run("mercygen", "verify", "mercygen-demo/gen", "--target", "cortex-m4f")
    assert missing.returncode == 2 and missing.stderr.count("\n") == 1 and ".[targets]" in missing.stderr
