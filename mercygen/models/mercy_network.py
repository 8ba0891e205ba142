"""The fitted part of `mercy`: one layer of rectified units, from the cues to a factor on the boundary."""

from mercygen.models.mercy_weights import BASE, HIDDEN, OUTPUT
from mercygen.subset import Real, field, struct

UNITS = len(OUTPUT)
# Whatever the cues are, the factor stays between the fourth powers of these: 0.06 and 10.5.
MIN_ROOT = Real(0.5)
MAX_ROOT = Real(1.8)


@struct
class Cues:
    """What the network sees. None has a unit."""

    last: Real = field("The last speed, against the boundary.")
    last_as_saccade: Real = field("The last speed, against the saccade mean.")
    along: Real = field("The last move's part in this move's direction.")
    across: Real = field("The last move's part across that direction.")
    earlier: Real = field("The speed before last.")
    earlier_along: Real = field("That move's part in this move's direction.")
    drift: Real = field("How steadily the last few moves went one way.")
    recent: Real = field("The last few speeds.")
    usual: Real = field("The speeds of the last second.")
    settled: Real = field("The middle speed in the long run.")
    high: Real = field("The high speeds in the long run.")
    saccades: Real = field("The weight of the saccade class.")
    persistence: Real = field("Whether fixations keep their direction.")
    repeats: Real = field("The share of repeats, which shows a coarse tracker.")
    dropouts: Real = field("How often the eye is lost.")
    youth: Real = field("Near 1 after a start, and falling to 0.")
    fast_clock: Real = field("Whether steps are so short that a saccade takes several.")


def threshold_factor(cues: Cues) -> Real:
    """How many boundaries the threshold is. The network gives its fourth root, which is near a logarithm."""
    root = BASE
    for unit in range(UNITS):
        level = HIDDEN[unit][0]
        level += HIDDEN[unit][1] * cues.last
        level += HIDDEN[unit][2] * cues.last_as_saccade
        level += HIDDEN[unit][3] * cues.along
        level += HIDDEN[unit][4] * cues.across
        level += HIDDEN[unit][5] * cues.earlier
        level += HIDDEN[unit][6] * cues.earlier_along
        level += HIDDEN[unit][7] * cues.drift
        level += HIDDEN[unit][8] * cues.recent
        level += HIDDEN[unit][9] * cues.usual
        level += HIDDEN[unit][10] * cues.settled
        level += HIDDEN[unit][11] * cues.high
        level += HIDDEN[unit][12] * cues.saccades
        level += HIDDEN[unit][13] * cues.persistence
        level += HIDDEN[unit][14] * cues.repeats
        level += HIDDEN[unit][15] * cues.dropouts
        level += HIDDEN[unit][16] * cues.youth
        level += HIDDEN[unit][17] * cues.fast_clock
        # Twice the level if it is positive, and otherwise 0, with no branch.
        root += OUTPUT[unit] * (level + abs(level))
    root = min(max(root, MIN_ROOT), MAX_ROOT)
    return (root * root) * (root * root)
