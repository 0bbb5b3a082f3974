/* <math.h> for a target whose own headers are not installed. */
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define isfinite __builtin_isfinite
#define isgreater __builtin_isgreater
#define isgreaterequal __builtin_isgreaterequal
#define isinf __builtin_isinf
#define isless __builtin_isless
#define islessequal __builtin_islessequal
#define islessgreater __builtin_islessgreater
#define isnan __builtin_isnan
#define isnormal __builtin_isnormal
#define isunordered __builtin_isunordered
#define signbit __builtin_signbit

typedef float float_t;
typedef double double_t;

/* Declares the functions for the type T, whose names end in the suffix S. */
#define __TGRT_MATH(T, S)                                                                          \
    T acos##S(T), acosh##S(T), asin##S(T), asinh##S(T), atan##S(T), atanh##S(T), cbrt##S(T),       \
        ceil##S(T), cos##S(T), cosh##S(T), erf##S(T), erfc##S(T), exp##S(T), exp2##S(T),           \
        expm1##S(T), fabs##S(T), floor##S(T), lgamma##S(T), log##S(T), log10##S(T), log1p##S(T),   \
        log2##S(T), logb##S(T), nearbyint##S(T), rint##S(T), round##S(T), sin##S(T), sinh##S(T),   \
        sqrt##S(T), tan##S(T), tanh##S(T), tgamma##S(T), trunc##S(T);                              \
    T atan2##S(T, T), copysign##S(T, T), fdim##S(T, T), fmax##S(T, T), fmin##S(T, T),              \
        fmod##S(T, T), hypot##S(T, T), nextafter##S(T, T), pow##S(T, T), remainder##S(T, T);       \
    T fma##S(T, T, T), frexp##S(T, int *), ldexp##S(T, int), modf##S(T, T *),                      \
        nan##S(const char *), remquo##S(T, T, int *), scalbn##S(T, int);                           \
    int ilogb##S(T);                                                                               \
    long lrint##S(T), lround##S(T);                                                                \
    long long llrint##S(T), llround##S(T);

__TGRT_MATH(float, f)
__TGRT_MATH(double, )
__TGRT_MATH(long double, l)
