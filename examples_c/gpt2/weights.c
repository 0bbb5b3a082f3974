#include "weights.h"

#include "device.h"
#include "progress.h"

#include <stdio.h>
#include <stdlib.h>

enum { TENSORS_PER_LAYER = 12, OTHER_TENSORS = 5, MAX_NAME = 64, ALIGNMENT = 256 };

/* What loading does to a tensor. GPT-2's layers store their matrices with a row for each input, and
   tgk_linear needs a row for each output. */
typedef enum { KEEP, PACK, TRANSPOSE_AND_PACK } Conversion;

typedef struct {
    size_t index; /* in the checkpoint */
    tgk_tensor *tensor;
    Conversion conversion;
} Entry;

/* The arena's layout. Every tensor is checked and placed before anything is allocated or read. */
typedef struct {
    const Checkpoint *checkpoint;
    Entry *entries;
    size_t count, stored_size, arena_size, staging_size;
} Plan;

static size_t stored_size(const tgk_tensor *tensor) {
    return (size_t)(tensor->shape[0] * tensor->shape[1]) * sizeof(float);
}

/* Sets all of `tensor` but its buffer. The file's shape is [rows, columns]; a vector has 0 rows. */
static void place(Plan *plan, tgk_tensor *tensor, const char *name, int32_t rows, int32_t columns,
                  Conversion conversion) {
    size_t index = checkpoint_require(plan->checkpoint, name, rows, columns);
    plan->entries[plan->count++] = (Entry){index, tensor, conversion};

    int64_t offset = (int64_t)plan->arena_size;
    bool transposed = conversion == TRANSPOSE_AND_PACK;
    *tensor = transposed ? tgk_dense(NULL, offset, TGK_F32, rows, columns, 1, 1)
                         : tgk_dense(NULL, offset, TGK_F32, columns, rows ? rows : 1, 1, 1);
    size_t stored = stored_size(tensor);
    size_t size = conversion == KEEP ? stored : (size_t)tgk_packed_bytes(tensor);
    if (size == 0)
        fail("%s: \"%s\" is too large for the kernel library to pack", plan->checkpoint->path,
             name);
    plan->arena_size += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    plan->stored_size += stored;
    if (transposed && plan->staging_size < stored)
        plan->staging_size = stored;
}

static void place_part(Plan *plan, tgk_tensor *tensor, const char *scope, const char *part,
                       const char *suffix, int32_t rows, int32_t columns) {
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s%s.%s", scope, part, suffix);
    place(plan, tensor, name, rows, columns, rows ? TRANSPOSE_AND_PACK : KEEP);
}

static void place_norm(Plan *plan, tgk_normalisation *norm, const char *scope, const char *part) {
    const Config *config = &plan->checkpoint->config;
    *norm = (tgk_normalisation){.kind = TGK_LAYER_NORM, .epsilon = config->epsilon};
    place_part(plan, &norm->gain, scope, part, "weight", 0, config->width);
    place_part(plan, &norm->bias, scope, part, "bias", 0, config->width);
}

static void place_linear(Plan *plan, Linear *linear, const char *scope, const char *part,
                         int32_t inputs, int32_t outputs) {
    place_part(plan, &linear->matrix, scope, part, "weight", inputs, outputs);
    place_part(plan, &linear->bias, scope, part, "bias", 0, outputs);
}

static void place_layer(Plan *plan, Layer *layer, int32_t index) {
    int32_t width = plan->checkpoint->config.width, hidden = plan->checkpoint->config.hidden;
    char scope[MAX_NAME / 4];
    snprintf(scope, sizeof scope, "h.%d.", index);
    place_norm(plan, &layer->attention_norm, scope, "ln_1");
    place_linear(plan, &layer->qkv, scope, "attn.c_attn", width, 3 * width);
    place_linear(plan, &layer->attention_out, scope, "attn.c_proj", width, width);
    place_norm(plan, &layer->mlp_norm, scope, "ln_2");
    place_linear(plan, &layer->mlp_in, scope, "mlp.c_fc", width, hidden);
    place_linear(plan, &layer->mlp_out, scope, "mlp.c_proj", hidden, width);
}

