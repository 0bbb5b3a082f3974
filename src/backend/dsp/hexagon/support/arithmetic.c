// The correctly rounded operations that Hexagon v65 has no instruction for.

static uint64_t add(uint64_t x, uint64_t y) {
    if (magnitude(DOUBLE, x) < magnitude(DOUBLE, y)) {
        uint64_t larger = y;
        y = x, x = larger;
    }
    uint64_t sign = x & sign_bit(DOUBLE), cancels = (x ^ y) == sign_bit(DOUBLE);
    if (!is_finite(DOUBLE, x)) {
        return is_nan(DOUBLE, x) || cancels ? not_a_number(DOUBLE) : x;
    }
    if (cancels || is_zero(DOUBLE, y)) {
        return cancels ? 0 : x;
    }
    struct number a = unpack(DOUBLE, x), b = unpack(DOUBLE, y);
    uint64_t aligned = shift_sticky(b.digits, a.exponent - b.exponent);
    uint64_t sum = (x ^ y) & sign_bit(DOUBLE) ? a.digits - aligned : a.digits + aligned;
    return sign | pack(DOUBLE, sum, a.exponent);
}

struct wide {
    uint64_t high, low;
};

// Of factors below 2^63, so that the middle terms cannot overflow.
INLINE struct wide wide_product(uint64_t a, uint64_t b) {
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t low = a0 * b0, middle = a0 * b1 + a1 * b0 + (low >> 32);
    return (struct wide){a1 * b1 + (middle >> 32), middle << 32 | (uint32_t)low};
}

static uint64_t multiply(uint64_t x, uint64_t y) {
    uint64_t sign = (x ^ y) & sign_bit(DOUBLE);
    int has_zero = is_zero(DOUBLE, x) || is_zero(DOUBLE, y);
    if (!is_finite(DOUBLE, x) || !is_finite(DOUBLE, y)) {
        int is_undefined = has_zero || is_nan(DOUBLE, x) || is_nan(DOUBLE, y);
        return is_undefined ? not_a_number(DOUBLE) : sign | infinity(DOUBLE);
    }
    if (has_zero) {
        return sign;
    }
    struct number a = unpack(DOUBLE, x), b = unpack(DOUBLE, y);
    struct wide product = wide_product(a.digits, b.digits);
    return sign | pack(DOUBLE, product.high | (product.low != 0), a.exponent + b.exponent + 64);
}

static struct wide wide_shift_sticky(struct wide x, int count) {
    if (count > 63) {
        return (struct wide){0, shift_sticky(x.high, count - 64) | (x.low != 0)};
    }
    return (struct wide){x.high >> count, x.high << 1 << (63 - count) | shift_sticky(x.low, count)};
}

INLINE struct wide wide_negate(struct wide x) {
    return (struct wide){-x.high - (x.low != 0), -x.low};
}

static uint64_t multiply_add(uint64_t x, uint64_t y, uint64_t z) {
    if (!is_ordinary(DOUBLE, x) || !is_ordinary(DOUBLE, y)) {
        return add(multiply(x, y), z);
    }
    if (!is_ordinary(DOUBLE, z)) {
        return is_zero(DOUBLE, z) ? multiply(x, y) : z;
    }
    struct number a = unpack(DOUBLE, x), b = unpack(DOUBLE, y), c = unpack(DOUBLE, z);
    // Both terms lead at bit 124 or 125, so that their sum has room for a sign.
    int product_exponent = a.exponent + b.exponent, term_exponent = c.exponent - 63;
    int exponent = product_exponent > term_exponent ? product_exponent : term_exponent;
    struct wide sum =
        wide_shift_sticky(wide_product(a.digits, b.digits), exponent - product_exponent);
    struct wide term = wide_shift_sticky((struct wide){c.digits >> 1, 0}, exponent - term_exponent);
    uint64_t sign = (x ^ y) & sign_bit(DOUBLE);
    term = sign == (z & sign_bit(DOUBLE)) ? term : wide_negate(term);
    sum.low += term.low;
    sum.high += term.high + (sum.low < term.low);
    if (sum.high >> 63) {
        sum = wide_negate(sum), sign ^= sign_bit(DOUBLE);
    }
    int excess = sum.high ? 64 - __builtin_clzll(sum.high) : 0;
    uint64_t digits = wide_shift_sticky(sum, excess).low;
    return digits ? sign | pack(DOUBLE, digits, exponent + excess) : 0;
}

INLINE uint64_t divide(struct format f, uint64_t x, uint64_t y) {
    uint64_t sign = (x ^ y) & sign_bit(f);
    if (!is_ordinary(f, x) || !is_ordinary(f, y)) {
        if (is_nan(f, x) || is_nan(f, y) || magnitude(f, x) == magnitude(f, y)) {
            return not_a_number(f);
        }
        return sign | (magnitude(f, x) > magnitude(f, y) ? infinity(f) : 0);
    }
    struct number a = unpack(f, x), b = unpack(f, y);
    int steps = f.fraction_bits + 4;
    uint64_t quotient = 0, rest = a.digits;
#pragma nounroll
    for (int step = 0; step < steps; step++) {
        quotient = 2 * quotient + (rest >= b.digits);
        rest = 2 * (rest >= b.digits ? rest - b.digits : rest);
    }
    return sign | pack(f, quotient | (rest != 0), a.exponent - b.exponent - (steps - 1));
}

// Each step brings down two digits and finds one of the root.
INLINE uint64_t square_root(struct format f, uint64_t x) {
    if (!is_ordinary(f, x) || x & sign_bit(f)) {
        return is_zero(f, x) || x == infinity(f) ? x : not_a_number(f);
    }
    struct number a = unpack(f, x);
    int odd = a.exponent & 1, steps = f.fraction_bits + 3;
    uint64_t digits = a.digits << odd, root = 0, rest = 0;
#pragma nounroll
    for (int step = 0; step < steps; step++, digits <<= 2) {
        uint64_t trial = 4 * root + 1;
        rest = rest << 2 | digits >> 62;
        root = 2 * root + (rest >= trial);
        rest -= rest >= trial ? trial : 0;
    }
    return pack(f, root | (rest != 0), (a.exponent - odd) / 2 + 32 - steps);
}

ROUTINE double __hexagon_adddf3(double x, double y) {
    return to_double(add(of_double(x), of_double(y)));
}
ROUTINE double __hexagon_subdf3(double x, double y) {
    return to_double(add(of_double(x), of_double(y) ^ sign_bit(DOUBLE)));
}
ROUTINE double __hexagon_muldf3(double x, double y) {
    return to_double(multiply(of_double(x), of_double(y)));
}
ROUTINE double __hexagon_divdf3(double x, double y) {
    return to_double(divide(DOUBLE, of_double(x), of_double(y)));
}
ROUTINE float __hexagon_divsf3(float x, float y) {
    return to_float(divide(SINGLE, of_float(x), of_float(y)));
}
ROUTINE float __hexagon_sqrtf(float x) { return to_float(square_root(SINGLE, of_float(x))); }
ROUTINE float sqrtf(float x) { return __hexagon_sqrtf(x); }
ROUTINE double sqrt(double x) { return to_double(square_root(DOUBLE, of_double(x))); }
ROUTINE float fmaf(float x, float y, float z) { return __builtin_HEXAGON_F2_sffma(z, x, y); }
ROUTINE double fma(double x, double y, double z) {
    return to_double(multiply_add(of_double(x), of_double(y), of_double(z)));
}
