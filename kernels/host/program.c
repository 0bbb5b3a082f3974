/* A program is a list of launches. Running it records the list as graphs, unless the graphs of an
   equal list are already recorded. */
#include "program.h"

#include "../arguments.h"
#include "error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 32, MAX_LENGTHS = 32, TEMPORARY_ALIGNMENT = 256 };

/* The cost of one part of a program that can be stopped: some 20 ms of two CPU cores. */
static const int64_t part_cost = INT64_C(1) << 31;

/* Stands for the context's scratch buffer, which is not allocated until the program runs. */
static char scratch_marker;
#define SCRATCH ((tg_buffer *)&scratch_marker)

typedef struct {
    void *items;
    size_t bytes, capacity;
} Array;

#define COUNT(array, Item) ((array).bytes / sizeof(Item))

/* Lists are compared as bytes, so a Launch has no padding. */
typedef struct {
    Variant variant;
    tg_grid grid;
    uint32_t argument_count;
} Launch;

_Static_assert(sizeof(Launch) == sizeof(Variant) + sizeof(tg_grid) + 4, "a Launch has padding");

typedef struct {
    Array launches;  /* of Launch */
    Array arguments; /* of tg_arg; each of the kind BYTES stands for the next of `layouts` */
    Array layouts;
} List;

struct tgk_program {
    tgk_context *context;
    List list;
    Array costs; /* an int64_t for each launch, which need not equal the recorded one */
    tg_arg lengths[MAX_LENGTHS]; /* the graphs' parameters, which all have different values */
    uint32_t length_count;
    int64_t scratch_top, scratch_bytes;
    bool out_of_memory;
    bool changed; /* the list has been edited since it was last compared with `recorded` */

    Array graphs;  /* of tg_graph *, one for each part */
    List recorded; /* what `graphs` launch, with these two settings */
    tg_buffer *recorded_scratch;
    bool recorded_in_parts;
};

static bool append(Array *array, const void *items, size_t bytes) {
    if (array->bytes + bytes > array->capacity) {
        size_t capacity = 2 * array->capacity + bytes;
        void *grown = realloc(array->items, capacity);
        if (!grown)
            return false;
        array->items = grown;
        array->capacity = capacity;
    }
    if (bytes)
        memcpy((char *)array->items + array->bytes, items, bytes);
    array->bytes += bytes;
    return true;
}

static bool equal(const Array *a, const Array *b) {
    return a->bytes == b->bytes && (!a->bytes || memcmp(a->items, b->items, a->bytes) == 0);
}

static void clear_list(List *list) {
    list->launches.bytes = list->arguments.bytes = list->layouts.bytes = 0;
}

static void free_list(List *list) {
    free(list->launches.items);
    free(list->arguments.items);
    free(list->layouts.items);
}

static void free_graphs(tgk_program *program) {
    for (size_t i = 0; i < COUNT(program->graphs, tg_graph *); i++)
        tg_graph_free(((tg_graph **)program->graphs.items)[i]);
    program->graphs.bytes = 0;
    program->recorded_scratch = NULL;
    clear_list(&program->recorded);
}

tg_status tgk_program_create(tgk_context *context, tgk_program **out) {
    tgk_program *program = calloc(1, sizeof *program);
    if (!program)
        return tgk_out_of_memory();
    program->context = context;
    *out = program;
    return TG_OK;
}

void tgk_program_clear(tgk_program *program) {
    clear_list(&program->list);
    program->costs.bytes = 0;
    program->length_count = 0;
    program->scratch_top = program->scratch_bytes = 0;
    program->out_of_memory = false;
    program->changed = true;
}

void tgk_program_free(tgk_program *program) {
    if (!program)
        return;
    free_graphs(program);
    free(program->graphs.items);
    free(program->costs.items);
    free_list(&program->list);
    free_list(&program->recorded);
    free(program);
}

const tgk_context *tgk_context_of(const tgk_program *program) { return program->context; }

/* ---- Temporaries ---- */

