/* The layout of a packed matrix.

   A packed matrix is a sequence of *panels* of PANEL rows. A panel takes the same bytes that its
   rows took, but interleaves them: a field of n bytes, at offset o of row r, moves to offset
   o * PANEL + r * n. So a vector load gets the same field of LANES rows, each lane sums the
   products of one row, and a matrix is read once from start to end.

   A float is one field. In a quantised block each half-precision scale is a field, and so is each
   word of the other bytes. */
#pragma once

#include "vector.h"

enum { PANEL_VECTORS = 2, PANEL = PANEL_VECTORS * LANES };

/* A value for each row of a panel. */
typedef union {
    Floats vectors[PANEL_VECTORS];
    float lanes[PANEL];
} PanelFloats;

/* The size of the field that starts at an even `offset` in a block, or 0 if none does. */
INLINE int field_bytes(tgk_type type, int offset) {
    if (type == TGK_Q6_K)
        return offset == 208 ? 2 : offset % 4 ? 0 : 4;
    const int halves = type == TGK_F32 ? 0 : type == TGK_Q4_K || type == TGK_Q5_K ? 2 : 1;
    return offset < 2 * halves ? 2 : (offset - 2 * halves) % 4 ? 0 : 4;
}

/* Exchanges the bits of `mask` with those `distance` higher. */
INLINE uint32_t swap_bits(uint32_t x, uint32_t mask, int distance) {
    uint32_t difference = (x ^ x >> distance) & mask;
    return x ^ difference ^ difference << distance;
}

/* Q5_0 keeps element i's fifth bit in bit i of a word. Packing moves bit 4j + b to bit 8b + j, so
   that one shift puts the bits of four consecutive elements into four bytes. */
INLINE uint32_t pack_fifth_bits(uint32_t x) {
    x = swap_bits(swap_bits(x, 0x22222222, 1), 0x0a0a0a0a, 3);
    return swap_bits(swap_bits(x, 0x00cc00cc, 6), 0x0000f0f0, 12);
}

INLINE uint32_t unpack_fifth_bits(uint32_t x) {
    x = swap_bits(swap_bits(x, 0x0000f0f0, 12), 0x00cc00cc, 6);
    return swap_bits(swap_bits(x, 0x0a0a0a0a, 3), 0x22222222, 1);
}

/* Copies one block of row `r` into or out of the PANEL interleaved blocks at `packed`. */
INLINE void move_block(tgk_type type, char *packed, char *plain, Index r, bool unpack) {
    _Pragma("GCC unroll 128") for (int offset = 0; offset < TGK_BLOCK_BYTES(type); offset += 2) {
        const int size = field_bytes(type, offset);
        if (size == 0)
            continue;
        char *field = packed + offset * PANEL + r * size;
        uint32_t bits = 0;
        COPY(&bits, unpack ? field : plain + offset, size);
        if (type == TGK_Q5_0 && offset == 2)
            bits = unpack ? unpack_fifth_bits(bits) : pack_fifth_bits(bits);
        COPY(unpack ? plain + offset : field, &bits, size);
    }
}
