/* Records the steps of the forward pass with kernels/forward.c, for the CPU. */
#include "device.h"
#include "pass.h"

static const char forward_source[] = {
#include "gpt2/forward.inc"
    0};

static tg_arg weight(const Pass *pass, size_t offset) {
    return tg_arg_buffer_at(pass->weights->arena, offset);
}

static void record_embed(const Pass *pass) {
    const Weights *weights = pass->weights;
    LAUNCH(pass->recorder, pass->kernels[EMBED], 1, buffer(pass, RESIDUAL),
           tg_arg_buffer(pass->tokens), weight(pass, weights->token_table),
           weight(pass, weights->position_table), tg_arg_i32(pass->config->width),
           tg_arg_param(PARAM_POSITION), pass->rows);
}

static void record_norm(const Pass *pass, Norm norm) {
    LAUNCH(pass->recorder, pass->kernels[NORM], 1, buffer(pass, NORMED), buffer(pass, RESIDUAL),
           weight(pass, norm.gain), weight(pass, norm.bias), tg_arg_f32(pass->config->epsilon),
           tg_arg_i32(pass->config->width), pass->rows);
}

static void record_linear(const Pass *pass, int kernel, int out, int in, Linear linear) {
    LAUNCH(pass->recorder, pass->kernels[kernel], panels_for(linear.outputs), buffer(pass, out),
           buffer(pass, in), weight(pass, linear.matrix), weight(pass, linear.bias),
           tg_arg_i32(linear.inputs), tg_arg_i32(linear.outputs), pass->rows, tg_arg_group_id(0));
}

static void record_attention(const Pass *pass, int32_t layer) {
    const Config *config = pass->config;
    size_t cache_offset = (size_t)layer * layer_cache_floats(pass) * sizeof(float);
    LAUNCH(pass->recorder, pass->kernels[ATTENTION], (size_t)config->heads, buffer(pass, MIXED),
           buffer(pass, QKV), tg_arg_buffer_at(pass->buffers[CACHE], cache_offset),
           buffer(pass, SCORES), tg_arg_i32(config->width),
           tg_arg_i32(config->width / config->heads), tg_arg_i32(pass->capacity),
           tg_arg_param(PARAM_POSITION), pass->rows, tg_arg_group_id(0));
}

static void record_choice(const Pass *pass) {
    size_t panels = panels_for(pass->config->vocab);
    LAUNCH(pass->recorder, pass->kernels[BEST], panels, buffer(pass, CANDIDATES),
           buffer(pass, NORMED), weight(pass, pass->weights->output_table),
           tg_arg_i32(pass->config->width), tg_arg_i32(pass->config->vocab), tg_arg_group_id(0));
    LAUNCH(pass->recorder, pass->kernels[APPEND], 1, tg_arg_buffer(pass->tokens),
           buffer(pass, CANDIDATES), tg_arg_i32((int32_t)panels), tg_arg_param(PARAM_POSITION));
}

const Steps tuned_steps = {
    .source = forward_source,
    .kernel_count = STORE_KV,
    .rows_at_once = 1,
    .embed = record_embed,
    .norm = record_norm,
    .linear = record_linear,
    .attention = record_attention,
    .choose = record_choice,
};
