/* The CPU's launchers for the operations that work a row at a time. */
#include "cpu.h"

/* Less work than this is quicker to do than to hand to another core. */
enum { MIN_GROUP_BYTES = 32 << 10 };

/* Several groups for each thread let the others make up for a thread that is delayed. */
enum { GROUPS_PER_THREAD = 4 };

int64_t tgk_cpu_groups(const tgk_program *program, int64_t items, int64_t bytes) {
    int64_t most = smaller(items, GROUPS_PER_THREAD * tgk_context_of(program)->threads);
    return larger(1, smaller(most, bytes / MIN_GROUP_BYTES));
}

int64_t tgk_cpu_launch_rows(tgk_program *program, const char *kernel, const tgk_tensor *tensor) {
    int64_t groups = tgk_cpu_groups(program, row_count(tensor), 4 * element_count(tensor));
    tgk_launch(program, kernel, cpu_grid(groups, 1, 1));
    return groups;
}

void tgk_cpu_pass_groups(tgk_program *program, int64_t groups, uint32_t axes) {
    tgk_pass_index(program, groups);
    for (uint32_t axis = 0; axis < axes; axis++)
        tgk_pass_group_id(program, axis);
}

static bool is_transposition(const tgk_map_op *op) {
    const tgk_tensor *out = &op->out, *in = &op->in;
    return op->function == TGK_IDENTITY && !is_present(&op->other) && in->type == out->type &&
           element_count(in) == element_count(out) && out->stride[0] == 4 && in->stride[1] == 4 &&
           TGK_BLOCK_BYTES(in->type) == 4 && in->stride[0] != 4;
}

static void transpose(tgk_program *program, const tgk_map_op *op) {
    const int64_t *shape = op->out.shape;
    int64_t groups = tgk_cpu_groups(program, shape[1], 4 * shape[0] * shape[1]);
    tgk_launch(program, "cpu/transpose", cpu_grid(groups, shape[2], shape[3]));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_cpu_pass_groups(program, groups, 3);
}

static void map(tgk_program *program, const tgk_map_op *op) {
    if (is_transposition(op)) {
        transpose(program, op);
        return;
    }
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/map", &op->out);
    tgk_define(program, "OUT_TYPE", op->out.type);
    tgk_define(program, "IN_TYPE", op->in.type);
    tgk_define(program, "OTHER_TYPE", op->other.type);
    tgk_define(program, "FUNCTION", op->function);
    tgk_define(program, "OPERATOR", op->combine);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->other);
    tgk_pass_float(program, op->p);
    tgk_pass_float(program, op->q);
    tgk_cpu_pass_groups(program, groups, 1);
}

static void copy_rows(tgk_program *program, const tgk_copy_rows_op *op) {
    bool scatters = is_present(&op->out_indices);
    const tgk_tensor *indices = scatters ? &op->out_indices : &op->in_indices;
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/copy_rows", scatters ? &op->in : &op->out);
    tgk_define(program, "OUT_TYPE", op->out.type);
    tgk_define(program, "IN_TYPE", op->in.type);
    tgk_define(program, "PACKED", op->in.packed);
    tgk_define(program, "SCATTER", scatters);
    tgk_define(program, "INDEX_TYPE", indices->type);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, indices);
    tgk_cpu_pass_groups(program, groups, 1);
}

void tgk_cpu_launch_norm(tgk_program *program, const char *kernel, const tgk_norm_op *op) {
    int64_t groups = tgk_cpu_launch_rows(program, kernel, &op->in);
    tgk_define(program, "NORM", op->norm.kind);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_pointer(program, &op->norm.gain);
    tgk_pass_pointer(program, &op->norm.bias);
    tgk_pass_float(program, op->norm.epsilon);
    tgk_cpu_pass_groups(program, groups, 1);
}

static void norm(tgk_program *program, const tgk_norm_op *op) {
    tgk_cpu_launch_norm(program, "cpu/norm", op);
}

static void softmax(tgk_program *program, const tgk_softmax_op *op) {
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/softmax", &op->out);
    tgk_define(program, "MASK_TYPE", op->scoring.mask.type);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->scoring.mask);
    tgk_pass_pointer(program, &op->scoring.sinks);
    tgk_pass_float(program, op->scoring.scale);
    tgk_pass_float(program, op->scoring.max_bias);
    tgk_cpu_pass_groups(program, groups, 1);
}

static void rope_table(tgk_program *program, const tgk_rope_table_op *op) {
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/rope_table", &op->out);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_pointer(program, &op->positions);
    tgk_pass_pointer(program, &op->divisors);
    const float constants[] = {op->base,          op->scale,      op->magnitude,
                               op->extrapolation, op->ramp_start, op->ramp_end};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        tgk_pass_float(program, constants[i]);
    tgk_cpu_pass_groups(program, groups, 1);
}

static void rope(tgk_program *program, const tgk_rope_op *op) {
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/rope", &op->out);
    tgk_define(program, "TYPE", op->in.type);
    tgk_define(program, "HALVES", op->halves);
    tgk_define(program, "PAIRS", op->table.shape[0] / 2);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_pass_tensor(program, &op->table);
    tgk_pass_index(program, op->first);
    tgk_cpu_pass_groups(program, groups, 1);
}

static void argmax(tgk_program *program, const tgk_argmax_op *op) {
    int64_t groups = tgk_cpu_launch_rows(program, "cpu/argmax", &op->in);
    tgk_pass_pointer(program, &op->out);
    tgk_pass_tensor(program, &op->in);
    tgk_cpu_pass_groups(program, groups, 1);
}

const Launchers tgk_cpu_launchers = {
    .pack = tgk_cpu_pack,
    .map = map,
    .copy_rows = copy_rows,
    .norm = norm,
    .linear = tgk_cpu_linear,
    .softmax = softmax,
    .attention = tgk_cpu_attention,
    .rope_table = rope_table,
    .rope = rope,
    .argmax = argmax,
};
