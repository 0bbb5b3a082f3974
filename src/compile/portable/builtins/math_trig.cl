// The trigonometric functions and their inverses. Range reduction first splits the angle into a
// number of quarter turns and a remainder of at most π/4, accurately for any size of angle.

//: __quarters
// The high bits of 2/π only add whole turns to a large float's product, so they can be skipped. 111
// bits, starting at one of four offsets, are enough. The first two parts have 29 bits each, which
// makes their products exact.
BUILTIN float __quarters_of_large(float x, int *quarters) {
#define BY_SIZE(a, b, c, d) (x < 0x1p50f ? a : x < 0x1p75f ? b : x < 0x1p100f ? c : d)
    double first = x * BY_SIZE(0x1.45f306dp-1, 0x1.b939105p-26, 0x1.529fc27p-52, 0x1.d5f47d4p-78);
    double second =
        x * BY_SIZE(0x1.9391054p-30, 0x1.29fc275p-56, 0x1.5f47d4dp-82, 0x1.a6ee06dp-107);
    double third = x * BY_SIZE(2.276010073078396e-18, 2.52682603558315e-26, 1.668286766860824e-34,
                               1.590011303568902e-41);
    first -= (first + 0x1.8p54) - 0x1.8p54;
    return (first - __nearest(first + second, 1.0, quarters) + second + third) * M_PI_2;
}

// Returns the remainder for x >= 0. The leading parts of π/2 have few bits, so their multiples are
// exact.
BUILTIN float __quarters(float x, int *quarters) {
    if (x >= 2048)
        return __quarters_of_large(x, quarters);
    float n = __nearest(x, M_2_PI_F, quarters);
    x = __mad(n, -0x1.f6ap-13f, __mad(n, -0x1.921p0f, x));
    return __mad(n, -2.563344e-12f, __mad(n, -0x1.11p-26f, x));
}

// The bits of 2/π, of which the first word is the whole part.
static constant ulong __two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

// With `|` this would be a funnel shift, which LLVM gets wrong for Hexagon.
BUILTIN ulong __bits_of_two_over_pi(uint from) {
    return (__two_over_pi[from / 64] << from % 64) +
           (__two_over_pi[from / 64 + 1] >> 1 >> (63 - from % 64));
}

// Multiplies by the 192 bits of 2/π that matter, to give a fraction of a turn with 128 bits.
BUILTIN __pair __quarters_of_large(double x, int *quarters) {
    ulong digits = (as_ulong(x) & 0xfffffffffffff) | 1UL << 52;
    uint from = (as_ulong(x) >> 52) - 1075 + 62;
    ulong middle = __bits_of_two_over_pi(from + 64);
    ulong carried = __upper_product(digits, __bits_of_two_over_pi(from + 128));
    ulong lo = digits * middle + carried;
    ulong hi =
        digits * __bits_of_two_over_pi(from) + __upper_product(digits, middle) + (lo < carried);
    *quarters = (hi + (1UL << 61)) >> 62;
    double leading = ((long)(hi << 2) >> 12) * 0x1p-52;
    double next = (long)((hi & 0x3ff) << 42 | lo >> 22) * 0x1p-104;
    __pair rest = __sum(leading, next);
    rest = __sum(rest, (__pair){(int)(lo & 0x3fffff) * 0x1p-126, 0});
    return __product(rest, (__pair){1.5707963267948966, 6.123233995736766e-17});
}

BUILTIN __pair __quarters(double x, int *quarters) {
    if (x >= 0x1p20 && x < INFINITY)
        return __quarters_of_large(x, quarters);
    double n = __nearest(x, M_2_PI, quarters);
    __pair rest = __sum(__mad(n, -0x1.921fb544p0, x), n * -0x1.0b4611a6p-34);
    return __sum(rest, (__pair){n * -0x1.3198a2ep-69, n * -8.4784276603689e-32});
}

//: __sine
// The sine of that many quarter turns and r. The polynomials are (sin(r) / r - 1) / r^2 and
// (cos r - 1) / r^2, for r^2 <= 0.62.
BUILTIN float __sine(uint quarters, float r) {
    float z = r * r;
    float odd = __mad(r * z, HORNER(z, -0.16666664f, 0.008332742f, -0.00019586606f), r);
    float even = __mad(z, HORNER(z, -0.5f, 0.04166665f, -0.0013887576f, 2.4462075e-05f), 1.0f);
    return as_float(as_uint(quarters & 1 ? even : odd) ^ (quarters & 2) << 30);
}
BUILTIN double __sine(uint quarters, __pair r) {
    double z = r.hi * r.hi;
    double odd = HORNER(z, -0.16666666666666666, 0.008333333333330887, -0.0001984126983666588,
                        2.755731605459391e-06, -2.5051121875169608e-08, 1.5917412836707387e-10);
    double even =
        HORNER(z, -0.5, 0.04166666666666664, -0.0013888888888880567, 2.4801587293531266e-05,
               -2.7557315510146373e-07, 2.087587785361131e-09, -1.1367476269782768e-11);
    double size =
        quarters & 1 ? 1 + __mad(z, even, -r.hi * r.lo) : r.hi + __mad(r.hi * z, odd, r.lo);
    return quarters & 2 ? -size : size;
}

