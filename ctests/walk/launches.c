// Steps that launch kernels, and that record and replay graphs.
//
// The library cannot check a kernel's memory accesses or running time. So kernels that access
// memory get only large enough buffers, and a grid is either small or invalid.

#include "walk.h"

enum { MAX_ARGUMENTS = 8, BUFFER_PARAMETER = 0, COUNT_PARAMETER = 1 };

struct object any_destination(tg_device *device) {
    const struct object queue = pick(ONE_OF(enum kind, QUEUE, RECORDER), 0, device);
    const bool suits = !device || queue.device == device || generator.mode != ALL_VALID;
    return suits && !one_in(4) ? queue : (struct object){0};
}

// Returns a buffer argument that points at 4 aligned bytes, preferably on `device`.
tg_arg buffer_argument_on(tg_device *device) {
    struct object buffer = pick(BUFFER, HAS_WORD, device);
    if (!buffer.handle) {
        // NULL is a valid argument that the kernel would dereference, so pass an invalid handle
        // instead.
        buffer.handle = &files;
    }
    const size_t words = buffer.size / 4, word = one_in(2) || !words ? 0 : random_below(words);
    return tg_arg_buffer_at(use(buffer),
                            should_corrupt() ? huge_size() | (size_t)1 << 63 : 4 * word);
}

static tg_arg junk_argument(void) {
    const uint32_t kind = ONE_OF(uint32_t, random_below(11), random_below(11), any_bits()),
                   size = random_below(20);
    tg_arg arg = tg_arg_of(kind, ONE_OF(int64_t, random_below(4), -1, INT64_MIN, any_bits()));
    if (kind == TG_ARG_BUFFER) {
        arg.value.buffer = use_or_null(any(BUFFER));
    } else if (kind == TG_ARG_BYTES) {
        return tg_arg_bytes(one_in(8) ? NULL : copy_of(NULL, size), size);
    }
    arg.size = one_in(4) ? ONE_OF(uint32_t, size, UINT32_MAX) : 0;
    arg.offset = one_in(4) ? ONE_OF(uint64_t, size, huge_size()) : 0;
    return arg;
}

static tg_arg or_junk(tg_arg arg) { return should_corrupt() ? junk_argument() : arg; }

// Returns argument `index` for a kernel. `index` may be past the kernel's last parameter.
static tg_arg argument(struct object kernel, size_t index, bool has_parameters) {
    const tg_arg number = has_parameters && one_in(2) ? tg_arg_param(COUNT_PARAMETER)
                                                      : tg_arg_i32((int32_t)random_below(100));
    switch (kernel.entry) {
    case ADD:
        return index == 0 ? buffer_argument_on(kernel.device) : or_junk(number);
    case MOVE:
        return buffer_argument_on(kernel.device);
    default:
        if (index == 0) {
            return should_corrupt() ? junk_argument() : buffer_argument_on(kernel.device);
        }
        const tg_arg scalars[] = {number, tg_arg_f32(0.5f), tg_arg_i64(-1)};
        return or_junk(index <= 3 ? scalars[index - 1] : tg_arg_group_id(index - 4));
    }
}

// `parameter`, unless its handle is NULL, is the first argument.
static const tg_arg *arguments(struct object kernel, bool has_parameters, struct object parameter,
                               size_t *count) {
    const size_t ids = bases[kernel.base].under_test.plain_functions ? 3 : 0;
    const size_t counts[ENTRIES] = {[ADD] = 2, [MOVE] = 2, [IGNORE] = 4 + ids, [NOTHING] = 0};
    tg_arg args[MAX_ARGUMENTS];
    *count = should_corrupt() ? random_below(MAX_ARGUMENTS + 1) : counts[kernel.entry];
    for (size_t i = 0; i < *count; i++) {
        args[i] = i == 0 && parameter.handle ? tg_arg_buffer(use(parameter))
                                             : argument(kernel, i, has_parameters);
    }
    return array_of(args, count, sizeof *args);
}

static const tg_grid *any_grid(bool has_parameters) {
    if (one_in(3)) {
        return NULL;
    }
    tg_grid grid = tg_grid_3d(random_below(9), 1 + random_below(2), 1 + random_below(2),
                              random_below(2), 1, 1);
    grid.rank = code_or_junk(1 + random_below(3));
    if (has_parameters && one_in(2)) {
        grid.flags = TG_GRID_PARAM_GROUPS_X;
        grid.groups[0] = COUNT_PARAMETER;
    }
    switch (should_corrupt() ? random_below(5) : 5) {
    case 0:
        grid = tg_grid_3d(UINT32_MAX, UINT32_MAX, ONE_OF(uint32_t, 0, UINT32_MAX), 1, 1, 1);
        break;
    case 1:
        grid.local[random_below(3)] = ONE_OF(uint32_t, 2, 1 << 16, (1 << 16) + 1, UINT32_MAX);
        break;
    case 2:
        grid.shared_bytes = ONE_OF(uint32_t, 64, 1u << 31, UINT32_MAX);
        break;
    case 3:
        grid.flags |= ONE_OF(uint32_t, TG_GRID_ITEMS, TG_GRID_ND_RANGE, 4, 1u << 31);
    }
    return options_of(&grid, sizeof grid);
}

