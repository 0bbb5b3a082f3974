// The error and gamma functions.

//: __erfc_positive
// The polynomial is (1 + 2x) e^(x^2) erfc x in t = (x - 4) / (x + 4), for 0 <= x <= 28.
BUILTIN double __erfc_positive(double x) {
    x = __limit(x, 28.0);
    double t = (x - 4) / (x + 4);
    double scaled = HORNER(
        t, 1.2329951186255526, -0.13962111684056255, 0.015379652102606133, 0.06809705425470212,
        -0.10103906603558063, 0.09373283499798463, -0.06633036582729279, 0.03716751554242076,
        -0.016197733895959854, 0.005031969952329153, -0.0007577743061693371,
        HORNER(t, -0.00019925669640425623, 0.00015062567141369432, -2.4398609353512906e-05,
               -1.1232086023404734e-05, 5.706827475068264e-06, 3.0994402010831546e-07,
               -8.187662562915786e-07, 5.883230632914435e-08, 1.0181247475149971e-07,
               -9.456271524915692e-09, -8.906208663934622e-09));
    return scaled / (1 + 2 * x) * __exp_pair(__product(x, -x));
}

//: erfc
BUILTIN double erfc(double x) {
    double tail = __erfc_positive(__abs(x));
    return x == 0 ? 1 : x < 0 ? 2 - tail : tail;
}
// The polynomial is (a + 2) e^(a^2) erfc a in t = (a - 2) / (a + 2), for a <= 10.1. The square of
// `leading` is exact.
BUILTIN float erfc(float x) {
    float a = 10.1f < __abs(x) ? 10.1f : __abs(x), inverse = 1 / (a + 2), t = (a - 2) * inverse;
    float scaled =
        EVEN_ODD(t, (1.0215827f, 0.27946997f, -0.021485182f, 0.0029822616f, -0.0004639505f),
                 (-0.6871609f, -0.036435902f, 0.0064395205f, -0.00075679825f));
    float leading = as_float(as_uint(a) & 0xfffff000);
    float square = a * a, lost = __mad(leading - a, leading + a, square - leading * leading);
    float tail = scaled * inverse * __exp(-square, lost);
    return x == 0 ? 1 : x < 0 ? 2 - tail : tail;
}
REAL_1(erfc)

//: erf
// The quotient is erf(x) / x, for |x| <= 4.
BUILTIN float erf(float x) {
    x = __limit(x, 4.0f);
    float z = x * x;
    float above = HORNER(z, 1.1283791f, 0.19154932f, 0.052875318f, 0.0038081198f, 0.00028468692f,
                         2.0259176e-06f);
    float below =
        HORNER(z, 1.0f, 0.50308883f, 0.11455922f, 0.015055006f, 0.0011707158f, 3.783186e-05f);
    return __limit(x * above / below, 1.0f);
}
// The polynomial is erf(x) / x, for x^2 <= 1.
BUILTIN double erf(double x) {
    double z = x * x;
    double small =
        x * HORNER(z, 1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
                   -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
                   0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
                   -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
    return z < 1 ? small : __copysign(1 - __erfc_positive(__abs(x)), x);
}
REAL_1(erf)

//: __log_gamma
BUILTIN __pair __minus(__pair a, __pair b) { return __sum(a, (__pair){-b.hi, -b.lo}); }

BUILTIN __pair __log_of_size(__pair x) {
    return __sum(__log_pair(__abs(x.hi)), (__pair){x.lo / x.hi, 0});
}

// ln Γ(x) for x >= 12, by Stirling's series.
BUILTIN __pair __stirling(__pair x) {
    double w = 1 / x.hi, z = w * w;
    double series = w * HORNER(z, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188,
                               -691.0 / 360360, 1.0 / 156);
    __pair leading =
        __product(__sum(x, (__pair){-0.5, 0}), __minus(__log_of_size(x), (__pair){1, 0}));
    __pair log_root_two_pi_less_half = (__pair){0.4189385332046727, 1.6728209650585413e-17};
    return __sum(__sum(leading, log_root_two_pi_less_half), (__pair){series, 0});
}

// ln |Γ(x)| and the sign of Γ(x), where x is under 2^1000 and not a pole.
BUILTIN __pair __log_gamma(double x, int *sense) {
    // A small x is raised with Γ(x) = Γ(x + 1) / x. A very negative x uses the reflection formula.
    bool is_reflected = x < -12;
    __pair at = {is_reflected ? -x : x, 0}, divisor = {1, 0};
    for (; at.hi < 12; at = __sum(at, (__pair){1, 0}))
        divisor = __product(divisor, at);
    if (is_reflected)
        divisor = __product(__product((__pair){0.3183098861837907, -1.9678676675182486e-17}, -x),
                            sinpi(x));
    *sense = divisor.hi < 0 ? -1 : 1;
    __pair large = __stirling(at);
    return __minus(is_reflected ? (__pair){-large.hi, -large.lo} : large, __log_of_size(divisor));
}

BUILTIN bool __is_pole(double x) { return x <= 0 && __is_whole(x); }

//: tgamma
BUILTIN double tgamma(double x) {
    if (__abs(x) < 0x1p-60)
        return 1 / x;
    if (__is_pole(x))
        return NAN;
    if (!(x < 200))
        return x * INFINITY;
    int sense;
    double size = __exp_pair(__log_gamma(x, &sense));
    return sense * size;
}
VIA_DOUBLE(tgamma)

//: __lgamma
BUILTIN double __lgamma(double x, int *sense) {
    *sense = x > 0;
    if (__is_pole(x))
        return INFINITY;
    if (!(x < 0x1p1000))
        return x * (log(x) - 1);
    return x == 1 || x == 2 ? 0 : __log_gamma(x, sense).hi;
}

//: lgamma
BUILTIN double lgamma(double x) {
    int sense;
    return __lgamma(x, &sense);
}
VIA_DOUBLE(lgamma)

//: lgamma_r
SECOND_RESULT(lgamma_r, __lgamma, half, int)
SECOND_RESULT(lgamma_r, __lgamma, float, int)
SECOND_RESULT(lgamma_r, __lgamma, double, int)
