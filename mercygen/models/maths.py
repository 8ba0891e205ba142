"""Arithmetic that the models share, with the same bits on every IEEE 754 processor."""

import math

from mercygen.subset import DOUBLE, Bits, Real, UInt32, from_bits, sqrt, to_bits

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
