"""1,000 hours through one float32 instance of `mercy`: the same hour of labelled gaze, over and over.

Name sets to run only those.
"""

import sys
from pathlib import Path

import numpy as np

from mercygen.analysis.fitting.sets import SETS, load_set
from mercygen.analysis.scoring import compare
from mercygen.backends import make_backend
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

GAZE = Path(__file__).resolve().parents[2] / "shared" / "gaze"
HOURS = 1000


def main() -> None:
    for name in sys.argv[1:] or SETS:
        gaze = load_set(GAZE / name, SETS[name][0])
        model = load_model(Settings(algorithm="mercy", dtype="float32", rate=gaze.rate))
        backend = make_backend(model)
        label = [field for field in model.unit.output.fields if field.name == "label"]
        x, y, truth = (
            np.resize(np.concatenate(each), round(3600 * gaze.rate))
            for each in zip(*gaze.recordings, strict=True)
        )
        f1, in_range = [], True
        for _ in range(HOURS):
            f1.append(compare(truth, backend.run((x, y, np.isfinite(x)), label)["label"]).f1)
            in_range &= all(field.allows(backend.state[field.name][0]) for field in model.unit.state.fields)
        state = "in range" if in_range else "OUT OF RANGE"
        print(f"{name}: F1 {f1[0]:.4f} in the first hour, {f1[-1]:.4f} in the last; state {state}")


if __name__ == "__main__":
    main()
