// Times the making, use and freeing of a usual number of objects, and of ten times as many.

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "process.h"
#include "soak.h"

// Linear is 10 and quadratic 100. Ten times as much also fits the caches less well.
#define MOST_TIME_RATIO 30.0
// An array that doubles may be half empty.
#define MOST_MEMORY_RATIO 20.0

enum { PAGE = 4096 };

// Room for the handles, which is not counted.
static void **handles;
static long peak_bytes;

static double processor_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// Asking malloc takes time of its own.
static double seconds_uncounted;

static void note_peak(void) {
    const double start = processor_seconds();
    peak_bytes = heap_bytes();
    seconds_uncounted += processor_seconds() - start;
}

#define HANDLE(type, index) ((type **)&handles[index])

static void allocate(struct bench *bench, size_t count, uint32_t flags) {
    const tg_alloc_options options = {sizeof options, flags};
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_alloc(bench->device, 64, &options, HANDLE(tg_buffer, i)));
    }
}

static void use_and_free_buffers(struct bench *bench, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_copy(NULL, bench->total, 0, handles[i], 0, 4));
    }
    CHECK_OK(tg_sync(bench->device));
    note_peak();
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_free(handles[i]));
    }
    CHECK_OK(tg_pool_trim(bench->device, 0));
}

static void buffers(struct bench *bench, size_t count) {
    allocate(bench, count, 0);
    use_and_free_buffers(bench, count);
}

static void pinned_buffers(struct bench *bench, size_t count) {
    allocate(bench, count, TG_MEM_HOST);
    use_and_free_buffers(bench, count);
}

static void wrapped_buffers(struct bench *bench, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const tg_wrap_options options = {sizeof options, 0, free, aligned_alloc(PAGE, PAGE)};
        CHECK_OK(tg_wrap(bench->device, options.user, PAGE, &options, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(bench, count);
}

static void views_of_views(struct bench *bench, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_view(i ? handles[i - 1] : bench->total, 0, 4, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(bench, count);
}

static void maps_of_maps(struct bench *bench, size_t count) {
    allocate(bench, 1, TG_MEM_HOST);
    for (size_t i = 1; i < count; i++) {
        CHECK_OK(tg_map(bench->device, handles[i - 1], NULL, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(bench, count);
}

static void kernels(struct bench *bench, size_t count) {
    const tg_binary_info *code = &bench->subject->code;
    const tg_arg args[] = {tg_arg_buffer(bench->total), tg_arg_i32(1)};
    for (size_t i = 0; i < count; i++) {
        tg_binary *binary;
        CHECK_OK(tg_binary_load(code->bytes, code->size, &binary));
        CHECK_OK(tg_kernel_load(bench->device, binary, "add", HANDLE(tg_kernel, i)));
        CHECK_OK(tg_binary_free(binary));
        CHECK_OK(tg_launch(NULL, handles[i], NULL, args, 2));
    }
    CHECK_OK(tg_sync(bench->device));
    note_peak();
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_kernel_free(handles[i]));
    }
}

static void replay_and_free(struct bench *bench, tg_queue *recorder, const tg_arg *params,
                            size_t count) {
    tg_graph *graph;
    CHECK_OK(tg_graph_end(recorder, &graph));
    for (int replays = 0; replays < 3; replays++) {
        CHECK_OK(tg_graph_launch(NULL, graph, params, count));
    }
    CHECK_OK(tg_sync(bench->device));
    note_peak();
    CHECK_OK(tg_graph_free(graph));
}

static void graph_commands(struct bench *bench, size_t count) {
    tg_queue *recorder;
    CHECK_OK(tg_graph_begin(bench->device, &recorder));
    allocate(bench, count, 0);
    for (size_t i = 0; i < count; i++) {
        i % 16 ? add_one(bench, recorder, handles[i])
               : CHECK_OK(tg_copy(recorder, handles[i], 0, bench->total, 0, 4));
        CHECK_OK(tg_free(handles[i]));
    }
    replay_and_free(bench, recorder, NULL, 0);
}

static void graph_expressions(struct bench *bench, size_t count) {
    tg_queue *recorder;
    uint32_t index = 0;
    CHECK_OK(tg_graph_begin(bench->device, &recorder));
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_graph_expr(recorder, TG_OP_ADD, tg_arg_param(index), tg_arg_i32(1), &index));
        const tg_arg args[] = {tg_arg_buffer(bench->total), tg_arg_param(index)};
        CHECK_OK(tg_launch(recorder, bench->add, NULL, args, 2));
    }
    replay_and_free(bench, recorder, (tg_arg[]){tg_arg_i32(0)}, 1);
}

static void held_commands(struct bench *bench, size_t count) {
    CHECK_OK(tg_queue_wait(bench->queue, bench->signal, 1));
    for (size_t i = 0; i < count; i++) {
        add_one(bench, bench->queue, bench->total);
        CHECK_OK(tg_queue_signal(bench->queue, bench->signal, 2 + i));
        CHECK_OK(tg_queue_wait(bench->queue, bench->signal, 2 + i));
    }
    note_peak();
    CHECK_OK(tg_signal_set(bench->signal, 1));
    CHECK_OK(tg_queue_sync(bench->queue));
}

// Queue i waits for the value i + 1, or fails, and then sets the next.
static void make_chain(struct bench *bench, size_t count, bool fails) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_create(bench->device, HANDLE(tg_queue, i)));
        CHECK_OK(tg_queue_wait(handles[i], bench->signal, fails ? 1 : i + 1));
        if (fails) {
            CHECK_OK(tg_queue_callback(handles[i], fail_the_queue, NULL));
        }
        CHECK_OK(tg_queue_signal(handles[i], bench->signal, i + 2));
    }
    wait_for_idle_threads();
    note_peak();
}

