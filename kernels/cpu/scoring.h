/* The parts of tgk_scoring that the softmax and attention kernels share. */
#pragma once

#include "functions.h"

/* ALiBi's slope. The heads up to a power of two take whole steps, and the rest lie between them. */
INLINE float slope_of(Index head, Index heads, float max_bias) {
    if (max_bias <= 0)
        return 1;
    const Index whole = (Index)1 << (63 - __builtin_clzll(heads));
    const float steps = head < whole ? (float)(head + 1) : (float)(head - whole) + 0.5f;
    return __builtin_exp2f(-max_bias * steps / (float)whole);
}

/* A hidden key's score is -infinity, even if it was NaN. */
INLINE Floats add_mask(Floats scores, Floats mask, Floats slopes) {
    return choose(mask == -INFINITE, mask, scores + mask * slopes);
}

/* The largest score starts as this. It is finite so that subtracting it from -infinity is not NaN.
 */
#define LOWEST (-__FLT_MAX__)
