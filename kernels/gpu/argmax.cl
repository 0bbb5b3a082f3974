/* tgk_argmax. A group takes one row. */
#include "reduce.h"

KERNEL void argmax(Index tasks, OUTPUT(out), INPUT(in)) {
    local Reduction shared;
    if (group_task() >= tasks)
        return;
    global const float *row = (global const float *)ROW(in, group_task(), 0, 0);
    float largest = -INFINITY;
    int index = INT_MAX;
    for (Index i = item(); i < in.shape[0]; i += GROUP)
        if (row[i] > largest || (row[i] == largest && index == INT_MAX)) {
            largest = row[i];
            index = i;
        }
    float overall = group_max(&shared, largest);
    index = group_min(&shared, largest == overall ? index : INT_MAX);
    if (item() == 0)
        ((global int *)ROW(out, 0, 0, 0))[group_task()] = index == INT_MAX ? -1 : index;
    end_group();
}
