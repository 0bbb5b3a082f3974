/* tgk_attention. If the queries are too few to fill the device, several groups share the keys of
   each, and a second launch merges their results. Nothing here depends on the number of keys, so a
   recorded graph serves any. */
#include "gpu.h"

enum { GROUPS_PER_UNIT = 4, MAX_SHARES = 32, KEYS_ASSUMED_FOR_COST = 1024 };

static int64_t queries_per_key_head(const tgk_attention_op *op) {
    return op->queries.shape[1] * op->queries.shape[2] / op->keys.shape[2];
}

static int64_t group_count(const tgk_attention_op *op, int64_t queries_per_group) {
    return divide_up(queries_per_key_head(op), queries_per_group) * op->keys.shape[2] *
           op->queries.shape[3];
}

/* Starts a launch, and passes the ATTENTION_PARAMETERS of gpu/attention.h. */
static void launch(tgk_program *program, const char *kernel, int64_t groups, const tgk_tensor *out,
                   const tgk_attention_op *op) {
    tgk_gpu_launch_groups(program, kernel, groups);
    tgk_define(program, "KEY_TYPE", op->keys.type);
    tgk_define(program, "VALUE_TYPE", op->values.type);
    tgk_define(program, "VALUE_SECTIONS", divide_up(op->values.shape[0], ATTENTION_SECTION));
    tgk_pass_tensor(program, out);
    tgk_pass_tensor(program, &op->queries);
    tgk_pass_keys(program, op);
    tgk_pass_float(program, op->scoring.scale);
    tgk_pass_float(program, op->scoring.max_bias);
    tgk_pass_float(program, op->softcap);
    tgk_pass_index(program, op->causal);
    tgk_gpu_set_cost(program, (element_count(&op->queries) + element_count(&op->out)) *
                                  KEYS_ASSUMED_FOR_COST);
}

static void attend_in_shares(tgk_program *program, const tgk_attention_op *op, int64_t groups) {
    const int64_t *shape = op->out.shape;
    int64_t wanted = GROUPS_PER_UNIT * larger(tgk_context_of(program)->info.compute_units, 1);
    int64_t count = smaller(divide_up(wanted, groups), MAX_SHARES);
    tgk_tensor shares = tgk_temporary(program, TGK_F32, count * (SHARE_HEADER + shape[0]), shape[1],
                                      shape[2], shape[3]);
    launch(program, "gpu/attend_few", groups * count, &shares, op);
    tgk_pass_index(program, count);

    tgk_gpu_launch_items(program, "gpu/merge_shares", element_count(&op->out));
    tgk_pass_tensor(program, &op->out);
    tgk_pass_tensor(program, &shares);
    tgk_pass_tensor(program, &op->scoring.sinks);
}

void tgk_gpu_attention(tgk_program *program, const tgk_attention_op *op) {
    int64_t lines = tgk_gpu_group_size(program) / LINE;
    int64_t groups = group_count(op, lines * MANY_QUERIES_PER_LINE);
    if (queries_per_key_head(op) <= lines || groups < tgk_context_of(program)->info.compute_units) {
        attend_in_shares(program, op, group_count(op, lines));
    } else {
        launch(program, "gpu/attend_many", groups, &op->out, op);
        tgk_pass_tensor(program, &op->scoring.sinks);
    }
}
