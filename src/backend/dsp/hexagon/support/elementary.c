// Exponentials, logarithms and sines of floats. Each sums a Taylor series in doubles, far enough
// that the result is within one unit in the last place. That is accurate, not fast.

#define LN_2 0x1.62e42fefa39efp-1
#define LOG2_E 0x1.71547652b82fep0
#define HALF_PI 0x1.921fb54442d18p0

// The sum of x^i / (first + step * i)! over `count` terms.
static double factorial_series(double x, int first, int step, int count) {
    static const double inverse[] = {1,          1,           1. / 2,       1. / 6,
                                     1. / 24,    1. / 120,    1. / 720,     1. / 5040,
                                     1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800};
    double sum = inverse[first + step * --count];
    while (count--) {
        sum = sum * x + inverse[first + step * count];
    }
    return sum;
}

// e^x - 1, for |x| up to ln(2) / 2.
static double small_expm1(double x) { return x * factorial_series(x, 1, 1, 9); }

static double power_of_two(double x) {
    if (!(__builtin_fabs(x) < 200)) {
        return x < 0 ? 0 : x + __builtin_inf();
    }
    double whole = to_double(to_integer(DOUBLE, of_double(x), HALF_EVEN));
    return to_double(scale(DOUBLE, of_double(1 + small_expm1((x - whole) * LN_2)), (int)whole));
}

// With x = m * 2^e and m near 1, ln(m) is 2 atanh((m - 1) / (m + 1)).
static double binary_logarithm(float x) {
    if (!(x > 0) || x == __builtin_inff()) {
        return x == 0 ? -__builtin_inf() : x < 0 ? __builtin_nan("") : x;
    }
    static const double inverse_odd[] = {1,      1. / 3,  1. / 5,  1. / 7,
                                         1. / 9, 1. / 11, 1. / 13, 1. / 15};
    uint64_t bits = of_double(x);
    int64_t exponent = (int64_t)(bits - of_double(0.7071)) >> DOUBLE.fraction_bits;
    double m = to_double(bits - ((uint64_t)exponent << DOUBLE.fraction_bits));
    double ratio = (m - 1) / (m + 1), square = ratio * ratio, sum = 0;
#pragma nounroll
    for (int i = 7; i >= 0; i--) {
        sum = sum * square + inverse_odd[i];
    }
    return (int)exponent + 2 * LOG2_E * ratio * sum;
}

// 32 bits of 2 / pi, of which the first is `place` bits after the point; from -31 on.
static uint32_t two_over_pi(int place) {
    static const uint32_t words[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                     0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    unsigned at = place + 31;
    return ((uint64_t)words[at / 32] << 32 | words[at / 32 + 1]) >> (32 - at % 32);
}

// sin(|x| + quarters * pi / 2).
static double sine(float x, unsigned quarters) {
    if (!is_finite(SINGLE, of_float(x))) {
        return __builtin_nanf("");
    }
    double angle = __builtin_fabsf(x);
    if (angle > 0.75) {
        // Quarter turns, with 62 bits after the point. Earlier bits of 2 / pi give whole turns.
        struct number a = unpack(SINGLE, of_float(x));
        uint64_t digits = a.digits >> 39;
        int place = a.exponent + 39 - 1;
        uint64_t turns = (digits * two_over_pi(place) << 32) + digits * two_over_pi(place + 32) +
                         (digits * two_over_pi(place + 64) >> 32);
        quarters += (turns + bit(61)) >> 62;
        angle = (int64_t)(turns << 2) * (HALF_PI * 0x1p-64);
    }
    double square = -angle * angle;
    double value = quarters & 1 ? factorial_series(square, 0, 2, 6)
                                : angle * factorial_series(square, 1, 2, 6);
    return quarters & 2 ? -value : value;
}

ROUTINE float exp2f(float x) { return power_of_two(x); }
ROUTINE float expf(float x) { return power_of_two(x * LOG2_E); }
ROUTINE float log2f(float x) { return binary_logarithm(x); }
ROUTINE float logf(float x) { return binary_logarithm(x) * LN_2; }
ROUTINE float sinf(float x) { return __builtin_signbit(x) ? -sine(x, 0) : sine(x, 0); }
ROUTINE float cosf(float x) { return sine(x, 1); }

// What -ffast-math makes of a quotient of the two, and of powers of ten.
ROUTINE float tanf(float x) {
    double size = sine(x, 0) / sine(x, 1);
    return __builtin_signbit(x) ? -size : size;
}
ROUTINE float exp10f(float x) { return power_of_two(x * 0x1.a934f0979a371p1); }

ROUTINE float tanhf(float x) {
    double twice = 2.0 * __builtin_fabsf(x);
    if (twice > 20) {
        return __builtin_copysignf(1, x);
    }
    double grown = twice < LN_2 / 2 ? small_expm1(twice) : power_of_two(twice * LOG2_E) - 1;
    return __builtin_copysignf(grown / (grown + 2), x);
}

ROUTINE float powf(float x, float y) {
    float size = __builtin_fabsf(x);
    int is_whole = to_integer(SINGLE, of_float(y), TO_ZERO) == of_float(y);
    int is_odd = is_whole && __builtin_fabsf(y) < 0x1p24f && (int)y % 2;
    if (x == 1 || y == 0 || (size == 1 && __builtin_isinf(y))) {
        return 1;
    }
    if (x < 0 && !__builtin_isinf(x) && !is_whole) {
        return __builtin_nanf("");
    }
    float result = power_of_two(y * binary_logarithm(size));
    return is_odd ? __builtin_copysignf(result, x) : result;
}
