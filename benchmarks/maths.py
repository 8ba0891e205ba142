"""The errors of the models' own logarithm and arc tangent, against NumPy's in extended precision."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mercygen

MODEL = """
from mercygen.models.maths import atan2, log
from mercygen.subset import Real, field, struct

@struct
class Params:
    pass

@struct
class State:
    started: bool = field("")

@struct
class Output:
    logarithm: Real = field("")
    angle: Real = field("")

def init(state: State, params: Params) -> None:
    state.started = True

def step(state: State, params: Params, a: Real, b: Real, out: Output) -> None:
    out.logarithm = log(a)
    out.angle = atan2(a, b)
"""


def every_float32(low: float, high: float) -> NDArray[np.float32]:
    return np.arange(*np.array([low, high], np.float32).view(np.uint32), dtype=np.uint32).view(np.float32)


def report(model: Path, output: str, dtype: str, a: NDArray[Any], b: NDArray[Any]) -> None:
    worst = 0.0
    for first, second in zip(
        np.array_split(a.astype(dtype), 50), np.array_split(b.astype(dtype), 50), strict=True
    ):
        found = mercygen.classify(inputs={"a": first, "b": second}, model=model, dtype=dtype).columns[output]
        wide = first.astype(np.longdouble)
        exact = np.log(wide) if output == "logarithm" else np.arctan2(wide, second)
        worst = max(worst, (np.abs(found - exact) / np.spacing(np.abs(exact).astype(dtype))).max())
    print(f"{output}, {dtype}: at most {worst:.2f} units in the last place, over {len(a):,} values")


if __name__ == "__main__":
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "functions.py")
        model.write_text(MODEL)
        for dtype in ("float32", "float64"):
            # The logarithm's relative error is worst near 1, so there every float32 is tried.
            reach = -np.log(np.finfo(dtype).smallest_normal)
            sampled = [random.uniform(0.25, 4.0, 5_000_000), np.exp(random.uniform(-reach, reach, 5_000_000))]
            values = np.concatenate([every_float32(0.25, 4.0), *sampled])
            report(model, "logarithm", dtype, values, values)

            turn, size = random.uniform(-np.pi, np.pi, 20_000_000), 10 ** random.uniform(-17, 18, 20_000_000)
            report(model, "angle", dtype, size * np.sin(turn), size * np.cos(turn))
