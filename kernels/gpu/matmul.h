/* Products with many tokens. A group multiplies MATMUL_ROWS rows by TOKENS tokens, a section of
   each at a time, through local memory. A work-item keeps a square block of sums in registers. Its
   rows are LINE apart, so that a line of work-items writes consecutive elements. */
#include "product.h"

enum {
    LINES = GROUP / LINE,
    TOKENS = LINES * MATMUL_BLOCK,
    BLOCK_SUMS = MATMUL_BLOCK * MATMUL_BLOCK
};

INLINE int block_row(int i) { return item() % LINE + i * LINE; }
INLINE int block_token(int j) { return item() / LINE + j * LINES; }

/* `sums` has the block's rows for its first token, then for its second, and so on. */
INLINE void store_block(const Tile *tile, const float *sums) {
    /* A loop keeps the activations' code from being repeated for each sum. Indexing a copy lets the
       original stay in registers. */
    float copy[BLOCK_SUMS];
#pragma unroll
    for (int i = 0; i < BLOCK_SUMS; i++)
        copy[i] = sums[i];
#pragma unroll 1
    for (int i = 0; i < BLOCK_SUMS; i++)
        store_element(tile, block_row(i % MATMUL_BLOCK), block_token(i / MATMUL_BLOCK), copy[i]);
}
