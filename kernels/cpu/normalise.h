/* Normalises one row. */
#pragma once

#include "vector.h"

/* The mean of x - centre, or of its square. */
INLINE float moment(const float *x, Index length, float centre, bool squared) {
    Floats sums[4] = {0};
    Index i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        UNROLL for (int v = 0; v < 4; v++) {
            Floats offset = load(TGK_F32, x + i + v * LANES) - centre;
            sums[v] += squared ? offset * offset : offset;
        }
    }
    for (; i < length; i += LANES) {
        Floats offset = pad(load_at(TGK_F32, x, i, length) - centre, i, length, 0);
        sums[0] += squared ? offset * offset : offset;
    }
    return sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]) / (float)length;
}

/* `gain` and `bias` may be null. */
INLINE void normalise(tgk_norm_kind kind, float *out, const float *in, Index length,
                      const float *gain, const float *bias, float epsilon) {
    float mean = kind == TGK_LAYER_NORM ? moment(in, length, 0, false) : 0;
    float scale = 1 / __builtin_sqrtf(moment(in, length, mean, true) + epsilon);
    for (Index i = 0; i < length; i += LANES) {
        Floats x = (load_at(TGK_F32, in, i, length) - mean) * scale;
        if (gain)
            x *= load_at(TGK_F32, gain, i, length);
        if (bias)
            x += load_at(TGK_F32, bias, i, length);
        store_at(TGK_F32, out, i, length, x);
    }
}
