// Helpers that the math functions share. Each `math_` file defines one family of functions.
//
// The functions need no C library, and meet the specified accuracy whether or not `__mad` is
// fused. Each work-item is a SIMD lane, so the cost of a function is the number of instructions on
// its common path, which has no loops and no tables. Each polynomial approximates the function and
// range that its comment gives.

//: REAL_1 REAL_2 REAL_LANES_2 REAL_LANES_3
// The remaining overloads of a function that is defined for float and for double. The form for half
// computes in float, and the vector forms work lane by lane.
#define REAL_1(f)                                                                                  \
    BUILTIN half f(half x) { return f((float)x); }                                                 \
    LANEWISE_1(f, half, half) LANEWISE_1(f, float, float) LANEWISE_1(f, double, double)
#define REAL_2(f)                                                                                  \
    BUILTIN half f(half x, half y) { return f((float)x, (float)y); }                               \
    REAL_LANES_2(f)
#define REAL_LANES_2(f)                                                                            \
    LANEWISE_2(f, half, half, half)                                                                \
    LANEWISE_2(f, float, float, float) LANEWISE_2(f, double, double, double)
#define REAL_LANES_3(f)                                                                            \
    LANEWISE_3(f, half, half, half, half)                                                          \
    LANEWISE_3(f, float, float, float, float) LANEWISE_3(f, double, double, double, double)

//: WITH_INTEGER
// The same for a function whose second argument is an int.
#define WITH_INTEGER(f)                                                                            \
    BUILTIN half f(half x, int n) { return f((float)x, n); }                                       \
    LANEWISE_2(f, half, half, int)                                                                 \
    LANEWISE_2(f, float, float, int) LANEWISE_2(f, double, double, int)

//: __builtin_sqrt __builtin_sqrtf
// Before version 18, clang uses AMD's bare instruction, which is less accurate than OpenCL
// requires. Here Newton's method refines the estimate, with exact residuals, so that the result
// rounds correctly. Small arguments are scaled, so that the residuals do not underflow.
#if defined(__AMDGCN__) && __clang_major__ < 18
BUILTIN double __refined_root(double x) {
    double scaled = x < 0x1p-700 ? x * 0x1p400 : x, inverse = __builtin_amdgcn_rsq(scaled);
    double root = scaled * inverse, slope = 0.5 * inverse;
    double error = __builtin_fma(-slope, root, 0.5);
    root = __builtin_fma(root, error, root), slope = __builtin_fma(slope, error, slope);
    root = __builtin_fma(__builtin_fma(-root, root, scaled), slope, root);
    root = __builtin_fma(__builtin_fma(-root, root, scaled), slope, root);
    return x == 0 || x == __builtin_inf() ? x : x < 0x1p-700 ? root * 0x1p-200 : root;
}
#define __builtin_sqrt(x) __refined_root(x)
#define __builtin_sqrtf(x) ((float)__refined_root(x))
#endif

//: VIA_DOUBLE
// The remaining overloads of a function that is defined for one double.
#define VIA_DOUBLE(f)                                                                              \
    BUILTIN float f(float x) { return f((double)x); }                                              \
    REAL_1(f)

//: SECOND_RESULT
// Every form of `T f(T, U *)`, from `T scalar(T, private U *)`.
#define SECOND_RESULT(f, scalar, T, U) WRITABLE_SPACES(SECOND_IN, f, scalar, T, U)
#define SECOND_IN(space, f, scalar, T, U)                                                          \
    BUILTIN T f(T x, space U *out) {                                                               \
        U second;                                                                                  \
        T first = scalar(x, &second);                                                              \
        return *out = second, first;                                                               \
    }                                                                                              \
    EACH_WIDTH(SECOND_LANES, space, f, scalar, T, U)
#define SECOND_LANES(n, space, f, scalar, T, U)                                                    \
    BUILTIN T##n f(T##n x, space U##n *out) {                                                      \
        U second;                                                                                  \
        U##n seconds;                                                                              \
        T##n firsts;                                                                               \
        _Pragma("unroll") for (int i = 0; i < n; i++) {                                            \
            firsts[i] = scalar(x[i], &second);                                                     \
            seconds[i] = second;                                                                   \
        }                                                                                          \
        return *out = seconds, firsts;                                                             \
    }

//: HALF_SECOND
// The same for half, from `float scalar(float, private Wide *)`.
#define HALF_SECOND(f, scalar, U, Wide)                                                            \
    BUILTIN half scalar(half x, U *out) {                                                          \
        Wide second;                                                                               \
        half first = scalar((float)x, &second);                                                    \
        return *out = second, first;                                                               \
    }                                                                                              \
    SECOND_RESULT(f, scalar, half, U)

