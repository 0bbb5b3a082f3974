/* Combines the shares that attend_few wrote. A work-item computes one element of `out`. */
#include "scoring.h"

KERNEL void merge_shares(Index tasks, OUTPUT(out), INPUT(in), INPUT(sinks)) {
    Index task = item_task();
    if (task >= tasks)
        return;
    Index element = take(&task, out.shape[0]), step = SHARE_HEADER + out.shape[0];
    Place place = place_of(task, out);
    global const float *shares = (global const float *)ROW_AT(in, place);
    float largest = NO_SCORE, sum = 0, value = 0;
    for (Index i = 0; i < in.shape[0]; i += step)
        largest = fmax(largest, shares[i]);
    for (Index i = 0; i < in.shape[0]; i += step) {
        float weight = exp(shares[i] - largest);
        sum += weight * shares[i + 1];
        value += weight * shares[i + SHARE_HEADER + element];
    }
    ((global float *)ROW_AT(out, place))[element] =
        value * softmax_factor(largest, sum, sink_of(PASS(sinks), place.i2));
}
