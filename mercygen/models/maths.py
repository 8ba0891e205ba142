"""Arithmetic that the models share, with the same bits on every IEEE 754 processor."""

import math
from collections.abc import Sequence

from mercygen.subset import DOUBLE, Bits, Real, UInt32, from_bits, sqrt, table, to_bits

# A sample further out than this is lost. Squared distances then fit float32 with room to spare.
MAX_COORDINATE = Real(1e9)
# Adding this leaves a coordinate on a grid so coarse that no difference of two, nor its square, is
# subnormal. Flush-to-zero then changes nothing. Ordinary coordinates are too large to notice it.
OFFSET = Real(2.0**-400 if DOUBLE else 2.0**-36)
# No two usable samples are further apart.
MAX_DISTANCE = Real(3e9)

MANTISSA_BITS = 52 if DOUBLE else 23
MANTISSA_MASK = Bits(2**MANTISSA_BITS - 1)
EXPONENT_BIAS = Real(1023 if DOUBLE else 127)
# Close enough to sqrt(1/2), and with so few bits that it fits into an instruction.
SQRT_HALF_BITS = to_bits(Real(181 / 256))
# Added to the bits of a number, this carries into the exponent when the mantissa is past sqrt(2).
MANTISSA_CARRY = to_bits(Real(1.0)) - SQRT_HALF_BITS
LN2 = Real(math.log(2.0))

# The least that is divided by, so that a proof by intervals sees no overflow.
LEAST_DIVISOR = Real(1e-150 if DOUBLE else 1e-18)
PI, HALF_PI, QUARTER_PI = Real(math.pi), Real(math.pi / 2), Real(math.pi / 4)
TAN_EIGHTH_PI = Real(math.tan(math.pi / 8))
# (atan(t) / t - 1) / t^2 as a polynomial in t^2, highest power first.
# It is exact at the Chebyshev points for t up to tan(pi/8).
ATAN_SERIES = table(
    Real,
    [
        -0.019176886573127327,
        0.03923165784980772,
        -0.05085449722509817,
        0.05858148909853524,
        -0.06664511447042512,
        0.07692183190801989,
        -0.09090904578122865,
        0.11111111015256336,
        -0.14285714284666542,
        0.1999999999999552,
        -0.3333333333333333,
    ]
    if DOUBLE
    else [0.0852049196, -0.140241428, 0.199912377, -0.333332866],
)


def in_reach(coordinate: Real) -> bool:
    """Whether it is small enough to compute with. NaN and infinity fail the comparison."""
    return abs(coordinate) <= MAX_COORDINATE


def usable(x: Real, y: Real, valid: bool) -> bool:
    """Whether a sample can be used."""
    return valid and in_reach(x) and in_reach(y)


def length(dx: Real, dy: Real) -> Real:
    """The Euclidean length of a move."""
    return sqrt(dx * dx + dy * dy)


def log(value: Real) -> Real:
    """The natural logarithm of a positive, normal number. C libraries disagree in its last bit."""
    # value = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
    bits = to_bits(value) + MANTISSA_CARRY
    exponent = Real(UInt32(bits >> MANTISSA_BITS)) - EXPONENT_BIAS
    mantissa = from_bits((bits & MANTISSA_MASK) + SQRT_HALF_BITS)
    # ln(mantissa) = 2 (s + s^3/3 + s^5/5 + ...), and |s| < 0.172.
    excess = mantissa - 1.0
    s = excess / (mantissa + 1.0)
    z = s * s
    if DOUBLE:
        tail = 2 / 15 + z * (2 / 17 + z * (2 / 19))
        tail = 2 / 9 + z * (2 / 11 + z * (2 / 13 + z * tail))
        series = 2 / 3 + z * (2 / 5 + z * (2 / 7 + z * tail))
    else:
        # Two terms, fitted for the least worst error, do the work of three.
        series = 0.6665706 + z * 0.41151127
    # 2 s = excess - s * excess, and this way the largest term has no rounding error.
    return exponent * LN2 + (excess - s * (excess - z * series))


def atan2(y: Real, x: Real) -> Real:
    """The angle of the point (x, y) in radians, from -pi to pi. That of (0, 0) is 0, and -0 counts as 0."""
    # The angle to the nearer axis, and past pi/8, that to the diagonal.
    ratio = min(min(abs(x), abs(y)) / max(max(abs(x), abs(y)), LEAST_DIVISOR), Real(1.0))
    base = Real(0.0)
    if ratio > TAN_EIGHTH_PI:
        ratio = (ratio - 1.0) / (ratio + 1.0)
        base = QUARTER_PI
    square = ratio * ratio
    series: Real = ATAN_SERIES[0]
    for term in range(1, len(ATAN_SERIES)):
        series = series * square + ATAN_SERIES[term]
    angle = base + (ratio + ratio * (square * series))

    if abs(y) > abs(x):
        angle = HALF_PI - angle
    if x < 0.0:
        angle = PI - angle
    return -angle if y < 0.0 else angle


def interpolate(position: Real, knots: Sequence[Real], values: Sequence[Real]) -> Real:
    """Linear between the values at rising knots, and level beyond the ends. NaN gives the first value."""
    assert len(knots) == len(values), "There must be one value for each knot."
    result = values[0]
    for i in range(1, len(knots)):
        if position >= knots[i]:
            result = values[i]
        elif position > knots[i - 1]:
            share = (position - knots[i - 1]) / max(knots[i] - knots[i - 1], LEAST_DIVISOR)
            result = values[i - 1] + min(share, Real(1.0)) * (values[i] - values[i - 1])
    return result
