/* tgk_linear for one row of input and packed weights, in one launch.

   The time goes to reading the weights, so each group streams a long range of panels. Each group
   also normalises and rounds the input for itself, which is quicker than a launch of its own.

   Macros: DEPTH, the length of a row; NORM; ACTIVATION; GATED; and TYPE0 to TYPE2, the types of the
   matrices, which are TGK_NONE for those that are absent. */
#include "finish.h"
#include "normalise.h"
#include "weights.h"

#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 2048
#endif

typedef struct {
    const float *floats;
    const InputBlock *blocks;
} Input;

typedef struct {
    const char *weights;
    Output output;
} Product;

INLINE void prefetch(const char *from, int bytes) {
    UNROLL for (int at = 0; at < bytes; at += CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)from + PREFETCH_BYTES + at));
    }
}

INLINE PanelFloats multiply_floats(tgk_type type, const char *panel, const float *in) {
    enum { STEP = 4 }; /* separate sums, so that one addition need not wait for the last */
    const int bytes = TGK_BLOCK_BYTES(type) * LANES;
    Floats sums[STEP][PANEL_VECTORS] = {0};
    NO_UNROLL for (Index k = 0; k < DEPTH; k += STEP) {
        const char *from = panel + k * PANEL_VECTORS * bytes;
        prefetch(from, STEP * PANEL_VECTORS * bytes);
        UNROLL for (int i = 0; i < STEP * PANEL_VECTORS; i++) {
            const int step = i / PANEL_VECTORS;
            if (DEPTH % STEP == 0 || k + step < DEPTH)
                sums[step][i % PANEL_VECTORS] += load(type, from + i * bytes) * in[k + step];
        }
    }
    PanelFloats total;
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        total.vectors[v] = sums[0][v] + sums[1][v] + sums[2][v] + sums[3][v];
    }
    return total;
}

INLINE PanelFloats multiply_quantised(tgk_type type, const char *panel, const InputBlock *in) {
    const int steps = TGK_BLOCK_LENGTH(type) / 32, bytes = TGK_BLOCK_BYTES(type) * PANEL;
    PanelFloats sums = {0};
    NO_UNROLL for (Index k = 0; k < DEPTH / 32; k += steps, panel += bytes) {
        UNROLL for (int j = 0; j < steps; j++) {
            prefetch(panel + j * bytes / steps, bytes / steps);
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                Weights weights;
                decode(type, &weights, panel, v, j);
                multiply_weights(type, &sums.vectors[v], &weights, 1, &in[k + j], 0, 1);
            }
        }
    }
    return sums;
}

/* The unrolled loops are long, so each type's is compiled once and called. */
#define DEFINE_MULTIPLY(name, type)                                                                \
    static __attribute__((noinline)) void name(PanelFloats *sums, const char *weights,             \
                                               Index panel, const Input *in) {                     \
        weights += panel * PANEL * TGK_ROW_BYTES(type, DEPTH);                                     \
        *sums = TGK_IS_QUANTISED(type) ? multiply_quantised(type, weights, in->blocks)             \
                                       : multiply_floats(type, weights, in->floats);               \
    }

DEFINE_MULTIPLY(multiply0, TYPE0)
DEFINE_MULTIPLY(multiply1, TYPE1)
DEFINE_MULTIPLY(multiply2, TYPE2)

INLINE void multiply(PanelFloats *sums, const Product *products, int which, Index panel,
                     const Input *in) {
    const char *weights = products[which].weights;
    if (which == 1 && TYPE1 && TYPE1 != TYPE0)
        multiply1(sums, weights, panel, in);
    else if (which == 2 && TYPE2 && TYPE2 != TYPE0)
        multiply2(sums, weights, panel, in);
    else
        multiply0(sums, weights, panel, in);
}

INLINE void run_panel(const Product *products, int which, Index panel, const Input *in) {
    PanelFloats sums, factors;
    multiply(&sums, products, which, panel, in);
    if (GATED)
        multiply(&factors, products, 1, panel, in);
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        const Index i = panel * PANEL + v * LANES;
        Floats x = activate(ACTIVATION, &products[which].output, i, sums.vectors[v]);
        if (GATED)
            x *= activate(TGK_IDENTITY, &products[1].output, i, factors.vectors[v]);
        write_output(&products[which].output, i, x);
    }
}

#define PRODUCT_PARAMETERS(n)                                                                      \
    const char *weights##n, float *out##n, const float *bias##n, const float *residual##n,         \
        Index length##n
#define PRODUCT(n)                                                                                 \
    {                                                                                              \
        weights##n, { out##n, bias##n, residual##n, length##n }                                    \
    }

void matvec(const float *in, const float *gain, const float *norm_bias, float epsilon,
            PRODUCT_PARAMETERS(0), PRODUCT_PARAMETERS(1), PRODUCT_PARAMETERS(2), Index groups,
            Index group) {
    const Product products[] = {PRODUCT(0), PRODUCT(1), PRODUCT(2)};
    const Index end0 = divide_up(length0, PANEL);
    const Index end1 = end0 + (GATED ? 0 : divide_up(length1, PANEL));
    const Index panels = end1 + divide_up(length2, PANEL);

    float normalised[NORM ? DEPTH : 1];
    InputBlock blocks[DEPTH / 32 + 1];
    const Input input = {NORM ? normalised : in, blocks};
    if (NORM)
        normalise(NORM, normalised, in, DEPTH, gain, norm_bias, epsilon);
    if (TGK_IS_QUANTISED(TYPE0) || TGK_IS_QUANTISED(TYPE1) || TGK_IS_QUANTISED(TYPE2))
        quantise_row(blocks, input.floats, DEPTH);

    for (Index p = panels * group / groups; p < panels * (group + 1) / groups; p++) {
        const int which = p < end0 ? 0 : p < end1 ? 1 : 2;
        run_panel(products, which, p - (which == 0 ? 0 : which == 1 ? end0 : end1), &input);
    }
}
