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
REAL_3(fma)

//: mad
BUILTIN float mad(float a, float b, float c) { return __mad(a, b, c); }
BUILTIN double mad(double a, double b, double c) { return __mad(a, b, c); }
REAL_3(mad)

//: fmin
BUILTIN float fmin(float x, float y) { return y < x || x != x ? y : x; }
BUILTIN double fmin(double x, double y) { return y < x || x != x ? y : x; }

//: fmax
BUILTIN float fmax(float x, float y) { return y > x || x != x ? y : x; }
BUILTIN double fmax(double x, double y) { return y > x || x != x ? y : x; }

//: {F:fmin,fmax}
REAL_2($F)
SCALAR_SECOND($F, float, float)
SCALAR_SECOND($F, double, double)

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
BUILTIN float nan(uint code) { return as_float(code | 0x7fc00000); }
BUILTIN double nan(ulong code) { return as_double(code | 0x7ff8000000000000); }
LANEWISE_1(nan, float, uint)
LANEWISE_1(nan, double, ulong)

//: nextafter
#define NEXTAFTER(T, U)                                                                            \
    BUILTIN T nextafter(T x, T y) {                                                                \
        T next = x == 0 ? __copysign(as_##T((U)1), y)                                              \
                        : as_##T(as_##U(x) + ((x < y) == (x > 0) ? 1 : -1));                       \
        return x != x || y != y ? x + y : x == y ? y : next;                                       \
    }
NEXTAFTER(float, uint)
NEXTAFTER(double, ulong)
REAL_2(nextafter)

//: modf
#define MODF(T)                                                                                    \
    BUILTIN T __modf(T x, T *whole) {                                                              \
        *whole = trunc(x);                                                                         \
        return __copysign(x == *whole ? 0 : x - *whole, x);                                        \
    }                                                                                              \
    SECOND_RESULT(modf, __modf, T, T)
MODF(float)
MODF(double)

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
    }                                                                                              \
    LANEWISE_2(ldexp, T, T, int) SCALAR_SECOND(ldexp, T, int)
LDEXP(float, 200)
LDEXP(double, 1200)

//: ilogb
BUILTIN int ilogb(double x) {
    int exponent;
    __split(__abs(x), 1.0, &exponent);
    return x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : __abs(x) == INFINITY ? INT_MAX : exponent;
}
BUILTIN int ilogb(float x) { return ilogb((double)x); }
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
BUILTIN float fmod(float x, float y) { return fmod((double)x, (double)y); }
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
#define REMQUO(space, T)                                                                           \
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
REMQUO(global, float)
REMQUO(local, float)
REMQUO(private, float)
REMQUO(global, double)
REMQUO(local, double)
REMQUO(private, double)
