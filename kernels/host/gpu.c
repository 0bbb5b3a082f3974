/* The launchers of the OpenCL C kernels. This file has the operations that are a single launch. */
#include "gpu.h"

void tgk_gpu_map(tgk_program *program, const tgk_map_op *op) {
    tgk_gpu_launch_items(program, "gpu/map", element_count(&op->out));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->other);
    tgk_pass_index(program, op->out.type);
    tgk_pass_index(program, op->in.type);
    tgk_pass_index(program, op->other.type);
    tgk_pass_index(program, op->function);
    tgk_pass_float(program, op->p);
    tgk_pass_float(program, op->q);
    tgk_pass_index(program, op->combine);
}

static void copy_rows(tgk_program *program, const tgk_copy_rows_op *op) {
    bool scatters = is_present(&op->out_indices);
    const tgk_tensor *indices = scatters ? &op->out_indices : &op->in_indices;
    int64_t parts = divide_up(op->out.shape[0], TGK_IS_QUANTISED(op->out.type) ? 32 : 4);
    tgk_gpu_launch_items(program, "gpu/copy_rows",
                         parts * row_count(scatters ? &op->in : &op->out));
    tgk_define(program, "OUT_TYPE", op->out.type);
    tgk_define(program, "IN_TYPE", op->in.type);
    tgk_define(program, "PACKED", tgk_gpu_is_in_panels(&op->in));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, indices);
    tgk_pass_index(program, indices->type);
    tgk_pass_index(program, scatters);
}

void tgk_gpu_launch_norm(tgk_program *program, const char *kernel, const tgk_norm_op *op) {
    tgk_gpu_launch_groups(program, kernel, row_count(&op->in));
    tgk_define(program, "NORM", op->norm.kind);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->norm.gain);
    tgk_pass_tensor(program, &op->norm.bias);
    tgk_pass_float(program, op->norm.epsilon);
}

static void norm(tgk_program *program, const tgk_norm_op *op) {
    tgk_gpu_launch_norm(program, "gpu/norm", op);
}

static void softmax(tgk_program *program, const tgk_softmax_op *op) {
    tgk_gpu_launch_groups(program, "gpu/softmax", row_count(&op->in));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->scoring.mask);
    tgk_pass_index(program, op->scoring.mask.type);
    tgk_pass_tensor(program, &op->scoring.sinks);
    tgk_pass_float(program, op->scoring.scale);
    tgk_pass_float(program, op->scoring.max_bias);
}

static void rope_table(tgk_program *program, const tgk_rope_table_op *op) {
    tgk_gpu_launch_items(program, "gpu/rope_table", element_count(&op->out) / 2);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->positions);
    tgk_pass_tensor(program, &op->divisors);
    tgk_pass_float(program, op->base);
    tgk_pass_float(program, op->scale);
    tgk_pass_float(program, op->magnitude);
    tgk_pass_float(program, op->extrapolation);
    tgk_pass_float(program, op->ramp_start);
    tgk_pass_float(program, op->ramp_end);
}

static void rope(tgk_program *program, const tgk_rope_op *op) {
    int64_t parts = op->in.shape[0] - op->table.shape[0] / 2;
    tgk_gpu_launch_items(program, "gpu/rope", parts * row_count(&op->in));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->table);
    tgk_pass_index(program, op->in.type);
    tgk_pass_index(program, op->first);
    tgk_pass_index(program, op->halves);
}

static void argmax(tgk_program *program, const tgk_argmax_op *op) {
    tgk_gpu_launch_groups(program, "gpu/argmax", op->in.shape[1]);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
}

const Launchers tgk_gpu_launchers = {
    .pack = tgk_gpu_pack,
    .map = tgk_gpu_map,
    .copy_rows = copy_rows,
    .norm = norm,
    .linear = tgk_gpu_linear,
    .softmax = softmax,
    .attention = tgk_gpu_attention,
    .rope_table = rope_table,
    .rope = rope,
    .argmax = argmax,
};
