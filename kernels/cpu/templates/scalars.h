/* Functions of one element, with no branches or calls, so that loops over them vectorise. */
#pragma once

#include "../vector.h"

/* The method of `exponential` in ../functions.h, for results down to 5e-38. */
INLINE float exp_of(float x) {
    const float rounder = 0x1.8p23f + 126, limited = x > 89 ? 89 : x;
    const float shifted = limited * 1.44269504f + rounder, n = shifted - rounder;
    const float r = limited - n * 0.693359375f + n * 2.1219444e-4f;
    float series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)), power;
    series = 1 + r * (1 + r * (1.0f / 2 + r * (1.0f / 6 + r * series)));
    uint32_t bits;
    COPY(&bits, &shifted, 4);
    bits <<= 23;
    COPY(&power, &bits, 4);
    return x < -86 ? 0 : series * power * 2; /* 2^n itself may be too large for a float */
}

INLINE float sigmoid_of(float x) { return 1 / (1 + exp_of(-x)); }

INLINE float tanh_of(float x) {
    const float s = x * x, series = x * (1 + s * (-1.0f / 3 + s * (2.0f / 15 - s * (17.0f / 315))));
    const float quotient = 1 - 2 / (exp_of(2 * x) + 1);
    return s < 0.04f ? series : quotient;
}

/* Formula 7.1.26 of Abramowitz and Stegun, and near 0 the Taylor series. */
INLINE float erf_of(float x) {
    const float s = x * x, t = 1 / (1 + 0.3275911f * __builtin_fabsf(x));
    const float series =
        1.12837917f * x * (1 + s * (-1.0f / 3 + s * (1.0f / 10 - s * (1.0f / 42))));
    float sum = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
    sum = t * (0.254829592f + t * (-0.284496736f + t * sum));
    const float tail = __builtin_copysignf(1 - sum * exp_of(-s), x);
    return s < 0.04f ? series : tail;
}

/* An index along an axis of `length`. A negative one counts from the end. One that is out of range
   becomes the nearest, so that no input can make a kernel read outside its tensor. The exporter
   refuses an axis that could be empty. */
INLINE Index checked(Index i, Index length) {
    return larger(0, smaller(i < 0 ? i + length : i, length - 1));
}

/* Integer division that never traps. */
INLINE Index quotient_of(Index a, Index b) {
    return b == 0 ? 0 : b == -1 ? (Index) - (uint64_t)a : a / b;
}
INLINE Index remainder_of(Index a, Index b) { return b == 0 || b == -1 ? 0 : a % b; }

/* The remainder with the sign of `b`. */
INLINE Index modulus_of(Index a, Index b) {
    const Index r = remainder_of(a, b);
    return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}
