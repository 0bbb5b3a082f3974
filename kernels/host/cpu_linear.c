/* Chooses the CPU's kernels and tiling for matrix products. */
#include "cpu.h"

enum { INPUT_BLOCK_BYTES = 48 }; /* the size of InputBlock in cpu/inputs.h */

/* The largest block of cpu/matmul.c. Each of its tile sizes divides ROW_MULTIPLE. */
enum { MAX_PANELS = 4, MAX_ROWS = 192, ROW_MULTIPLE = 12 };

/* The input rows of a block should stay in the L2 cache. */
enum { BLOCK_INPUT_BYTES = 256 << 10 };

/* The most rows that cpu/matvec.c takes, and the most elements, which it keeps on the stack. */
enum { MATVEC_ROWS = 8, MATVEC_ELEMENTS = 1 << 20 };

/* A group of cpu/matvec.c prepares the whole input, so it should read at least this much. */
enum { MATVEC_GROUP_BYTES = 1 << 20 };

/* Reading a weight from memory takes about as long as this many multiply-adds. */
enum { READ_COST = 8 };

static void launch_pack(tgk_program *program, const tgk_tensor *out, const tgk_tensor *in,
                        bool unpack) {
    int64_t panels = divide_up(in->shape[1], panel_rows(program));
    int64_t groups = tgk_cpu_groups(program, panels, row_bytes(in) * in->shape[1]);
    tgk_launch(program, "cpu/pack", cpu_grid(groups, in->shape[2], in->shape[3]));
    tgk_define(program, "TYPE", in->type);
    tgk_define(program, "UNPACK", unpack);
    tgk_pass_tensor(program, out);
    tgk_pass_tensor(program, in);
    tgk_cpu_pass_groups(program, groups, 3);
}

void tgk_cpu_pack(tgk_program *program, const tgk_tensor *matrix, bool unpack) {
    launch_pack(program, matrix, matrix, unpack);
}

static tgk_tensor packed_copy(tgk_program *program, const tgk_tensor *weights) {
    const int64_t *shape = weights->shape;
    tgk_tensor copy = tgk_temporary(program, weights->type, shape[0],
                                    round_up(shape[1], panel_rows(program)), shape[2], shape[3]);
    copy.shape[1] = shape[1];
    launch_pack(program, &copy, weights, false);
    return copy;
}

static void launch_matvec(tgk_program *program, const tgk_linear_op *op) {
    static const char *const type_macros[TGK_MAX_PRODUCTS] = {"TYPE0", "TYPE1", "TYPE2"};
    tgk_product products[TGK_MAX_PRODUCTS] = {0};
    int64_t bytes = 0, elements = 0, threads = tgk_context_of(program)->threads;
    for (int i = 0; i < op->count; i++) {
        const tgk_tensor *weights = &op->products[i].weights;
        products[i] = op->products[i];
        if (!weights->packed)
            products[i].weights = packed_copy(program, weights);
        bytes += row_bytes(weights) * weights->shape[1];
        elements += element_count(weights);
    }
    int64_t groups = smaller(tgk_cpu_groups(program, INT64_MAX, bytes),
                             threads * larger(1, bytes / threads / MATVEC_GROUP_BYTES));
    tgk_launch(program, "cpu/matvec", cpu_grid(groups, 1, 1));
    tgk_set_cost(program, READ_COST * elements);
    tgk_define(program, "DEPTH", op->in.shape[0]);
    tgk_define(program, "NORM", op->norm.kind);
    tgk_define(program, "ACTIVATION", op->activation);
    tgk_define(program, "GATED", op->gated);
    tgk_pass_pointer(program, &op->in);
    tgk_pass_index(program, op->in.shape[1]);
    tgk_pass_pointer(program, &op->norm.gain);
    tgk_pass_pointer(program, &op->norm.bias);
    tgk_pass_float(program, op->norm.epsilon);
    for (int i = 0; i < TGK_MAX_PRODUCTS; i++) {
        tgk_define(program, type_macros[i], products[i].weights.type);
        tgk_pass_pointer(program, &products[i].weights);
        tgk_pass_pointer(program, &products[i].out);
        tgk_pass_pointer(program, &products[i].bias);
        tgk_pass_pointer(program, &products[i].residual);
        tgk_pass_index(program, products[i].out.shape[0]);
    }
    tgk_cpu_pass_groups(program, groups, 1);
}

static void launch_dots(tgk_program *program, const tgk_product *product, const tgk_tensor *in) {
    const tgk_tensor *weights = &product->weights;
    int64_t vectors = divide_up(weights->shape[1], tgk_context_of(program)->lanes);
    int64_t groups = tgk_cpu_groups(program, vectors, row_bytes(weights) * weights->shape[1]);

    tgk_launch(program, "cpu/dots", cpu_grid(groups, weights->shape[2], in->shape[3]));
    tgk_set_cost(program, READ_COST * element_count(&product->out) * in->shape[0]);
    tgk_define(program, "TYPE", weights->type);
    tgk_pass_tensor(program, &product->out);
    tgk_pass_tensor(program, weights);
    tgk_pass_tensor(program, in);
    tgk_cpu_pass_groups(program, groups, 3);
}

