// Measures the cost of creating, using and freeing a typical number of objects, and ten times as
// many.

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "process.h"
#include "soak.h"

// Linear cost gives a ratio of 10 and quadratic cost 100. The margin allows for more CPU cache
// misses.
#define MAX_TIME_RATIO 30.0
// An array that doubles may be half empty.
#define MAX_MEMORY_RATIO 20.0

enum { PAGE = 4096 };

// Storage for the handles, which is excluded from the measurements.
static void **handles;
static long peak_bytes;

static double processor_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// The time spent reading malloc's statistics, which is excluded from the measurements.
static double seconds_uncounted;

static void record_peak_bytes(void) {
    const double start = processor_seconds();
    peak_bytes = heap_bytes();
    seconds_uncounted += processor_seconds() - start;
}

#define HANDLE(type, index) ((type **)&handles[index])

static void allocate(struct workspace *workspace, size_t count, uint32_t flags) {
    const tg_alloc_options options = {sizeof options, flags};
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_alloc(workspace->device, 64, &options, HANDLE(tg_buffer, i)));
    }
}

static void use_and_free_buffers(struct workspace *workspace, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_copy(NULL, workspace->total, 0, handles[i], 0, 4));
    }
    CHECK_OK(tg_sync(workspace->device));
    record_peak_bytes();
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_free(handles[i]));
    }
    CHECK_OK(tg_pool_trim(workspace->device, 0));
}

static void buffers(struct workspace *workspace, size_t count) {
    allocate(workspace, count, 0);
    use_and_free_buffers(workspace, count);
}

static void pinned_buffers(struct workspace *workspace, size_t count) {
    allocate(workspace, count, TG_MEM_HOST);
    use_and_free_buffers(workspace, count);
}

static void wrapped_buffers(struct workspace *workspace, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const tg_wrap_options options = {sizeof options, 0, free, aligned_alloc(PAGE, PAGE)};
        CHECK_OK(tg_wrap(workspace->device, options.user, PAGE, &options, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(workspace, count);
}

static void views_of_views(struct workspace *workspace, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_view(i ? handles[i - 1] : workspace->total, 0, 4, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(workspace, count);
}

static void maps_of_maps(struct workspace *workspace, size_t count) {
    allocate(workspace, 1, TG_MEM_HOST);
    for (size_t i = 1; i < count; i++) {
        CHECK_OK(tg_map(workspace->device, handles[i - 1], NULL, HANDLE(tg_buffer, i)));
    }
    use_and_free_buffers(workspace, count);
}

static void kernels(struct workspace *workspace, size_t count) {
    const tg_binary_info *code = &workspace->under_test->code;
    const tg_arg args[] = {tg_arg_buffer(workspace->total), tg_arg_i32(1)};
    for (size_t i = 0; i < count; i++) {
        tg_binary *binary;
        CHECK_OK(tg_binary_load(code->bytes, code->size, &binary));
        CHECK_OK(tg_kernel_load(workspace->device, binary, "add", HANDLE(tg_kernel, i)));
        CHECK_OK(tg_binary_free(binary));
        CHECK_OK(tg_launch(NULL, handles[i], NULL, args, 2));
    }
    CHECK_OK(tg_sync(workspace->device));
    record_peak_bytes();
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_kernel_free(handles[i]));
    }
}

static void replay_and_free(struct workspace *workspace, tg_queue *recorder, const tg_arg *params,
                            size_t count) {
    tg_graph *graph;
    CHECK_OK(tg_graph_end(recorder, &graph));
    for (int replays = 0; replays < 3; replays++) {
        CHECK_OK(tg_graph_launch(NULL, graph, params, count));
    }
    CHECK_OK(tg_sync(workspace->device));
    record_peak_bytes();
    CHECK_OK(tg_graph_free(graph));
}

static void graph_commands(struct workspace *workspace, size_t count) {
    tg_queue *recorder;
    CHECK_OK(tg_graph_begin(workspace->device, &recorder));
    allocate(workspace, count, 0);
    for (size_t i = 0; i < count; i++) {
        i % 16 ? add_one(workspace, recorder, handles[i])
               : CHECK_OK(tg_copy(recorder, handles[i], 0, workspace->total, 0, 4));
        CHECK_OK(tg_free(handles[i]));
    }
    replay_and_free(workspace, recorder, NULL, 0);
}

static void graph_expressions(struct workspace *workspace, size_t count) {
    tg_queue *recorder;
    uint32_t index = 0;
    CHECK_OK(tg_graph_begin(workspace->device, &recorder));
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_graph_expr(recorder, TG_OP_ADD, tg_arg_param(index), tg_arg_i32(1), &index));
        const tg_arg args[] = {tg_arg_buffer(workspace->total), tg_arg_param(index)};
        CHECK_OK(tg_launch(recorder, workspace->add, NULL, args, 2));
    }
    replay_and_free(workspace, recorder, (tg_arg[]){tg_arg_i32(0)}, 1);
}

static void blocked_commands(struct workspace *workspace, size_t count) {
    CHECK_OK(tg_queue_wait(workspace->queue, workspace->signal, 1));
    for (size_t i = 0; i < count; i++) {
        add_one(workspace, workspace->queue, workspace->total);
        CHECK_OK(tg_queue_signal(workspace->queue, workspace->signal, 2 + i));
        CHECK_OK(tg_queue_wait(workspace->queue, workspace->signal, 2 + i));
    }
    record_peak_bytes();
    CHECK_OK(tg_signal_set(workspace->signal, 1));
    CHECK_OK(tg_queue_sync(workspace->queue));
}

