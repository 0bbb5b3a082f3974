/* Quantised weights times a few rounded tokens. A row's work-items take its slices in turn. */
#include "matvec.h"
#include "slices.h"

KERNEL void matvec_quantised(PRODUCT_PARAMETERS) {
    local LaneSums shared;
    if (group_task() >= tasks)
        return;
    Tile tile = find_tile(PRODUCT_ARGUMENTS, PANEL, MATVEC_TOKENS);
    Row row = weight_row(&tile, item_row());
    float sums[MATVEC_TOKENS] = {0};
    for (Index slice = item_lane(); slice * SLICE < tile.length; slice += LANES) {
        WeightSlice w = load_weight_slice(row, slice);
#pragma unroll
        for (int token = 0; token < MATVEC_TOKENS; token++)
            if (token == 0 || token < tile.tokens) {
                InputSlice x = load_input_slice(input_row(&tile, token), slice, tile.length);
                sums[token] = add_slice_product(sums[token], w, x);
            }
    }
    store_sums(&tile, &shared, sums);
    end_group();
}
