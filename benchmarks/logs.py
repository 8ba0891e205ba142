"""Reading, resampling and `classify`: accuracy, speed and memory. `--full` goes up to 355 hours."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl

import mercygen
from mercygen.batch import classify_logs
from mercygen.logs import Trace, read_log, resample
from mercygen.logs.trace import Reals

GAZE = Path(__file__).resolve().parents[2] / "shared" / "gaze"
DRIVES, DRIVE_SECONDS = 74, 1730  # the size of the 2016 study
# Linux hands a parent's peak memory on to its child, so the child reads its own.
MEASURED = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from mercygen.cli import main
main()
"""

Method = Callable[[Trace, Reals], tuple[Reals, Reals]]


def ours(trace: Trace, steps: Reals) -> tuple[Reals, Reals]:
    (recording,) = resample(trace, 25)
    return recording.x[: len(steps)], recording.y[: len(steps)]


def nearest(trace: Trace, steps: Reals) -> tuple[Reals, Reals]:
    rows = np.searchsorted((trace.t[1:] + trace.t[:-1]) / 2, steps)
    return trace.x[rows], trace.y[rows]


def averaged(trace: Trace, steps: Reals, width: float) -> tuple[Reals, Reals]:
    """The mean of the interpolated gaze over a window around each step."""
    window = steps[:, None] + np.linspace(-width / 2, width / 2, 21)
    return np.interp(window, trace.t, trace.x).mean(axis=1), np.interp(window, trace.t, trace.y).mean(axis=1)


def f1_scores(gaze: list[tuple[Reals, Reals]], truths: list[np.ndarray]) -> str:
    """Of the saccade class: for the default classifier, and for the best fixed threshold."""
    truth = np.concatenate([labels[: len(x)] for labels, (x, _) in zip(truths, gaze, strict=True)])
    speed = np.concatenate(
        [np.hypot(np.diff(x, prepend=np.nan), np.diff(y, prepend=np.nan)) for x, y in gaze]
    )

    def f1(said: np.ndarray) -> float:
        return float(2 * (said & (truth == 2)).sum() / ((said & (truth > 0)).sum() + (truth == 2).sum()))

    online = f1(np.concatenate([result.label == 2 for result in mercygen.classify_many(gaze)]))
    return f"{online:.3f} / {max(f1(speed > limit) for limit in np.geomspace(5, 100, 80)):.3f}"


def slowed(trace: Trace, rate: int | None) -> Trace:
    """As a slower tracker would have seen the same eye."""
    if rate is None:
        return trace
    t = np.arange(int(trace.t[-1] * rate) + 1) / rate
    x, y = nearest(trace, t)
    return read_log({"t": t, "x": x, "y": y})


def accuracy() -> None:
    paths = sorted((GAZE / "lund_native").glob("*.csv"))
    natives, published = (
        [read_log(path) for path in paths],
        [read_log(GAZE / "lund" / path.name) for path in paths],
    )
    truths = [trace.label for trace in published if trace.label is not None]
    print("F1 at 25 Hz (default classifier / best fixed threshold)")
    print(
        f"{'the same recordings in lund':30}{f1_scores([(trace.x, trace.y) for trace in published], truths)}"
    )
    methods: dict[str, Method] = {"linear (ours)": ours, "nearest": nearest}
    methods |= {f"mean over {width} ms": partial(averaged, width=width / 1000) for width in (10, 20, 40)}
    sources = {rate: [slowed(trace, rate) for trace in natives] for rate in (None, 60, 30, 20)}
    print(f"{'from':30}" + "".join(f"{f'{rate} Hz' if rate else 'native':16}" for rate in sources))
    for name, method in methods.items():
        rows = (
            [method(trace, to.t) for trace, to in zip(traces, published, strict=True)]
            for traces in sources.values()
        )
        print(f"{name:30}" + "".join(f"{f1_scores(gaze, truths):16}" for gaze in rows))


def write_drive(path: Path, seconds: int, seed: int = 0) -> Path:
    drive = mercygen.simulate_drive(min(seconds, DRIVE_SECONDS), seed=seed)
    x, y = (np.resize(axis, seconds * 25) for axis in (drive.x, drive.y))
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame({"t": np.arange(len(x)) / 25, "x": x, "y": y}, nan_to_null=True).write_csv(
        path, float_precision=4
    )
    return path


def compare(title: str, own: Callable[[], object], other: Callable[[], object], repeats: int = 5) -> None:
    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    mine, theirs = np.min([(seconds(own), seconds(other)) for _ in range(repeats)], axis=0)
    print(f"{title:58}{mine:7.3f} s against {theirs:6.3f} s: {mine / theirs:.2f}x")


def python(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def speed(folder: Path) -> None:
    logs = [write_drive(folder / "fleet" / f"{seed}.csv", DRIVE_SECONDS, seed) for seed in range(DRIVES)]
    classify = partial(classify_logs, [folder / "fleet"], folder / "out", to="parquet")
    classify()
    tables = [pl.read_parquet(folder / "out" / f"{log.stem}.parquet") for log in logs]

    def polars_alone(**how: object) -> None:
        for log, table in zip(logs, tables, strict=True):
            pl.read_csv(log)
            table.write_parquet(folder / f"{log.stem}.parquet", **how)  # type: ignore[arg-type]

    compare("74 drives to Parquet, against polars with its defaults", classify, polars_alone)
    compare("  against polars with our compression", classify, partial(polars_alone, compression="snappy"))

    def polars_to_one_file() -> None:
        for log in logs:
            pl.read_csv(log)
        pl.concat(tables).write_parquet(folder / "all.parquet")

    to_one_file = partial(classify_logs, [folder / "fleet"], folder / "out.parquet")
    compare("  to one file, against polars with its defaults", to_one_file, polars_to_one_file)
    command = ("-m", "mercygen", "classify", write_drive(folder / "short.csv", 300), "-o", folder / "out.csv")
    imports = ("-c", "import numpy, polars, cffi")
    compare("a five-minute log, against the imports", partial(python, *command), partial(python, *imports))


def memory(folder: Path) -> None:
    def measure(title: str, *arguments: object) -> None:
        start = time.perf_counter()
        peak = int(python("-c", MEASURED, "classify", *arguments).split()[-1]) >> 10
        print(f"{title:58}{time.perf_counter() - start:7.2f} s {peak:6} MiB at most")

    logs = sorted((folder / "fleet").iterdir())
    for count in (8, 24, DRIVES):
        measure(f"{count} drives to a folder", *logs[:count], "-o", folder / "out", "--to", "parquet")
        measure(f"{count} drives to one file", *logs[:count], "-o", folder / "out.parquet")
    for hours in (3.55, 35.5, 355)[: 3 if "--full" in sys.argv else 2]:
        log = write_drive(folder / "long.csv", round(hours * 3600))
        measure(f"one log of {hours} hours", log, "-o", folder / "out.parquet")


if __name__ == "__main__":
    if GAZE.is_dir():
        accuracy()
    with TemporaryDirectory() as scratch:
        speed(Path(scratch))
        if sys.platform == "linux":
            memory(Path(scratch))
