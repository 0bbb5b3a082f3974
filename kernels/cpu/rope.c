/* tgk_rope. Each group takes a range of rows.

   Macros: TYPE, HALVES, and PAIRS, the number of pairs that rotate. */
#include "blocks.h"
#include "rows.h"

INLINE void rotate(float *restrict out, const float *restrict in, const float *restrict cosines) {
    const float *sines = cosines + PAIRS;
    for (int i = 0; i < PAIRS; i++) {
        const int x = HALVES ? i : 2 * i, y = HALVES ? PAIRS + i : 2 * i + 1;
        out[x] = in[x] * cosines[i] - in[y] * sines[i];
        out[y] = in[x] * sines[i] + in[y] * cosines[i];
    }
}

void rope(char *out, Layout out_layout, const char *in, Layout in_layout, const char *table,
          Layout table_layout, Index first, Index groups, Index group) {
    FOR_EACH_ROW(row, in_layout, groups, group) {
        char *to = out + offset_of(&out_layout, row);
        const char *from = in + offset_of(&in_layout, row);
        if (in_layout.shape[0] > 2 * PAIRS)
            __builtin_memmove(to, from, TGK_ROW_BYTES(TYPE, in_layout.shape[0]));
        float before[2 * PAIRS], after[2 * PAIRS];
        read_row(TYPE, before, from + TGK_ROW_BYTES(TYPE, first), 2 * PAIRS);
        rotate(after, before, (const float *)(table + ROW_OFFSET(table_layout, row.i2, 0, 0)));
        write_row(TYPE, to + TGK_ROW_BYTES(TYPE, first), after, 2 * PAIRS);
    }
}
