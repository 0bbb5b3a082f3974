#include "weights.h"

#include "device.h"
#include "fail.h"
#include "progress.h"

#include <stdio.h>
#include <stdlib.h>

static const char pack_source[] = {
#include "gpt2/pack.inc"
    0};

static const char portable_pack_source[] = {
#include "gpt2/pack.cl.inc"
    0};

/* The token table is packed this many rows at a time. It is a multiple of PANEL, so transposed
   pieces are whole panels. */
enum { PIECE_ROWS = 8 * PANEL };

enum { TENSORS_PER_LAYER = 12, OTHER_TENSORS = 3, TABLES = 2, MAX_NAME = 64 };

typedef enum { AS_STORED, PANELS, TRANSPOSED_PANELS } Layout;

/* Rows of a stored tensor, and the range of the arena that they end up in. */
typedef struct {
    size_t index, stored_offset, stored_size;
    size_t offset, end;
    int32_t rows, columns;
    Layout layout;
} Piece;

/* The arena's layout. Every tensor is checked and placed before anything is allocated or read. */
typedef struct {
    const Checkpoint *checkpoint;
    Piece *pieces;
    size_t count, placed, stored_size, arena_size;
} Plan;

static void place_piece(Plan *plan, Piece piece) {
    size_t floats = piece.layout == TRANSPOSED_PANELS ? padded(piece.rows) * (size_t)piece.columns
                                                      : padded(piece.columns) * (size_t)piece.rows;
    piece.stored_size = (size_t)piece.rows * (size_t)piece.columns * sizeof(float);
    piece.offset = plan->placed;
    piece.end = plan->placed += floats * sizeof(float);
    plan->pieces[plan->count++] = piece;
    plan->stored_size += piece.stored_size;
    /* A piece is first read into the arena just past its final range, which needs room. */
    if (plan->arena_size < piece.end + piece.stored_size)
        plan->arena_size = piece.end + piece.stored_size;
}

/* A vector has 0 rows. Returns the tensor's offset in the arena. */
static size_t place(Plan *plan, const char *name, int32_t rows, int32_t columns, Layout layout) {
    Piece piece = {.index = checkpoint_require(plan->checkpoint, name, rows, columns),
                   .columns = columns,
                   .layout = layout};
    size_t offset = plan->placed;
    for (int32_t left = rows ? rows : 1; left > 0; left -= piece.rows) {
        piece.rows = layout == TRANSPOSED_PANELS && left > PIECE_ROWS ? PIECE_ROWS : left;
        place_piece(plan, piece);
        piece.stored_offset += (size_t)piece.rows * (size_t)columns * sizeof(float);
    }
    return offset;
}

static size_t place_part(Plan *plan, const char *scope, const char *part, const char *suffix,
                         int32_t rows, int32_t columns) {
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s%s.%s", scope, part, suffix);
    return place(plan, name, rows, columns, PANELS);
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
    tg_device *device;
    tg_buffer *arena;
    tg_kernel *pack;
    bool tuned;
    tg_load_item *items; /* one for each piece */
    Progress progress;
} Loader;

/* Moves a piece from `read_at` to its final range, rearranging it into panels if necessary. */
static void pack_piece(const Loader *loader, const Piece *piece, size_t read_at) {
    if (piece->layout == AS_STORED) {
        check(tg_copy(NULL, loader->arena, piece->offset, loader->arena, read_at,
                      piece->stored_size));
        return;
    }
    bool transposed = piece->layout == TRANSPOSED_PANELS;
    int32_t depth = transposed ? piece->columns : piece->rows;
    int32_t columns = transposed ? piece->rows : piece->columns;
    tg_arg depth_stride = tg_arg_i64(transposed ? 1 : piece->columns);
    tg_arg column_stride = tg_arg_i64(transposed ? piece->columns : 1);
    if (loader->tuned)
        LAUNCH(NULL, loader->pack, panels_for(columns),
               tg_arg_buffer_at(loader->arena, piece->offset),
               tg_arg_buffer_at(loader->arena, read_at), tg_arg_i32(depth), tg_arg_i32(columns),
               depth_stride, column_stride, tg_arg_i32(PANEL), tg_arg_group_id(0));
    else
        LAUNCH_GRID(NULL, loader->pack, tg_grid_1d((uint32_t)panels_for(columns), PANEL),
                    tg_arg_buffer(loader->arena), float_index(piece->offset), float_index(read_at),
                    tg_arg_i32(depth), tg_arg_i32(columns), depth_stride, column_stride);
}

/* Loads a batch of pieces from `first` on, and returns the index of the next piece.

   The arena is its own staging buffer: each piece is read to somewhere past its final range, so
   packing the pieces in order overwrites only data that is already packed. A batch stops half way
   to the arena's end. tg_load's temporary memory is then about the size of the arena's untouched
   part, and does not raise the process's peak. */
static size_t load_batch(Loader *loader, const Plan *plan, size_t first) {
    size_t next = first, limit = (plan->pieces[first].end + plan->arena_size) / 2;
    for (size_t read_at = 0; next < plan->count; next++) {
        const Piece *piece = &plan->pieces[next];
        read_at = read_at > piece->end ? read_at : piece->end;
        if (next > first && read_at + piece->stored_size > limit)
            break;
        tg_buffer *stored;
        check(tg_tensors_view(plan->checkpoint->tensors, piece->index, &stored));
        loader->items[next] = (tg_load_item){.dst = loader->arena,
                                             .dst_offset = read_at,
                                             .src = stored,
                                             .src_offset = piece->stored_offset,
                                             .size = piece->stored_size};
        read_at += piece->stored_size;
    }
    progress_load(&loader->progress, &loader->items[first], next - first);
    for (size_t i = first; i < next; i++) {
        pack_piece(loader, &plan->pieces[i], loader->items[i].dst_offset);
        check(tg_free(loader->items[i].src));
    }
    check(tg_sync(loader->device));
    return next;
}

static tg_buffer *load_arena(tg_device *device, const Plan *plan) {
    /* Compiling comes first, since its error is the clearer one for a device with no compiler. */
    Loader loader = {.device = device, .tuned = takes_tuned_c(device)};
    loader.pack = compile_kernel(device, loader.tuned ? pack_source : portable_pack_source, "pack");
    loader.arena = allocate_zeroed(device, plan->arena_size);
    loader.items = allocate(plan->count, sizeof(tg_load_item));
    loader.progress = progress_start(plan->stored_size);
    for (size_t next = 0; next < plan->count;)
        next = load_batch(&loader, plan, next);
    progress_erase(&loader.progress);
    free(loader.items);
    check(tg_kernel_free(loader.pack));
    return loader.arena;
}

Weights weights_load(tg_device *device, const Checkpoint *checkpoint) {
    const Config *config = &checkpoint->config;
    size_t pieces = (size_t)config->layers * TENSORS_PER_LAYER + OTHER_TENSORS +
                    TABLES * ((size_t)config->vocab / PIECE_ROWS + 1);
    Plan plan = {.checkpoint = checkpoint, .pieces = allocate(pieces, sizeof(Piece))};
    Weights weights = place_all(&plan);
    weights.arena = load_arena(device, &plan);
    free(plan.pieces);
    return weights;
}

void weights_free(Weights *weights) {
    check(tg_free(weights->arena));
    free(weights->layers);
}
