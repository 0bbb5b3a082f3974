#include "decoder.h"

#include "device.h"
#include "fail.h"
#include "pass.h"

static const char *const entries[KERNEL_COUNT] = {
    [EMBED] = "embed",           [NORM] = "layer_norm",
    [LINEAR] = "linear",         [LINEAR_GELU] = "linear_gelu",
    [LINEAR_ADD] = "linear_add", [ATTENTION] = "attention",
    [BEST] = "best_in_panel",    [APPEND] = "append_best",
    [STORE_KV] = "store_kv",
};

static void allocate_buffers(Pass *pass, const Steps *steps, tg_device *device) {
    const Config *config = pass->config;
    const size_t floats[BUFFER_COUNT] = {
        [RESIDUAL] = BATCH * padded(config->width),
        [NORMED] = BATCH * padded(config->width),
        [QKV] = BATCH * padded(3 * config->width),
        [MIXED] = BATCH * padded(config->width),
        [HIDDEN] = BATCH * padded(config->hidden),
        [CACHE] = (size_t)config->layers * layer_cache_floats(pass),
        [SCORES] = steps->rows_at_once * (size_t)config->heads * (size_t)pass->capacity,
        [CANDIDATES] = 2 * panels_for(config->vocab), /* a logit and an id each */
    };
    for (int i = 0; i < BUFFER_COUNT; i++)
        pass->buffers[i] = allocate_zeroed(device, floats[i] * sizeof(float));
}

static void record_layers(const Pass *pass, const Steps *steps) {
    steps->embed(pass);
    for (int32_t i = 0; i < pass->config->layers; i++) {
        const Layer *layer = &pass->weights->layers[i];
        steps->norm(pass, layer->attention_norm);
        steps->linear(pass, LINEAR, QKV, NORMED, layer->qkv);
        steps->attention(pass, i);
        steps->linear(pass, LINEAR_ADD, RESIDUAL, MIXED, layer->attention_out);
        steps->norm(pass, layer->mlp_norm);
        steps->linear(pass, LINEAR_GELU, HIDDEN, NORMED, layer->mlp_in);
        steps->linear(pass, LINEAR_ADD, RESIDUAL, HIDDEN, layer->mlp_out);
    }
}

static void record_graphs(Decoder *decoder, Pass *pass, const Steps *steps) {
    check(tg_graph_begin(decoder->device, &pass->recorder));
    pass->rows = tg_arg_param(PARAM_ROWS);
    record_layers(pass, steps);
    check(tg_graph_end(pass->recorder, &decoder->prefill));

    check(tg_graph_begin(decoder->device, &pass->recorder));
    pass->rows = tg_arg_i32(1);
    record_layers(pass, steps);
    steps->norm(pass, pass->weights->final_norm);
    steps->choose(pass);
    check(tg_graph_end(pass->recorder, &decoder->step));
}

Decoder decoder_create(tg_device *device, const Config *config, const Weights *weights,
                       int32_t length) {
    Decoder decoder = {.device = device,
                       .tokens = allocate_zeroed(device, (size_t)length * sizeof(int32_t))};
    const Steps *steps = takes_tuned_c(device) ? &tuned_steps : &portable_steps;
    Pass pass = {.config = config,
                 .weights = weights,
                 .tokens = decoder.tokens,
                 .capacity = (int32_t)padded(length)};
    for (int i = 0; i < steps->kernel_count; i++)
        pass.kernels[i] = compile_kernel(device, steps->source, entries[i]);
    allocate_buffers(&pass, steps, device);

    record_graphs(&decoder, &pass, steps);

    for (int i = 0; i < steps->kernel_count; i++)
        check(tg_kernel_free(pass.kernels[i]));
    for (int i = 0; i < BUFFER_COUNT; i++)
        check(tg_free(pass.buffers[i]));
    return decoder;
}

void decoder_free(Decoder *decoder) {
    check(tg_graph_free(decoder->step));
    check(tg_graph_free(decoder->prefill));
    check(tg_free(decoder->tokens));
}

void decoder_start(Decoder *decoder, const int32_t *prompt, int32_t count) {
    check(tg_write(decoder->tokens, 0, prompt, (size_t)count * sizeof *prompt));
    decoder->position = count - 1;
    for (int32_t first = 0; first < decoder->position; first += BATCH) {
        int32_t left = decoder->position - first;
        tg_arg params[] = {[PARAM_POSITION] = tg_arg_i32(first),
                           [PARAM_ROWS] = tg_arg_i32(left < BATCH ? left : BATCH)};
        check(tg_graph_launch(NULL, decoder->prefill, params, 2));
    }
    check(tg_sync(decoder->device));
}

int32_t decoder_next(Decoder *decoder) {
    tg_arg position = tg_arg_i32(decoder->position++);
    check(tg_graph_launch(NULL, decoder->step, &position, 1));
    int32_t token;
    check(tg_read(decoder->tokens, (size_t)decoder->position * sizeof token, &token, sizeof token));
    if (token < 0)
        fail("the logits are not numbers: model.safetensors holds NaN or infinite weights");
    return token;
}
