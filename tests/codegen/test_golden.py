import os
from pathlib import Path

import pytest

from mercygen.codegen.render import core_files
from mercygen.project.models import load_model
from mercygen.project.settings import Settings


@pytest.mark.parametrize("name", ["mercy.h", "mercy.c"])
def test_the_default_c_is_the_reviewed_copy(name):
    golden, generated = Path(__file__).with_name("golden") / name, core_files(load_model(Settings()))[name]
    if os.environ.get("MERCYGEN_UPDATE_GOLDEN"):
        golden.write_bytes(generated.encode())
    assert generated == golden.read_text("utf-8"), (
        "If this is meant, run again with MERCYGEN_UPDATE_GOLDEN=1."
    )
