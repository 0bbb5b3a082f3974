/* A kernel that computes its result a row at a time. Each group takes a range of rows, and a piece
   of at most PIECE columns.

   It needs the type Value, and compute(ARGUMENTS, row, first, count, values), which sets the values
   that `finish` takes. */
#pragma once

void ENTRY(PARAMETERS, Index groups, Index group, Index piece) {
    const Index first = piece * PIECE,
                count = ONE_PIECE ? COLUMNS : smaller(PIECE, COLUMNS - first);
    _Alignas(CACHE_LINE) Value values[PIECE];
    NO_UNROLL for (Index row = ROWS * group / groups; row < ROWS * (group + 1) / groups; row++) {
        compute(ARGUMENTS, row, ONE_PIECE ? 0 : first, count, values);
        finish(ARGUMENTS, row, ONE_PIECE ? 0 : first, count, values);
    }
}
