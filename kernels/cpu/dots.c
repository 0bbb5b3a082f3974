/* A plain product of float weights that are not packed with a few rows of input, for which packing
   would cost more than the product. Each group takes a range of the rows of one matrix, and
   multiplies them by the input of every batch along axis 2 that shares the matrix.

   Macros: TYPE. */
#include "vector.h"

/* Lane r is the dot product of `in` with rows[r]. */
INLINE Floats dot_rows(const char *const rows[LANES], const float *in, Index depth) {
    Floats sums[LANES] = {0};
    Index k = 0;
    for (; k + LANES <= depth; k += LANES) {
        const Floats x = load(TGK_F32, in + k);
        UNROLL for (int r = 0; r < LANES; r++) {
            sums[r] += load(TYPE, rows[r] + k * TGK_BLOCK_BYTES(TYPE)) * x;
        }
    }
    Floats dots = sums_of_lanes(sums);
    for (int r = 0; k < depth && r < LANES; r++)
        dots[r] += sum_of_lanes(load_at(TYPE, rows[r], k, depth) * load_at(TGK_F32, in, k, depth));
    return dots;
}

void dots(char *out, Layout out_layout, const char *weights, Layout weight_layout, const char *in,
          Layout in_layout, Index groups, Index group, Index matrix, Index i3) {
    const Index *shape = out_layout.shape, vectors = divide_up(shape[0], LANES);
    const Index sharing = shape[2] / weight_layout.shape[2], stride = weight_layout.stride[1];
    weights += ROW_OFFSET(weight_layout, 0, matrix, i3 / (shape[3] / weight_layout.shape[3]));
    for (Index v = vectors * group / groups; v < vectors * (group + 1) / groups; v++) {
        const char *rows[LANES];
        for (int r = 0; r < LANES; r++) {
            rows[r] = weights + smaller(v * LANES + r, shape[0] - 1) * stride;
            /* Short rows with gaps between them defeat the CPU's prefetcher. */
            for (int at = 0; at < smaller(4 * CACHE_LINE, TGK_ROW_BYTES(TYPE, in_layout.shape[0]));
                 at += CACHE_LINE)
                __builtin_prefetch((const void *)((uintptr_t)rows[r] + 2 * LANES * stride + at));
        }
        for (Index i2 = matrix * sharing; i2 < (matrix + 1) * sharing; i2++)
            for (Index m = 0; m < shape[1]; m++) {
                const float *x = (const float *)(in + ROW_OFFSET(in_layout, m, i2, i3));
                store_at(TGK_F32, out + ROW_OFFSET(out_layout, m, i2, i3), v * LANES, shape[0],
                         dot_rows(rows, x, in_layout.shape[0]));
            }
    }
}
