/* Measures a row with the whole group, so that each work-item can then normalise any part of it.

   Macro: NORM, a tgk_norm_kind. */
#include "floats.h"
#include "reduce.h"

typedef struct {
    global const uchar *row, *gain, *bias;
    Index length;
    float mean, scale;
} Normaliser;

INLINE Normaliser measure(local Reduction *shared, global const uchar *row, Index length,
                          INPUT(gain), INPUT(bias), float epsilon) {
    Normaliser n = {
        row, gain_data ? ROW(gain, 0, 0, 0) : 0, bias_data ? ROW(bias, 0, 0, 0) : 0, length, 0, 1};
    if (NORM == TGK_LAYER_NORM) {
        float sum = 0;
        for (Index i = item(); i < length; i += GROUP)
            sum += load_float(TGK_F32, row, i);
        n.mean = group_sum(shared, sum) / length;
    }
    if (NORM != TGK_NO_NORM) {
        float squares = 0;
        for (Index i = item(); i < length; i += GROUP) {
            float x = load_float(TGK_F32, row, i) - n.mean;
            squares += x * x;
        }
        n.scale = 1 / sqrt(group_sum(shared, squares) / length + epsilon);
    }
    return n;
}

INLINE float4 normalised_quad(Normaliser n, Index quad) {
    float4 x = load_float_quad(TGK_F32, n.row, quad, n.length);
    if (NORM == TGK_NO_NORM)
        return x;
    x = (x - n.mean) * n.scale;
    if (n.gain)
        x *= load_float_quad(TGK_F32, n.gain, quad, n.length);
    if (n.bias)
        x += load_float_quad(TGK_F32, n.bias, quad, n.length);
    return x;
}
