// Logarithms, and the inverse hyperbolic functions that are made from them.
//
// Each writes x as m * 2^n, with m within a factor of √2 of 1. For float, ln m is a polynomial in
// f = m - 1. Where more digits are needed, it is 2 atanh s, where s = f / (m + 1) and s^2 < 0.0295.

//: __log_excess
// (ln(1 + f) - f) / f^2
BUILTIN float __log_excess(float f) {
    return EVEN_ODD(f, (-0.4999999f, -0.25001785f, -0.1657003f, -0.14309868f),
                    (0.33333948f, 0.19962157f, 0.14916763f, 0.087405376f));
}

//: FLOAT_LOGARITHM
// `value` is the logarithm in terms of f and n. A GPU's instruction meets the relaxed bounds.
#define FLOAT_LOGARITHM(name, quick, value)                                                        \
    BUILTIN float name(float x) {                                                                  \
        if (__TGRT_RELAXED_MATH && ITEMS_ARE_THREADS)                                              \
            return quick(x);                                                                       \
        int whole;                                                                                 \
        float m = __TGRT_RELAXED_MATH ? __split_normal(x, M_SQRT1_2_F, &whole)                     \
                                      : __split(x, M_SQRT1_2_F, &whole);                           \
        float f = m - 1, n = whole;                                                                \
        return __log_cases(x, value);                                                              \
    }

//: __log_parts
// Returns ln m. The polynomial is (2 atanh(s) / s - 2) / s^2, and 2s is written as f - sf.
BUILTIN double __log_parts(double x, int *n) {
    double f = __split(x, M_SQRT1_2, n) - 1, s = f / (2 + f), z = s * s;
    double series =
        HORNER(z, 0.666666666666667, 0.3999999999989819, 0.28571428626570206, 0.2222221103781659,
               0.18182896183483085, 0.15331487235865734, 0.14619343453512615);
    return __mad(s, __mad(z, series, -f), f);
}

//: LOGARITHM
// The logarithm to a base b, where log_b(2) is `hi + lo` and log_b(e) is `of_e`.
#define LOGARITHM(f, hi, lo, of_e)                                                                 \
    BUILTIN double f(double x) {                                                                   \
        int n;                                                                                     \
        double near_one = __log_parts(x, &n);                                                      \
        return __log_cases(x, __mad((double)n, hi, __mad(near_one, of_e, n * lo)));                \
    }

//: log
FLOAT_LOGARITHM(log, __quick_log, __mad(n, M_LN2_F, __mad(f *f, __log_excess(f), f)))
LOGARITHM(log, 0x1.62e42fefa2p-1, 7.371002565167799e-13, 1.0)
REAL_1(log)

//: log2
BUILTIN float __log2_over(float f) {
    return HORNER(f, 1.442695f,
                  EVEN_ODD(f, (-0.7213474f, -0.36070052f, -0.23901615f, -0.20678112f),
                           (0.480909f, 0.28795245f, 0.21549211f, 0.12580463f)));
}
FLOAT_LOGARITHM(log2, __quick_log2, __mad(f, __log2_over(f), n))
LOGARITHM(log2, 1.0, 0.0, M_LOG2E)
REAL_1(log2)

//: log10
BUILTIN float __log10_over(float f) {
    return HORNER(f, 0.43429446f,
                  EVEN_ODD(f, (-0.21714723f, -0.10857973f, -0.07195647f, -0.062520035f),
                           (0.14477056f, 0.0865972f, 0.06573233f, 0.035808284f)));
}
FLOAT_LOGARITHM(log10, __quick_log10,
                __mad(n, 0x1.344p-2f, __mad(f, __log10_over(f), n * 4.605039e-06f)))
LOGARITHM(log10, 0x1.34413509f6p-2, 3.694239077158931e-13, M_LOG10E)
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
// `lost` makes up for the rounding of 1 + x.
BUILTIN float log1p(float x) {
    int n;
    float sum = 1 + x, f = __split_normal(sum, M_SQRT1_2_F, &n) - 1, lost = (x - (sum - 1)) / sum;
    float rest = __mad(f * f, __log_excess(f), __mad((float)n, 1.4286068e-06f, lost));
    return __log_cases(sum, __copysign(__mad((float)n, 0x1.62e4p-1f, f + rest), x));
}
REAL_1(log1p)

//: asinh
#define ASINH(T, S, U)                                                                             \
    BUILTIN T asinh(T x) {                                                                         \
        T a = __abs(x), over_one = a + a * a / (1 + sqrt(__mad(a, a, (T)1)));                      \
        bool is_huge = a > 0x1p60f;                                                                \
        return __copysign(log1p(is_huge ? a : over_one) + (is_huge ? (T)M_LN2 : 0), x);            \
    }
FLOAT_AND_DOUBLE(SCALAR, ASINH)
REAL_1(asinh)

//: acosh
#define ACOSH(T, S, U)                                                                             \
    BUILTIN T acosh(T x) {                                                                         \
        T a = x - 1, over_one = a + sqrt(__mad(a, a, 2 * a));                                      \
        bool is_huge = a > 0x1p60f;                                                                \
        return x < 1 ? NAN : log1p(is_huge ? a : over_one) + (is_huge ? (T)M_LN2 : 0);             \
    }
FLOAT_AND_DOUBLE(SCALAR, ACOSH)
REAL_1(acosh)

//: atanh
#define ATANH(T, S, U)                                                                             \
    BUILTIN T atanh(T x) { return __copysign(log1p(2 * __abs(x) / (1 - __abs(x))) / 2, x); }
FLOAT_AND_DOUBLE(SCALAR, ATANH)
REAL_1(atanh)
