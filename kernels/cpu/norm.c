/* tgk_norm. Each group takes a range of rows.

   Macros: NORM, a tgk_norm_kind. */
#include "normalise.h"
#include "rows.h"

void norm(char *out, Layout out_layout, const char *in, Layout in_layout, const float *gain,
          const float *bias, float epsilon, Index groups, Index group) {
    FOR_EACH_ROW(row, out_layout, groups, group) {
        normalise(NORM, (float *)(out + offset_of(&out_layout, row)),
                  (const float *)(in + offset_of(&in_layout, row)), in_layout.shape[0], gain, bias,
                  epsilon);
    }
}
