/* tgk_softmax. A group takes one row, and keeps its scores in `out` between the passes. Each
   element has one work-item in every pass. */
#include "floats.h"
#include "reduce.h"
#include "scoring.h"

KERNEL void softmax(Index tasks, OUTPUT(out), INPUT(in), INPUT(mask), Index mask_type, INPUT(sinks),
                    float scale, float max_bias) {
    local Reduction shared;
    if (group_task() >= tasks)
        return;
    Place place = place_of(group_task(), in);
    global float *to = (global float *)ROW_AT(out, place);
    global const uchar *mask_row = 0;
    if (mask_data)
        mask_row =
            ROW(mask, place.i1, wrap(place.i2, mask.shape[2]), wrap(place.i3, mask.shape[3]));
    float slope = alibi_slope(max_bias, place.i2, in.shape[2]), largest = NO_SCORE, sum = 0;
    for (Index i = item(); i < in.shape[0]; i += GROUP) {
        float bias = mask_row ? slope * load_float(mask_type, mask_row, i) : 0;
        float score = load_float(TGK_F32, ROW_AT(in, place), i) * scale + bias;
        to[i] = score = bias == -INFINITY ? bias : score;
        largest = fmax(largest, score);
    }
    largest = group_max(&shared, largest);
    for (Index i = item(); i < in.shape[0]; i += GROUP)
        sum += to[i] = exp(to[i] - largest);
    float factor = softmax_factor(largest, group_sum(&shared, sum), sink_of(PASS(sinks), place.i2));
    for (Index i = item(); i < in.shape[0]; i += GROUP)
        to[i] *= factor;
    end_group();
}