// Returns a graph's buffer parameter, or an object with a NULL handle on failure.
static struct object new_parameter(struct object recorder, uint32_t index, size_t size) {
    if (CALL(tg_graph_buffer, use(recorder), index, size, NEW_HANDLE)) {
        return made_from(recorder, BUFFER);
    }
    return (struct object){0};
}

STEP(tg_launch, 1200, ANYWHERE) {
    const struct object kernel = any(KERNEL), queue = any_destination(kernel.device);
    const bool has_parameters = queue.traits & HAS_PARAMETERS;
    struct object parameter = {0};
    if (has_parameters && one_in(3)) {
        parameter = new_parameter(queue, BUFFER_PARAMETER, 4);
    }
    size_t count;
    const tg_arg *args = arguments(kernel, has_parameters, parameter, &count);
    CALL(tg_launch, use_or_null(queue), use(kernel), any_grid(has_parameters), args, count);
    if (parameter.handle) {
        discard(parameter);
    }
}

STEP(tg_kernel_run, 150, "CPU LLVM") {
    const struct object kernel = any(KERNEL);
    size_t count;
    const tg_arg *args = arguments(kernel, false, (struct object){0}, &count);
    CALL(tg_kernel_run, use(kernel), any_grid(false), args, count, size_or_huge(one_in(4)),
         size_or_huge(random_below(3)));
}

STEP(tg_graph_begin, 70, ANYWHERE) {
    const struct object device = any(DEVICE);
    if (!CALL(tg_graph_begin, use(device), NEW_HANDLE)) {
        return;
    }
    struct object recorder = made_from(device, RECORDER);
    if (!one_in(3)) {
        CHECK(CALL(tg_graph_range, use(recorder), COUNT_PARAMETER, 0, 8));
        recorder.traits = HAS_PARAMETERS;
    }
    share(recorder);
}

static uint32_t index_or_junk(uint32_t index) {
    return should_corrupt() ? ONE_OF(uint32_t, random_below(3), 65535, 65536,
                                     (1u << 30) + random_below(3), UINT32_MAX)
                            : index;
}

STEP(tg_graph_buffer, 30, ANYWHERE) {
    const struct object parameter = new_parameter(any(RECORDER), index_or_junk(BUFFER_PARAMETER),
                                                  size_or_huge(4 * random_below(17)));
    if (parameter.handle) {
        share_buffer(parameter);
    }
}

STEP(tg_graph_range, 30, ANYWHERE) {
    CALL(tg_graph_range, use(any(RECORDER)), index_or_junk(COUNT_PARAMETER),
         (int64_t)size_or_huge(random_below(2)), (int64_t)size_or_huge(random_below(100)));
}

STEP(tg_graph_expr, 60, ANYWHERE) {
    const struct object recorder = any(RECORDER);
    tg_arg operand = tg_arg_param(index_or_junk(COUNT_PARAMETER));
    while (CALL(tg_graph_expr, use(recorder), code_or_junk(TG_OP_ADD + random_below(TG_OP_MAX)),
                operand, or_junk(tg_arg_i64(random_below(70))), out(sizeof(uint32_t))) &&
           one_in(2)) {
        operand = tg_arg_param(*(const uint32_t *)result());
    }
}

STEP(tg_graph_end, 50, ANYWHERE) {
    const struct object recorder = any(RECORDER);
    begin_free(recorder);
    const bool has_ended = CALL(tg_graph_end, use(recorder), NEW_HANDLE);
    finish_free(recorder);
    if (has_ended) {
        struct object graph = made_from(recorder, GRAPH);
        graph.traits = recorder.traits;
        share(graph);
    }
}

STEP(tg_graph_launch, 400, ANYWHERE) {
    const struct object graph = any(GRAPH);
    const struct object queue = one_in(2) ? pick(QUEUE, 0, graph.device) : (struct object){0};
    tg_arg values[4];
    size_t count = should_corrupt()                ? random_below(COUNT(values) + 1)
                   : graph.traits & HAS_PARAMETERS ? 2
                                                   : 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = i == BUFFER_PARAMETER ? buffer_argument_on(graph.device)
                                          : or_junk(tg_arg_i32(random_below(10)));
    }
    const tg_arg *params = array_of(values, &count, sizeof *values);
    CALL(tg_graph_launch, use_or_null(queue), use(graph), params, count);
}

STEP(tg_graph_free, 15, ANYWHERE) { discard(any(GRAPH)); }
