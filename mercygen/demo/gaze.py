"""The drive of the demo."""

import polars as pl

from mercygen.logs import Recording
from mercygen.simulate import simulate_drive

SECONDS = 120.0


def simulated_drive(rate: float) -> Recording:
    drive = simulate_drive(SECONDS, rate)
    return Recording("Simulated drive", drive.t, drive.x, drive.y)


def as_csv(drive: Recording) -> str:
    return pl.DataFrame({"t": drive.t, "x": drive.x, "y": drive.y}, nan_to_null=True).write_csv()
