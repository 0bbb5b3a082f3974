/* The input of a product with quantised weights: bytes, in blocks of 32. */
#pragma once

#include "vector.h"

/* Its size must equal INPUT_BLOCK_BYTES in host/cpu_linear.c. */
typedef struct {
    int32_t words[8];
    float scale;
    float half_sums[2], sum; /* of the rounded values, to apply the weights' offsets */
} InputBlock;

typedef int8_t Bytes __attribute__((vector_size(LANES)));

INLINE void quantise_block(InputBlock *block, const float *in) {
    enum { VECTORS = 32 / LANES };
    Floats x[VECTORS], top = {0}, sums[2] = {0};
    UNROLL for (int v = 0; v < VECTORS; v++) {
        x[v] = load(TGK_F32, in + v * LANES);
        top = maximum(top, absolute(x[v]));
    }
    const float largest = largest_lane(top), inverse = largest > 1e-36f ? 127 / largest : 0;
    const float rounder = 0x1.8p23f; /* adding it leaves the nearest integer in the low bits */
    UNROLL for (int v = 0; v < VECTORS; v++) {
        Floats shifted = x[v] * inverse + rounder;
        /* gcc would narrow one lane at a time if this were a single conversion. */
        Halves halves = __builtin_convertvector((Ints)shifted, Halves);
        Bytes bytes = __builtin_convertvector(halves, Bytes);
        COPY((char *)block->words + v * LANES, &bytes, LANES);
        sums[2 * v / VECTORS] += shifted - rounder;
    }
    block->scale = largest * (1.0f / 127);
    block->half_sums[0] = sum_of_lanes(sums[0]) * block->scale;
    block->half_sums[1] = sum_of_lanes(sums[1]) * block->scale;
    block->sum = block->half_sums[0] + block->half_sums[1];
}

INLINE void quantise_row(InputBlock *blocks, const float *in, Index length) {
    for (Index i = 0; i < length / 32; i++)
        quantise_block(&blocks[i], in + 32 * i);
}
