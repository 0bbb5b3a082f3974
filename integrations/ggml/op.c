// The op: each of ggml's threads wraps the tensors, and runs its share of the kernel's groups.

#include "op.h"

#include <stdio.h>

static const unsigned char SOURCE[] = {
#include "rms_norm.inc"
    0};

tg_status rms_norm_open(rms_norm_op *op, float eps) {
    *op = (rms_norm_op){.eps = eps};
    tg_status status = tg_device_open("CPU", &op->device);
    if (status != TG_OK)
        return status;
    return tg_compile(op->device, (const char *)SOURCE, "rms_norm", NULL, &op->kernel);
}

void rms_norm_close(rms_norm_op *op) {
    tg_kernel_free(op->kernel);
    tg_device_close(op->device);
}

// `tg_last_error` is thread-local, so the thread that failed must copy the message.
static void keep_first_failure(rms_norm_op *op, tg_status status) {
    tg_status none = TG_OK;
    if (status != TG_OK && atomic_compare_exchange_strong(&op->status, &none, status))
        snprintf(op->error, sizeof op->error, "%s", tg_last_error());
}

// Wraps the tensors on each call, because ggml allocates their memory after the node is created.
static void compute(struct ggml_tensor *dst, int ith, int nth, void *user) {
    rms_norm_op *op = user;
    const struct ggml_tensor *src = dst->src[0];
    int64_t rows = ggml_nrows(dst), first = rows * ith / nth, end = rows * (ith + 1) / nth;

    tg_wrap_options read_only = {.struct_size = sizeof read_only, .flags = TG_BUFFER_READ_ONLY};
    tg_buffer *x = NULL, *y = NULL;
    tg_status status = tg_wrap(op->device, src->data, ggml_nbytes(src), &read_only, &x);
    if (status == TG_OK)
        status = tg_wrap(op->device, dst->data, ggml_nbytes(dst), NULL, &y);
    if (status == TG_OK) {
        tg_grid grid = tg_grid_1d((uint32_t)rows, 1);
        tg_arg args[] = {tg_arg_buffer(y), tg_arg_buffer(x), tg_arg_i64(dst->ne[0]),
                         tg_arg_f32(op->eps), tg_arg_group_id(0)};
        status = tg_kernel_run(op->kernel, &grid, args, 5, first, end - first);
    }
    keep_first_failure(op, status);
    tg_free(x);
    tg_free(y);
}

struct ggml_tensor *rms_norm_node(struct ggml_context *ctx, rms_norm_op *op,
                                  struct ggml_tensor *x) {
    GGML_ASSERT(x->type == GGML_TYPE_F32 && ggml_is_contiguous(x) && ggml_nrows(x) <= UINT32_MAX);
    return ggml_custom_4d(ctx, GGML_TYPE_F32, x->ne[0], x->ne[1], x->ne[2], x->ne[3], &x, 1,
                          compute, GGML_N_TASKS_MAX, op);
}
