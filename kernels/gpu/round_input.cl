/* Normalises the input of tgk_linear, and rounds it to the 8-bit rows that slices.h describes. A
   group takes one row, and a work-item one slice at a time. */
#include "normaliser.h"

INLINE void round_slice(global uchar *row, Normaliser n, Index slice) {
    float4 x[SLICE / 4], magnitudes = 0, sums = 0;
#pragma unroll
    for (int i = 0; i < SLICE / 4; i++) {
        x[i] = normalised_quad(n, slice * (SLICE / 4) + i);
        magnitudes = fmax(magnitudes, fabs(x[i]));
    }
    float scale = largest_of(magnitudes) / 127, factor = scale >= FLT_MIN ? 1 / scale : 0;
#pragma unroll
    for (int i = 0; i < SLICE / 4; i++) {
        float4 rounded = rint(x[i] * factor);
        ((global char4 *)row)[slice * (SLICE / 4) + i] = convert_char4(rounded);
        sums += rounded;
    }
    /* fmax ignores a NaN, which must still reach the products. */
    float sum = sum_of(sums) * scale;
    ((global float2 *)(row + n.length))[slice] = (float2)(isnan(sum) ? sum : scale, sum);
}

KERNEL void round_input(Index tasks, OUTPUT(out), INPUT(in), INPUT(gain), INPUT(bias),
                        float epsilon) {
    local Reduction shared;
    if (group_task() >= tasks)
        return;
    Place place = place_of(group_task(), in);
    Index length = in.shape[0];
    Normaliser n = measure(&shared, ROW_AT(in, place), length, PASS(gain), PASS(bias), epsilon);
    for (Index slice = item(); slice * SLICE < length; slice += GROUP)
        round_slice(ROW_AT(out, place), n, slice);
    end_group();
}
