// Doubles as their bits, for devices that have none. Results are IEEE 754's.
// Sums of floats and of their squares stay far from a double's subnormals and its overflow, so neither is handled.

#define SIGN_BIT (1ul << 63)
#define INFINITE_BITS (0x7fful << 52)
#define NAN_BITS (0xffful << 51)

// The double nearest to whole * 2^power, with ties to even.
static ulong double_of(ulong sign, ulong whole, int power) {
    if (whole == 0) return 0;
    const int zeros = clz(whole);
    const ulong kept = whole << zeros >> 11, rest = whole << zeros & 0x7ff;
    // The leading bit, and a carry from rounding, add to the exponent.
    return sign | ((ulong)(power + 63 - zeros + 1022) << 52) + kept + (rest + (kept & 1) > 0x400);
}

static ulong double_of_float(uint bits, bool squared) {
    const int exponent = bits >> 23 & 255, power = max(exponent, 1) - 150;
    const ulong sign = squared ? 0 : (ulong)(bits >> 31) << 63, fraction = bits & 0x7fffff;
    if (exponent == 255) return fraction ? NAN_BITS : sign | INFINITE_BITS;
    const ulong whole = fraction | (exponent > 0) << 23;
    return double_of(sign, squared ? whole * whole : whole, squared ? 2 * power : power);
}

// With its leading 1. It has room for a carry above it, and for nine bits below, the last of which is the sticky bit.
static ulong mantissa_of(ulong bits) { return (bits << 11 | SIGN_BIT) >> 2; }

static ulong add_doubles(ulong a, ulong b) {
    const ulong large = a << 1 > b << 1 ? a : b, small = a ^ b ^ large;
    const int exponent = large >> 52 & 0x7ff, apart = min(exponent - (int)(small >> 52 & 0x7ff), 63);
    if (exponent == 0x7ff) return (a ^ b) == SIGN_BIT ? NAN_BITS : large;
    if (small << 1 == 0) return large;
    const ulong aligned = mantissa_of(small) >> apart | (mantissa_of(small) & (1ul << apart) - 1) != 0;
    const ulong sum = mantissa_of(large) + ((a ^ b) & SIGN_BIT ? -aligned : aligned);
    return double_of(large & SIGN_BIT, sum, exponent - 1023 - 61);
}
