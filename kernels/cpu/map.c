/* tgk_map. Each group takes a range of rows.

   Macros: OUT_TYPE, IN_TYPE, OTHER_TYPE, FUNCTION and OPERATOR. */
#include "functions.h"
#include "rows.h"

/* Loads from a row that may have gaps, or repeat to reach `length`. */
INLINE Floats load_strided(tgk_type type, const char *row, const Layout *layout, Index i,
                           Index length) {
    const int size = TGK_BLOCK_BYTES(type);
    if (layout->stride[0] == size && layout->shape[0] == length)
        return load_at(type, row, i, length);
    if (layout->shape[0] == 1)
        return splat(load_one(type, row));
    Floats gathered = {0};
    for (Index lane = 0; lane < smaller(LANES, length - i); lane++)
        COPY((char *)&gathered + lane * size,
             row + wrap(i + lane, layout->shape[0]) * layout->stride[0], size);
    return load(type, &gathered);
}

INLINE void store_strided(char *row, const Layout *layout, Index i, Floats x) {
    const int size = TGK_BLOCK_BYTES(OUT_TYPE);
    if (layout->stride[0] == size) {
        store_at(OUT_TYPE, row, i, layout->shape[0], x);
        return;
    }
    Floats converted;
    store(OUT_TYPE, &converted, x);
    for (Index lane = 0; lane < smaller(LANES, layout->shape[0] - i); lane++)
        COPY(row + (i + lane) * layout->stride[0], (char *)&converted + lane * size, size);
}

INLINE Floats combine(Floats a, Floats b) {
    return OPERATOR == TGK_ADD        ? a + b
           : OPERATOR == TGK_SUBTRACT ? a - b
           : OPERATOR == TGK_MULTIPLY ? a * b
                                      : a / b;
}

void map(char *out, Layout out_layout, const char *in, Layout in_layout, const char *other,
         Layout other_layout, float p, float q, Index groups, Index group) {
    const Index length = out_layout.shape[0];
    FOR_EACH_ROW(row, out_layout, groups, group) {
        char *to = out + offset_of(&out_layout, row);
        const char *a = in + repeated_offset_of(&in_layout, row);
        const char *b = OTHER_TYPE ? other + repeated_offset_of(&other_layout, row) : 0;
        for (Index i = 0; i < length; i += LANES) {
            Floats x = apply(FUNCTION, load_strided(IN_TYPE, a, &in_layout, i, length), p, q);
            if (OTHER_TYPE)
                x = combine(x, load_strided(OTHER_TYPE, b, &other_layout, i, length));
            store_strided(to, &out_layout, i, x);
        }
    }
}
