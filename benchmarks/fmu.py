"""Time per FMU step (set x and y, doStep, get the threshold) from C and from FMPy, in short and long runs.

Each figure is the best of three runs, whose thresholds are checked against `mercygen.classify`.
"""

import ctypes
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fmpy
import numpy as np
from numpy.typing import NDArray

import mercygen
from mercygen.generation import generate
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler

Array = NDArray[Any]
KINDS = {"fmi2": ("Real", np.float64), "fmi3": ("Float32", np.float32)}
RUNS = {"10 s": 250, "1 h": 90_000, "24 h": 2_160_000}
MAX_FMPY_STEPS = 100_000


def from_c(master: ctypes.CDLL, kind: str, fmu: Any, output: int, gaze: Array, thresholds: Array) -> None:
    real = KINDS[kind][0]
    functions = [fmu.dll[kind + name] for name in (f"Set{real}", "DoStep", f"Get{real}")]
    pointer, count = ctypes.c_void_p, ctypes.c_size_t(len(gaze))
    arrays = (pointer(gaze.ctypes.data), count, pointer(thresholds.ctypes.data))
    if master[kind](pointer(fmu.component), *functions, output, *arrays):
        raise SystemExit("The FMU refused a call.")


def from_fmpy(kind: str, fmu: Any, output: int, gaze: Array, thresholds: Array) -> None:
    put, get = (getattr(fmu, verb + KINDS[kind][0]) for verb in ("set", "get"))
    for step, sample in enumerate(gaze.tolist()):
        put([1, 2], sample)
        fmu.doStep(step * 0.04, 0.04)
        (thresholds[step],) = get([output])


def nanoseconds(run: Callable[[Array, Array], None], fmu: Any, gaze: Array) -> float:
    expected = mercygen.classify(*gaze.T).threshold
    best = float("inf")
    for _ in range(3):
        thresholds = np.ones(len(gaze), gaze.dtype)
        fmu.reset()
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        start = time.perf_counter()
        run(gaze, thresholds)
        best = min(best, time.perf_counter() - start)
        if not np.array_equal(thresholds, expected):
            raise SystemExit("The FMU's thresholds differ from Python's.")
    return best / len(gaze) * 1e9


def main() -> None:
    compiler = host_compiler()
    source = {"master.c": Path(__file__).with_suffix(".c").read_bytes()}
    master = ctypes.CDLL(str(compiler.build(source, compiler.library_flags(["-O2"]), LIBRARY_SUFFIX)))
    random, longest = np.random.default_rng(0), max(RUNS.values())
    jumps = random.normal(0, 60, (longest, 2)) * (random.random((longest, 1)) < 0.1)
    walk = (np.cumsum(jumps, axis=0) % 1000 + random.normal(0, 0.5, (longest, 2))).astype(np.float32)

    print(f"{'ns per step':<16}" + "".join(f"{name:>10}" for name in RUNS))
    with tempfile.TemporaryDirectory() as folder:
        generate(folder, exports=KINDS)
        for kind, (_, dtype) in KINDS.items():
            contents = fmpy.extract(Path(folder, f"mercy_{kind}.fmu"), Path(folder, kind))
            description = fmpy.read_model_description(contents)
            output = next(
                each.valueReference for each in description.modelVariables if each.name == "threshold"
            )
            fmu = fmpy.instantiate_fmu(str(contents), description)
            for name, run, limit in (
                ("C", partial(from_c, master, kind, fmu, output), longest),
                ("FMPy", partial(from_fmpy, kind, fmu, output), MAX_FMPY_STEPS),
            ):
                times = [nanoseconds(run, fmu, walk[:n].astype(dtype)) for n in RUNS.values() if n <= limit]
                print(f"{f'{kind} from {name}':<16}" + "".join(f"{each:>10.0f}" for each in times))
            fmu.freeInstance()


if __name__ == "__main__":
    main()