//: __sincos
// The optimiser removes whichever result the caller does not use.
#define SINCOS(T, Rest)                                                                            \
    BUILTIN T __sincos(T x, T *cosine) {                                                           \
        int quarters;                                                                              \
        Rest rest = __quarters(__abs(x), &quarters);                                               \
        *cosine = __sine(quarters + 1u, rest);                                                     \
        return __sine(quarters + (__is_negative(x) ? 2u : 0), rest);                               \
    }
SINCOS(float, float)
SINCOS(double, __pair)

//: sincos
HALF_SECOND(sincos, __sincos, half, float)
SECOND_RESULT(sincos, __sincos, float, float)
SECOND_RESULT(sincos, __sincos, double, double)

//: FROM_SINCOS
#define FROM_SINCOS(f, T, both, result)                                                            \
    BUILTIN T f(T x) {                                                                             \
        T cosine, sine = both(x, &cosine);                                                         \
        return result;                                                                             \
    }

//: sin
FROM_SINCOS(sin, float, __sincos, sine)
FROM_SINCOS(sin, double, __sincos, sine)
REAL_1(sin)

//: cos
FROM_SINCOS(cos, float, __sincos, cosine)
FROM_SINCOS(cos, double, __sincos, cosine)
REAL_1(cos)

//: tan
FROM_SINCOS(tan, float, __sincos, sine / cosine)
FROM_SINCOS(tan, double, __sincos, sine / cosine)
REAL_1(tan)

//: __sincospi
// Adding 0 gives a zero the sign that the specification asks for.
BUILTIN double __sincospi(double x, double *cosine) {
    int quarters;
    double a = __abs(x) - 2 * __builtin_trunc(__abs(x) / 2);
    __pair rest = __product((__pair){3.141592653589793, 1.2246467991473532e-16},
                            a - __nearest(a, 2.0, &quarters) / 2);
    *cosine = __sine(quarters + 1u, rest) + 0.0;
    return (__sine(quarters, rest) + 0.0) * __copysign(1.0, x);
}

//: sinpi
FROM_SINCOS(sinpi, double, __sincospi, sine)
VIA_DOUBLE(sinpi)

//: cospi
FROM_SINCOS(cospi, double, __sincospi, cosine)
VIA_DOUBLE(cospi)

//: tanpi
FROM_SINCOS(tanpi, double, __sincospi, sine / cosine)
VIA_DOUBLE(tanpi)

//: __angle
// The polynomials are (atan(t) / t - 1) / t^2, for t^2 <= 1.
BUILTIN float __atan_small(float t) {
    float z = t * t;
    return __mad(t * z,
                 HORNER(z, -0.3333333f, 0.1999974f, -0.14278568f, 0.110337645f, -0.0865688f,
                        0.06250169f, -0.03587154f, 0.013507771f, -0.0023869972f),
                 t);
}
BUILTIN double __atan_small(double t) {
    double z = t * t;
    double series =
        HORNER(z, -0.3333333333333333, 0.19999999999999554, -0.14285714285648404,
               0.11111111107234799, -0.09090908969557403, 0.07692305354678655, -0.06666636435777692,
               0.05882074956371294, -0.05261265735709454, 0.04752086773576656, -0.04308119655330471,
               HORNER(z, 0.03872640214042632, -0.033750132001619734, 0.027567942297344678,
                      -0.020238706986393514, 0.012756172907694298, -0.006575683344151699,
                      0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
                      -1.1832505417555692e-05));
    return __mad(t * z, series, t);
}

// The angle of the point (x, y), from the nearest axis.
#define POINT_ANGLE(T)                                                                             \
    BUILTIN T __angle(T y, T x) {                                                                  \
        T across = __abs(x), up = __abs(y);                                                        \
        bool is_steep = up > across;                                                               \
        T slope = (is_steep ? across : up) / (is_steep ? up : across);                             \
        T small = __atan_small(up != across ? slope : up == 0 ? 0 : 1);                            \
        T axis = is_steep ? (T)M_PI_2 : __is_negative(x) ? (T)M_PI : 0;                            \
        T size = axis + (is_steep == __is_negative(x) ? small : -small);                           \
        return x != x || y != y ? NAN : __copysign(size, y);                                       \
    }
POINT_ANGLE(float)
POINT_ANGLE(double)

//: atan2
BUILTIN float atan2(float y, float x) { return __angle(y, x); }
BUILTIN double atan2(double y, double x) { return __angle(y, x); }
REAL_2(atan2)

//: atan
BUILTIN float atan(float x) { return __angle(x, 1.0f); }
BUILTIN double atan(double x) { return __angle(x, 1.0); }
REAL_1(atan)

//: __other_side
// sqrt(1 - x^2), with nothing lost near 1.
BUILTIN double __other_side(double x) {
    return __builtin_sqrt(__abs(x) < 0.5 ? __mad(x, -x, 1.0) : (1 - x) * (1 + x));
}

//: asin
BUILTIN double asin(double x) { return __angle(x, __other_side(x)); }
VIA_DOUBLE(asin)

//: acos
BUILTIN double acos(double x) { return __angle(__other_side(x), x); }
VIA_DOUBLE(acos)

//: {F:asin,acos,atan}pi
BUILTIN double $Fpi(double x) { return $F(x) / M_PI; }
VIA_DOUBLE($Fpi)

//: atan2pi
BUILTIN double atan2pi(double y, double x) { return __angle(y, x) / M_PI; }
BUILTIN float atan2pi(float y, float x) { return atan2pi((double)y, (double)x); }
REAL_2(atan2pi)
