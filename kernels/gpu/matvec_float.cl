/* Float weights times a few tokens. A row's work-items take its quads in turn. */
#include "floats.h"
#include "matvec.h"

/* A work-item loads this many quads before it uses any, so that it waits for memory once. */
enum { BATCH = 4 };

INLINE void add_batch(const Tile *tile, global const uchar *row, Index first, float *sums) {
    float4 w[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        w[i] = load_aligned_quad(TYPE, row, first + i * LANES);
#pragma unroll
    for (int token = 0; token < MATVEC_TOKENS; token++)
        if (token == 0 || token < tile->tokens) {
            global const uchar *in = input_row(tile, token);
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                sums[token] =
                    add_dot(sums[token], w[i], load_aligned_quad(TGK_F32, in, first + i * LANES));
        }
}

INLINE void add_quad(const Tile *tile, global const uchar *row, Index quad, float *sums) {
    float4 w = load_float_quad(TYPE, row, quad, tile->length);
#pragma unroll
    for (int token = 0; token < MATVEC_TOKENS; token++)
        if (token < tile->tokens) {
            float4 x = load_float_quad(TGK_F32, input_row(tile, token), quad, tile->length);
            sums[token] = add_dot(sums[token], w, x);
        }
}

KERNEL void matvec_float(PRODUCT_PARAMETERS) {
    local LaneSums shared;
    if (group_task() >= tasks)
        return;
    Tile tile = find_tile(PRODUCT_ARGUMENTS, PANEL, MATVEC_TOKENS);
    global const uchar *row = weight_row(&tile, item_row()).start;
    bool aligned = has_aligned_quads(TYPE, row) && has_aligned_quads(TGK_F32, tile.in) &&
                   tile.in_stride % 16 == 0;
    Index quad = item_lane(), aligned_quads = aligned ? tile.length / 4 : 0;
    float sums[MATVEC_TOKENS] = {0};
    for (; quad + (BATCH - 1) * LANES < aligned_quads; quad += BATCH * LANES)
        add_batch(&tile, row, quad, sums);
    for (; 4 * quad < tile.length; quad += LANES)
        add_quad(&tile, row, quad, sums);
    store_sums(&tile, &shared, sums);
    end_group();
}
