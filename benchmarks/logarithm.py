"""The error of the models' own logarithm, against NumPy's in extended precision."""

import numpy as np

from mercygen.project.models import load_model
from mercygen.project.settings import load_settings

if __name__ == "__main__":
    random = np.random.default_rng(0)
    # The relative error is worst near 1, so there every float32 is tried.
    near_one = np.arange(*np.array([0.25, 4.0], np.float32).view(np.uint32), dtype=np.uint32).view(np.float32)
    for dtype in ("float32", "float64"):
        log = load_model(load_settings(algorithm="mercy-2016", dtype=dtype)).program.main.module.log
        reach = -np.log(np.finfo(dtype).smallest_normal)
        sampled = [random.uniform(0.25, 4.0, 5_000_000), np.exp(random.uniform(-reach, reach, 5_000_000))]
        values = np.concatenate([near_one, *sampled]).astype(dtype)
        worst = 0.0
        for part in np.array_split(values[values != 1.0], 50):
            exact = np.log(part.astype(np.longdouble))
            worst = max(worst, (np.abs(log(part) - exact) / np.spacing(np.abs(exact).astype(dtype))).max())
        print(f"{dtype}: at most {worst:.2f} units in the last place, over {len(values):,} values")
