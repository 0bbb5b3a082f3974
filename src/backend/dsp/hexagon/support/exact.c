// The functions of <math.h> whose results need no approximation, in both widths.

enum direction { TO_ZERO, DOWN, UP, HALF_AWAY, HALF_EVEN };

INLINE uint64_t to_integer(struct format f, uint64_t x, enum direction direction) {
    uint64_t sign = x & sign_bit(f), size = magnitude(f, x);
    int exponent = (int)(size >> f.fraction_bits) - bias(f);
    if (exponent >= f.fraction_bits) {
        return x;
    }
    // Magnitudes are in the order of their bits, and a carry moves on to the next exponent.
    uint64_t one = (uint64_t)bias(f) << f.fraction_bits;
    uint64_t step = exponent < 0 ? one : bit(f.fraction_bits - exponent);
    uint64_t half = exponent < 0 ? one - bit(f.fraction_bits) : step / 2;
    uint64_t rest = exponent < 0 ? size : size & (step - 1), whole = size - rest;
    int goes_away = direction == HALF_AWAY   ? rest >= half
                    : direction == HALF_EVEN ? rest > half || (rest == half && whole & step)
                                             : rest && direction == (sign ? DOWN : UP);
    return sign | (goes_away ? whole + step : whole);
}

INLINE uint64_t modulo(struct format f, uint64_t x, uint64_t y) {
    if (!is_finite(f, x) || is_nan(f, y) || is_zero(f, y)) {
        return not_a_number(f);
    }
    if (magnitude(f, x) < magnitude(f, y)) {
        return x;
    }
    struct number a = unpack(f, x), b = unpack(f, y);
    uint64_t rest = a.digits >= b.digits ? a.digits - b.digits : a.digits;
    for (int step = a.exponent - b.exponent; step > 0; step--) {
        rest = 2 * rest >= b.digits ? 2 * rest - b.digits : 2 * rest;
    }
    return (x & sign_bit(f)) | (rest ? pack(f, rest, b.exponent) : 0);
}

INLINE uint64_t scale(struct format f, uint64_t x, int power) {
    if (!is_ordinary(f, x)) {
        return x;
    }
    enum { PLENTY = 1 << 12 };
    struct number a = unpack(f, x);
    power = power > PLENTY ? PLENTY : power < -PLENTY ? -PLENTY : power;
    return (x & sign_bit(f)) | pack(f, a.digits, a.exponent + power);
}

// A number from a half up to 1, and the power of two that scales it to `x`.
INLINE uint64_t fraction(struct format f, uint64_t x, int *power) {
    *power = is_ordinary(f, x) ? unpack(f, x).exponent + 63 : 0;
    return scale(f, x, -*power);
}

#define ROUNDING(result, name, type, format, direction)                                            \
    ROUTINE result name(type x) { return to_##type(to_integer(format, of_##type(x), direction)); }

#define EXACT(type, format, f, mode)                                                               \
    ROUNDING(type, trunc##f, type, format, TO_ZERO)                                                \
    ROUNDING(type, floor##f, type, format, DOWN)                                                   \
    ROUNDING(type, ceil##f, type, format, UP)                                                      \
    ROUNDING(type, round##f, type, format, HALF_AWAY)                                              \
    ROUNDING(type, rint##f, type, format, HALF_EVEN)                                               \
    ROUNDING(type, nearbyint##f, type, format, HALF_EVEN)                                          \
    ROUNDING(type, roundeven##f, type, format, HALF_EVEN)                                          \
    ROUNDING(long, lround##f, type, format, HALF_AWAY)                                             \
    ROUNDING(long, lrint##f, type, format, HALF_EVEN)                                              \
    ROUNDING(long long, llround##f, type, format, HALF_AWAY)                                       \
    ROUNDING(long long, llrint##f, type, format, HALF_EVEN)                                        \
    ROUTINE type fabs##f(type x) { return __builtin_fabs##f(x); }                                  \
    ROUTINE type copysign##f(type x, type y) { return __builtin_copysign##f(x, y); }               \
    ROUTINE type fmin##f(type x, type y) { return x < y || y != y ? x : y; }                       \
    ROUTINE type fmax##f(type x, type y) { return x > y || y != y ? x : y; }                       \
    ROUTINE type fmod##f(type x, type y) {                                                         \
        return to_##type(modulo(format, of_##type(x), of_##type(y)));                              \
    }                                                                                              \
    ROUTINE type ldexp##f(type x, int power) {                                                     \
        return to_##type(scale(format, of_##type(x), power));                                      \
    }                                                                                              \
    ROUTINE type frexp##f(type x, int *power) {                                                    \
        return to_##type(fraction(format, of_##type(x), power));                                   \
    }                                                                                              \
    /* What -ffast-math makes of a whole power. */                                                 \
    ROUTINE type __powi##mode##2(type x, int power) {                                              \
        type result = 1;                                                                           \
        for (unsigned rest = power < 0 ? -(unsigned)power : power; rest; rest /= 2, x *= x) {      \
            result = rest % 2 ? result * x : result;                                               \
        }                                                                                          \
        return power < 0 ? 1 / result : result;                                                    \
    }

EXACT(float, SINGLE, f, sf)
EXACT(double, DOUBLE, , df)