/* `in` is F32 for float weights, and comes from quantised_input for the others. */
static void launch_matmul(tgk_program *program, const tgk_product *product, const tgk_tensor *in,
                          tgk_function activation, bool gated) {
    const tgk_tensor *out = &product->out;
    tgk_tensor weights = product->weights;
    if (!weights.packed)
        weights = packed_copy(program, &weights);

    int64_t most_rows = smaller(MAX_ROWS, larger(MAX_ROWS / 2, BLOCK_INPUT_BYTES / row_bytes(in)));
    int64_t row_groups = divide_up(out->shape[1], most_rows);
    int64_t rows = round_up(divide_up(out->shape[1], row_groups), ROW_MULTIPLE);
    int64_t all_panels = divide_up(out->shape[0], panel_rows(program)), panels = MAX_PANELS;
    int64_t enough_groups = 8 * tgk_context_of(program)->threads;
    while (panels > 1 && all_panels * row_groups * batch_count(out) < enough_groups * panels)
        panels /= 2;

    tgk_launch(
        program, "cpu/matmul",
        cpu_grid(divide_up(all_panels, panels), divide_up(out->shape[1], rows), batch_count(out)));
    tgk_set_cost(program, (row_count(out) + READ_COST) * out->shape[0] * weights.shape[0]);
    tgk_define(program, "TYPE", weights.type);
    tgk_define(program, "ACTIVATION", activation);
    /* Weights that are not packed may be a cache of values, whose rows grow with the context. */
    tgk_define(program, "DEPTH", product->weights.packed ? weights.shape[0] : 0);
    tgk_pass_tensor(program, out);
    tgk_pass_tensor(program, &weights);
    tgk_pass_tensor(program, in);
    tgk_pass_pointer(program, &product->bias);
    tgk_pass_tensor(program, &product->residual);
    tgk_pass_index(program, gated);
    tgk_pass_index(program, panels);
    tgk_pass_index(program, rows);
    for (uint32_t axis = 0; axis < 3; axis++)
        tgk_pass_group_id(program, axis);
}

static tgk_tensor float_input(tgk_program *program, const tgk_linear_op *op) {
    if (op->norm.kind == TGK_NO_NORM)
        return op->in;
    tgk_norm_op norm = {temporary_like(program, TGK_F32, &op->in), op->in, op->norm};
    tgk_cpu_launch_norm(program, "cpu/norm", &norm);
    return norm.out;
}

static tgk_tensor quantised_input(tgk_program *program, const tgk_linear_op *op) {
    const int64_t *shape = op->in.shape, words = shape[0] / 32 * INPUT_BLOCK_BYTES / 4;
    tgk_norm_op norm = {tgk_temporary(program, TGK_I32, words, shape[1], shape[2], shape[3]),
                        op->in, op->norm};
    tgk_cpu_launch_norm(program, "cpu/quantise", &norm);
    return norm.out;
}

static bool suits_dots(const tgk_linear_op *op, const tgk_product *product) {
    const tgk_tensor *weights = &product->weights;
    return !weights->packed && TGK_IS_FLOAT(weights->type) && op->in.shape[1] < 4 && !op->gated &&
           op->activation == TGK_IDENTITY && !is_present(&product->bias) &&
           !is_present(&product->residual);
}

static bool is_dense_matrix(const tgk_tensor *tensor) {
    return batch_count(tensor) == 1 &&
           (tensor->shape[1] == 1 || tensor->stride[1] == row_bytes(tensor));
}

static bool suits_matvec(const tgk_linear_op *op) {
    bool suits = is_dense_matrix(&op->in) && op->in.shape[1] <= MATVEC_ROWS &&
                 element_count(&op->in) <= MATVEC_ELEMENTS;
    for (const tgk_product *product = op->products; product < op->products + op->count; product++) {
        /* The length of a row must not grow with the context, as it does in a cache of floats. */
        suits &= product->weights.packed || TGK_IS_QUANTISED(product->weights.type);
        suits &= is_dense_matrix(&product->out);
        suits &= !is_present(&product->residual) || is_dense_matrix(&product->residual);
    }
    return suits;
}

void tgk_cpu_linear(tgk_program *program, const tgk_linear_op *op) {
    if (suits_matvec(op)) {
        launch_matvec(program, op);
        return;
    }
    tgk_tensor inputs[2] = {0}; /* as floats and as bytes, each made when it is first needed */
    /* The last product goes first, since a gate multiplies what is already in the output. */
    for (int i = op->count - 1; i >= 0; i--) {
        const tgk_product *product = &op->products[i];
        bool is_quantised = TGK_IS_QUANTISED(product->weights.type);
        tgk_tensor *in = &inputs[is_quantised];
        if (!is_present(in))
            *in = is_quantised ? quantised_input(program, op) : float_input(program, op);
        if (suits_dots(op, product))
            launch_dots(program, product, in);
        else
            launch_matmul(program, product, in, op->gated && i ? TGK_IDENTITY : op->activation,
                          op->gated && !i);
    }
}
