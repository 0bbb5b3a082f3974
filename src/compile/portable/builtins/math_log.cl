// Logarithms, and the powers, roots and inverse hyperbolic functions that are made from them.
//
// With x = m * 2^n and m near 1, ln m = 2 atanh s, where s = (m - 1) / (m + 1) and s^2 < 0.0295.

//: __log_cases
// Returns `ordinary` if x is positive and finite, and otherwise the logarithm's special value.
#define LOG_CASES(T)                                                                               \
    BUILTIN T __log_cases(T x, T ordinary) {                                                       \
        T special = x == 0 ? -INFINITY : x < 0 ? NAN : x;                                          \
        return x > 0 && x < INFINITY ? ordinary : special;                                         \
    }
LOG_CASES(float)
LOG_CASES(double)

//: __log_parts
// Returns ln m. The polynomials are (2 atanh(s) / s - 2) / s^2, and 2s is written as f - sf.
BUILTIN float __log_parts(float x, int *n) {
    float f = __split(x, M_SQRT1_2_F, n) - 1, s = f / (2 + f), z = s * s;
    return __mad(s, __mad(z, HORNER(z, 0.66666687f, 0.39988732f, 0.29582158f), -f), f);
}
BUILTIN double __log_parts(double x, int *n) {
    double f = __split(x, M_SQRT1_2, n) - 1, s = f / (2 + f), z = s * s;
    double series =
        HORNER(z, 0.666666666666667, 0.3999999999989819, 0.28571428626570206, 0.2222221103781659,
               0.18182896183483085, 0.15331487235865734, 0.14619343453512615);
    return __mad(s, __mad(z, series, -f), f);
}

//: LOGARITHM
// The logarithm to a base b, where log_b(2) is `hi + lo` and log_b(e) is `of_e`.
#define LOGARITHM(f, T, hi, lo, of_e)                                                              \
    BUILTIN T f(T x) {                                                                             \
        int n;                                                                                     \
        T near_one = __log_parts(x, &n);                                                           \
        return __log_cases(x, __mad((T)n, hi, __mad(near_one, of_e, n * lo)));                     \
    }

//: log
LOGARITHM(log, float, 0x1.62e4p-1f, 1.4286068e-06f, 1.0f)
LOGARITHM(log, double, 0x1.62e42fefa2p-1, 7.371002565167799e-13, 1.0)
REAL_1(log)

//: log2
LOGARITHM(log2, float, 1.0f, 0.0f, M_LOG2E_F)
LOGARITHM(log2, double, 1.0, 0.0, M_LOG2E)
REAL_1(log2)

//: log10
LOGARITHM(log10, float, 0x1.344p-2f, 4.605039e-06f, M_LOG10E_F)
LOGARITHM(log10, double, 0x1.34413509f6p-2, 3.694239077158931e-13, M_LOG10E)
REAL_1(log10)

//: __log_pair
// ln x to about 64 bits. The polynomial is (2 atanh s - 2s - 2s^3 / 3) / s^5.
BUILTIN __pair __log_pair(double x) {
    int n;
    double m = __split(x, M_SQRT1_2, &n);
    __pair s = __quotient((__pair){m - 1, 0}, __sum(m, 1.0)), square = __product(s, s);
    double z = square.hi;
    double series =
        HORNER(z, 0.4, 0.2857142857142938, 0.2222222222164882, 0.1818181833699257,
               0.15384594791762352, 0.13334813971292003, 0.11705988156500907, 0.11725771221811145);
    __pair factor =
        __sum((__pair){0.6666666666666666, 3.700743415417188e-17}, (__pair){z * series, 0});
    __pair near_one = __sum((__pair){2 * s.hi, 2 * s.lo}, __product(__product(square, s), factor));
    __pair whole = __sum((__pair){n * 0x1.62e42fefa2p-1, n * 7.371002565167799e-13}, near_one);
    return (__pair){__log_cases(x, whole.hi), whole.lo};
}

//: log1p
BUILTIN double log1p(double x) {
    __pair sum = __sum(1.0, x), logarithm = __log_pair(sum.hi);
    double corrected = logarithm.hi + (logarithm.lo + sum.lo / sum.hi);
    return __abs(x) < 0x1p-54 ? x : __log_cases(sum.hi, corrected);
}
BUILTIN float log1p(float x) { return __abs(x) < 0x1p-25f ? x : (float)log(1.0 + x); }
REAL_1(log1p)

