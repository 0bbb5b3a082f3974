// A ggml custom op that runs a libtgrt kernel on ggml's own tensors and threads.

#ifndef OP_H
#define OP_H

#include <ggml.h>
#include <stdatomic.h>
#include <tgrt.h>

// State shared by the op's nodes. It must outlive every graph that contains such a node.
typedef struct {
    tg_device *device;
    tg_kernel *kernel;
    float eps;
    // A ggml op cannot return an error, so the first failure is stored here. Check it after each
    // graph computation.
    _Atomic tg_status status;
    char error[256];
} rms_norm_op;

// Compiles the kernel. Call `rms_norm_close` whether or not this succeeds.
tg_status rms_norm_open(rms_norm_op *op, float eps);

// Adds a node that does what `ggml_rms_norm` does. `x` is contiguous and F32.
struct ggml_tensor *rms_norm_node(struct ggml_context *ctx, rms_norm_op *op, struct ggml_tensor *x);

void rms_norm_close(rms_norm_op *op);

#endif
