/* Attention with few queries. `shares` groups take the tiles of keys in turn, so that the grid does
   not depend on the number of keys. Each row of `out` receives their shares, for merge_shares. */
#define QUERIES 1
#include "attention.h"

KERNEL void attend_few(ATTENTION_PARAMETERS, Index shares) {
    local Shared shared;
    Index task = group_task();
    if (task >= tasks)
        return;
    Index share = take(&task, shares), length = values.shape[0];
    Query own;
    attend(&shared, &own, ATTENTION_ARGUMENTS, task, share, shares);
    global float *to = (global float *)ROW_AT(out, own.place) + share * (SHARE_HEADER + length);
    if (own.exists && lane() == 0)
        vstore2((float2)(own.largest, own.sum), 0, to);
    if (own.exists)
        store_values((global uchar *)(to + SHARE_HEADER), length, &own, 1);
    end_group();
}
