/* Functions of each lane, accurate to a few units in the last place. */
#pragma once

#include "vector.h"

/* e^x as 2^n * e^r. A result under 1e-30 is 0, which keeps later products away from subnormal
   numbers, as those are slow on many CPUs. */
INLINE Floats exponential(Floats x) {
    const float log2_e = 1.44269504f, ln2_high = 0.693359375f, ln2_low = -2.1219444e-4f;
    const float rounder = 0x1.8p23f + 127; /* adding it leaves n's exponent in the low bits */
    Floats limited = minimum(splat(89), x);
    Floats shifted = limited * log2_e + rounder, n = shifted - rounder;
    Floats r = limited - n * ln2_high - n * ln2_low;
    Floats series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    series = 1 + r * (1 + r * (1.0f / 2 + r * (1.0f / 6 + r * series)));
    return choose(x < -69, splat(0), series * (Floats)((Words)shifted << 23));
}

INLINE Floats hyperbolic_tangent(Floats x) {
    Floats square = x * x;
    Floats series = x * (1 + square * (-1.0f / 3 + square * (2.0f / 15 - square * (17.0f / 315))));
    return choose(square < 0.04f, series, 1 - 2 / (exponential(2 * x) + 1));
}

INLINE Floats apply(tgk_function function, Floats x, float p, float q) {
    switch (function) {
    case TGK_IDENTITY:
        return x;
    case TGK_CONSTANT:
        return splat(p);
    case TGK_AFFINE:
        return x * p + q;
    case TGK_CLAMP:
        return maximum(splat(p), minimum(splat(q), x));
    case TGK_SQUARE:
        return x * x;
    case TGK_SQRT:
        UNROLL for (int i = 0; i < LANES; i++) { x[i] = __builtin_sqrtf(x[i]); }
        return x;
    case TGK_RELU:
        return maximum(splat(0), x);
    case TGK_SIGMOID:
        return 1 / (1 + exponential(-x));
    case TGK_TANH:
        return hyperbolic_tangent(x);
    case TGK_SILU:
        return x / (1 + exponential(-x));
    case TGK_GELU: /* (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)) */
        return x / (1 + exponential(-2 * 0.79788456f * x * (1 + 0.044715f * x * x)));
    case TGK_GELU_QUICK:
        return x / (1 + exponential(-1.702f * x));
    }
    return x;
}
