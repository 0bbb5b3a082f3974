/* Products of packed, quantised weights with rounded inputs.

   Every type is first decoded to one form, Weights, so that one loop multiplies them all. */
#pragma once

#include "byte_dot.h"
#include "inputs.h"
#include "panel.h"

/* 32 consecutive weights of each of LANES rows. A weight is scale * code + offset. */
typedef struct {
    Floats scale[2], offset[2]; /* only Q6_K has the second, for its last 16 weights */
    /* A byte for each code. Whole bytes would overflow 16-bit sums, so Q8_0 then has its low four
       bits in the first 8 words, and its high four bits in the rest. */
    Words codes[WIDE_SUMS ? 8 : 16];
} Weights;

static const uint32_t each_byte = 0x01010101;

/* These load the field at `offset` of a block, for vector `v` of a panel's rows. */
INLINE Words word_field(const char *block, int offset, int v) {
    return (Words)load(TGK_I32, block + offset * PANEL + v * 4 * LANES);
}

INLINE Floats half_field(const char *block, int offset, int v) {
    return load(TGK_F16, block + offset * PANEL + v * 2 * LANES);
}

/* Takes `count` bits of each byte from bit `from`, and moves them to bit `to`. */
INLINE Words byte_bits(Words x, int from, int count, int to) {
    return (from >= to ? x >> (from - to) : x << (to - from)) & each_byte * ((1 << count) - 1)
                                                                    << to;
}

INLINE void decode_block_of_32(tgk_type type, Weights *w, const char *block, int v) {
    const float zero = type == TGK_Q4_0 ? 8 : type == TGK_Q5_0 ? 16 : SIGNED_WEIGHTS ? 0 : 128;
    w->scale[0] = half_field(block, 0, v);
    w->offset[0] = w->scale[0] * -zero;
    UNROLL for (int i = 0; i < 8; i++) {
        if (type == TGK_Q8_0) {
            Words codes = word_field(block, 2 + 4 * i, v) ^ each_byte * (uint32_t)zero;
            w->codes[i] = WIDE_SUMS ? codes : byte_bits(codes, 0, 4, 0);
            if (!WIDE_SUMS)
                w->codes[WIDE_SUMS ? 0 : 8 + i] = byte_bits(codes, 4, 4, 0);
        } else {
            Words low = word_field(block, TGK_BLOCK_BYTES(type) - 16 + i % 4 * 4, v);
            w->codes[i] = byte_bits(low, i / 4 * 4, 4, 0);
            if (type == TGK_Q5_0)
                w->codes[i] |= byte_bits(word_field(block, 2, v), i, 1, 4);
        }
    }
}

/* The 6-bit scale of sub-block j of a Q4_K or Q5_K block, or with `which` = 4, its minimum. */
INLINE Floats six_bit_field(const char *block, int v, int j, int which) {
    const int shift = j % 4 * 8;
    Words first = word_field(block, 4 + which, v) >> shift;
    Words last = word_field(block, 12, v) >> (shift + which);
    return to_floats((Ints)(j < 4 ? first & 63 : (last & 15) | (first >> 2 & 48)));
}

INLINE void decode_q4_or_q5_k(tgk_type type, Weights *w, const char *block, int v, int j) {
    w->scale[0] = half_field(block, 0, v) * six_bit_field(block, v, j, 0);
    w->offset[0] = -half_field(block, 2, v) * six_bit_field(block, v, j, 4);
    UNROLL for (int i = 0; i < 8; i++) {
        Words low = word_field(block, TGK_BLOCK_BYTES(type) - 128 + j / 2 * 32 + 4 * i, v);
        w->codes[i] = byte_bits(low, j % 2 * 4, 4, 0);
        if (type == TGK_Q5_K)
            w->codes[i] |= byte_bits(word_field(block, 16 + 4 * i, v), j, 1, 4);
    }
}

