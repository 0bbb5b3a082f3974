/* tgk_copy_rows. Each group takes a range of the rows that are copied.

   Macros: OUT_TYPE, IN_TYPE, PACKED, SCATTER, and INDEX_TYPE, which is TGK_NONE with no indices. */
#include "blocks.h"
#include "panel.h"
#include "rows.h"

/* Rows are converted in pieces of this many elements, which is a whole number of any blocks. */
enum { PIECE = 256 };

INLINE void convert(char *to, const char *from, Index length) {
    float floats[PIECE];
    if (OUT_TYPE == IN_TYPE) {
        __builtin_memmove(to, from, TGK_ROW_BYTES(IN_TYPE, length));
    } else if (IN_TYPE == TGK_F32) {
        write_row(OUT_TYPE, to, (const float *)from, length);
    } else {
        read_row(IN_TYPE, floats, from, length);
        write_row(OUT_TYPE, to, floats, length);
    }
}

/* `from` is a row, or with PACKED the panel that has the row as its row `r`. */
INLINE void copy_row(char *to, const char *from, Index r, Index length) {
    for (Index i = 0; i < length; i += PIECE) {
        const Index count = smaller(PIECE, length - i), start = TGK_ROW_BYTES(IN_TYPE, i);
        _Alignas(float) char plain[TGK_ROW_BYTES(IN_TYPE, PIECE)];
        for (Index at = 0; PACKED && at < TGK_ROW_BYTES(IN_TYPE, count);
             at += TGK_BLOCK_BYTES(IN_TYPE))
            move_block(IN_TYPE, (char *)from + (start + at) * PANEL, plain + at, r, true);
        convert(to + TGK_ROW_BYTES(OUT_TYPE, i), PACKED ? plain : from + start, count);
    }
}

INLINE Index index_of(const char *indices, const Layout *layout, Row row) {
    const char *at =
        indices + row.i1 * layout->stride[0] +
        ROW_OFFSET(*layout, wrap(row.i2, layout->shape[1]), wrap(row.i3, layout->shape[2]), 0);
    return INDEX_TYPE == TGK_I64 ? *(const int64_t *)at : *(const int32_t *)at;
}

void copy_rows(char *out, Layout out_layout, const char *in, Layout in_layout, const char *indices,
               Layout index_layout, Index groups, Index group) {
    const Layout copied = SCATTER ? in_layout : out_layout;
    FOR_EACH_ROW(row, copied, groups, group) {
        const Index index = INDEX_TYPE ? index_of(indices, &index_layout, row) : row.i1;
        if (index < 0 || index >= (SCATTER ? out_layout : in_layout).shape[1])
            continue;
        const Index to = SCATTER ? index : row.i1, from = SCATTER ? row.i1 : index;
        const Index r = PACKED ? from % PANEL : 0;
        copy_row(out + ROW_OFFSET(out_layout, to, row.i2, row.i3),
                 in + ROW_OFFSET(in_layout, from - r, row.i2, row.i3), r, copied.shape[0]);
    }
}
