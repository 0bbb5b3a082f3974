#include "decoder.h"

#include "device.h"

#include <math.h>

/* The number of prompt tokens in one pass over the weights: enough to make the pass compute-bound,
   and few enough that their activations stay in the L2 cache. */
enum { BATCH = 48 };

/* The contents of the decoder's `indices`. */
typedef struct {
    int32_t tokens[BATCH], positions[BATCH], chosen;
} Indices;

/* One pass over the weights. Its tensors have a row or an index for each token. */
typedef struct {
    const Decoder *decoder;
    tgk_program *program;
    int32_t known; /* the positions in the cache, with those of this pass */
    tgk_tensor positions, residual, qkv, mixed, hidden;
} Pass;

static tgk_tensor index_list(const Decoder *decoder, size_t offset, int32_t count) {
    return tgk_dense(decoder->indices, (int64_t)offset, TGK_I32, count, 1, 1, 1);
}

/* Returns the view of `count` indices along an axis, from `first` on. */
static tgk_tensor slice(tgk_tensor tensor, int axis, int64_t first, int64_t count) {
    tensor.offset += first * tensor.stride[axis];
    tensor.shape[axis] = count;
    return tensor;
}

/* Splits each row into heads, which gives attention's axes: (element, position, head). */
static tgk_tensor split_heads(tgk_tensor matrix, int32_t heads) {
    matrix.shape[0] /= heads;
    matrix.shape[2] = heads;
    matrix.stride[2] = matrix.shape[0] * matrix.stride[0];
    return matrix;
}

static void add_embedding(const Pass *pass, tgk_tensor tokens) {
    const Weights *weights = &pass->decoder->weights;
    tgk_copy_rows_op of_tokens = {
        .out = pass->residual, .in = weights->token_table, .in_indices = tokens};
    tgk_copy_rows_op of_positions = {
        .out = pass->mixed, .in = weights->position_table, .in_indices = pass->positions};
    tgk_map_op sum = {
        .out = pass->residual, .in = pass->residual, .other = pass->mixed, .combine = TGK_ADD};
    check_tgk(tgk_copy_rows(pass->program, &of_tokens));
    check_tgk(tgk_copy_rows(pass->program, &of_positions));
    check_tgk(tgk_map(pass->program, &sum));
}

/* out = activation(linear(norm(residual))) */
static void add_normed_linear(const Pass *pass, tgk_tensor out, tgk_normalisation norm,
                              Linear linear, tgk_function activation) {
    tgk_linear_op op = {.in = pass->residual,
                        .norm = norm,
                        .count = 1,
                        .products = {{.out = out, .weights = linear.matrix, .bias = linear.bias}},
                        .activation = activation};
    check_tgk(tgk_linear(pass->program, &op));
}

/* residual += linear(in) */
static void add_residual_linear(const Pass *pass, tgk_tensor in, Linear linear) {
    tgk_product product = {.out = pass->residual,
                           .weights = linear.matrix,
                           .bias = linear.bias,
                           .residual = pass->residual};
    check_tgk(
        tgk_linear(pass->program, &(tgk_linear_op){.in = in, .count = 1, .products = {product}}));
}

/* Stores the new keys and values in the layer's cache, then attends to all that it holds. */
static void add_attention(const Pass *pass, int32_t layer) {
    int32_t width = pass->decoder->config.width, heads = pass->decoder->config.heads;
    tgk_tensor cache = slice(pass->decoder->cache, 2, layer, 1);
    tgk_copy_rows_op store = {
        .out = cache, .in = slice(pass->qkv, 0, width, 2 * width), .out_indices = pass->positions};
    check_tgk(tgk_copy_rows(pass->program, &store));

    tgk_tensor known = slice(cache, 1, 0, pass->known);
    tgk_attention_op op = {.out = split_heads(pass->mixed, heads),
                           .queries = split_heads(slice(pass->qkv, 0, 0, width), heads),
                           .keys = split_heads(slice(known, 0, 0, width), heads),
                           .values = split_heads(slice(known, 0, width, width), heads),
                           .scoring = {.scale = 1 / sqrtf((float)(width / heads))},
                           .causal = true};
    check_tgk(tgk_attention(pass->program, &op));
}

static void add_layer(const Pass *pass, int32_t index) {
    const Layer *layer = &pass->decoder->weights.layers[index];
    add_normed_linear(pass, pass->qkv, layer->attention_norm, layer->qkv, TGK_IDENTITY);
    add_attention(pass, index);
    add_residual_linear(pass, pass->mixed, layer->attention_out);
    add_normed_linear(pass, pass->hidden, layer->mlp_norm, layer->mlp_in, TGK_GELU);
    add_residual_linear(pass, pass->hidden, layer->mlp_out);
}