INLINE void decode_q6_k(Weights *w, const char *block, int v, int j) {
    UNROLL for (int half = 0; half < 2; half++) {
        Words scales = word_field(block, 192 + j / 2 * 4, v) << (24 - j % 2 * 16 - 8 * half);
        w->scale[half] = half_field(block, 208, v) * to_floats((Ints)scales >> 24);
        w->offset[half] = w->scale[half] * -32;
    }
    UNROLL for (int i = 0; i < 8; i++) {
        Words low = word_field(block, j / 4 * 64 + j % 2 * 32 + 4 * i, v);
        Words high = word_field(block, 128 + j / 4 * 32 + 4 * i, v);
        w->codes[i] = byte_bits(low, j % 4 / 2 * 4, 4, 0) | byte_bits(high, j % 4 * 2, 2, 4);
    }
}

/* Decodes weights 32 * j and on of a panel's block, for vector `v` of its rows. */
INLINE void decode(tgk_type type, Weights *w, const char *block, int v, int j) {
    if (type == TGK_Q6_K)
        decode_q6_k(w, block, v, j);
    else if (type == TGK_Q4_K || type == TGK_Q5_K)
        decode_q4_or_q5_k(type, w, block, v, j);
    else
        decode_block_of_32(type, w, block, v);
}

enum { MAX_INPUT_ROWS = 8 };

/* How many words' products fit in 16-bit sums: code * 127 * 2 * words must be under 2^15. */
INLINE int words_per_sum(tgk_type type) {
    if (type == TGK_Q6_K)
        return WIDE_SUMS ? 4 : 2;
    return !WIDE_SUMS && (type == TGK_Q5_0 || type == TGK_Q5_K) ? 4 : 8;
}

/* Sets dots[m][v] to the dot products of `count` words of codes, from word `first` on. */
INLINE void dot_codes(tgk_type type, Ints dots[][PANEL_VECTORS], const Weights *w, int vectors,
                      const InputBlock *in, Index stride, int rows, int first, int count) {
    const int run = words_per_sum(type);
    UNROLL for (int start = first; start < first + count; start += run) {
        Ints sums[MAX_INPUT_ROWS][PANEL_VECTORS] = {0};
#ifndef __clang__
        /* gcc must load the inputs again for Q8_0's high bits. It would spill them otherwise. */
        if (start == 8 && rows > 1)
            __asm__ volatile("" : "+r"(in));
#endif
        UNROLL for (int i = start; i < start + run; i++) {
            UNROLL for (int m = 0; m < rows; m++) {
                Ints inputs = (Ints){0} + in[m * stride].words[i % 8];
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[m][v] = add_products(sums[m][v], w[v].codes[i], inputs);
                }
            }
        }
        UNROLL for (int m = 0; m < rows; m++) {
            UNROLL for (int v = 0; v < vectors; v++) {
                Ints wide = widen(sums[m][v], start < 8 ? 1 : 16);
                dots[m][v] = start == first ? wide : dots[m][v] + wide;
            }
        }
    }
}

/* Adds to sums[m * PANEL_VECTORS + v] the product of w[v] and in[m * stride]. `vectors` and `rows`
   must be constants, so that the sums stay in registers. */
INLINE void multiply_weights(tgk_type type, Floats *sums, const Weights *w, int vectors,
                             const InputBlock *in, Index stride, int rows) {
    const int parts = type == TGK_Q6_K ? 2 : 1;
    const int words = type == TGK_Q8_0 && !WIDE_SUMS ? 16 : 8 / parts;
    UNROLL for (int part = 0; part < parts; part++) {
        Ints dots[MAX_INPUT_ROWS][PANEL_VECTORS];
        dot_codes(type, dots, w, vectors, in, stride, rows, part * words, words);
        UNROLL for (int m = 0; m < rows; m++) {
            const InputBlock *x = &in[m * stride];
            UNROLL for (int v = 0; v < vectors; v++) {
                Floats *sum = &sums[m * PANEL_VECTORS + v];
                *sum += w[v].offset[part] * (parts == 2 ? x->half_sums[part] : x->sum);
                *sum += to_floats(dots[m][v]) * (w[v].scale[part] * x->scale);
            }
        }
    }
}