//: __power
// e^(y ln x), whose special cases are those of `powr`. For float, about 30 bits are enough: the
// polynomials are 2 atanh(s) / (s ln 2), and (2^r - 1) / r for |r| <= 0.5.
BUILTIN float __power(float x, double y) {
    int n;
    double m = __split(x, M_SQRT1_2_F, &n), s = (m - 1) / (m + 1), z = s * s;
    double series = HORNER(z, 2.885390081790118, 0.9617966732736392, 0.5770836022893222,
                           0.4116714650590069, 0.3407567042788236);
    double exponent = __limit(y * __mad(s, series, (double)__log_cases(x, (float)n)), 200.0);
    double r = exponent - __nearest(exponent, 1.0, &n);
    double power = HORNER(r, 1.0, 0.6931471805599453, 0.24022650922288757, 0.055504108839096185,
                          0.009618056678524637, 0.001333350238616277, 0.0001546144469856913,
                          1.5297323760701075e-05);
    return __scale((float)power, n);
}
BUILTIN double __power(double x, double y) { return __exp_pair(__product(__log_pair(x), y)); }

//: powr
BUILTIN float powr(float x, float y) { return __power(x, (double)y); }
BUILTIN double powr(double x, double y) { return __power(x, y); }
REAL_2(powr)

//: pow
#define POW(T)                                                                                     \
    BUILTIN T pow(T x, T y) {                                                                      \
        T size = __power(__abs(x), (double)y);                                                     \
        size = y == 0 || x == 1 || (x == -1 && y == y) ? 1 : size;                                 \
        bool is_whole = __is_whole(y), is_odd = is_whole && !__is_whole(y / 2);                    \
        return !is_whole && x < 0 && x > -INFINITY ? NAN : __copysign(size, is_odd ? x : 1);       \
    }
POW(float)
POW(double)
REAL_2(pow)

//: pown
#define POWN(T)                                                                                    \
    BUILTIN T pown(T x, int n) {                                                                   \
        return n == 0 ? 1 : __copysign(__power(__abs(x), (double)n), n & 1 ? x : 1);               \
    }
POWN(float)
POWN(double)
WITH_INTEGER(pown)

//: rootn
BUILTIN double rootn(double x, int n) {
    double size = __exp_pair(__quotient(__log_pair(__abs(x)), (__pair){n, 0}));
    return n & 1 ? __copysign(size, x) : n == 0 || x < 0 ? NAN : size;
}
BUILTIN float rootn(float x, int n) { return rootn((double)x, n); }
WITH_INTEGER(rootn)

//: cbrt
BUILTIN float cbrt(float x) { return __copysign(__power(__abs(x), 1.0 / 3), x); }
BUILTIN double cbrt(double x) { return rootn(x, 3); }
REAL_1(cbrt)

//: rsqrt
BUILTIN float rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
BUILTIN double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
REAL_1(rsqrt)

//: hypot
BUILTIN double hypot(double x, double y) {
    double size = __abs(x) + __abs(y);
    double unit = size > 0x1p500    ? 0x1p600
                  : size < 0x1p-500 ? 0x1p-600
                                    : 1,
           a = x / unit, b = y / unit;
    return __abs(x) == INFINITY || __abs(y) == INFINITY ? INFINITY
                                                        : unit * __builtin_sqrt(__mad(a, a, b * b));
}
BUILTIN float hypot(float x, float y) {
    double a = x, b = y;
    return __abs(x) == INFINITY || __abs(y) == INFINITY ? INFINITY
                                                        : __builtin_sqrt(__mad(a, a, b * b));
}
REAL_2(hypot)

//: asinh
BUILTIN double asinh(double x) {
    double a = __abs(x), over_one = a + a * a / (1 + __builtin_sqrt(__mad(a, a, 1.0)));
    bool is_huge = a > 0x1p60;
    return __copysign(log1p(is_huge ? a : over_one) + (is_huge ? M_LN2 : 0), x);
}
VIA_DOUBLE(asinh)

//: acosh
BUILTIN double acosh(double x) {
    double a = x - 1, over_one = a + __builtin_sqrt(__mad(a, a, 2 * a));
    bool is_huge = a > 0x1p60;
    return x < 1 ? NAN : log1p(is_huge ? a : over_one) + (is_huge ? M_LN2 : 0);
}
VIA_DOUBLE(acosh)

//: atanh
BUILTIN double atanh(double x) { return __copysign(log1p(2 * __abs(x) / (1 - __abs(x))) / 2, x); }
VIA_DOUBLE(atanh)
