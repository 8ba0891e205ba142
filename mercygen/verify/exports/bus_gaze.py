"""The camera stage in Python, called just as the C for the user's bus calls it."""

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array
from mercygen.language.gaze import VALID, X, Y
from mercygen.wire.bus_gaze import Camera
from mercygen.wire.bus_messages import Times, Traffic
from mercygen.wire.bus_program import stamps


def steps(camera: Camera, accepted: Traffic, ticks: Times) -> tuple[Times, dict[str, Array]]:
    """When each step was given, and its gaze."""
    samples, stage = camera.samples(accepted), make_backend(camera.stage, "python")
    names = [field.name for field in camera.stage.unit.output.fields]
    calls = [(t, True, *values) for t, *values in zip(*samples, strict=True)]
    calls += [(t, False, 0.0, 0.0, 0.0, 0.0) for t in ticks]
    given = []
    for t, fresh, *values in sorted(calls, key=lambda call: call[0]):
        again = True
        while again:
            out = dict(zip(names, stage.step(int(stamps([t])[0]), fresh, *values), strict=True))
            again, fresh = out["again"], False
            if out["ready"]:
                given.append((t, out["gaze_x"], out["gaze_y"], out["valid"]))
    at, x, y, valid = map(np.array, zip(*given, strict=True))
    real = camera.stage.unit.real.dtype
    return at, {X: x.astype(real), Y: y.astype(real), VALID: valid}
