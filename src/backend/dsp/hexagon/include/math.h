/* The part of <math.h> that libtgrt supplies on Hexagon. */
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()

#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_LOG2E 1.4426950408889634
#define M_PI 3.141592653589793
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

double ceil(double), floor(double), nearbyint(double), rint(double), round(double), trunc(double);
double fabs(double), sqrt(double), fma(double, double, double), ldexp(double, int);
double copysign(double, double), fmax(double, double), fmin(double, double), fmod(double, double);

float ceilf(float), floorf(float), nearbyintf(float), rintf(float), roundf(float), truncf(float);
float fabsf(float), sqrtf(float), fmaf(float, float, float), ldexpf(float, int);
float copysignf(float, float), fmaxf(float, float), fminf(float, float), fmodf(float, float);

double frexp(double, int *);
float frexpf(float, int *);

long lrint(double), lrintf(float), lround(double), lroundf(float);
long long llrint(double), llrintf(float), llround(double), llroundf(float);

/* These have no form for doubles. */
float expf(float), exp2f(float), logf(float), log2f(float), powf(float, float);
float sinf(float), cosf(float), tanf(float), tanhf(float);
