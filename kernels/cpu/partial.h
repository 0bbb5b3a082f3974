/* The attention of one query and head over some of the keys.

   Macros: VALUE_SIZE. */
#pragma once

#include "scoring.h"

enum { VALUE_VECTORS = (VALUE_SIZE + LANES - 1) / LANES };

/* Each key has the weight e^(score - top). host/cpu_attention.c computes the size. */
typedef struct {
    Floats result[VALUE_VECTORS]; /* the weighted sum of the values */
    float top, sum;               /* the largest score, and the sum of the weights */
} Partial;

/* Writes the attention over all the keys of `count` partial results. */
INLINE void merge_partials(float *out, const Partial *partials, Index count, float sink) {
    float top = sink > LOWEST ? sink : LOWEST;
    for (Index s = 0; s < count; s++)
        top = partials[s].top > top ? partials[s].top : top;
    float sum = exponential(splat(sink - top))[0];
    Floats result[VALUE_VECTORS] = {0};
    for (Index s = 0; s < count; s++) {
        const Floats shrink = exponential(splat(partials[s].top - top));
        sum += partials[s].sum * shrink[0];
        for (int v = 0; v < VALUE_VECTORS; v++)
            result[v] += partials[s].result[v] * shrink;
    }
    for (int v = 0; v < VALUE_VECTORS; v++)
        store_at(TGK_F32, out, v * LANES, VALUE_SIZE, result[v] * (sum == 0 ? 0 : 1 / sum));
}
