/* Rearranges weights at load time into the panels that forward.c streams. */
#include <stdint.h>

/* Fills one panel of `depth` rows, `panel_width` columns wide, from a piece of a matrix. The piece
   has `columns` columns, and the strides say where its elements lie, so it may be transposed.
   Columns past its last become zero. */
void pack(float *restrict out, const float *restrict piece, int32_t depth, int32_t columns,
          int64_t depth_stride, int64_t column_stride, int32_t panel_width, int64_t panel) {
    int64_t first = panel * panel_width;
    int64_t filled = columns - first < panel_width ? columns - first : panel_width;
    for (int64_t k = 0; k < depth; k++) {
        const float *from = piece + k * depth_stride + first * column_stride;
        float *to = out + (panel * depth + k) * panel_width;
        for (int64_t j = 0; j < filled; j++)
            to[j] = from[j * column_stride];
        for (int64_t j = filled; j < panel_width; j++)
            to[j] = 0;
    }
}
