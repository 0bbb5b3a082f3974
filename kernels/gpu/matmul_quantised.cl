/* Quantised weights times many rounded tokens. A section is SLICES slices, decoded to bytes. */
#include "matmul.h"
#include "slices.h"

/* Each work-item loads one slice of the input. */
enum { SLICES = GROUP / TOKENS };

/* Both kinds of slice take 48 bytes, which puts neighbours in different banks. */
typedef struct {
    WeightSlice weights[SLICES][MATMUL_ROWS];
    InputSlice in[SLICES][TOKENS];
} Section;

INLINE void load_section(local Section *section, const Tile *tile, Index first, int count) {
    for (int done = 0; done < SLICES * MATMUL_ROWS; done += GROUP) {
        /* Neighbouring work-items read neighbouring bytes: across a panel, or along a row. */
        int i = done + item(), across = PACKED ? PANEL : 1;
        int slice = i / across % SLICES, row = i / (across * SLICES) * across + i % across;
        if (slice < count)
            section->weights[slice][row] = load_weight_slice(weight_row(tile, row), first + slice);
    }
    int slice = item() % SLICES, token = item() / SLICES;
    if (slice < count)
        section->in[slice][token] =
            load_input_slice(input_row(tile, token), first + slice, tile->length);
}

INLINE void multiply_slice(local const Section *section, int slice, float *sums) {
#pragma unroll
    for (int i = 0; i < BLOCK_SUMS; i++)
        sums[i] = add_slice_product(sums[i], section->weights[slice][block_row(i % MATMUL_BLOCK)],
                                    section->in[slice][block_token(i / MATMUL_BLOCK)]);
}

KERNEL void matmul_quantised(PRODUCT_PARAMETERS) {
    local Section section;
    if (group_task() >= tasks)
        return;
    Tile tile = find_tile(PRODUCT_ARGUMENTS, MATMUL_ROWS, TOKENS);
    float sums[BLOCK_SUMS] = {0};
    for (Index first = 0, slices = tile.length / SLICE; first < slices; first += SLICES) {
        int count = min(slices - first, (Index)SLICES);
        load_section(&section, &tile, first, count);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (block_token(0) < tile.tokens)
            for (int slice = 0; slice < count; slice++)
                multiply_slice(&section, slice, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    store_block(&tile, sums);
    end_group();
}
