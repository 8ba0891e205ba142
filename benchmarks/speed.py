"""The classifier through each Python interface, beside plain C and pymovements.

`--full` adds ten times the size. Contenders take turns in one run, and each one's best time counts.
"""

import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mercygen
from mercygen.backends.base import Array
from mercygen.backends.native import load_function, pointer, processor_flags
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler

GAZE = Path(__file__).resolve().parents[2] / "shared" / "gaze"
STUDY, DRIVES = 3_200_000, 74  # the size of the 2016 study
MIXED = "all sets, in their own units"  # on which mercy-2016 locks up, and forgets very slowly
# What brings each set's fixation speeds near those of the paper's camera, as its equations need.
SCALES = {"lund": 0.15, "hmr": 300.0, "irf": 5.0, MIXED: 1.0}

Pair = tuple[Array, Array]


def recordings(name: str, samples: int) -> Pair:
    """A set's recordings end to end, over and over; or without them, a simulated drive."""
    if name in SCALES:
        folders = ("hmr", "irf", "lund") if name == MIXED else (name,)
        traces = [mercygen.read_log(path) for each in folders for path in sorted((GAZE / each).glob("*.csv"))]
        x, y = (np.concatenate([getattr(trace, axis) for trace in traces]) * SCALES[name] for axis in "xy")
    else:
        drive = mercygen.simulate_drive(min(samples, STUDY) / 25, seed=9)
        x, y = drive.x, drive.y
    return np.resize(x, samples).astype(np.float32), np.resize(y, samples).astype(np.float32)


def split(x: Array, y: Array, drives: int) -> list[Pair]:
    """Into drives whose lengths differ by up to half."""
    ends = np.cumsum(np.random.default_rng(0).uniform(0.8, 1.2, drives))
    cuts = (ends[:-1] / ends[-1] * len(x)).astype(int)
    return [(a.copy(), b.copy()) for a, b in zip(np.split(x, cuts), np.split(y, cuts), strict=True)]


def plain_c() -> Callable[[Array, Array], object]:
    compiler, source = host_compiler(), Path(__file__).with_name("baseline.c")
    library = compiler.build(
        {source.name: source.read_bytes()}, compiler.library_flags(["-O2"]), LIBRARY_SUFFIX
    )
    function = load_function(library, "baseline", "void *, void *, size_t, void *, void *")

    def run(x: Array, y: Array) -> Pair:
        label, threshold = np.empty(len(x), np.uint8), np.empty(len(x), np.float32)
        function(pointer(x), pointer(y), len(x), pointer(label), pointer(threshold))
        return label, threshold

    return run


def race(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(rounds + 1):  # the first round may build
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def bulk(name: str, samples: int) -> None:
    x, y = recordings(name, samples)
    drives, baseline = split(x, y, DRIVES * samples // STUDY), plain_c()
    wide = x.astype(float), y.astype(float)
    times = race(
        {
            "plain C": partial(baseline, x, y),
            "mercy-2016": partial(mercygen.classify, x, y, algorithm="mercy-2016"),
            "mercy": partial(mercygen.classify, x, y),
            "mercy, float64 arrays": partial(mercygen.classify, *wide),
            "classify_many, mercy-2016": partial(mercygen.classify_many, drives, algorithm="mercy-2016"),
            "  the same, 2 threads": partial(
                mercygen.classify_many, drives, algorithm="mercy-2016", workers=2
            ),
            "classify_many": partial(mercygen.classify_many, drives),
            "classify_many, 2 threads": partial(mercygen.classify_many, drives, workers=2),
        },
        rounds=9 if samples == STUDY else 2,
    )
    print(f"\n{name}, {samples:,} samples")
    for contender, seconds in times.items():
        ratio = times["plain C"] / seconds
        print(f"  {contender:28}{seconds / samples * 1e9:7.2f} ns a sample {ratio:6.2f}x plain C")
    print(f"  two threads against one{times['classify_many'] / times['classify_many, 2 threads']:31.2f}x")


def one_drive(name: str) -> None:
    x, y = recordings(name, 30 * 60 * 25)
    contenders = {each: partial(mercygen.classify, x, y, algorithm=each) for each in ("mercy-2016", "mercy")}
    times = race({"plain C": partial(plain_c(), x, y), **contenders}, rounds=30)
    print(f"\n{name}, one drive of 30 minutes")
    for contender, seconds in times.items():
        print(f"  {contender:28}{seconds * 1e3:7.2f} ms {times['plain C'] / seconds:15.2f}x plain C")


def against_pymovements(name: str) -> None:
    """They are handed their velocities, and make no threshold."""
    import pymovements

    x, y = recordings(name, STUDY)
    velocities = np.diff(np.column_stack([x, y]).astype(float), axis=0, prepend=np.nan)
    events: Any = pymovements.events
    times = race(
        {
            "mercy": partial(mercygen.classify, x, y),
            "ivt": partial(events.ivt, velocities, minimum_duration=1, velocity_threshold=4.0),
            "microsaccades": partial(events.microsaccades, velocities, minimum_duration=1),
        },
        rounds=2,
    )
    print(f"\npymovements {pymovements.__version__}, {name}")
    for detector in ("ivt", "microsaccades"):
        each, ratio = times[detector] / STUDY * 1e9, times[detector] / times["mercy"]
        print(f"  {detector:28}{each:7.0f} ns a sample; mercy is {ratio:.0f}x as fast")


def backends(name: str) -> None:
    def stream(samples: list[tuple[float, float]], backend: str) -> None:
        step = mercygen.Stream(backend=backend).step
        for x, y in samples:
            step(x, y)

    short, drive = recordings(name, 250), recordings(name, STUDY // DRIVES)
    samples = list(zip(*(axis[:5000].tolist() for axis in drive), strict=True))
    print(f"\nmercy, {name}\n  {'backend':10}{'a 10 s log':>14}{'a 29 min drive':>18}{'Stream.step':>16}")
    for backend in ("c", "numba", "python"):
        times = race(
            {
                "short": partial(mercygen.classify, *short, backend=backend),
                "drive": partial(mercygen.classify, *drive, backend=backend),
                "stream": partial(stream, samples, backend),
            },
            rounds=1 if backend == "python" else 9,
        )
        log, whole, step = times["short"] * 1e6, times["drive"] * 1e3, times["stream"] / len(samples) * 1e6
        print(f"  {backend:10}{log:11.0f} µs{whole:15.2f} ms{step:13.2f} µs")


if __name__ == "__main__":
    names = [*(SCALES if GAZE.is_dir() else ()), "simulated"]
    print(host_compiler().version(), *processor_flags())
    for each in names:
        bulk(each, STUDY)
    if "--full" in sys.argv:
        bulk(names[0], 10 * STUDY)
    for each in names:
        one_drive(each)
    against_pymovements(names[0])
    backends(names[0])
