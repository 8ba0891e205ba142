import polars as pl
import pytest


@pytest.fixture
def write_log(tmp_path):
    """Save x and y as a log at 25 Hz."""

    def write(name, x, y, start=0.0, **columns):
        t = start + pl.int_range(len(x), eager=True) / 25
        pl.DataFrame({"t": t, "x": x, "y": y, **columns}).write_csv(tmp_path / name)
        return tmp_path / name

    return write
