/* Normalises the input of a matrix product if NORM says so, and rounds it to bytes. Each group
   takes a range of rows. */
#include "inputs.h"
#include "normalise.h"
#include "rows.h"

void quantise(char *out, Layout out_layout, const char *in, Layout in_layout, const float *gain,
              const float *bias, float epsilon, Index groups, Index group) {
    const Index length = in_layout.shape[0];
    float normalised[NORM ? length : 1];
    FOR_EACH_ROW(row, in_layout, groups, group) {
        const float *x = (const float *)(in + offset_of(&in_layout, row));
        if (NORM)
            normalise(NORM, normalised, x, length, gain, bias, epsilon);
        quantise_row((InputBlock *)(out + offset_of(&out_layout, row)), NORM ? normalised : x,
                     length);
    }
}
