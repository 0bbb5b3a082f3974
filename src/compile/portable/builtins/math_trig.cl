// The trigonometric functions. Range reduction first splits the angle into a
// number of quarter turns and a remainder of at most π/4, accurately for any size of angle.

//: __quarters __less_quarters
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

// x less n quarter turns, for an x that is not large. Without a fused multiply-add, the leading
// parts of π/2 have few bits, so that their multiples are exact.
BUILTIN float __less_quarters(float x, float n) {
#if HAS_FMA
    x = __builtin_fmaf(n, -0x1.4442dp-24f, __builtin_fmaf(n, -0x1.921fb4p0f, x));
    return __builtin_fmaf(n, -0x1.846988p-48f, x);
#else
    x = __mad(n, -0x1.f6ap-13f, __mad(n, -0x1.921p0f, x));
    return __mad(n, -2.563344e-12f, __mad(n, -0x1.11p-26f, x));
#endif
}
BUILTIN bool __is_large_angle(float x) { return __abs(x) >= (HAS_FMA ? 0x1p17f : 2048); }
BUILTIN bool __is_large_angle(double x) { return (__abs(x) >= 0x1p20) & (__abs(x) < INFINITY); }

// Returns the remainder, for an x that is not large.
BUILTIN float __quarters(float x, int *quarters) {
    return __less_quarters(x, __nearest(x, M_2_PI_F, quarters));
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

//: __sincos __rare_sine
// The optimiser removes whichever result the caller does not use.
#define SINCOS(T, Rest)                                                                            \
    RARE T __rare_sine(T x, uint is_cosine) {                                                      \
        int quarters;                                                                              \
        Rest rest = __quarters_of_large(__abs(x), &quarters);                                      \
        return __sine(quarters + (is_cosine ? 1 : __is_negative(x) ? 2u : 0), rest);               \
    }                                                                                              \
    BUILTIN T __sincos(T x, T *cosine) {                                                           \
        int quarters;                                                                              \
        Rest rest = __quarters(__abs(x), &quarters);                                               \
        T sine = __sine(quarters + (__is_negative(x) ? 2u : 0), rest);                             \
        *cosine = __sine(quarters + 1u, rest);                                                     \
        if (!(__TGRT_RELAXED_MATH && sizeof(T) == 4) && RARELY(__is_large_angle(x))) {             \
            sine = __rare_sine(x, false);                                                          \
            *cosine = __rare_sine(x, true);                                                        \
        }                                                                                          \
        return sine;                                                                               \
    }
SINCOS(float, float)
SINCOS(double, __pair)

//: __wave
// The sine or the cosine of an angle that is not large. One polynomial serves every angle, and
// its rounding errors could take it past 1.
BUILTIN float __wave(float x, bool is_cosine) {
    uint flip;
    float n = __nearest_zero(x, is_cosine, &flip);
    return __limit(__sine_near_zero(__less_quarters(x, n), flip), 1.0f);
}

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

//: {F:sin,cos}
#define IS_COSINE_sin false
#define IS_COSINE_cos true
BUILTIN float $F(float x) {
    if (__TGRT_RELAXED_MATH)
        return __quick_$F(x);
    float result = __wave(x, IS_COSINE_$F);
    return RARELY(__is_large_angle(x)) ? __rare_sine(x, IS_COSINE_$F) : result;
}
FROM_SINCOS($F, double, __sincos, IS_COSINE_$F ? cosine : sine)
REAL_1($F)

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
