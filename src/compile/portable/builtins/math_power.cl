// Powers and roots. math_log.cl explains m, n and s.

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

//: __positive_power
// x^y for a positive x, where both are finite.
BUILTIN float __positive_power(float x, float y) {
    if (__TGRT_RELAXED_MATH)
        return __quick_exp2(y * __quick_log2(x));
#if HAS_FMA
    // log2 x is hi + lo, to about 28 bits. The polynomial is 2 atanh(s) / (s ln 2) in s^2, less the
    // float `factor`.
    int n;
    float m = __split(x, M_SQRT1_2_F, &n), f = m - 1, inverse = 1 / (m + 1), s = f * inverse;
    float s_lo = __builtin_fmaf(-s, f, __builtin_fmaf(-2, s, f)) * inverse;
    float factor = 2.88539f, hi = __builtin_fmaf(s, factor, n);
    float lo = __builtin_fmaf(s_lo, factor, __builtin_fmaf(s, factor, n - hi));
    lo = __mad(s, HORNER(s * s, 3.851926e-08f, 0.96179825f, 0.5767564f, 0.4309059f), lo);
    float shifted = __limit(y * (hi + lo), 160.0f) + EXPONENT_SHIFT;
    float r = __builtin_fmaf(y, lo, __builtin_fmaf(y, hi, EXPONENT_SHIFT - shifted));
    return __power_of_two(__exp2_small(__limit(r, 1.0f)), shifted);
#else
    return __power(x, (double)y);
#endif
}

// Whether x is positive, and both are finite.
BUILTIN bool __is_ordinary_power(float x, float y) {
    return (x > 0) & (x < INFINITY) & (__abs(y) < INFINITY);
}

// The result of `powr` for all other arguments.
BUILTIN float __special_power(float x, float y) {
    float exponent = y * __log_cases(x, x - 1);
    return exponent < 0 ? 0 : exponent;
}

//: powr
BUILTIN float powr(float x, float y) {
    float size = __positive_power(x, y);
    return RARELY(!__is_ordinary_power(x, y)) ? __special_power(x, y) : size;
}
BUILTIN double powr(double x, double y) { return __power(x, y); }
REAL_2(powr)

//: SMALL_POWERS
// Returns a product if the exponent is a small constant.
#define SMALL_POWERS(x, n)                                                                         \
    if (__builtin_constant_p(n) && (n == 1 || n == 2 || n == 3 || n == 4))                         \
    return n == 1 ? x : n == 2 ? x * x : n == 3 ? x * x * x : (x * x) * (x * x)

//: pow
// The result, given that of `powr` for |x|.
#define SIGNED_POWER(T, S, U)                                                                      \
    BUILTIN T __signed_power(T x, T y, T size) {                                                   \
        size = y == 0 || x == 1 || (x == -1 && y == y) ? 1 : size;                                 \
        bool is_whole = __is_whole(y), is_odd = is_whole && !__is_whole(y / 2);                    \
        return !is_whole && x < 0 && x > -INFINITY ? NAN : __copysign(size, is_odd ? x : 1);       \
    }
FLOAT_AND_DOUBLE(SCALAR, SIGNED_POWER)
BUILTIN float pow(float x, float y) {
    SMALL_POWERS(x, y);
    float a = __abs(x), size = __positive_power(a, y);
    if (RARELY(!__is_ordinary_power(x, y)))
        return __signed_power(x, y, __is_ordinary_power(a, y) ? size : __special_power(a, y));
    return size;
}
BUILTIN double pow(double x, double y) {
    SMALL_POWERS(x, y);
    return __signed_power(x, y, __power(__abs(x), y));
}
REAL_2(pow)

//: pown
#define POWN(T, S, U)                                                                              \
    BUILTIN T pown(T x, int n) {                                                                   \
        SMALL_POWERS(x, n);                                                                        \
        return n == 0 ? 1 : __copysign(__power(__abs(x), (double)n), n & 1 ? x : 1);               \
    }
FLOAT_AND_DOUBLE(SCALAR, POWN)
WITH_INTEGER(pown)

//: rootn
BUILTIN double rootn(double x, int n) {
    double size = __exp_pair(__quotient(__log_pair(__abs(x)), (__pair){n, 0}));
    return n & 1 ? __copysign(size, x) : n == 0 || x < 0 ? NAN : size;
}
BUILTIN float rootn(float x, int n) { return rootn((double)x, n); }
WITH_INTEGER(rootn)

//: cbrt
// With |x| = a * 8^third and 1 <= a < 8, two steps of Newton's method refine a polynomial.
BUILTIN float cbrt(float x) {
    int n, third;
    float m = __split(__abs(x), 1.0f, &n);
    __nearest(n - 1.0f, 1.0f / 3, &third);
    float a = as_float(as_uint(m) + ((n - 3 * third) << 23));
    float root = HORNER(a, 0.68168944f, 0.364522f, -0.043308407f, 0.0023130875f);
    root = __mad(a / (root * root) - root, 1.0f / 3, root);
    root = __mad(a / (root * root) - root, 1.0f / 3, root);
    root = as_float(as_uint(root) + ((uint)third << 23));
    return x != 0 && __abs(x) < INFINITY ? __copysign(root, x) : x;
}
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
    float sum = __mad(x, x, y * y);
    if (RARELY(!((sum > 0x1p-100f) & (sum < INFINITY)))) {
        float unit = sum < 1 ? 0x1p-100f : 0x1p70f, inverse = sum < 1 ? 0x1p100f : 0x1p-70f;
        float a = x * inverse, b = y * inverse;
        bool is_infinite = (__abs(x) == INFINITY) | (__abs(y) == INFINITY);
        return is_infinite ? INFINITY : unit * __builtin_sqrtf(__mad(a, a, b * b));
    }
    return __builtin_sqrtf(sum);
}
REAL_2(hypot)
