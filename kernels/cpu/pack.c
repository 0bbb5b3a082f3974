/* Packs a matrix, in place or into a copy, or unpacks it in place. Each group takes a range of
   panels of one batch. Packing fills the rows past the last with zeros.

   Macros: TYPE and UNPACK. */
#include "panel.h"

enum { BLOCK_BYTES = TGK_BLOCK_BYTES(TYPE) };

typedef uint16_t Eight __attribute__((vector_size(16)));

/* Transposes 8 elements of each of 8 rows of 16-bit floats, which is too slow one at a time. */
INLINE void pack_square(char *packed, const char *plain, Index stride) {
    Eight rows[8], mixed[8];
    UNROLL for (int r = 0; r < 8; r++) { COPY(&rows[r], plain + r * stride, sizeof(Eight)); }
    UNROLL for (int round = 0; round < 3; round++) {
        UNROLL for (int r = 0; r < 8; r++) {
            Eight a = rows[r / 2], b = rows[r / 2 + 4];
            const int i = r % 2 * 4;
            mixed[r] =
                (Eight){a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]};
        }
        UNROLL for (int r = 0; r < 8; r++) { rows[r] = mixed[r]; }
    }
    UNROLL for (int k = 0; k < 8; k++) { COPY(packed + k * 2 * PANEL, &rows[k], sizeof(Eight)); }
}

/* Prefetches the part of the next panel that matches `bytes` bytes of each row from `at` on. */
INLINE void prefetch_part(uintptr_t next_panel, Index at, int bytes) {
    for (int i = 0; i < bytes * PANEL; i += CACHE_LINE)
        __builtin_prefetch((const void *)(next_panel + at * PANEL + i), 0, 2);
}

/* Moves `rows` rows, which are `stride` bytes apart in `plain`. */
INLINE void move_panel(char *packed, char *plain, Index stride, Index row_bytes, Index rows,
                       uintptr_t next_panel) {
    Index at = 0;
    if (BLOCK_BYTES == 2 && !UNPACK && rows == PANEL)
        for (; at + 16 <= row_bytes; at += 16) {
            prefetch_part(next_panel, at, 16);
            for (int r = 0; r < PANEL; r += 8)
                pack_square(packed + at * PANEL + 2 * r, plain + r * stride + at, stride);
        }
    for (; at < row_bytes; at += BLOCK_BYTES) {
        prefetch_part(next_panel, at, BLOCK_BYTES);
        NO_UNROLL for (Index r = 0; r < rows; r++) {
            move_block(TYPE, packed + at * PANEL, plain + r * stride + at, r, UNPACK);
        }
    }
}

void pack(char *out, Layout out_layout, const char *in, Layout in_layout, Index groups, Index group,
          Index i2, Index i3) {
    const Index row_bytes = TGK_ROW_BYTES(TYPE, in_layout.shape[0]), all_rows = in_layout.shape[1];
    const Index panels = divide_up(all_rows, PANEL);
    const bool in_place = out + out_layout.offset == in + in_layout.offset;
    char copy[in_place ? PANEL * row_bytes : 1];
    for (Index p = panels * group / groups; p < panels * (group + 1) / groups; p++) {
        const Index rows = smaller(PANEL, all_rows - p * PANEL);
        char *from = (char *)in + ROW_OFFSET(in_layout, p * PANEL, i2, i3);
        char *to = out + ROW_OFFSET(out_layout, p * PANEL, i2, i3);
        if (in_place)
            from = COPY(copy, from, PANEL * row_bytes);
        if (!UNPACK && rows < PANEL)
            __builtin_memset(to, 0, PANEL * row_bytes);
        move_panel(UNPACK ? from : to, UNPACK ? to : from, in_layout.stride[1], row_bytes, rows,
                   (uintptr_t)to + PANEL * row_bytes);
    }
}
