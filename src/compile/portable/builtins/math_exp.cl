// Exponentials and the hyperbolic functions. Each takes out a power of two, and leaves e^r for a
// small r.

//: __expm1_small
// e^(hi + lo) - 1. The polynomials are (e^r - 1 - r) / r^2 for |r| <= 0.35.
BUILTIN float __expm1_small(float hi, float lo) {
    float r = hi + lo;
    return hi +
           __mad(r * r, HORNER(r, 0.5f, 0.16666573f, 0.04166655f, 0.008363767f, 0.0013926919f), lo);
}
BUILTIN double __expm1_small(double hi, double lo) {
    double r = hi + lo;
    double series = HORNER(r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333325551,
                           0.0013888888888883332, 0.00019841269876840357, 2.480158732699005e-05,
                           2.755725286336732e-06, 2.755727183153613e-07, 2.5106262550879078e-08,
                           2.0915433598076e-09);
    return hi + __mad(r * r, series, lo);
}

//: __exp_parts
// Writes e^x as (1 + q) * 2^n, and returns q. The first part of ln 2 is short, so its multiples are
// exact.
BUILTIN float __exp_parts(float x, int *n) {
    x = __limit(x, 160.0f);
    float whole = __nearest(x, M_LOG2E_F, n);
    return __expm1_small(__mad(whole, -0x1.62e4p-1f, x), whole * -1.4286068e-06f);
}
// The same for e^(x + tail).
BUILTIN double __exp_parts(double x, double tail, int *n) {
    tail = __abs(x) < 800 ? tail : 0;
    x = __limit(x, 800.0);
    double whole = __nearest(x, M_LOG2E, n);
    return __expm1_small(__mad(whole, -0x1.62e42fefa2p-1, x),
                         __mad(whole, -7.371002565167799e-13, tail));
}
BUILTIN double __exp_parts(double x, int *n) { return __exp_parts(x, -0.0, n); }

//: __exp_pair
BUILTIN double __exp_pair(__pair x) {
    int n;
    double q = __exp_parts(x.hi, x.lo, &n);
    return __scale(1 + q, n);
}

//: __exp
// e^(x + tail), for a tiny tail. The polynomial is e^r for |r| <= 0.35.
BUILTIN float __exp(float x, float tail) {
    x = __limit(x, 110.0f);
    float shifted = __mad(x, M_LOG2E_F, EXPONENT_SHIFT), n = shifted - EXPONENT_SHIFT;
    float r = __mad(n, -1.4286068e-06f, __mad(n, -0x1.62e4p-1f, x)) + tail;
    return __power_of_two(
        HORNER(r, 1.0f, 0.9999997f, 0.49999148f, 0.16667649f, 0.041898157f, 0.00828962f), shifted);
}

//: exp
BUILTIN float exp(float x) { return __TGRT_RELAXED_MATH ? __quick_exp(x) : __exp(x, -0.0f); }
BUILTIN double exp(double x) {
    int n;
    double q = __exp_parts(x, &n);
    return __scale(1 + q, n);
}
REAL_1(exp)

//: exp2
BUILTIN float exp2(float x) { return __TGRT_RELAXED_MATH ? __quick_exp2(x) : __exp2(x); }
BUILTIN double exp2(double x) {
    int n;
    x = __limit(x, 1200.0);
    double r = (x - __nearest(x, 1.0, &n)) * M_LN2;
    return __scale(1 + __expm1_small(r, -0.0), n);
}
REAL_1(exp2)

//: exp10
// The polynomial is 10^r for |r| <= 0.151.
BUILTIN float exp10(float x) {
    if (__TGRT_RELAXED_MATH)
        return __quick_exp10(x);
    x = __limit(x, 50.0f);
    float shifted = __mad(x, 3.321928f, EXPONENT_SHIFT), n = shifted - EXPONENT_SHIFT;
    float r = __mad(n, -4.605039e-06f, __mad(n, -0x1.344p-2f, x));
    float power =
        HORNER(r, 1.0f, 2.3025851f, 2.6509488f, 2.0346482f, 1.1712853f, 0.5420818f, 0.2065517f);
    return __power_of_two(power, shifted);
}
BUILTIN double exp10(double x) {
    return __exp_pair(__product((__pair){2.302585092994046, -2.1707562233822494e-16}, x));
}
REAL_1(exp10)

//: expm1
// Computes half the result first, since 2^n may overflow where the result does not. The bound
// `most` keeps that half finite.
#define EXPM1(T, most)                                                                             \
    BUILTIN T expm1(T x) {                                                                         \
        int n;                                                                                     \
        T q = __exp_parts(__limit(x, most), &n), half_power = __scale((T)0.5f, n);                 \
        return n == 0 ? __copysign(q, x) : 2 * __mad(q, half_power, half_power - 0.5f);            \
    }
EXPM1(float, 89.0f)
EXPM1(double, 710.0)
REAL_1(expm1)

//: tanh
// With g = e^2|x| - 1, the result is g / (g + 2). The polynomial is (2^r - 1) / r for |r| <= 0.5.
BUILTIN float tanh(float x) {
    float size = 10 < __abs(x) ? 10 : __abs(x);
    float shifted = __mad(size, 2 * M_LOG2E_F, 0x1.8p23f + 127);
    float r = __mad(size, 2 * M_LOG2E_F, 0x1.8p23f + 127 - shifted);
    float q = r * HORNER(r, 0.6931472f, 0.24022649f, 0.055503674f, 0.009618307f, 0.001338739f,
                         0.00015383655f);
    float power = as_float(as_uint(shifted) << 23), grown = __mad(q, power, power - 1);
    return __copysign(grown / (grown + 2), x);
}
BUILTIN double tanh(double x) {
    int n;
    double q = __exp_parts(2 * __abs(__limit(x, 20.0)), &n), power = __scale(1.0, n);
    double grown = __mad(q, power, power - 1);
    return __copysign(grown / (grown + 2), x);
}
REAL_1(tanh)

//: cosh
#define COSH(T, S, U)                                                                              \
    BUILTIN T cosh(T x) {                                                                          \
        int n;                                                                                     \
        T q = __exp_parts(__abs(x), &n), rising = __scale(1 + q, n - 1);                           \
        return rising + 0.25f / rising;                                                            \
    }
FLOAT_AND_DOUBLE(SCALAR, COSH)
REAL_1(cosh)

//: sinh
#define SINH(T, S, U)                                                                              \
    BUILTIN T sinh(T x) {                                                                          \
        int n;                                                                                     \
        T q = __exp_parts(__abs(x), &n), power = __scale((T)1, n);                                 \
        T grown = __mad(q, power, power - 1);                                                      \
        return __copysign(n > 60 ? __scale(1 + q, n - 1) : (grown + grown / (grown + 1)) / 2, x);  \
    }
FLOAT_AND_DOUBLE(SCALAR, SINH)
REAL_1(sinh)
