#include "decoder.h"

#include "device.h"
#include "fail.h"

static const char forward_source[] = {
#include "gpt2/forward.inc"
    0};

/* Prompt tokens that share one pass over the weights: enough to be bound by arithmetic, not memory,
   and few enough that their activations stay in the L2 cache. */
enum { BATCH = 48 };

/* The parameters of the graphs. Only the prefill graph has the second. */
enum { PARAM_POSITION, PARAM_ROWS };

enum { EMBED, NORM, LINEAR, LINEAR_GELU, LINEAR_ADD, ATTENTION, BEST, APPEND, KERNEL_COUNT };

static const char *const entries[KERNEL_COUNT] = {
    [EMBED] = "embed",           [NORM] = "layer_norm",
    [LINEAR] = "linear",         [LINEAR_GELU] = "linear_gelu",
    [LINEAR_ADD] = "linear_add", [ATTENTION] = "attention",
    [BEST] = "best_in_panel",    [APPEND] = "append_best",
};

enum { RESIDUAL, NORMED, QKV, MIXED, HIDDEN, CACHE, SCORES, CANDIDATES, BUFFER_COUNT };

/* What recording needs. A graph keeps alive what it uses, so none of this outlasts recording. */
typedef struct {
    const Config *config;
    const Weights *weights;
    tg_kernel *kernels[KERNEL_COUNT];
    tg_buffer *buffers[BUFFER_COUNT];
    tg_buffer *tokens;
    int32_t capacity; /* positions in the cache */
    tg_queue *recorder;
    tg_arg rows;
} Pass;

static size_t layer_cache_floats(const Pass *pass) {
    int32_t heads = pass->config->heads, head_size = pass->config->width / heads;
    return (size_t)heads * (size_t)pass->capacity * ((size_t)head_size + padded(head_size));
}

static void allocate_buffers(Pass *pass, tg_device *device) {
    const Config *config = pass->config;
    const size_t floats[BUFFER_COUNT] = {
        [RESIDUAL] = BATCH * padded(config->width),
        [NORMED] = BATCH * padded(config->width),
        [QKV] = BATCH * padded(3 * config->width),
        [MIXED] = BATCH * padded(config->width),
        [HIDDEN] = BATCH * padded(config->hidden),
        [CACHE] = (size_t)config->layers * layer_cache_floats(pass),
        [SCORES] = (size_t)config->heads * (size_t)pass->capacity,
        [CANDIDATES] = 2 * panels_for(config->vocab), /* a logit and an id each */
    };
    for (int i = 0; i < BUFFER_COUNT; i++)
        pass->buffers[i] = allocate_zeroed(device, floats[i] * sizeof(float));
}

static tg_arg buffer(const Pass *pass, int index) { return tg_arg_buffer(pass->buffers[index]); }

static tg_arg weight(const Pass *pass, size_t offset) {
    return tg_arg_buffer_at(pass->weights->arena, offset);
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

static void record_layers(const Pass *pass) {
    const Weights *weights = pass->weights;
    LAUNCH(pass->recorder, pass->kernels[EMBED], 1, buffer(pass, RESIDUAL),
           tg_arg_buffer(pass->tokens), weight(pass, weights->token_table),
           weight(pass, weights->position_table), tg_arg_i32(pass->config->width),
           tg_arg_param(PARAM_POSITION), pass->rows);
    for (int32_t i = 0; i < pass->config->layers; i++) {
        const Layer *layer = &weights->layers[i];
        record_norm(pass, layer->attention_norm);
        record_linear(pass, LINEAR, QKV, NORMED, layer->qkv);
        record_attention(pass, i);
        record_linear(pass, LINEAR_ADD, RESIDUAL, MIXED, layer->attention_out);
        record_norm(pass, layer->mlp_norm);
        record_linear(pass, LINEAR_GELU, HIDDEN, NORMED, layer->mlp_in);
        record_linear(pass, LINEAR_ADD, RESIDUAL, HIDDEN, layer->mlp_out);
    }
}

static void record_choice(const Pass *pass) {
    size_t panels = panels_for(pass->config->vocab);
    record_norm(pass, pass->weights->final_norm);
    LAUNCH(pass->recorder, pass->kernels[BEST], panels, buffer(pass, CANDIDATES),
           buffer(pass, NORMED), weight(pass, pass->weights->output_table),
           tg_arg_i32(pass->config->width), tg_arg_i32(pass->config->vocab), tg_arg_group_id(0));
    LAUNCH(pass->recorder, pass->kernels[APPEND], 1, tg_arg_buffer(pass->tokens),
           buffer(pass, CANDIDATES), tg_arg_i32((int32_t)panels), tg_arg_param(PARAM_POSITION));
}

static void record_graphs(Decoder *decoder, Pass *pass) {
    check(tg_graph_begin(decoder->device, &pass->recorder));
    pass->rows = tg_arg_param(PARAM_ROWS);
    record_layers(pass);
    check(tg_graph_end(pass->recorder, &decoder->prefill));

    check(tg_graph_begin(decoder->device, &pass->recorder));
    pass->rows = tg_arg_i32(1);
    record_layers(pass);
    record_choice(pass);
    check(tg_graph_end(pass->recorder, &decoder->step));
}

Decoder decoder_create(tg_device *device, const Config *config, const Weights *weights,
                       int32_t length) {
    Decoder decoder = {.device = device,
                       .tokens = allocate_zeroed(device, (size_t)length * sizeof(int32_t))};
    Pass pass = {.config = config,
                 .weights = weights,
                 .tokens = decoder.tokens,
                 .capacity = (int32_t)padded(length)};
    for (int i = 0; i < KERNEL_COUNT; i++)
        pass.kernels[i] = compile_kernel(device, forward_source, entries[i]);
    allocate_buffers(&pass, device);

    record_graphs(&decoder, &pass);

    for (int i = 0; i < KERNEL_COUNT; i++)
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
