/* Records the steps of the forward pass with kernels/forward.cl, for any device. */
#include "device.h"
#include "pass.h"

static const char forward_source[] = {
#include "gpt2/forward.cl.inc"
    0};

/* Work-items in a group. It must match GROUP in kernels/forward.cl. */
enum { GROUP = 128 };

/* Returns a grid of `groups` groups per row. In the prefill graph, the row count is a parameter. */
static tg_grid for_each_row(const Pass *pass, size_t groups) {
    tg_grid grid = tg_grid_2d((uint32_t)groups, (uint32_t)pass->rows.value.i, GROUP, 1);
    if (pass->rows.kind == TG_ARG_PARAM)
        grid.flags |= TG_GRID_PARAM_GROUPS_Y;
    return grid;
}

#define RECORD(pass, kernel, groups, ...)                                                          \
    LAUNCH_GRID((pass)->recorder, (pass)->kernels[kernel], for_each_row(pass, groups), __VA_ARGS__)

static tg_arg arena(const Pass *pass) { return tg_arg_buffer(pass->weights->arena); }

static void record_embed(const Pass *pass) {
    RECORD(pass, EMBED, 1, buffer(pass, RESIDUAL), tg_arg_buffer(pass->tokens), arena(pass),
           float_index(pass->weights->token_table), float_index(pass->weights->position_table),
           tg_arg_i32(pass->config->width), tg_arg_param(PARAM_POSITION));
}

static void record_norm(const Pass *pass, Norm norm) {
    RECORD(pass, NORM, 1, buffer(pass, NORMED), buffer(pass, RESIDUAL), arena(pass),
           float_index(norm.gain), float_index(norm.bias), tg_arg_f32(pass->config->epsilon),
           tg_arg_i32(pass->config->width));
}

static void record_linear(const Pass *pass, int kernel, int out, int in, Linear linear) {
    RECORD(pass, kernel, panels_for(linear.outputs), buffer(pass, out), buffer(pass, in),
           arena(pass), float_index(linear.matrix), float_index(linear.bias),
           tg_arg_i32(linear.inputs));
}

/* Rows run in parallel, so all their keys and values are stored before any is read. */
static void record_attention(const Pass *pass, int32_t layer) {
    tg_arg cache_at = float_index((size_t)layer * layer_cache_floats(pass) * sizeof(float));
    tg_arg width = tg_arg_i32(pass->config->width), capacity = tg_arg_i32(pass->capacity);
    RECORD(pass, STORE_KV, 1, buffer(pass, CACHE), cache_at, buffer(pass, QKV), width, capacity,
           tg_arg_param(PARAM_POSITION));
    RECORD(pass, ATTENTION, (size_t)pass->config->heads, buffer(pass, MIXED), buffer(pass, SCORES),
           buffer(pass, CACHE), cache_at, buffer(pass, QKV), width, capacity,
           tg_arg_param(PARAM_POSITION));
}

static void record_choice(const Pass *pass) {
    size_t panels = panels_for(pass->config->vocab);
    RECORD(pass, BEST, panels, buffer(pass, CANDIDATES), buffer(pass, NORMED), arena(pass),
           float_index(pass->weights->output_table), tg_arg_i32(pass->config->width),
           tg_arg_i32(pass->config->vocab));
    RECORD(pass, APPEND, 1, tg_arg_buffer(pass->tokens), buffer(pass, CANDIDATES),
           tg_arg_i32((int32_t)panels), tg_arg_param(PARAM_POSITION));
}

const Steps portable_steps = {
    .source = forward_source,
    .kernel_count = KERNEL_COUNT,
    .rows_at_once = BATCH,
    .embed = record_embed,
    .norm = record_norm,
    .linear = record_linear,
    .attention = record_attention,
    .choose = record_choice,
};
