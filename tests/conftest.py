import faulthandler
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from mercygen.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# pytest loads readline, which would hand child processes a width, and so wrap their messages.
os.environ.pop("COLUMNS", None)
os.unsetenv("COLUMNS")


def pytest_sessionstart():
    # There, unicorn commits its memory by catching access violations, and each would be printed as fatal.
    if sys.platform == "win32":
        faulthandler.disable()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "10000")  # so that no message is broken over two lines

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of public recordings beside the checkout."""
    if not (SHARED / "gaze").is_dir():
        pytest.skip("needs the recordings in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def require():
    """Skip a test whose tool is absent. CI installs every tool, so there it fails instead."""

    def check(found, name):
        if not found:
            (pytest.fail if os.environ.get("MERCYGEN_REQUIRE_TOOLS") else pytest.skip)(f"needs {name}")
        return found

    return check
