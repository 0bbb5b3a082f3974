/* Questions about tensors' shapes, and integer arithmetic for tiling them. */
#ifndef TGK_TENSOR_H
#define TGK_TENSOR_H

#include "../tgrt_kernels.h"

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

static inline bool is_present(const tgk_tensor *tensor) { return tensor->type != TGK_NONE; }

static inline int64_t batch_count(const tgk_tensor *tensor) {
    return tensor->shape[2] * tensor->shape[3];
}

static inline int64_t row_count(const tgk_tensor *tensor) {
    return tensor->shape[1] * batch_count(tensor);
}

static inline int64_t element_count(const tgk_tensor *tensor) {
    return tensor->shape[0] * row_count(tensor);
}

static inline int64_t row_bytes(const tgk_tensor *tensor) {
    return TGK_ROW_BYTES(tensor->type, tensor->shape[0]);
}

static inline bool has_dense_rows(const tgk_tensor *tensor) {
    return tensor->stride[0] == TGK_BLOCK_BYTES(tensor->type) || tensor->shape[0] <= 1;
}

/* Returns a temporary of the same shape as `like`. */
static inline tgk_tensor temporary_like(tgk_program *program, tgk_type type,
                                        const tgk_tensor *like) {
    const int64_t *shape = like->shape;
    return tgk_temporary(program, type, shape[0], shape[1], shape[2], shape[3]);
}

#endif
