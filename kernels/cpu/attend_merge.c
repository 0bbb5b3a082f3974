/* Merges the partial results of attend_few.c. There is one group, as the work is small. */
#include "partial.h"
#include "rows.h"

void attend_merge(char *out, Layout out_layout, const Partial *partials, Index splits,
                  const float *sinks) {
    FOR_EACH_ROW(row, out_layout, 1, 0) {
        merge_partials((float *)(out + offset_of(&out_layout, row)), partials, splits,
                       sinks ? sinks[row.i2] : -INFINITE);
        partials += splits;
    }
}