//: SCALAR_SECOND
// The forms that take a vector, and one `U` for all of its lanes.
#define SCALAR_SECOND(f, T, U) EACH_WIDTH(SCALAR_SECOND_LANES, f, T, U)
#define SCALAR_SECOND_LANES(n, f, T, U)                                                            \
    BUILTIN T##n f(T##n x, U y) { return f(x, (U##n)y); }

//: __mad
// A multiply-add that is fused on targets where fusing is fast.
BUILTIN float __mad(float a, float b, float c) { FUSED return a * b + c; }
BUILTIN double __mad(double a, double b, double c) { FUSED return a * b + c; }

//: HAS_FMA
#if defined(__x86_64__) && !defined(__FMA__)
#define HAS_FMA 0
#else
#define HAS_FMA 1
#endif

//: __lesser __greater
// If one argument is NaN, the result is the other. Hexagon has no instruction for doubles.
#ifdef __hexagon__
#define EXTREMES(T, ...)                                                                           \
    BUILTIN T __lesser(T x, T y) { return y < x || x != x ? y : x; }                               \
    BUILTIN T __greater(T x, T y) { return y > x || x != x ? y : x; }
#else
#define EXTREMES(T, ...)                                                                           \
    BUILTIN T __lesser(T x, T y) {                                                                 \
        return sizeof(T) == 8 ? (T)__builtin_fmin(x, y) : (T)__builtin_fminf(x, y);                \
    }                                                                                              \
    BUILTIN T __greater(T x, T y) {                                                                \
        return sizeof(T) == 8 ? (T)__builtin_fmax(x, y) : (T)__builtin_fmaxf(x, y);                \
    }
#endif
REAL_TYPES(SCALAR, EXTREMES)

//: HORNER
// A polynomial in x with up to 12 coefficients, the constant first. The last may be a polynomial.
#define HORNER(x, ...) HORNER_OF(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)(x, __VA_ARGS__)
#define HORNER_OF(a, b, c, d, e, f, g, h, i, j, k, l, count, ...) HORNER_##count
#define HORNER_2(x, c, last) __mad(last, x, c)
#define HORNER_3(x, c, ...) __mad(HORNER_2(x, __VA_ARGS__), x, c)
#define HORNER_4(x, c, ...) __mad(HORNER_3(x, __VA_ARGS__), x, c)
#define HORNER_5(x, c, ...) __mad(HORNER_4(x, __VA_ARGS__), x, c)
#define HORNER_6(x, c, ...) __mad(HORNER_5(x, __VA_ARGS__), x, c)
#define HORNER_7(x, c, ...) __mad(HORNER_6(x, __VA_ARGS__), x, c)
#define HORNER_8(x, c, ...) __mad(HORNER_7(x, __VA_ARGS__), x, c)
#define HORNER_9(x, c, ...) __mad(HORNER_8(x, __VA_ARGS__), x, c)
#define HORNER_10(x, c, ...) __mad(HORNER_9(x, __VA_ARGS__), x, c)
#define HORNER_11(x, c, ...) __mad(HORNER_10(x, __VA_ARGS__), x, c)
#define HORNER_12(x, c, ...) __mad(HORNER_11(x, __VA_ARGS__), x, c)

//: EVEN_ODD
// A polynomial from the lists of its even and its odd coefficients. It takes one multiplication
// more than HORNER, and about half as long from its first instruction to its last.
#define EVEN_ODD(x, even, odd) __mad(IN_SQUARE(x, LIST odd), x, IN_SQUARE(x, LIST even))
#define IN_SQUARE(x, ...) HORNER(x *x, __VA_ARGS__)
#define LIST(...) __VA_ARGS__

//: __abs __copysign __is_negative
BUILTIN float __abs(float x) { return __builtin_fabsf(x); }
BUILTIN double __abs(double x) { return __builtin_fabs(x); }
BUILTIN float __copysign(float x, float like) { return __builtin_copysignf(x, like); }
BUILTIN double __copysign(double x, double like) { return __builtin_copysign(x, like); }
BUILTIN bool __is_negative(float x) { return as_int(x) < 0; }
BUILTIN bool __is_negative(double x) { return as_long(x) < 0; }

//: __between __limit
// These clamp x, and return NaN unchanged. Each comparison is one instruction on x86-64.
#define LIMITS(T, S, U)                                                                            \
    BUILTIN T __between(T x, T low, T high) {                                                      \
        x = low > x ? low : x;                                                                     \
        return high < x ? high : x;                                                                \
    }                                                                                              \
    BUILTIN T __limit(T x, T bound) { return __between(x, -bound, bound); }
