"""Each command's second run, and each reader, on a ten-second log and on the size of the 2016 study.

`--full` also gives the readers ten times that, and `verify` and `replay` the study's size.
"""

import gzip
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import mercygen
from mercygen.logs.own_results import RECORDING
from mercygen.logs.writing import write_table

LOGS = Path(__file__).resolve().parents[2] / "shared" / "logs"
FULL = "--full" in sys.argv
SHORT, HOUR, STUDY = 250, 90_000, 3_200_000


def table(samples: int) -> pl.DataFrame:
    drive = mercygen.simulate_drive(min(samples, HOUR) / 25, seed=3)
    x, y = (np.resize(axis.round(3), samples) for axis in (drive.x, drive.y))
    return pl.DataFrame({"t": np.arange(samples) / 25, "x": x, "y": y}, nan_to_null=True)


def seconds(work: Callable[[], object], warm_up: bool = True) -> float:
    if warm_up:
        work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def commands(folder: Path) -> None:
    def show(line: str, warm_up: bool = True) -> None:
        command = [sys.executable, "-m", "mercygen", *line.split()]
        run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        print(f"{line:60}{seconds(run, warm_up):8.2f} s", flush=True)

    for line in ("--help", "generate -o gen", "verify gen", "verify gen --target cortex-m4f"):
        show(line)
    for samples in (SHORT, HOUR, STUDY):
        log = f"{samples}.csv"
        table(samples).write_csv(folder / log)
        show(f"classify {log} -o out.parquet --events events.parquet")
        if samples < STUDY or FULL:
            show(f"verify gen --log {log}", warm_up=False)
            show(f"replay {log} --code gen --speed 0", warm_up=samples < STUDY)


def readers(folder: Path) -> None:
    writers: dict[str, Callable[[pl.DataFrame, Path], object]] = {
        "plain.csv": lambda gaze, path: gaze.write_csv(path),
        "decimal_comma.csv": lambda gaze, path: gaze.write_csv(path, separator=";", decimal_comma=True),
        "gzip.csv.gz": lambda gaze, path: path.write_bytes(gzip.compress(gaze.write_csv().encode(), 1)),
        "table.parquet": lambda gaze, path: gaze.write_parquet(path),
        "array.npy": lambda gaze, path: np.save(path, gaze.to_numpy()),
        "asam.mf4": lambda gaze, path: write_table(gaze.with_columns(pl.lit("a").alias(RECORDING)), path),
    }
    tables = [table(samples) for samples in (SHORT, STUDY, 10 * STUDY)[: 2 + FULL]]
    print(f"\n{'read_log, by rows':32}" + "".join(f"{len(gaze):14,}" for gaze in tables))
    for name, write in writers.items():
        times = []
        for gaze in tables:
            write(gaze, folder / name)
            times.append(seconds(partial(mercygen.read_log, folder / name), warm_up=len(gaze) == SHORT))
        print(f"{name:32}" + "".join(f"{1000 * each:11.1f} ms" for each in times), flush=True)
    for path in sorted(path for path in LOGS.glob("*.*") if path.suffix != ".md"):
        rows, each = len(mercygen.read_log(path).t), seconds(partial(mercygen.read_log, path))
        print(f"{path.name:32}{1000 * each:11.1f} ms for {rows:,} samples")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        commands(Path(scratch))
        readers(Path(scratch))
