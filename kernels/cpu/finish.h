/* What follows a matrix product: the bias, the activation, and a last operand. */
#pragma once

#include "functions.h"
#include "panel.h"

/* Each pointer is a row of `length` floats. All but `out` may be null. */
typedef struct {
    float *out;
    const float *bias, *residual;
    Index length;
} Output;

INLINE Floats activate(tgk_function activation, const Output *output, Index i, Floats sums) {
    if (output->bias)
        sums += load_at(TGK_F32, output->bias, i, output->length);
    return apply(activation, sums, 0, 0);
}

INLINE void write_output(const Output *output, Index i, Floats x) {
    if (output->residual)
        x += load_at(TGK_F32, output->residual, i, output->length);
    store_at(TGK_F32, output->out, i, output->length, x);
}