static void free_queues(size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_free(handles[i]));
    }
}

static void queues(struct bench *bench, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_create(bench->device, HANDLE(tg_queue, i)));
        add_one(bench, handles[i], bench->total);
    }
    CHECK_OK(tg_sync(bench->device));
    note_peak();
    free_queues(count);
}

static void waiters(struct bench *bench, size_t count) {
    make_chain(bench, count, false);
    CHECK_OK(tg_signal_set(bench->signal, 1));
    CHECK_OK(tg_signal_wait(bench->signal, count + 1, TG_FOREVER));
    free_queues(count);
}

static void failed_setters(struct bench *bench, size_t count) {
    make_chain(bench, count, true);
    CHECK_OK(tg_signal_set(bench->signal, 1));
    for (size_t i = 0; i < count; i++) {
        CHECK_STATUS(tg_queue_sync(handles[i]), TG_ERROR_IO);
    }
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_reset(handles[i]));
    }
    free_queues(count);
}

static void cancelled_waiters(struct bench *bench, size_t count) {
    make_chain(bench, count, false);
    CHECK_OK(tg_device_close(bench->device));
    bench->device = NULL;
    for (size_t i = 0; i < count; i++) {
        CHECK_STATUS(tg_queue_sync(handles[i]), TG_ERROR_CANCELLED);
    }
    free_queues(count);
}

static const struct load {
    const char *name;
    void (*run)(struct bench *bench, size_t count);
    size_t usual;
    // Whether a backend has a part in it. If not, the first device stands for all.
    bool is_for_each_device;
} loads[] = {
    {"buffers", buffers, 5000, true},
    {"pinned buffers", pinned_buffers, 2000, true},
    {"wrapped buffers", wrapped_buffers, 2000, true},
    {"views of views", views_of_views, 20000, false},
    {"maps of maps", maps_of_maps, 20000, false},
    {"kernels", kernels, 300, true},
    {"graph commands", graph_commands, 2000, true},
    {"graph expressions", graph_expressions, 10000, false},
    {"commands behind a wait", held_commands, 10000, false},
    {"queues", queues, 400, false},
    {"waiters of a signal", waiters, 400, false},
    {"failed setters of a signal", failed_setters, 400, false},
    {"waiters on a closed device", cancelled_waiters, 400, false},
};

struct cost {
    double seconds;
    long bytes;
};

// The least time of up to `tries`, which stop at one that takes at most `enough` seconds. Memory is
// the first try's, before any table has grown for good.
static struct cost measure(const struct load *load, const struct subject *subject, size_t count,
                           int tries, double enough) {
    struct cost cost = {0};
    CHECK((handles = calloc(count, sizeof *handles)));
    for (int try = 0; try == 0 || (try < tries && cost.seconds > enough); try++) {
        struct bench bench = open_bench(subject);
        wait_for_idle_threads();
        const long bytes = heap_bytes();
        const double start = processor_seconds();
        seconds_uncounted = 0;
        load->run(&bench, count);
        const double seconds = processor_seconds() - start - seconds_uncounted;
        cost.seconds = try == 0 || seconds < cost.seconds ? seconds : cost.seconds;
        cost.bytes = try == 0 ? peak_bytes - bytes : cost.bytes;
        close_bench(&bench);
    }
    free(handles);
    return cost;
}

// Other programs can add to processor time, through caches and page faults, but never take from it.
// So one good try proves a load linear, and only a load that fails many tries is not.
static bool is_linear(const struct load *load, const struct subject *subject) {
    const struct cost few = measure(load, subject, load->usual, 3, 0);
    const struct cost many =
        measure(load, subject, 10 * load->usual, 10, MOST_TIME_RATIO * few.seconds);
    // What is under a word for each object is noise.
    const double least_bytes = 8.0 * load->usual, time = many.seconds / few.seconds;
    const double memory = many.bytes / (few.bytes > least_bytes ? few.bytes : least_bytes);
    const bool is_good = time <= MOST_TIME_RATIO && memory <= MOST_MEMORY_RATIO;
    printf("%-28s%-9s%7zu%10.1f%10.1f%7.1f%10ld%10ld%7.1f%s\n", load->name, subject->name,
           load->usual, few.seconds * 1e3, many.seconds * 1e3, time, few.bytes / 1024,
           many.bytes / 1024, memory, is_good ? "" : "  FAILED");
    return is_good;
}

bool scales_linearly(const struct subject *subjects, unsigned count) {
    // Otherwise only the larger count would pay for fresh pages at each try.
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    bool is_good = true;
    printf("%-28s%-9s%7s%10s%10s%7s%10s%10s%7s\n", "Processor time and heap", "device", "usual",
           "ms", "ms at 10x", "ratio", "KiB", "at 10x", "ratio");
    for (const struct load *load = loads; load < loads + COUNT(loads); load++) {
        for (unsigned i = 0; i < (load->is_for_each_device ? count : 1); i++) {
            is_good &= is_linear(load, &subjects[i]);
        }
    }
    return is_good;
}