// Creates `count` blocked queues. Queue i waits for the value i + 1 and then sets i + 2. With
// `fails`, every queue instead waits for 1 and then fails before it can set its value.
static void make_chain(struct workspace *workspace, size_t count, bool fails) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_create(workspace->device, HANDLE(tg_queue, i)));
        CHECK_OK(tg_queue_wait(handles[i], workspace->signal, fails ? 1 : i + 1));
        if (fails) {
            CHECK_OK(tg_queue_callback(handles[i], fail_the_queue, NULL));
        }
        CHECK_OK(tg_queue_signal(handles[i], workspace->signal, i + 2));
    }
    wait_for_idle_threads();
    record_peak_bytes();
}

static void free_queues(size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_free(handles[i]));
    }
}

static void queues(struct workspace *workspace, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_create(workspace->device, HANDLE(tg_queue, i)));
        add_one(workspace, handles[i], workspace->total);
    }
    CHECK_OK(tg_sync(workspace->device));
    record_peak_bytes();
    free_queues(count);
}

static void waiters(struct workspace *workspace, size_t count) {
    make_chain(workspace, count, false);
    CHECK_OK(tg_signal_set(workspace->signal, 1));
    CHECK_OK(tg_signal_wait(workspace->signal, count + 1, TG_FOREVER));
    free_queues(count);
}

static void failed_setters(struct workspace *workspace, size_t count) {
    make_chain(workspace, count, true);
    CHECK_OK(tg_signal_set(workspace->signal, 1));
    for (size_t i = 0; i < count; i++) {
        CHECK_STATUS(tg_queue_sync(handles[i]), TG_ERROR_IO);
    }
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tg_queue_reset(handles[i]));
    }
    free_queues(count);
}

static void cancelled_waiters(struct workspace *workspace, size_t count) {
    make_chain(workspace, count, false);
    CHECK_OK(tg_device_close(workspace->device));
    workspace->device = NULL;
    for (size_t i = 0; i < count; i++) {
        CHECK_STATUS(tg_queue_sync(handles[i]), TG_ERROR_CANCELLED);
    }
    free_queues(count);
}

static const struct workload {
    const char *name;
    void (*run)(struct workspace *workspace, size_t count);
    size_t typical_count;
    // Whether the workload exercises backend code. If not, it runs on the first device only.
    bool is_for_each_device;
} workloads[] = {
    {"buffers", buffers, 5000, true},
    {"pinned buffers", pinned_buffers, 2000, true},
    {"wrapped buffers", wrapped_buffers, 2000, true},
    {"views of views", views_of_views, 20000, false},
    {"maps of maps", maps_of_maps, 20000, false},
    {"kernels", kernels, 300, true},
    {"graph commands", graph_commands, 2000, true},
    {"graph expressions", graph_expressions, 10000, false},
    {"commands behind a wait", blocked_commands, 10000, false},
    {"queues", queues, 400, false},
    {"waiters of a signal", waiters, 400, false},
    {"failed setters of a signal", failed_setters, 400, false},
    {"waiters on a closed device", cancelled_waiters, 400, false},
};

struct cost {
    double seconds;
    long bytes;
};

// Returns the best time of up to `tries` runs, stopping at the first that takes at most `enough`
// seconds. Memory is from the first run, before any table has grown permanently.
static struct cost measure(const struct workload *workload, const struct test_device *under_test,
                           size_t count, int tries, double enough) {
    struct cost cost = {0};
    CHECK((handles = calloc(count, sizeof *handles)));
    for (int try = 0; try == 0 || (try < tries && cost.seconds > enough); try++) {
        struct workspace workspace = open_workspace(under_test);
        wait_for_idle_threads();
        const long bytes = heap_bytes();
        const double start = processor_seconds();
        seconds_uncounted = 0;
        workload->run(&workspace, count);
        const double seconds = processor_seconds() - start - seconds_uncounted;
        cost.seconds = try == 0 || seconds < cost.seconds ? seconds : cost.seconds;
        cost.bytes = try == 0 ? peak_bytes - bytes : cost.bytes;
        close_workspace(&workspace);
    }
    free(handles);
    return cost;
}

// Other programs can only increase the measured processor time, through caches and page faults. So
// one fast run proves a workload linear, and only many slow runs fail it.
static bool is_linear(const struct workload *workload, const struct test_device *under_test) {
    const struct cost few = measure(workload, under_test, workload->typical_count, 3, 0);
    const struct cost many = measure(workload, under_test, 10 * workload->typical_count, 10,
                                     MAX_TIME_RATIO * few.seconds);
    // Less than one word per object is measurement noise.
    const double least_bytes = 8.0 * workload->typical_count, time = many.seconds / few.seconds;
    const double memory = many.bytes / (few.bytes > least_bytes ? few.bytes : least_bytes);
    const bool passed = time <= MAX_TIME_RATIO && memory <= MAX_MEMORY_RATIO;
    printf("%-28s%-9s%7zu%10.1f%10.1f%7.1f%10ld%10ld%7.1f%s\n", workload->name, under_test->name,
           workload->typical_count, few.seconds * 1e3, many.seconds * 1e3, time, few.bytes / 1024,
           many.bytes / 1024, memory, passed ? "" : "  FAILED");
    return passed;
}

bool scales_linearly(const struct test_device *devices, unsigned count) {
    // Otherwise only the larger count would pay for fresh pages at each try.
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    bool passed = true;
    printf("%-28s%-9s%7s%10s%10s%7s%10s%10s%7s\n", "Processor time and heap", "device", "usual",
           "ms", "ms at 10x", "ratio", "KiB", "at 10x", "ratio");
    for (const struct workload *workload = workloads; workload < workloads + COUNT(workloads);
         workload++) {
        for (unsigned i = 0; i < (workload->is_for_each_device ? count : 1); i++) {
            passed &= is_linear(workload, &devices[i]);
        }
    }
    return passed;
}
