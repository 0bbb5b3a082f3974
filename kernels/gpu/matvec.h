/* Products with few tokens, which are bound by memory. A group multiplies PANEL rows by up to
   MATVEC_TOKENS tokens. Each row is shared between LANES work-items, which read the weights
   straight from global memory, and whose sums meet in local memory. */
#include "product.h"

enum { LANES = GROUP / PANEL };

/* Neighbouring work-items read neighbouring bytes: across a panel, or along a row. */
INLINE int item_row(void) { return PACKED ? item() % PANEL : item() / LANES; }
INLINE int item_lane(void) { return PACKED ? item() / PANEL : item() % LANES; }

/* The padding puts the rows in different banks. */
typedef struct {
    float sums[MATVEC_TOKENS][PANEL][LANES + 1];
} LaneSums;

INLINE void store_sums(const Tile *tile, local LaneSums *shared, const float *sums) {
#pragma unroll
    for (int token = 0; token < MATVEC_TOKENS; token++)
        shared->sums[token][item_row()][item_lane()] = sums[token];
    barrier(CLK_LOCAL_MEM_FENCE);
    int row = item() % PANEL, token = item() / PANEL;
    if (token < tile->tokens) {
        float sum = 0;
        for (int lane = 0; lane < LANES; lane++)
            sum += shared->sums[token][row][lane];
        store_element(tile, row, token, sum);
    }
}
