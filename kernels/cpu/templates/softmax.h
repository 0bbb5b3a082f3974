/* The softmax of one row, or its logarithm. */
#pragma once

#include "../functions.h"

/* `out` has room for whole vectors. */
INLINE void softmax_row(float *out, const float *in, Index length, bool logarithm) {
    const Index whole = length / LANES * LANES;
    Floats last = splat(-INFINITE), sums = {0};
    for (Index i = whole; i < length; i++)
        last[i - whole] = in[i];
    Floats tops = last;
    for (Index i = 0; i < whole; i += LANES)
        tops = maximum(load(TGK_F32, in + i), tops);
    const float top = largest_lane(tops);
    for (Index i = 0; i < length; i += LANES) {
        const Floats x = (i < whole ? load(TGK_F32, in + i) : last) - top, e = exponential(x);
        store(TGK_F32, out + i, logarithm ? x : e);
        sums += e;
    }
    const float sum = sum_of_lanes(sums), factor = logarithm ? __builtin_logf(sum) : 1 / sum;
    for (Index i = 0; i < length; i += LANES) {
        const Floats x = load(TGK_F32, out + i);
        store(TGK_F32, out + i, logarithm ? x - factor : x * factor);
    }
}
