"""The fitted part of `mercy`: one layer of rectified units, from the cues to a factor on the boundary."""

from mercygen.models.mercy_weights import BASE, BIASES, FAST_BIASES, HIDDEN, OUTPUT
from mercygen.subset import RATE, Real, field, struct, table


def fast_share(rate: float) -> float:
    """How far steps are so short that a saccade takes several: 0 up to 30 a second, and 1 from 60."""
    return min(max(rate / 30.0 - 1.0, 0.0), 1.0)


UNITS = len(OUTPUT)
# For each unit: its bias at this rate, a weight for each cue, and what it adds to the base.
WEIGHTS = table(
    Real, [[BIASES[at] + fast_share(RATE) * FAST_BIASES[at], *HIDDEN[at], OUTPUT[at]] for at in range(UNITS)]
)
# Whatever the cues are, the factor stays between the fourth powers of these: 0.06 and 10.5.
MIN_ROOT = Real(0.5)
MAX_ROOT = Real(1.8)


@struct
class Cues:
    """What the network sees. None has a unit."""

    last: Real = field("The last speed, against the saccade level.")
    along: Real = field("The last move's part in this move's direction.")
    across: Real = field("The last move's part across that direction.")
    earlier: Real = field("The part in that direction of the move before last.")
    drift: Real = field("How steadily the last few moves went one way.")
    recent: Real = field("The last few speeds.")
    settled: Real = field("The middle speed in the long run.")
    high: Real = field("The high speeds in the long run.")
    saccades: Real = field("The share of moves above the boundary.")
    persistence: Real = field("Whether fixations keep their direction.")
    repeats: Real = field("The share of repeats, which shows a coarse tracker.")
    dropouts: Real = field("How often the eye is lost.")
    youth: Real = field("Near 1 after a start, and falling to 0.")


def threshold_factor(cues: Cues) -> Real:
    """What the boundary is multiplied by. The network gives its fourth root, which is near a logarithm."""
    root = BASE
    for unit in range(UNITS):
        # Written out, because a loop over the cues would double the instructions.
        level = WEIGHTS[unit][0]
        level += WEIGHTS[unit][1] * cues.last
        level += WEIGHTS[unit][2] * cues.along
        level += WEIGHTS[unit][3] * cues.across
        level += WEIGHTS[unit][4] * cues.earlier
        level += WEIGHTS[unit][5] * cues.drift
        level += WEIGHTS[unit][6] * cues.recent
        level += WEIGHTS[unit][7] * cues.settled
        level += WEIGHTS[unit][8] * cues.high
        level += WEIGHTS[unit][9] * cues.saccades
        level += WEIGHTS[unit][10] * cues.persistence
        level += WEIGHTS[unit][11] * cues.repeats
        level += WEIGHTS[unit][12] * cues.dropouts
        level += WEIGHTS[unit][13] * cues.youth
        # Twice the level if it is positive, and otherwise 0, with no branch.
        root += WEIGHTS[unit][14] * (level + abs(level))
    root = min(max(root, MIN_ROOT), MAX_ROOT)
    return (root * root) * (root * root)
