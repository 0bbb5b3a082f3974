// The math functions that round once or not at all: signs, whole numbers, exponents and remainders.

//: {F:fabs,floor,ceil,trunc,rint,sqrt}
BUILTIN float $F(float x) { return __builtin_$Ff(x); }
BUILTIN double $F(double x) { return __builtin_$F(x); }
REAL_1($F)

//: round
// Adding exactly 0.5 would round the largest number below 0.5 up to 1.
BUILTIN float round(float x) { return __builtin_truncf(x + __copysign(0x1.fffffep-2f, x)); }
BUILTIN double round(double x) { return __builtin_trunc(x + __copysign(0x1.fffffffffffffp-2, x)); }
REAL_1(round)

//: copysign
BUILTIN float copysign(float x, float y) { return __copysign(x, y); }
BUILTIN double copysign(double x, double y) { return __copysign(x, y); }
REAL_2(copysign)

//: fma
BUILTIN float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
BUILTIN double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
half __fused(half, half, half) __asm("llvm.fma.f16");
// The product of two halves is exact in float. An inexact sum is made odd, so that it cannot fall
// on a tie between two halves.
BUILTIN half fma(half a, half b, half c) {
#if defined(__AMDGCN__) || __CUDA_ARCH__ >= 530
    return __fused(a, b, c);
#else
    float product = (float)a * b, sum = product + c, from_c = sum - product;
    float lost = (product - (sum - from_c)) + (c - from_c);
    uint odd = (as_uint(sum) + ((as_int(sum) ^ as_int(lost)) >> 31)) | 1;
    return __abs(lost) > 0 ? as_float(odd) : sum;
#endif
}
REAL_LANES_3(fma)

//: mad
#define MAD(n, T, S, U)                                                                            \
    BUILTIN T##n mad(T##n a, T##n b, T##n c) { FUSED return a * b + c; }
REAL_TYPES(EACH_SIZE, MAD)

//: f{F:min,max}
#define CHOOSE_min __lesser
#define CHOOSE_max __greater
#define EXTREME(T, S, U)                                                                           \
    BUILTIN T f$F(T x, T y) { return CHOOSE_$F(x, y); }                                            \
    LANEWISE_2(f$F, T, T, T) SCALAR_SECOND(f$F, T, T)
REAL_TYPES(SCALAR, EXTREME)

//: minmag
#define MINMAG(T)                                                                                  \
    BUILTIN T minmag(T x, T y) {                                                                   \
        return __abs(x) == __abs(y) ? fmin(x, y) : __abs(y) < __abs(x) || x != x ? y : x;          \
    }
MINMAG(float)
MINMAG(double)
REAL_2(minmag)

//: maxmag
#define MAXMAG(T)                                                                                  \
    BUILTIN T maxmag(T x, T y) {                                                                   \
        return __abs(x) == __abs(y) ? fmax(x, y) : __abs(y) > __abs(x) || x != x ? y : x;          \
    }
MAXMAG(float)
MAXMAG(double)
REAL_2(maxmag)

//: fdim
BUILTIN float fdim(float x, float y) { return x <= y ? 0 : x - y; }
BUILTIN double fdim(double x, double y) { return x <= y ? 0 : x - y; }
REAL_2(fdim)

//: nan
BUILTIN half nan(ushort code) { return as_half((ushort)(code | 0x7e00)); }
BUILTIN float nan(uint code) { return as_float(code | 0x7fc00000); }
BUILTIN double nan(ulong code) { return as_double(code | 0x7ff8000000000000); }
LANEWISE_1(nan, half, ushort)
LANEWISE_1(nan, float, uint)
LANEWISE_1(nan, double, ulong)

//: nextafter
#define NEXTAFTER(T, S, U)                                                                         \
    BUILTIN T nextafter(T x, T y) {                                                                \
        U next = x == 0 ? (BITS_AS(U, y) & (U)LOWEST(S)) | 1                                       \
                        : BITS_AS(U, x) + ((x < y) == (x > 0) ? 1 : -1);                           \
        return x != x || y != y ? x + y : x == y ? y : BITS_AS(T, next);                           \
    }
REAL_TYPES(SCALAR, NEXTAFTER)
REAL_LANES_2(nextafter)

//: modf
#define MODF(T)                                                                                    \
    BUILTIN T __modf(T x, T *whole) {                                                              \
        *whole = trunc(x);                                                                         \
        return __copysign(x == *whole ? 0 : x - *whole, x);                                        \
    }                                                                                              \
    SECOND_RESULT(modf, __modf, T, T)
MODF(float)
MODF(double)
HALF_SECOND(modf, __modf, half, float)

//: fract
#define FRACT(T, under_one)                                                                        \
    BUILTIN T __fract(T x, T *whole) {                                                             \
        *whole = floor(x);                                                                         \
        return x == 0 || __abs(x) == INFINITY ? __copysign((T)0, x)                                \
                                              : __limit(x - *whole, under_one);                    \
    }                                                                                              \
    SECOND_RESULT(fract, __fract, T, T)
