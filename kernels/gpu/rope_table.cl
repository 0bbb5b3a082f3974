/* tgk_rope_table. A work-item computes the cosine and the sine of one pair at one position. */
#include "floats.h"

KERNEL void rope_table(Index tasks, OUTPUT(out), INPUT(positions), INPUT(divisors), float base,
                       float scale, float magnitude, float extrapolation, float ramp_start,
                       float ramp_end) {
    Index task = item_task(), pairs = out.shape[0] / 2;
    if (task >= tasks)
        return;
    Index pair = take(&task, pairs);
    float position = ((global const int *)ROW(positions, 0, 0, 0))[task];
    float angle = position * pow(base, -(float)pair / pairs);
    if (divisors_data)
        angle /= load_float(TGK_F32, ROW(divisors, 0, 0, 0), pair);
    float ramp = clamp((pair - ramp_start) / fmax(ramp_end - ramp_start, 0.001f), 0.0f, 1.0f);
    angle *= scale + (1 - scale) * extrapolation * (1 - ramp);
    global float *row = (global float *)ROW(out, task, 0, 0);
    row[pair] = cos(angle) * magnitude;
    row[pairs + pair] = sin(angle) * magnitude;
}
