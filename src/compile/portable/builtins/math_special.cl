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
VIA_DOUBLE(erfc)

//: erf
// The polynomials in z are erf(x) / x, for x^2 <= 1. The one in t is ln erfc x, for 1 <= x <= 4.
BUILTIN float erf(float x) {
    float z = x * x, t = __abs(__limit(x, 4.0f)) - 2.5f;
    float small = x * HORNER(z, 1.1283791f, -0.37612626f, 0.11283594f, -0.026854211f, 0.0051890872f,
                             -0.00080168643f, 7.875875e-05f);
    float tail = exp(HORNER(t, -7.806815f, -5.3526807f, -0.94389373f, -0.010858541f, 0.0021653036f,
                            -0.00042012252f, 7.729138e-05f, -1.3315014e-05f, 1.6371514e-06f));
    return z < 1 ? small : __copysign(1 - tail, x);
}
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
