/* Divides a tensor's rows among the groups of a launch. */
#pragma once

#include "vector.h"

typedef struct {
    Index i1, i2, i3, left;
} Row;

INLINE Row first_row(const Layout *layout, Index groups, Index group) {
    const Index *shape = layout->shape, count = shape[1] * shape[2] * shape[3];
    if (groups == 1)
        return (Row){0, 0, 0, count};
    Index first = count * group / groups;
    return (Row){first % shape[1], first / shape[1] % shape[2], first / shape[1] / shape[2],
                 count * (group + 1) / groups - first};
}

INLINE void next_row(Row *row, const Layout *layout) {
    row->left--;
    if (++row->i1 < layout->shape[1])
        return;
    row->i1 = 0;
    if (++row->i2 < layout->shape[2])
        return;
    row->i2 = 0;
    row->i3++;
}

#define FOR_EACH_ROW(row, layout, groups, group)                                                   \
    for (Row row = first_row(&(layout), groups, group); row.left > 0; next_row(&row, &(layout)))

INLINE Index offset_of(const Layout *layout, Row row) {
    return ROW_OFFSET(*layout, row.i1, row.i2, row.i3);
}

/* i % length, with no division in the usual cases. */
INLINE Index wrap(Index i, Index length) { return i < length ? i : length == 1 ? 0 : i % length; }

/* The same as offset_of, in a tensor that repeats along its short axes. */
INLINE Index repeated_offset_of(const Layout *layout, Row row) {
    const Index *shape = layout->shape;
    return ROW_OFFSET(*layout, wrap(row.i1, shape[1]), wrap(row.i2, shape[2]),
                      wrap(row.i3, shape[3]));
}
