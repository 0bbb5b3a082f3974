/* tgk_map for a copy of 32-bit elements, where the input has no gaps along axis 1 and the output
   none along axis 0. Each group takes a range of strips of one batch. A strip is as many rows as
   use one cache line of the input. */
#include "vector.h"

enum { STRIP = CACHE_LINE / 4 };

typedef uint32_t Four __attribute__((vector_size(16)));

INLINE void transpose_square(char *out, Index out_stride, const char *in, Index in_stride) {
    Four x[4];
    UNROLL for (int i = 0; i < 4; i++) { COPY(&x[i], in + i * in_stride, sizeof(Four)); }
    UNROLL for (int r = 0; r < 4; r++) {
        const Four row = {x[0][r], x[1][r], x[2][r], x[3][r]};
        COPY(out + r * out_stride, &row, sizeof row);
    }
}

void transpose(char *out, Layout out_layout, const char *in, Layout in_layout, Index groups,
               Index group, Index i2, Index i3) {
    const Index length = out_layout.shape[0], all_rows = out_layout.shape[1];
    const Index strips = divide_up(all_rows, STRIP);
    const Index out_stride = out_layout.stride[1], in_stride = in_layout.stride[0];
    for (Index strip = strips * group / groups; strip < strips * (group + 1) / groups; strip++) {
        char *to = out + ROW_OFFSET(out_layout, strip * STRIP, i2, i3);
        const char *from = in + ROW_OFFSET(in_layout, strip * STRIP, i2, i3);
        const Index rows = smaller(STRIP, all_rows - strip * STRIP);
        Index i = 0;
        for (; rows == STRIP && i + 4 <= length; i += 4)
            UNROLL for (int r = 0; r < STRIP; r += 4) {
                transpose_square(to + r * out_stride + 4 * i, out_stride,
                                 from + i * in_stride + 4 * r, in_stride);
            }
        for (; i < length; i++)
            for (Index r = 0; r < rows; r++)
                COPY(to + r * out_stride + 4 * i, from + i * in_stride + 4 * r, 4);
    }
}
