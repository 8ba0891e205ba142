/* Correct rounding for the software addition of doubles in GCC's library for 32-bit Arm.
 *
 * Where the operands have opposite signs and exponents 33 apart, and the result falls below a power of two,
 * as in 1 - 1.21e-10, that routine has already dropped the bit that it must round by. Link this file, with
 *     -Wl,--wrap=__aeabi_dadd,--wrap=__aeabi_dsub
 * Both routines take doubles in integer registers, so here they are declared by their bits.
 */
#include <stdint.h>

#define SIGN ((uint64_t)1u << 63)
#define HIDDEN_BIT ((uint64_t)1u << 52)
#define GAP 33u

uint64_t __real___aeabi_dadd(uint64_t a, uint64_t b);

static uint32_t exponent(uint64_t bits)
{
    return (uint32_t)(bits >> 52) & 0x7FFu;
}

/* With three more bits to round by. */
static uint64_t mantissa(uint64_t bits)
{
    return ((bits & (HIDDEN_BIT - 1u)) | HIDDEN_BIT) << 3;
}

uint64_t __wrap___aeabi_dadd(uint64_t a, uint64_t b)
{
    const uint64_t large = (exponent(a) > exponent(b)) ? a : b;
    const uint64_t small = (exponent(a) > exponent(b)) ? b : a;

    if ((((a ^ b) & SIGN) != 0u) && (exponent(large) == exponent(small) + GAP) &&
        (exponent(small) != 0u) && (exponent(large) != 0x7FFu)) {
        const uint64_t sticky = (mantissa(small) << (64u - GAP)) != 0u;
        const uint64_t difference = mantissa(large) - ((mantissa(small) >> GAP) | sticky);

        if (difference < (HIDDEN_BIT << 3)) {
            const uint64_t rounded = (difference + 1u + ((difference >> 2) & 1u)) >> 2;
            /* The exponent falls by one, and the hidden bit of `rounded` adds one to it. */
            return (large & ~(HIDDEN_BIT - 1u)) - (2u * HIDDEN_BIT) + rounded;
        }
    }
    return __real___aeabi_dadd(a, b);
}

uint64_t __wrap___aeabi_dsub(uint64_t a, uint64_t b)
{
    return __wrap___aeabi_dadd(a, b ^ SIGN);
}