/* The large tables come first. Most of the arena is then untouched, so tg_load's temporary memory
   does not raise the process's peak. */
static void place_all(Plan *plan, Weights *weights) {
    const Checkpoint *checkpoint = plan->checkpoint;
    const Config *config = &checkpoint->config;
    place(plan, &weights->token_table, checkpoint->token_table, config->vocab, config->width, PACK);
    if (checkpoint_has(checkpoint, "wte.weight") && checkpoint_has(checkpoint, "lm_head.weight"))
        place(plan, &weights->output_table, "lm_head.weight", config->vocab, config->width, PACK);
    place(plan, &weights->position_table, "wpe.weight", config->context, config->width, KEEP);
    for (int32_t i = 0; i < config->layers; i++)
        place_layer(plan, &weights->layers[i], i);
    place_norm(plan, &weights->final_norm, "", "ln_f");
}

typedef struct {
    tg_tensors *file;
    tgk_program *program;
    tg_buffer *arena;
    tg_buffer *staging; /* holds one matrix until it is transposed into the arena */
    Progress progress;
} Loader;

static void read_entry(Loader *loader, const Entry *entry, tg_buffer *buffer, int64_t offset) {
    tg_load_item item = {
        .dst = buffer, .dst_offset = (size_t)offset, .size = stored_size(entry->tensor)};
    check(tg_tensors_view(loader->file, entry->index, &item.src));
    progress_load(&loader->progress, &item, 1);
    check(tg_free(item.src));
}

/* tg_load waits for the default queue, so it never overwrites a matrix that is still staged. */
static void load_entry(Loader *loader, const Entry *entry) {
    tgk_tensor *tensor = entry->tensor;
    tensor->buffer = loader->arena;
    tgk_program_clear(loader->program);
    if (entry->conversion == TRANSPOSE_AND_PACK) {
        read_entry(loader, entry, loader->staging, 0);
        tgk_tensor columns = *tensor;
        columns.buffer = loader->staging;
        columns.offset = 0;
        columns.stride[0] = tensor->shape[1] * (int64_t)sizeof(float);
        columns.stride[1] = sizeof(float);
        check_tgk(tgk_map(loader->program, &(tgk_map_op){.out = *tensor, .in = columns}));
    } else {
        read_entry(loader, entry, loader->arena, tensor->offset);
    }
    if (entry->conversion != KEEP) {
        check_tgk(tgk_pack(loader->program, tensor));
        tensor->packed = true;
    }
    tg_status status = tgk_program_run(loader->program, NULL, NULL);
    if (status != TG_OK)
        progress_erase(&loader->progress);
    check_tgk(status);
}

static tg_buffer *load_arena(tg_device *device, tgk_program *program, const Plan *plan) {
    Loader loader = {.file = plan->checkpoint->tensors,
                     .program = program,
                     .arena = allocate_zeroed(device, plan->arena_size),
                     .progress = progress_start(plan->stored_size)};
    tg_alloc_options unpooled = {.struct_size = sizeof unpooled, .flags = TG_MEM_UNPOOLED};
    check(tg_alloc(device, plan->staging_size, &unpooled, &loader.staging));
    for (size_t i = 0; i < plan->count; i++)
        load_entry(&loader, &plan->entries[i]);
    progress_erase(&loader.progress);
    check(tg_free(loader.staging));
    return loader.arena;
}

Weights weights_load(tg_device *device, tgk_program *program, const Checkpoint *checkpoint) {
    size_t layers = (size_t)checkpoint->config.layers;
    Weights weights = {.layers = allocate(layers, sizeof(Layer))};
    Plan plan = {.checkpoint = checkpoint,
                 .entries = allocate(layers * TENSORS_PER_LAYER + OTHER_TENSORS, sizeof(Entry))};
    place_all(&plan, &weights);
    weights.arena = load_arena(device, program, &plan);
    if (weights.output_table.type == TGK_NONE)
        weights.output_table = weights.token_table;
    free(plan.entries);
    return weights;
}

void weights_free(Weights *weights) {
    check(tg_free(weights->arena));
    free(weights->layers);
}
