#include "weights.h"

#include "device.h"
#include "fail.h"

#include <stdio.h>
#include <stdlib.h>

static const char pack_source[] = {
#include "gpt2/pack.inc"
    0};

/* Matrices pass through the staging buffer this many rows at a time, so that loading needs next to
   no memory beyond the arena. It is a multiple of PANEL, so transposed pieces are whole panels. */
enum { STAGED_ROWS = 8 * PANEL };

enum { TENSORS_PER_LAYER = 12, OTHER_TENSORS = 5, MAX_NAME = 64 };

typedef enum { AS_STORED, PANELS, TRANSPOSED_PANELS } Layout;

typedef struct {
    size_t index, offset;
    int32_t rows, columns;
    Layout layout;
} Placement;

/* Every tensor is checked and given its place before anything is allocated or read. */
typedef struct {
    const Checkpoint *checkpoint;
    Placement *placements;
    size_t count, arena_size;
    int32_t widest;
} Plan;

/* A vector has 0 rows. Returns the tensor's offset in the arena. */
static size_t place(Plan *plan, const char *name, int32_t rows, int32_t columns, Layout layout) {
    size_t index = checkpoint_require(plan->checkpoint, name, rows, columns);
    rows = rows ? rows : 1;
    size_t offset = plan->arena_size;
    plan->placements[plan->count++] = (Placement){index, offset, rows, columns, layout};
    size_t floats = layout == TRANSPOSED_PANELS ? padded(rows) * (size_t)columns
                                                : padded(columns) * (size_t)rows;
    plan->arena_size += floats * sizeof(float);
    if (columns > plan->widest)
        plan->widest = columns;
    return offset;
}

static size_t place_part(Plan *plan, const char *scope, const char *part, const char *suffix,
                         int32_t rows, int32_t columns) {
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s%s.%s", scope, part, suffix);
    return place(plan, name, rows, columns, rows ? PANELS : AS_STORED);
}

static Norm place_norm(Plan *plan, const char *scope, const char *part) {
    int32_t width = plan->checkpoint->config.width;
    size_t gain = place_part(plan, scope, part, "weight", 0, width);
    return (Norm){gain, place_part(plan, scope, part, "bias", 0, width)};
}

static Linear place_linear(Plan *plan, const char *scope, const char *part, int32_t inputs,
                           int32_t outputs) {
    size_t matrix = place_part(plan, scope, part, "weight", inputs, outputs);
    return (Linear){matrix, place_part(plan, scope, part, "bias", 0, outputs), inputs, outputs};
}

static Layer place_layer(Plan *plan, int32_t index) {
    int32_t width = plan->checkpoint->config.width, hidden = plan->checkpoint->config.hidden;
    char scope[MAX_NAME / 4];
    snprintf(scope, sizeof scope, "h.%d.", index);
    Layer layer;
    layer.attention_norm = place_norm(plan, scope, "ln_1");
    layer.qkv = place_linear(plan, scope, "attn.c_attn", width, 3 * width);
    layer.attention_out = place_linear(plan, scope, "attn.c_proj", width, width);
    layer.mlp_norm = place_norm(plan, scope, "ln_2");
    layer.mlp_in = place_linear(plan, scope, "mlp.c_fc", width, hidden);
    layer.mlp_out = place_linear(plan, scope, "mlp.c_proj", hidden, width);
    return layer;
}

static Weights place_all(Plan *plan) {
    const Checkpoint *checkpoint = plan->checkpoint;
    const Config *config = &checkpoint->config;
    Weights weights = {.layers = allocate((size_t)config->layers, sizeof(Layer))};
    weights.position_table = place(plan, "wpe.weight", config->context, config->width, AS_STORED);
    for (int32_t i = 0; i < config->layers; i++)
        weights.layers[i] = place_layer(plan, i);
    weights.final_norm = place_norm(plan, "", "ln_f");
    weights.token_table = weights.output_table =
        place(plan, checkpoint->token_table, config->vocab, config->width, TRANSPOSED_PANELS);
    if (checkpoint_has(checkpoint, "wte.weight") && checkpoint_has(checkpoint, "lm_head.weight"))
        weights.output_table =
            place(plan, "lm_head.weight", config->vocab, config->width, TRANSPOSED_PANELS);
    return weights;
}

typedef struct {
    tg_buffer *arena, *staging;
    tg_kernel *pack;
} Loader;

/* Packs the staged `rows` rows, which start at row `first` of the stored matrix. */
static void pack_staged(const Loader *loader, const Placement *matrix, int32_t first,
                        int32_t rows) {
    bool transposed = matrix->layout == TRANSPOSED_PANELS;
    int32_t depth = transposed ? matrix->columns : rows;
    int32_t columns = transposed ? rows : matrix->columns;
    int64_t panel_floats = (int64_t)PANEL * (transposed ? matrix->columns : matrix->rows);
    size_t skipped = (size_t)first * (size_t)(transposed ? matrix->columns : PANEL);
    LAUNCH(NULL, loader->pack, panels_for(columns),
           tg_arg_buffer_at(loader->arena, matrix->offset + skipped * sizeof(float)),
           tg_arg_buffer(loader->staging), tg_arg_i32(depth), tg_arg_i32(columns),
           tg_arg_i64(transposed ? 1 : matrix->columns),
           tg_arg_i64(transposed ? matrix->columns : 1), tg_arg_i32(PANEL),
           tg_arg_i64(panel_floats), tg_arg_group_id(0));
}

static void load_tensor(const Loader *loader, tg_buffer *stored, const Placement *tensor) {
    size_t row_size = (size_t)tensor->columns * sizeof(float);
    if (tensor->layout == AS_STORED) {
        size_t size = (size_t)tensor->rows * row_size;
        check(tg_copy(NULL, loader->arena, tensor->offset, stored, 0, size));
        return;
    }
    for (int32_t first = 0; first < tensor->rows; first += STAGED_ROWS) {
        int32_t rows = tensor->rows - first < STAGED_ROWS ? tensor->rows - first : STAGED_ROWS;
        check(tg_copy(NULL, loader->staging, 0, stored, (size_t)first * row_size,
                      (size_t)rows * row_size));
        pack_staged(loader, tensor, first, rows);
    }
}

static tg_buffer *load_arena(tg_device *device, const Plan *plan) {
    /* Compiling comes first, since its error is the clearer one for a device that cannot run C. */
    Loader loader = {.pack = compile_kernel(device, pack_source, "pack")};
    loader.arena = allocate_zeroed(device, plan->arena_size);
    loader.staging = allocate_zeroed(device, STAGED_ROWS * (size_t)plan->widest * sizeof(float));
    for (size_t i = 0; i < plan->count; i++) {
        tg_buffer *stored;
        check(tg_tensors_view(plan->checkpoint->tensors, plan->placements[i].index, &stored));
        load_tensor(&loader, stored, &plan->placements[i]);
        check(tg_free(stored));
    }
    check(tg_free(loader.staging));
    check(tg_kernel_free(loader.pack));
    return loader.arena;
}

Weights weights_load(tg_device *device, const Checkpoint *checkpoint) {
    size_t tensors = (size_t)checkpoint->config.layers * TENSORS_PER_LAYER + OTHER_TENSORS;
    Plan plan = {.checkpoint = checkpoint, .placements = allocate(tensors, sizeof(Placement))};
    Weights weights = place_all(&plan);
    weights.arena = load_arena(device, &plan);
    free(plan.placements);
    return weights;
}

void weights_free(Weights *weights) {
    check(tg_free(weights->arena));
    free(weights->layers);
}
