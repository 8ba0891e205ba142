"""Write the example's scenarios into a folder, as CSV. They are simulated, and the same on every run."""

import sys
from pathlib import Path

import numpy as np

RATE = 50  # of the camera
FIXATION_SECONDS = 0.4
SCATTER, NOISE = 2.0, 0.1  # degrees: of the fixations within a look, and of the camera

# Yaw and pitch, in degrees.
ROAD, MIRROR, SCREEN, LAP = (2.0, 0.0), (-45.0, -5.0), (32.0, -20.0), (8.0, -42.0)
LOST = (np.nan, np.nan)

Look = tuple[tuple[float, float], float]  # where, and for how many seconds

# The vehicle's speed in km/h, and what the driver does.
SCENARIOS: dict[str, tuple[float, list[Look]]] = {
    "attentive": (100, [(MIRROR, 1.0), (ROAD, 2.5), (SCREEN, 2.4), (ROAD, 2.5), (LOST, 0.2), (ROAD, 1)] * 4),
    "long_glance": (80, [(SCREEN, 4.5)]),
    "many_glances": (80, [(SCREEN, 2.0), (ROAD, 1.0)] * 7),
    "phone_in_town": (35, [(LAP, 7.5)]),
    "phone_on_motorway": (120, [(LAP, 5.0)]),
    "phone_when_parking": (5, [(LAP, 8.0)]),
    "tracking_loss": (120, [(LAP, 2.0), (LOST, 0.36), (LAP, 2.6)]),
}


def gaze(looks: list[Look], random: np.random.Generator) -> np.ndarray:
    """A row of yaw and pitch for each frame of the camera."""
    frames = []
    for place, seconds in looks:
        fixation = (np.arange(round(seconds * RATE)) / RATE // FIXATION_SECONDS).astype(int)
        frames.append(place + random.uniform(-SCATTER, SCATTER, (fixation[-1] + 1, 2))[fixation])
    return random.normal(np.concatenate(frames), NOISE)


def write_scenarios(folder: Path, seed: int = 0) -> None:
    """Each begins and ends on the road."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (speed, looks) in SCENARIOS.items():
        x, y = gaze([(ROAD, 5.0), *looks, (ROAD, 4.0)], np.random.default_rng(seed)).T
        rows = np.column_stack([np.arange(len(x)) / RATE, x, y, np.full(len(x), speed)])
        np.savetxt(folder / f"{name}.csv", rows, "%.2f", ",", header="t,x,y,vehicle_speed", comments="")


if __name__ == "__main__":
    write_scenarios(Path(sys.argv[1] if len(sys.argv) > 1 else "scenarios"))