/* Chooses the token that follows a pass of one token. */
static void add_choice(const Pass *pass) {
    const Decoder *decoder = pass->decoder;
    tgk_tensor logits = tgk_temporary(pass->program, TGK_F32, decoder->config.vocab, 1, 1, 1);
    Linear output = {.matrix = decoder->weights.output_table};
    add_normed_linear(pass, logits, decoder->weights.final_norm, output, TGK_IDENTITY);
    tgk_argmax_op op = {.out = index_list(decoder, offsetof(Indices, chosen), 1), .in = logits};
    check_tgk(tgk_argmax(pass->program, &op));
}

/* Queues a pass of at most BATCH tokens, the first of which is at `position`. */
static void run_pass(const Decoder *decoder, const int32_t *tokens, int32_t count, int32_t position,
                     bool choose) {
    Indices indices = {0};
    for (int32_t i = 0; i < count; i++) {
        indices.tokens[i] = tokens[i];
        indices.positions[i] = position + i;
    }
    check(tg_write(decoder->indices, 0, &indices, sizeof indices));

    const Config *config = &decoder->config;
    tgk_program *program = decoder->program;
    tgk_program_clear(program);
    Pass pass = {.decoder = decoder,
                 .program = program,
                 .known = position + count,
                 .positions = index_list(decoder, offsetof(Indices, positions), count)};
    pass.residual = tgk_temporary(program, TGK_F32, config->width, count, 1, 1);
    pass.qkv = tgk_temporary(program, TGK_F32, 3 * config->width, count, 1, 1);
    pass.mixed = tgk_temporary(program, TGK_F32, config->width, count, 1, 1);
    pass.hidden = tgk_temporary(program, TGK_F32, config->hidden, count, 1, 1);

    add_embedding(&pass, index_list(decoder, offsetof(Indices, tokens), count));
    for (int32_t i = 0; i < config->layers; i++)
        add_layer(&pass, i);
    if (choose)
        add_choice(&pass);
    check_tgk(tgk_program_run(program, NULL, NULL));
}

Decoder decoder_create(tg_device *device, const Checkpoint *checkpoint, int32_t length) {
    const Config *config = &checkpoint->config;
    if (config->width / config->heads > TGK_MAX_HEAD_SIZE)
        fail("%s has attention heads of %d elements, but the kernel library supports at most %d",
             checkpoint->path, config->width / config->heads, TGK_MAX_HEAD_SIZE);

    Decoder decoder = {.config = *config};
    check(tg_device_queue(device, &decoder.queue));
    check_tgk(tgk_context_create(device, decoder.queue, &decoder.context));
    check_tgk(tgk_program_create(decoder.context, &decoder.program));
    decoder.weights = weights_load(device, decoder.program, checkpoint);
    decoder.indices = allocate_zeroed(device, sizeof(Indices));
    decoder.cache = tgk_dense(NULL, 0, TGK_F32, 2 * config->width, length, config->layers, 1);
    decoder.cache.buffer = allocate_zeroed(device, (size_t)decoder.cache.stride[3]);

    /* The first step compiles its kernels. Running one here keeps that out of the decode rate. */
    run_pass(&decoder, &(int32_t){0}, 1, 0, true);
    check(tg_queue_sync(decoder.queue));
    return decoder;
}

void decoder_free(Decoder *decoder) {
    tgk_program_free(decoder->program);
    tgk_context_free(decoder->context);
    check(tg_free(decoder->cache.buffer));
    check(tg_free(decoder->indices));
    weights_free(&decoder->weights);
}

void decoder_start(Decoder *decoder, const int32_t *prompt, int32_t count) {
    decoder->position = count - 1;
    decoder->token = prompt[decoder->position];
    for (int32_t first = 0; first < decoder->position; first += BATCH) {
        int32_t left = decoder->position - first;
        run_pass(decoder, prompt + first, left < BATCH ? left : BATCH, first, false);
    }
    check(tg_queue_sync(decoder->queue));
}

int32_t decoder_next(Decoder *decoder) {
    int32_t *token = &decoder->token;
    run_pass(decoder, token, 1, decoder->position++, true);
    check(tg_read(decoder->indices, offsetof(Indices, chosen), token, sizeof *token));
    if (*token < 0)
        fail("the logits are not numbers: model.safetensors holds NaN or infinite weights");
    return *token;
}