tgk_tensor tgk_temporary(tgk_program *program, tgk_type type, int64_t length0, int64_t length1,
                         int64_t length2, int64_t length3) {
    tgk_tensor tensor =
        tgk_dense(SCRATCH, program->scratch_top, type, length0, length1, length2, length3);
    int64_t bytes = tensor.stride[3] * length3;
    program->scratch_top += (bytes + TEMPORARY_ALIGNMENT - 1) & -TEMPORARY_ALIGNMENT;
    if (program->scratch_bytes < program->scratch_top)
        program->scratch_bytes = program->scratch_top;
    return tensor;
}

int64_t tgk_mark_temporaries(const tgk_program *program) { return program->scratch_top; }

void tgk_release_temporaries(tgk_program *program, int64_t mark) { program->scratch_top = mark; }

/* ---- Adding launches ---- */

static void add(tgk_program *program, Array *array, const void *item, size_t bytes) {
    program->out_of_memory = program->out_of_memory || !append(array, item, bytes);
    program->changed = true;
}

static Launch *last_launch(tgk_program *program) {
    Array *launches = &program->list.launches;
    return (Launch *)launches->items + COUNT(*launches, Launch) - 1;
}

void tgk_launch(tgk_program *program, const char *kernel, tg_grid grid) {
    Launch launch = {.variant.name = kernel, .grid = grid};
    add(program, &program->list.launches, &launch, sizeof launch);
    add(program, &program->costs, &(int64_t){0}, sizeof(int64_t));
}

void tgk_define(tgk_program *program, const char *name, int64_t value) {
    if (program->out_of_memory)
        return;
    Variant *variant = &last_launch(program)->variant;
    int i = 0;
    while (variant->macros[i].name)
        i++;
    variant->macros[i].name = name;
    variant->macros[i].value = value;
}

void tgk_set_cost(tgk_program *program, int64_t cost) {
    if (!program->out_of_memory)
        ((int64_t *)program->costs.items)[COUNT(program->costs, int64_t) - 1] = cost;
}

static void pass(tgk_program *program, tg_arg argument) {
    add(program, &program->list.arguments, &argument, sizeof argument);
    if (!program->out_of_memory)
        last_launch(program)->argument_count++;
}

void tgk_pass_tensor(tgk_program *program, const tgk_tensor *tensor) {
    Layout layout = {.offset = tensor->offset};
    memcpy(layout.shape, tensor->shape, sizeof layout.shape);
    memcpy(layout.stride, tensor->stride, sizeof layout.stride);
    add(program, &program->list.layouts, &layout, sizeof layout);
    pass(program, tg_arg_buffer(tensor->buffer));
    pass(program, tg_arg_bytes(NULL, sizeof layout));
}

void tgk_pass_pointer(tgk_program *program, const tgk_tensor *tensor) {
    pass(program, tg_arg_buffer_at(tensor->buffer, (uint64_t)tensor->offset));
}

void tgk_pass_index(tgk_program *program, int64_t value) { pass(program, tg_arg_i64(value)); }

void tgk_pass_float(tgk_program *program, float value) { pass(program, tg_arg_f32(value)); }

void tgk_pass_group_id(tgk_program *program, uint32_t axis) {
    pass(program, tg_arg_group_id(axis));
}

void tgk_pass_length(tgk_program *program, int64_t value) {
    uint32_t index = 0;
    while (index < program->length_count && program->lengths[index].value.i != value)
        index++;
    if (index == program->length_count && index < MAX_LENGTHS)
        program->lengths[program->length_count++] = tg_arg_i64(value);
    pass(program, index < MAX_LENGTHS ? tg_arg_param(index) : tg_arg_i64(value));
}

/* ---- Recording and running ---- */

static tg_status compile(tgk_program *program) {
    const Launch *launches = program->list.launches.items;
    for (size_t i = 0; i < COUNT(program->list.launches, Launch); i++)
        if (tgk_find_kernel(program->context, &launches[i].variant) < 0)
            return tgk_out_of_memory();
    return tgk_compile_kernels(program->context);
}

/* A position in a List. */
typedef struct {
    const Launch *launch;
    const tg_arg *argument;
    const Layout *layout;
    const int64_t *cost;
} Cursor;