FLOAT_AND_DOUBLE(SCALAR, LIMITS)

//: __nearest
// The whole number nearest to a * b, which is under 2^22 or 2^51, and its low bits. Unlike a cast,
// this is defined for NaN, and unlike `rint`, it is fast on every x86-64.
BUILTIN float __nearest(float a, float b, int *bits) {
    float shifted = __mad(a, b, 0x1.8p23f);
    *bits = as_uint(shifted) - as_uint(0x1.8p23f);
    return shifted - 0x1.8p23f;
}
BUILTIN double __nearest(double a, double b, int *bits) {
    double shifted = __mad(a, b, 0x1.8p52);
    *bits = as_ulong(shifted);
    return shifted - 0x1.8p52;
}

//: __is_whole
// Infinity counts as a whole number. This avoids `trunc`, which is a library call on baseline
// x86-64.
BUILTIN bool __is_whole(float x) {
    return __abs(x) >= 0x1p23f || __abs(x) + 0x1p23f - 0x1p23f == __abs(x);
}
BUILTIN bool __is_whole(double x) {
    return __abs(x) >= 0x1p52 || __abs(x) + 0x1p52 - 0x1p52 == __abs(x);
}

//: __scale
// x * 2^n for an x near 1, in two steps, so that the result may be subnormal or overflow.
BUILTIN float __scale(float x, int n) {
    uint first = n >> 1, second = n - first;
    return x * as_float((first + 127) << 23) * as_float((second + 127) << 23);
}
BUILTIN double __scale(double x, int n) {
    ulong first = n >> 1, second = n - first;
    return x * as_double((first + 1023) << 52) * as_double((second + 1023) << 52);
}

//: __split __split_normal
// Writes a positive, finite x as m * 2^exponent, where least <= m < 2 * least, and returns m.
BUILTIN float __split_normal(float x, float least, int *exponent) {
    uint above = as_uint(x) - as_uint(least);
    *exponent = (int)above >> 23;
    return as_float((above & 0x7fffff) + as_uint(least));
}
// A subnormal number gets an exponent field that is negative.
BUILTIN float __split(float x, float least, int *exponent) {
    float normal = as_float(as_uint(x * 0x1p23f) - (23 << 23));
    return __split_normal(x < FLT_MIN ? normal : x, least, exponent);
}
BUILTIN double __split(double x, double least, int *exponent) {
    bool is_subnormal = x < DBL_MIN;
    ulong above = as_ulong(x * (is_subnormal ? 0x1p54 : 1)) - as_ulong(least);
    *exponent = ((int)(above >> 32) >> 20) - (is_subnormal ? 54 : 0);
    return as_double((above & 0xfffffffffffff) + as_ulong(least));
}

//: __pair __sum __product __quotient
// A number with twice a double's precision: hi + lo, where lo is much the smaller.
typedef struct {
    double hi, lo;
} __pair;

BUILTIN __pair __sum(double a, double b) {
    double hi = a + b, from_b = hi - a;
    return (__pair){hi, (a - (hi - from_b)) + (b - from_b)};
}
BUILTIN __pair __sum(__pair a, __pair b) {
    __pair sum = __sum(a.hi, b.hi);
    double lo = sum.lo + (a.lo + b.lo), hi = sum.hi + lo;
    return (__pair){hi, lo - (hi - sum.hi)};
}

// Splits each factor in two, so that the partial products are exact. If the product is not finite,
// only `hi` is meaningful.
BUILTIN __pair __product(double a, double b) {
    double a1 = as_double(as_long(a) & -(1L << 27)), a2 = a - a1;
    double b1 = as_double(as_long(b) & -(1L << 27)), b2 = b - b1, hi = a * b;
    return (__pair){hi, __mad(a2, b2, __mad(a2, b1, __mad(a1, b2, __mad(a1, b1, -hi))))};
}
BUILTIN __pair __product(__pair a, double b) {
    __pair product = __product(a.hi, b);
    return (__pair){product.hi, __mad(a.lo, b, product.lo)};
}
BUILTIN __pair __product(__pair a, __pair b) {
    __pair product = __product(a, b.hi);
    return (__pair){product.hi, __mad(a.hi, b.lo, product.lo)};
}

BUILTIN __pair __quotient(__pair a, __pair b) {
    double hi = a.hi / b.hi;
    __pair back = __product(b, hi);
    return (__pair){hi, (a.hi - back.hi - back.lo + a.lo) / b.hi};
}
