/* `compute` for pooling and depthwise convolution. A row is a pixel, and its columns are channels.

   It needs TAPS; input_run(ARGUMENTS, 0, row, tap), the channels of the input pixel at one tap; and
   WINDOW, which is 0 for the maximum, 1 for the sum, and 2 for the sum times WEIGHTS. Those have a
   row for each tap, padded to WEIGHT_STRIDE columns. */
#pragma once

INLINE void compute(PARAMETERS, Index row, Index first, Index count, float *values) {
    const float *taps[TAPS];
    UNROLL for (int t = 0; t < TAPS; t++) { taps[t] = input_run(ARGUMENTS, 0, row, t) + first; }
    NO_UNROLL for (Index i = 0; i < count; i += LANES) {
        Floats result = splat(WINDOW == 0 ? -INFINITE : 0);
        _Pragma("GCC unroll 9") for (int t = 0; t < TAPS; t++) {
            const Floats x = load_at(TGK_F32, taps[t], i, count);
#if WINDOW == 2
            result += x * load(TGK_F32, WEIGHTS + t * WEIGHT_STRIDE + first + i);
#else
            result = WINDOW == 0 ? maximum(x, result) : result + x;
#endif
        }
        store(TGK_F32, values + i, result);
    }
}
