"""From a direction vector to yaw and pitch."""

import numpy as np

from mercygen.logs.trace import Flags, Reals

# By the axis that points ahead, those that point to the side and up. Y is up only where Z is ahead.
_SIDE_AND_UP = ((1, 2), (0, 2), (0, 1))


def is_direction(vectors: Reals) -> bool:
    """Whether these rows of x, y and z have the length 1."""
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(vectors, axis=1)
    lengths = lengths[lengths > 0]
    return bool(len(lengths) and np.mean(np.abs(lengths - 1) < 0.02) > 0.5)


def has_usual_length(vectors: Reals) -> Flags:
    """Among unit vectors, one such as -1, -1, -1 stands for no gaze."""
    if not is_direction(vectors):
        return np.ones(len(vectors), bool)
    with np.errstate(over="ignore"):
        usual: Flags = np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.5
    return usual


def facing(vectors: Reals, good: Flags) -> tuple[Reals, str]:
    """Rows of side, up and ahead, and the name of the axis that is ahead.

    That is the end of an axis that the gaze lies nearest to, so the yaw does not wrap around.
    """
    usual = np.median(vectors[good], axis=0) if good.any() else np.array([0.0, 0.0, 1.0])
    ahead = int(np.abs(usual).argmax())
    turned = vectors[:, [*_SIDE_AND_UP[ahead], ahead]]
    turned[:, 2] *= np.copysign(1, usual[ahead])
    turned[~good] = np.nan
    return turned, ("-" if usual[ahead] < 0 else "+") + "xyz"[ahead]


def angles(side: Reals, up: Reals, ahead: Reals) -> tuple[Reals, Reals]:
    """Yaw and pitch in radians."""
    with np.errstate(over="ignore"):
        return np.arctan2(side, ahead), np.arctan2(up, np.hypot(side, ahead))
