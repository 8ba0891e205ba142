"""How long `verify` takes: cold, on five hours of logs after a change to the C, and on two cores.

It takes about ten minutes, and needs Linux to keep a run on one core. Name `cold`, `warm` or `cores` for
one part, and add `--algorithm NAME` for another model than the default.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl

import mercygen

DRIVES, DRIVE_SECONDS = 10, 1800
GLANCES = Path(__file__).parents[1] / "tests/sample_models/glances.py"


class Bench:
    def __init__(self, work: Path, algorithm: str) -> None:
        self.work, self.algorithm, self.cache = work, algorithm, mkdtemp(dir=work)
        # As after an installation, the bytecode is there.
        self.environment = os.environ | {
            "PYTHONPYCACHEPREFIX": str(work / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self.run("generate", "-o", "gen", "--algorithm", algorithm)
        (work / "logs").mkdir()
        for seed in range(DRIVES):
            drive = mercygen.simulate_drive(DRIVE_SECONDS, seed=seed)
            table = pl.DataFrame({"t": drive.t, "x": drive.x, "y": drive.y}, nan_to_null=True)
            table.write_csv(work / f"logs/{seed}.csv")

    def run(self, *arguments: str, cold: bool = False, cores: int = 2) -> tuple[float, float]:
        """Seconds on the clock, and of the processors."""
        self.cache = mkdtemp(dir=self.work) if cold else self.cache
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        command = ["taskset", "-c", allowed, sys.executable, "-m", "mercygen", *arguments]
        environment = self.environment | {"MERCYGEN_CACHE": self.cache}
        start, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, cwd=self.work, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, sum(os.times()[2:4]) - used


def show(name: str, times: tuple[float, float], base: tuple[float, float] | None = None) -> None:
    ratio = f", {times[0] / base[0]:.2f} times as long ({times[1] / base[1]:.2f} in CPU time)" if base else ""
    print(f"{name}: {times[0]:.2f} s ({times[1]:.2f} s of CPU){ratio}", flush=True)


def cold(bench: Bench) -> None:
    bench.run("generate", "-o", "glances", "--model", str(GLANCES))
    show(f"verify of {bench.algorithm}, empty cache", base := bench.run("verify", "gen", cold=True))
    show("  a second time", bench.run("verify", "gen"))
    show("verify of glances, empty cache", bench.run("verify", "glances", cold=True), base)


def warm(bench: Bench) -> None:
    classify = ("classify", "logs", "-o", "labels.parquet", "--algorithm", bench.algorithm)
    verify, source = ("verify", "gen", "--log", "logs"), bench.work / "gen/mercy.c"
    bench.run(*verify, "--workers", "2")
    show("classify, five hours", base := min(bench.run(*classify) for _ in range(4)))
    edited, flagged, original = [], [], source.read_text("utf-8")
    for attempt in range(3):
        source.write_text(f"{original}\nconst int mercy_build = {attempt};\n", "utf-8")
        edited.append(bench.run(*verify))
        flagged.append(bench.run(*verify, "--cflags", f"-DBUILD={attempt}"))
    source.write_text(original, "utf-8")
    show("verify --log, after a change to the C", min(edited), base)
    show("verify --log, after a change to the flags", min(flagged), base)


def cores(bench: Bench) -> None:
    verify = ("verify", "gen", "--log", "logs")
    show("verify --log, empty cache, two workers", base := bench.run(*verify, "--workers", "2", cold=True))
    show("  on one core", bench.run(*verify, cold=True, cores=1), base)


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {"cold": cold, "cores": cores, "warm": warm}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--algorithm", default="mercy")
    chosen = parser.parse_args()
    with TemporaryDirectory() as work:
        bench = Bench(Path(work), chosen.algorithm)
        for name in chosen.parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
