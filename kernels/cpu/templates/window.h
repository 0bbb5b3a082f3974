/* `compute` for pooling and depthwise convolution. A row is a pixel, and its columns are channels.

   It needs TAPS; input_run(ARGUMENTS, 0, row, tap), the channels of the input pixel at one tap; and
   WINDOW, which is 0 for the maximum, 1 for the sum, and 2 for the sum times WEIGHTS. Those have a
   row for each tap, padded to WEIGHT_STRIDE columns. */
#pragma once

/* Computes `vectors` vectors at once, from channel `i` on, so that their sums do not wait. */
INLINE void combine_taps(PARAMETERS, const float *const *taps, float *values, Index i, Index end,
                         int vectors) {
    Floats results[4];
    UNROLL for (int v = 0; v < vectors; v++) { results[v] = splat(WINDOW == 0 ? -INFINITE : 0); }
    _Pragma("GCC unroll 9") for (int t = 0; t < TAPS; t++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const Floats x = load_at(TGK_F32, taps[t] + i, v * LANES, end - i);
#if WINDOW == 2
            results[v] += x * load(TGK_F32, WEIGHTS + t * WEIGHT_STRIDE + i + v * LANES);
#else
            results[v] = WINDOW == 0 ? maximum(x, results[v]) : results[v] + x;
#endif
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) { store(TGK_F32, values + v * LANES, results[v]); }
}

INLINE void compute(PARAMETERS, Index row, Index first, Index count, float *values) {
    const float *taps[TAPS];
    _Pragma("GCC unroll 49") for (int t = 0; t < TAPS; t++) {
        taps[t] = input_run(ARGUMENTS, 0, row, t);
    }
    Index i = 0;
    NO_UNROLL for (; i + 4 * LANES <= count; i += 4 * LANES) {
        combine_taps(ARGUMENTS, taps, values + i, first + i, first + i + 4 * LANES, 4);
    }
    NO_UNROLL for (; i + LANES <= count; i += LANES) {
        combine_taps(ARGUMENTS, taps, values + i, first + i, first + i + LANES, 1);
    }
    /* The last vector overlaps the one before, if there is one. */
    if (i < count && count >= LANES)
        combine_taps(ARGUMENTS, taps, values + count - LANES, first + count - LANES, first + count,
                     1);
    else if (i < count)
        combine_taps(ARGUMENTS, taps, values, first, first + count, 1);
}
