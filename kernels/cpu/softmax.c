/* tgk_softmax. Each group takes a range of rows.

   Macros: MASK_TYPE, which is TGK_NONE with no mask. */
#include "rows.h"
#include "scoring.h"

/* Writes the scaled and masked scores to `out`, and returns the largest. */
INLINE float write_scores(float *out, const float *in, const char *mask, Index length, float scale,
                          float slope) {
    Floats top = splat(LOWEST);
    for (Index i = 0; i < length; i += LANES) {
        Floats x = load_at(TGK_F32, in, i, length) * scale;
        if (MASK_TYPE)
            x = add_mask(x, load_at(MASK_TYPE, mask, i, length), splat(slope));
        store_at(TGK_F32, out, i, length, x);
        top = maximum(top, pad(x, i, length, LOWEST));
    }
    return largest_lane(top);
}

void softmax(char *out, Layout out_layout, const char *in, Layout in_layout, const char *mask,
             Layout mask_layout, const float *sinks, float scale, float max_bias, Index groups,
             Index group) {
    const Index length = in_layout.shape[0];
    FOR_EACH_ROW(row, in_layout, groups, group) {
        float *to = (float *)(out + offset_of(&out_layout, row));
        float top = write_scores(to, (const float *)(in + offset_of(&in_layout, row)),
                                 MASK_TYPE ? mask + repeated_offset_of(&mask_layout, row) : 0,
                                 length, scale, slope_of(row.i2, in_layout.shape[2], max_bias));
        const float sink = sinks ? sinks[row.i2] : -INFINITE;
        top = sink > top ? sink : top;
        Floats sums = {0};
        for (Index i = 0; i < length; i += LANES) {
            Floats weights = exponential(load_at(TGK_F32, to, i, length) - top);
            store_at(TGK_F32, to, i, length, weights);
            sums += pad(weights, i, length, 0);
        }
        const float sum = sum_of_lanes(sums) + exponential(splat(sink - top))[0];
        const float inverse = sum == 0 ? 0 : 1 / sum;
        for (Index i = 0; i < length; i += LANES)
            store_at(TGK_F32, to, i, length, load_at(TGK_F32, to, i, length) * inverse);
    }
}
