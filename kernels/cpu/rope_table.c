/* tgk_rope_table. Each group takes a range of positions. */
#include "rows.h"

void rope_table(char *out, Layout layout, const int32_t *positions, const float *divisors,
                float base, float scale, float magnitude, float extrapolation, float ramp_start,
                float ramp_end, Index groups, Index group) {
    const Index pairs = layout.shape[0] / 2;
    const float ratio = __builtin_powf(base, -1.0f / (float)pairs);
    const float ramp_length = __builtin_fmaxf(ramp_end - ramp_start, 0.001f);
    FOR_EACH_ROW(row, layout, groups, group) {
        float *cosines = (float *)(out + offset_of(&layout, row)), *sines = cosines + pairs;
        float turn = (float)positions[row.i1];
        for (Index i = 0; i < pairs; i++, turn *= ratio) {
            const float ramp = ((float)i - ramp_start) / ramp_length;
            const float mix = extrapolation * (ramp < 0 ? 1 : ramp > 1 ? 0 : 1 - ramp);
            const float angle =
                (divisors ? turn / divisors[i] : turn) * (scale + (1 - scale) * mix);
            cosines[i] = __builtin_cosf(angle) * magnitude;
            sines[i] = __builtin_sinf(angle) * magnitude;
        }
    }
}
