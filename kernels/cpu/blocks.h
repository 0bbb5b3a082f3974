/* Converts rows that are not packed to and from F32. */
#pragma once

#include "vector.h"

/* The 6-bit scale of sub-block j of a Q4_K or Q5_K block, or with `which` = 4, its minimum. */
INLINE int six_bits(const uint8_t *bytes, int j, int which) {
    return j < 4 ? bytes[j + which] & 63
                 : (bytes[j + 4] >> which & 15) | (bytes[j - 4 + which] >> 6) << 4;
}

INLINE void read_q4_or_q5_k(tgk_type type, float *restrict out, const uint8_t *restrict block) {
    const uint8_t *fifth = block + 16, *low = block + (type == TGK_Q5_K ? 48 : 16);
    for (int j = 0; j < 8; j++) {
        float scale = load_one(TGK_F16, block) * (float)six_bits(block + 4, j, 0);
        float least = load_one(TGK_F16, block + 2) * (float)six_bits(block + 4, j, 4);
        for (int i = 0; i < 32; i++) {
            int high = type == TGK_Q5_K ? (fifth[i] >> j & 1) << 4 : 0;
            int q = (low[j / 2 * 32 + i] >> j % 2 * 4 & 15) | high;
            out[32 * j + i] = scale * (float)q - least;
        }
    }
}

INLINE void read_q6_k(float *restrict out, const uint8_t *restrict block) {
    for (int j = 0; j < 8; j++) {
        const uint8_t *low = block + j / 4 * 64 + j % 2 * 32, *high = block + 128 + j / 4 * 32;
        for (int i = 0; i < 32; i++) {
            int q = (low[i] >> j % 4 / 2 * 4 & 15) | (high[i] >> j % 4 * 2 & 3) << 4;
            float scale = load_one(TGK_F16, block + 208) * (int8_t)block[192 + 2 * j + i / 16];
            out[32 * j + i] = scale * (float)(q - 32);
        }
    }
}

INLINE void read_block_of_32(tgk_type type, float *restrict out, const uint8_t *restrict block) {
    const float scale = load_one(TGK_F16, block);
    if (type == TGK_Q8_0) {
        for (int i = 0; i < 32; i++)
            out[i] = scale * (int8_t)block[2 + i];
        return;
    }
    const uint8_t *low = block + (type == TGK_Q5_0 ? 6 : 2);
    const int zero = type == TGK_Q5_0 ? 16 : 8;
    uint32_t fifth = 0;
    if (type == TGK_Q5_0)
        COPY(&fifth, block + 2, 4);
    for (int half = 0; half < 2; half++)
        for (int i = 0; i < 16; i++) {
            int q = (low[i] >> 4 * half & 15) | (int)(fifth >> (16 * half + i) & 1) << 4;
            out[16 * half + i] = scale * (float)(q - zero);
        }
}

INLINE void read_row(tgk_type type, float *out, const char *row, Index length) {
    for (Index i = 0; i < length; i += TGK_IS_QUANTISED(type) ? TGK_BLOCK_LENGTH(type) : LANES) {
        const uint8_t *block = (const uint8_t *)row + TGK_ROW_BYTES(type, i);
        if (!TGK_IS_QUANTISED(type))
            store_at(TGK_F32, out, i, length, load_at(type, row, i, length));
        else if (type == TGK_Q6_K)
            read_q6_k(out + i, block);
        else if (type == TGK_Q4_K || type == TGK_Q5_K)
            read_q4_or_q5_k(type, out + i, block);
        else
            read_block_of_32(type, out + i, block);
    }
}

/* In Q8_0 the largest magnitude becomes 127. In the others that element becomes the lowest code. */
INLINE void write_block_of_32(tgk_type type, uint8_t *restrict block, const float *restrict in) {
    Floats tops = {0};
    for (int i = 0; i < 32; i += LANES)
        tops = maximum(absolute(load(TGK_F32, in + i)), tops);
    const float top = largest_lane(tops);
    int first = 0;
    while (type != TGK_Q8_0 && first < 31 && __builtin_fabsf(in[first]) != top)
        first++;
    const int zero = type == TGK_Q5_0 ? 16 : 8;
    const float scale = type == TGK_Q8_0 ? top / 127 : in[first] / (float)-zero;
    const float inverse = scale == 0 ? 0 : type == TGK_Q8_0 ? 127 / top : 1 / scale;
    store_at(TGK_F16, block, 0, 1, splat(scale));
    if (type == TGK_Q8_0) {
        for (int i = 0; i < 32; i++)
            block[2 + i] = (uint8_t)(int)__builtin_rintf(in[i] * inverse);
        return;
    }
    uint8_t codes[32];
    uint32_t fifth = 0;
    for (int i = 0; i < 32; i++) {
        /* A fused multiply-add would round some ties the other way than GGUF's writers do. */
        const volatile float scaled = in[i] * inverse;
        codes[i] = (uint8_t)smaller((int)(scaled + ((float)zero + 0.5f)), 2 * zero - 1);
        fifth |= (uint32_t)(codes[i] >> 4 & 1) << i;
    }
    if (type == TGK_Q5_0)
        COPY(block + 2, &fifth, 4);
    for (int i = 0; i < 16; i++)
        block[TGK_BLOCK_BYTES(type) - 16 + i] = (uint8_t)((codes[i] & 15) | codes[16 + i] << 4);
}

INLINE void write_row(tgk_type type, char *row, const float *in, Index length) {
    for (Index i = 0; i < length; i += TGK_IS_QUANTISED(type) ? 32 : LANES) {
        if (TGK_IS_QUANTISED(type))
            write_block_of_32(type, (uint8_t *)row + TGK_ROW_BYTES(type, i), in + i);
        else
            store_at(type, row, i, length, load_at(TGK_F32, in, i, length));
    }
}
