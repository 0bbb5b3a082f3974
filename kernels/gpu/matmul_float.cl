/* Float weights times many tokens. A section is QUADS quads, converted to F32. */
#include "floats.h"
#include "matmul.h"

enum { QUADS = 8 };

/* The padding puts the rows in different banks. */
typedef struct {
    float4 weights[MATMUL_ROWS][QUADS + 1], in[TOKENS][QUADS + 1];
} Section;

INLINE void load_section(local Section *section, const Tile *tile, Index first) {
    int quad = item() % QUADS;
    for (int i = 0; i < MATMUL_ROWS; i += GROUP / QUADS) {
        int row = i + item() / QUADS;
        section->weights[row][quad] =
            load_float_quad(TYPE, weight_row(tile, row).start, first + quad, tile->length);
    }
    for (int i = 0; i < TOKENS; i += GROUP / QUADS) {
        int token = i + item() / QUADS;
        section->in[token][quad] =
            load_float_quad(TGK_F32, input_row(tile, token), first + quad, tile->length);
    }
}

INLINE void multiply_quad(local const Section *section, int quad, float *sums) {
#pragma unroll
    for (int i = 0; i < BLOCK_SUMS; i++)
        sums[i] = add_dot(sums[i], section->weights[block_row(i % MATMUL_BLOCK)][quad],
                          section->in[block_token(i / MATMUL_BLOCK)][quad]);
}

KERNEL void matmul_float(PRODUCT_PARAMETERS) {
    local Section section;
    if (group_task() >= tasks)
        return;
    Tile tile = find_tile(PRODUCT_ARGUMENTS, MATMUL_ROWS, TOKENS);
    float sums[BLOCK_SUMS] = {0};
    for (Index first = 0; 4 * first < tile.length; first += QUADS) {
        load_section(&section, &tile, first);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (block_token(0) < tile.tokens)
            for (int quad = 0; quad < QUADS; quad++)
                multiply_quad(&section, quad, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    store_block(&tile, sums);
    end_group();
}
