/* Writes a block of Q8_0, Q4_0 or Q5_0, with the rounding of ggml's x86 code. */
#include "floats.h"

/* Returns the first element of the largest magnitude. The search does not start from 0, because
   clang 19 drops the outer fabs of fabs(fabs(x) > 0 ? x : 0). */
INLINE float extreme_of(const float *x) {
    float extreme = x[0];
#pragma unroll
    for (int i = 1; i < 32; i++)
        extreme = fabs(x[i]) > fabs(extreme) ? x[i] : extreme;
    return extreme;
}

INLINE void encode_q8_0(global uchar *block, const float *x) {
    float largest = fabs(extreme_of(x)), factor = largest != 0 ? 127 / largest : 0;
    vstore_half_rte(largest / 127, 0, (global half *)block);
#pragma unroll
    for (int i = 0; i < 32; i++)
        block[2 + i] = (uchar)(int)rint(x[i] * factor);
}

/* A fused multiply-add would round some ties the other way. */
INLINE void encode_q4_0_or_q5_0(int type, global uchar *block, const float *x) {
#pragma OPENCL FP_CONTRACT OFF
    int zero = type == TGK_Q5_0 ? 16 : 8;
    float scale = extreme_of(x) / -zero, factor = scale != 0 ? 1 / scale : 0;
    vstore_half_rte(scale, 0, (global half *)block);
    global uchar *nibbles = block + TGK_BLOCK_BYTES(type) - 16;
    uint fifths = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        uint low = min((int)(x[i] * factor + (zero + 0.5f)), 2 * zero - 1);
        uint high = min((int)(x[i + 16] * factor + (zero + 0.5f)), 2 * zero - 1);
        nibbles[i] = (uchar)((low & 15) | high << 4);
        fifths |= (low >> 4 | high >> 4 << 16) << i;
    }
    if (type == TGK_Q5_0)
        vstore2(as_ushort2(fifths), 0, (global ushort *)(block + 2));
}

INLINE void encode_block(int type, global uchar *block, const float *x) {
    if (type == TGK_Q8_0)
        encode_q8_0(block, x);
    else
        encode_q4_0_or_q5_0(type, block, x);
}
