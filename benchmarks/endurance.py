"""1,000 hours through one float32 instance of `mercy`: the same hour of labelled gaze, over and over."""

import numpy as np
from trials import MAIN, RATE, load, row

from mercygen.analysis.scoring import compare
from mercygen.backends import make_backend, resolve_backend
from mercygen.project.models import load_model
from mercygen.project.settings import Settings

HOURS, HOUR = 1000, 3600 * RATE


def main() -> None:
    model = load_model(Settings(algorithm="mercy", dtype="float32"))
    backend = make_backend(model, resolve_backend("auto"))
    label = [field for field in model.unit.output.fields if field.name == "label"]
    row("Saccade F1", "first hour", "last hour", "worst hour", "state in range")
    for name in MAIN:
        x, y, truth = (
            np.resize(np.concatenate(each), HOUR) for each in zip(*load(name).recordings, strict=True)
        )
        backend.reset()
        f1, in_range = [], True
        for _ in range(HOURS):
            f1.append(compare(truth, backend.run((x, y), label)["label"]).f1)
            in_range &= all(field.allows(backend.state[field.name][0]) for field in model.unit.state.fields)
        row(name, *(f"{each:.4f}" for each in (f1[0], f1[-1], min(f1))), "yes" if in_range else "NO")


if __name__ == "__main__":
    main()
