import re
from pathlib import Path

import pytest

# It has no gaze, and so no companions to verify with it.
SMALL_MODEL = """
from mercygen.subset import Real, field, sqrt, struct


@struct
class Params:
    limit: Real = field("The largest level.", default=50.0, range=(1.0, 1e6))


@struct
class State:
    last: Real = field("The previous level.", range=(1.0, 1e6))


@struct
class Output:
    change: Real = field("Of the level's root.")


def init(state: State, params: Params) -> None:
    state.last = Real(1.0)


def step(state: State, params: Params, level: Real, out: Output) -> None:
    kept = min(level, params.limit) if level > 1.0 else Real(1.0)
    out.change = 0.3 * sqrt(kept) - 0.3 * sqrt(state.last)
    state.last = kept
"""


@pytest.fixture
def gen(cli):
    """The small model's folder, generated from own.py through mercy.toml."""
    Path("own.py").write_text(SMALL_MODEL)
    Path("mercy.toml").write_text('model = "own.py"\n')
    assert cli("generate", "-o", "gen").status == 0
    return Path("gen")


@pytest.fixture
def edit():
    def replace(path, pattern, replacement):
        text, count = re.subn(pattern, replacement, Path(path).read_text("utf-8"), count=1)
        assert count
        Path(path).write_text(text, "utf-8")

    return replace