FRACT(float, 0x1.fffffep-1f)
FRACT(double, 0x1.fffffffffffffp-1)
BUILTIN half __fract(half x, half *whole) {
    float wide, rest = __fract((float)x, &wide);
    return *whole = wide, __limit(rest, 0x1.ffcp-1f);
}
SECOND_RESULT(fract, __fract, half, half)

//: __frexp
#define FREXP(T)                                                                                   \
    BUILTIN T __frexp(T x, int *exponent) {                                                        \
        T fraction = __split(__abs(x), (T)0.5f, exponent);                                         \
        bool is_ordinary = x != 0 && __abs(x) < INFINITY;                                          \
        *exponent = is_ordinary ? *exponent : 0;                                                   \
        return is_ordinary ? __copysign(fraction, x) : x;                                          \
    }
FREXP(float)
FREXP(double)

//: frexp
HALF_SECOND(frexp, __frexp, int, int)
SECOND_RESULT(frexp, __frexp, float, int)
SECOND_RESULT(frexp, __frexp, double, int)

//: ldexp
#define LDEXP(T, most)                                                                             \
    BUILTIN T ldexp(T x, int n) {                                                                  \
        int exponent;                                                                              \
        T fraction = __frexp(x, &exponent);                                                        \
        return __scale(fraction, n > most - exponent    ? most                                     \
                                 : n < -most - exponent ? -most                                    \
                                                        : n + exponent);                           \
    }
LDEXP(float, 200)
LDEXP(double, 1200)
WITH_INTEGER(ldexp)
SCALAR_SECOND(ldexp, half, int)
SCALAR_SECOND(ldexp, float, int)
SCALAR_SECOND(ldexp, double, int)

//: ilogb
BUILTIN int ilogb(double x) {
    int exponent;
    __split(__abs(x), 1.0, &exponent);
    return x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : __abs(x) == INFINITY ? INT_MAX : exponent;
}
BUILTIN int ilogb(float x) { return ilogb((double)x); }
BUILTIN int ilogb(half x) { return ilogb((double)x); }
LANEWISE_1(ilogb, int, half)
LANEWISE_1(ilogb, int, float)
LANEWISE_1(ilogb, int, double)

//: logb
BUILTIN double logb(double x) {
    return x == 0 ? -INFINITY : __abs(x) < INFINITY ? ilogb(x) : x * x;
}
VIA_DOUBLE(logb)

//: __long_division
// The remainder of |x| / |y|, and the quotient's low bits. Every step is exact.
BUILTIN double __long_division(double x, double y, uint *quotient) {
    double left = __abs(x), divisor = __abs(y);
    *quotient = 0;
    if (!(left < INFINITY && divisor > 0))
        return NAN;
    if (left < divisor)
        return left;
    int place, unused;
    __frexp(left, &place);
    for (double step = ldexp(__frexp(divisor, &unused), place);; step /= 2) {
        *quotient = 2 * *quotient + (left >= step);
        left -= left >= step ? step : 0;
        if (step == divisor)
            break;
    }
    return left;
}

//: fmod
BUILTIN double fmod(double x, double y) {
    uint quotient;
    return __copysign(__long_division(x, y, &quotient), x);
}
RARE float __rare_fmod(float x, float y) { return fmod((double)x, (double)y); }
// The rounded quotient is at most 1 too large, and the remainder that it leaves is exact.
BUILTIN float fmod(float x, float y) {
    float a = __abs(x), b = __abs(y), quotient = a / b, whole = (int)__lesser(quotient, 0x1p23f);
    float left = HAS_FMA ? __builtin_fmaf(-whole, b, a) : (float)(a - (double)whole * b);
    left = __copysign(left < 0 ? left + b : left, x);
    return RARELY(!((quotient < 0x1p23f) & (b < INFINITY))) ? __rare_fmod(x, y) : left;
}
REAL_2(fmod)

//: __remquo
BUILTIN double __remquo(double x, double y, int *low_bits) {
    uint quotient;
    double left = __long_division(x, y, &quotient), lacking = __abs(y) - left;
    bool rounds_up = lacking < left || (lacking == left && quotient % 2);
    int bits = (quotient + rounds_up) % 128;
    *low_bits = __is_negative(x) == __is_negative(y) ? bits : -bits;
    return (rounds_up ? -lacking : left) * __copysign(1.0, x);
}

//: remainder
BUILTIN double remainder(double x, double y) {
    int quotient;
    return __remquo(x, y, &quotient);
}
BUILTIN float remainder(float x, float y) { return remainder((double)x, (double)y); }
REAL_2(remainder)

//: remquo
#define REMQUO(space, T, S, U)                                                                     \
    BUILTIN T remquo(T x, T y, space int *out) {                                                   \
        int quotient;                                                                              \
        T left = __remquo(x, y, &quotient);                                                        \
        return *out = quotient, left;                                                              \
    }                                                                                              \
    EACH_WIDTH(REMQUO_LANES, space, T)
#define REMQUO_LANES(n, space, T)                                                                  \
    BUILTIN T##n remquo(T##n x, T##n y, space int##n *out) {                                       \
        LANES(n, T, remquo(x[i], y[i], (space int *)out + i))                                      \
    }
REAL_TYPES(WRITABLE_SPACES, REMQUO)
