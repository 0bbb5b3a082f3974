/* tgk_argmax. Each group takes a range of rows. */
#include "rows.h"

void argmax(int32_t *out, const char *in, Layout layout, Index groups, Index group) {
    const Index length = layout.shape[0];
    FOR_EACH_ROW(row, layout, groups, group) {
        const float *x = (const float *)(in + offset_of(&layout, row));
        Floats tops = splat(-INFINITE);
        for (Index i = 0; i < length; i += LANES)
            tops = maximum(pad(load_at(TGK_F32, x, i, length), i, length, -INFINITE), tops);
        const float top = largest_lane(tops);
        Index first = 0;
        while (first < length && x[first] != top)
            first++;
        out[row.i1] = first < length ? (int32_t)first : -1;
    }
}
