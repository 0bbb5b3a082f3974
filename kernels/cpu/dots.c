/* A plain product of float weights that are not packed with a few rows of input, for which packing
   would cost more than the product. Each group takes a range of the output's elements, in every
   row of one batch.

   Macros: TYPE. */
#include "vector.h"

/* Lane r is the dot product of `in` with row r, or with the last row if there are fewer. */
INLINE Floats dot_rows(const char *weights, Index stride, Index rows, const float *in,
                       Index depth) {
    Floats sums[LANES] = {0};
    for (Index k = 0; k < depth; k += LANES) {
        Floats x = load_at(TGK_F32, in, k, depth);
        UNROLL for (int r = 0; r < LANES; r++) {
            sums[r] += load_at(TYPE, weights + smaller(r, rows - 1) * stride, k, depth) * x;
        }
    }
    return sums_of_lanes(sums);
}

void dots(char *out, Layout out_layout, const char *weights, Layout weight_layout, const char *in,
          Layout in_layout, Index groups, Index group, Index i2, Index i3) {
    const Index *shape = out_layout.shape, vectors = divide_up(shape[0], LANES);
    weights += ROW_OFFSET(weight_layout, 0, i2 / (shape[2] / weight_layout.shape[2]),
                          i3 / (shape[3] / weight_layout.shape[3]));
    const Index stride = weight_layout.stride[1];
    for (Index v = vectors * group / groups; v < vectors * (group + 1) / groups; v++)
        for (Index m = 0, i = v * LANES; m < shape[1]; m++) {
            const float *x = (const float *)(in + ROW_OFFSET(in_layout, m, i2, i3));
            store_at(TGK_F32, out + ROW_OFFSET(out_layout, m, i2, i3), i, shape[0],
                     dot_rows(weights + i * stride, stride, shape[0] - i, x, in_layout.shape[0]));
        }
}