static tg_status record_launch(tgk_context *context, tg_queue *recorder, Cursor *next) {
    const Launch *launch = next->launch++;
    tg_arg arguments[MAX_ARGUMENTS];
    for (uint32_t i = 0; i < launch->argument_count; i++) {
        arguments[i] = *next->argument++;
        if (arguments[i].kind == TG_ARG_BYTES)
            arguments[i].value.bytes = next->layout++;
        else if (arguments[i].kind == TG_ARG_BUFFER && arguments[i].value.buffer == SCRATCH)
            arguments[i].value.buffer = context->scratch;
    }
    tg_kernel *kernel = context->kernels[tgk_find_kernel(context, &launch->variant)].kernel;
    return tg_launch(recorder, kernel, &launch->grid, arguments, launch->argument_count);
}

/* Records launches from `next` on as one graph, until their cost reaches `limit`. */
static tg_status record_part(tgk_program *program, Cursor *next, const Launch *end, int64_t limit) {
    tg_queue *recorder = NULL;
    tg_graph *graph = NULL;
    tg_status status = tg_graph_begin(program->context->device, &recorder);
    for (int64_t cost = 0; status == TG_OK && next->launch != end && cost < limit;) {
        cost += *next->cost++;
        status = record_launch(program->context, recorder, next);
    }
    /* A replay passes every parameter, so every graph must declare them all. */
    for (uint32_t i = 0; status == TG_OK && i < program->length_count; i++)
        status = tg_graph_range(recorder, i, 0, INT64_MAX);
    if (status == TG_OK)
        status = tg_graph_end(recorder, &graph);
    if (tgk_forward(status) != TG_OK) {
        tg_queue_free(recorder);
        return status;
    }
    if (append(&program->graphs, &graph, sizeof graph))
        return TG_OK;
    tg_graph_free(graph);
    return tgk_out_of_memory();
}

static tg_status record(tgk_program *program, bool in_parts) {
    const List *list = &program->list;
    List *recorded = &program->recorded;
    Cursor next = {list->launches.items, list->arguments.items, list->layouts.items,
                   program->costs.items};
    const Launch *end = next.launch + COUNT(list->launches, Launch);
    while (next.launch != end) {
        tg_status status = record_part(program, &next, end, in_parts ? part_cost : INT64_MAX);
        if (status != TG_OK)
            return status;
    }
    if (!append(&recorded->launches, list->launches.items, list->launches.bytes) ||
        !append(&recorded->arguments, list->arguments.items, list->arguments.bytes) ||
        !append(&recorded->layouts, list->layouts.items, list->layouts.bytes))
        return tgk_out_of_memory();
    program->recorded_scratch = program->context->scratch;
    program->recorded_in_parts = in_parts;
    return TG_OK;
}

static bool is_recorded(const tgk_program *program, bool in_parts) {
    const List *list = &program->list, *recorded = &program->recorded;
    if (program->recorded_scratch != program->context->scratch ||
        program->recorded_in_parts != in_parts)
        return false;
    return !program->changed || (equal(&list->launches, &recorded->launches) &&
                                 equal(&list->arguments, &recorded->arguments) &&
                                 equal(&list->layouts, &recorded->layouts));
}

static tg_status prepare(tgk_program *program, tg_cancel_check stop, void *user) {
    tg_status status = tgk_reserve_scratch(program->context, program->scratch_bytes);
    if (status == TG_OK && !is_recorded(program, stop != NULL)) {
        free_graphs(program);
        if (stop)
            tg_compile_set_cancel_check(stop, user);
        status = compile(program);
        if (stop)
            tg_compile_set_cancel_check(NULL, NULL);
        if (status == TG_OK)
            status = record(program, stop != NULL);
    }
    program->changed = status != TG_OK;
    return status;
}

tg_status tgk_program_run(tgk_program *program, tg_cancel_check stop, void *user) {
    if (program->out_of_memory)
        return tgk_out_of_memory();
    if (program->list.launches.bytes == 0)
        return TG_OK;
    tg_queue *queue = program->context->queue;
    tg_status status = prepare(program, stop, user);
    tg_graph **graphs = program->graphs.items;
    for (size_t i = 0; status == TG_OK && i < COUNT(program->graphs, tg_graph *); i++) {
        if (stop && stop(user))
            return tgk_fail(TG_ERROR_CANCELLED, "the caller stopped the program");
        status = tg_graph_launch(queue, graphs[i], program->lengths, program->length_count);
        status = tgk_forward(stop && status == TG_OK ? tg_queue_sync(queue) : status);
    }
    return status;
}
