// What the cases of several files share. Each case follows its reference. Items share kernel
// variants where they can, since compiling takes most of the time.

#ifndef OPERATIONS_H
#define OPERATIONS_H

#include "../../kernels/host/program.h"
#include "tensors.h"

// A few roundings of F32, relative to the size of the terms.
static const double accuracy = 2e-6;

static inline Expected near(double value) {
    return (Expected){value, accuracy * (1 + fabs(value))};
}

static inline Place along(Place p, int64_t i0) { return (Place){i0, p.i1, p.i2, p.i3}; }

static inline tgk_tensor like(tgk_type type, const tgk_tensor *t) {
    return tensor(type, t->shape[0], t->shape[1], t->shape[2], t->shape[3]);
}

static inline tgk_tensor rows_of(tgk_tensor t, int64_t first, int64_t count) {
    t.offset += first * t.stride[1];
    t.shape[1] = count;
    return t;
}

// Where a tensor with fewer heads or batches than `whole` keeps the row for `p`.
static inline Place shared(const tgk_tensor *part, const tgk_tensor *whole, Place p, int64_t i0,
                           int64_t row) {
    return (Place){i0, row, p.i2 / (whole->shape[2] / part->shape[2]),
                   p.i3 / (whole->shape[3] / part->shape[3])};
}

static inline double apply(tgk_function function, double x, double p, double q) {
    switch (function) {
    case TGK_AFFINE:
        return x * p + q;
    case TGK_CLAMP:
        return fmin(fmax(x, p), q);
    case TGK_SQUARE:
        return x * x;
    case TGK_SQRT:
        return sqrt(x);
    case TGK_RELU:
        return fmax(x, 0);
    case TGK_SIGMOID:
        return 1 / (1 + exp(-x));
    case TGK_TANH:
        return tanh(x);
    case TGK_SILU:
        return x / (1 + exp(-x));
    case TGK_GELU:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case TGK_GELU_QUICK:
        return x / (1 + exp(-1.702 * x));
    default:
        return x;
    }
}

// Indices count down from `last` in steps of 3, so the first and the last may be out of range.
static inline tgk_tensor indices(tgk_type type, int64_t count, int64_t last) {
    const tgk_tensor t = matrix(type, count, 1);
    EACH(p, t) { set(&t, p, (double)(last - 3 * p.i0)); }
    return t;
}

static inline tgk_tensor transposed(tgk_tensor t) {
    const tgk_tensor old = t;
    for (int axis = 0; axis < 2; axis++) {
        t.shape[axis] = old.shape[1 - axis];
        t.stride[axis] = old.stride[1 - axis];
    }
    return t;
}

// In elements.c.
void add_map(tgk_map_op op);

// In attention.c.
enum { MAX_KEYS = 160 };
enum { MASK = 1, SINKS = 2, ALIBI = 4, SOFTCAP = 8, CAUSAL = 16 };
tgk_scoring scoring(int options, tgk_type mask_type, int64_t keys, const tgk_tensor *q);
void add_attention(const tgk_attention_op *op, const char *name);

#endif
