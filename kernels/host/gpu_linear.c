/* tgk_linear. The input is prepared once for quantised weights and once for float weights, as
   needed. Each product is then one launch, which also applies the bias, the activation, and the
   residual or the gate. */
#include "gpu.h"

/* Beyond this many tokens, decoding the weights once into local memory is the cheaper way. */
enum { MAX_MATVEC_TOKENS = 2 * MATVEC_TOKENS };

/* Returns the input as the rows that gpu/slices.h describes. */
static tgk_tensor rounded_input(tgk_program *program, const tgk_linear_op *op) {
    const int64_t *shape = op->in.shape;
    int64_t bytes = round_up(shape[0] + shape[0] / SLICE * 2 * (int64_t)sizeof(float), 16);
    tgk_tensor out = tgk_temporary(program, TGK_I32, bytes / 4, shape[1], shape[2], shape[3]);
    tgk_gpu_launch_norm(program, "gpu/round_input", &(tgk_norm_op){out, op->in, op->norm});
    return out;
}

static tgk_tensor float_input(tgk_program *program, const tgk_linear_op *op) {
    if (op->norm.kind == TGK_NO_NORM)
        return op->in;
    tgk_tensor out = temporary_like(program, TGK_F32, &op->in);
    tgk_gpu_launch_norm(program, "gpu/norm", &(tgk_norm_op){out, op->in, op->norm});
    return out;
}

static void launch_tiles(tgk_program *program, const tgk_tensor *out, bool quantised) {
    const char *kernel = quantised ? "gpu/matvec_quantised" : "gpu/matvec_float";
    int64_t rows = PANEL, tokens = MATVEC_TOKENS;
    if (out->shape[1] > MAX_MATVEC_TOKENS) {
        kernel = quantised ? "gpu/matmul_quantised" : "gpu/matmul_float";
        rows = MATMUL_ROWS;
        tokens = tgk_gpu_group_size(program) / LINE * MATMUL_BLOCK;
    }
    int64_t tiles = divide_up(out->shape[0], rows) * divide_up(out->shape[1], tokens);
    tgk_gpu_launch_groups(program, kernel, tiles * batch_count(out));
}

/* `combine` joins the activated product with its `residual`. */
static void multiply(tgk_program *program, const tgk_tensor *in, const tgk_product *product,
                     tgk_function activation, tgk_operator combine) {
    const tgk_tensor *weights = &product->weights;
    launch_tiles(program, &product->out, TGK_IS_QUANTISED(weights->type));
    tgk_define(program, "TYPE", weights->type);
    tgk_define(program, "PACKED", tgk_gpu_is_in_panels(weights));
    tgk_pass_tensor(program, &product->out);
    tgk_pass_tensor(program, in);
    tgk_pass_tensor(program, weights);
    tgk_pass_tensor(program, &product->bias);
    tgk_pass_tensor(program, &product->residual);
    tgk_pass_index(program, activation);
    tgk_pass_index(program, combine);
    tgk_gpu_set_cost(program, element_count(&product->out) * weights->shape[0]);
}

void tgk_gpu_linear(tgk_program *program, const tgk_linear_op *op) {
    tgk_tensor rounded = {0}, floats = {0};
    for (int i = 0; i < op->count; i++) {
        tgk_product product = op->products[i];
        bool quantised = TGK_IS_QUANTISED(product.weights.type);
        tgk_tensor *in = quantised ? &rounded : &floats;
        if (!is_present(in))
            *in = quantised ? rounded_input(program, op) : float_input(program, op);
        if (op->gated && i == 1) {
            product.residual = product.out = op->products[0].out;
            multiply(program, in, &product, TGK_IDENTITY, TGK_MULTIPLY);
        } else {
            multiply(program, in, &product, op->activation, TGK_ADD);
        }
    }
}
