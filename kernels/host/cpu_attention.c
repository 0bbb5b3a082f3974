/* Chooses the CPU's kernels and tiling for attention. */
#include "cpu.h"

enum { ATTENTION_PANELS = 4 }; /* PANELS in cpu/attend_many.c */

/* With fewer queries than this, most lanes of cpu/attend_many.c would be idle. */
enum { MANY_QUERIES = 4 };

/* A group of cpu/attend_few.c keeps its heads on the stack. */
enum { MAX_HEADS_PER_GROUP = 512 };

/* Starts a launch, and passes the ATTENTION_PARAMETERS of cpu/attention.h. */
static void launch_attention(tgk_program *program, const char *kernel, tg_grid grid,
                             const tgk_attention_op *op) {
    tgk_launch(program, kernel, grid);
    tgk_define(program, "KEY_TYPE", op->keys.type);
    tgk_define(program, "VALUE_TYPE", op->values.type);
    tgk_define(program, "KEY_SIZE", op->keys.shape[0]);
    tgk_define(program, "VALUE_SIZE", op->values.shape[0]);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &op->queries);
    tgk_pass_keys(program, op);
    tgk_pass_pointer(program, &op->scoring.sinks);
    tgk_pass_float(program, op->scoring.scale);
    tgk_pass_float(program, op->scoring.max_bias);
    tgk_pass_float(program, op->softcap);
    tgk_pass_index(program, op->causal);
}

static void attend_many(tgk_program *program, const tgk_attention_op *op) {
    const int64_t *shape = op->queries.shape, key_heads = op->keys.shape[2];
    int64_t runs =
        divide_up(shape[1] * shape[2] / key_heads, ATTENTION_PANELS * panel_rows(program));
    launch_attention(program, "cpu/attend_many", cpu_grid(runs, key_heads, shape[3]), op);
    tgk_set_cost(program, 2 * element_count(&op->queries) * op->keys.shape[1]);
    for (uint32_t axis = 0; axis < 3; axis++)
        tgk_pass_group_id(program, axis);
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

/* The threads share the heads as far as that is even, and then the keys. */
static void attend_few(tgk_program *program, const tgk_attention_op *op) {
    const tgk_context *context = tgk_context_of(program);
    const int64_t *shape = op->out.shape, key_heads = op->keys.shape[2];
    int64_t head_groups = common_divisor(context->threads, key_heads);
    int64_t splits = divide_up(context->threads, head_groups * shape[1] * shape[3]);
    /* A Partial of cpu/partial.h is a row of whole vectors, and one vector more. */
    int64_t partial_floats = round_up(shape[0], context->lanes) + context->lanes;
    tgk_tensor partials = tgk_temporary(program, TGK_F32, partial_floats, splits,
                                        splits > 1 ? row_count(&op->out) : 0, 1);
    launch_attention(program, "cpu/attend_few", cpu_grid(splits, head_groups, shape[1] * shape[3]),
                     op);
    tgk_pass_pointer(program, &partials);
    tgk_pass_index(program, splits);
    tgk_pass_index(program, key_heads / head_groups);
    for (uint32_t axis = 0; axis < 3; axis++)
        tgk_pass_group_id(program, axis);
    if (splits == 1)
        return;
    tgk_launch(program, "cpu/attend_merge", cpu_grid(1, 1, 1));
    tgk_define(program, "VALUE_SIZE", shape[0]);
    tgk_pass_tensor(program, &op->out);
    tgk_pass_pointer(program, &partials);
    tgk_pass_index(program, splits);
    tgk_pass_pointer(program, &op->scoring.sinks);
}

void tgk_cpu_attention(tgk_program *program, const tgk_attention_op *op) {
    if (op->queries.shape[1] >= MANY_QUERIES || op->queries.shape[2] > MAX_HEADS_PER_GROUP)
        attend_many(program, op);
    else
        attend_few(program, op);
}
