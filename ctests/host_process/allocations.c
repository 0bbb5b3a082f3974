// Once warm, the launch path allocates nothing. This program replaces malloc in order to count.

#include <stdatomic.h>
#include <stdlib.h>

#include "host.h"

static atomic_long allocations;

#include "counting_malloc.h"

static tg_device *device;
static tg_kernel *number;
static tg_buffer *out;
static tg_graph *graph;

static void prepare(void) {
    long before = allocations;
    device = open_cpu();
    // This checks that the counter sees the library's allocations.
    CHECK(allocations > before);
    number = kernel(device, "number");
    out = zeroed(device, GROUPS * sizeof(int));
}

// The pool starts threads and grows its batches at times that depend on the scheduler. So the check
// passes once a whole round makes no allocation on any thread.
static void check_stops_allocating(void (*step)(void)) {
    enum { ROUNDS = 50, STEPS = 5000 };
    long new_allocations = -1;
    for (int round = 0; round < ROUNDS && new_allocations != 0; round++) {
        long before = allocations;
        for (int i = 0; i < STEPS; i++) {
            step();
        }
        CHECK_OK(tg_sync(device));
        new_allocations = allocations - before;
    }
    CHECK_EQ(new_allocations, 0);
}

static void launch_without_sync(void) { launch(NULL, number, out, 1); }

static void launch_a_grid_and_sync(void) {
    launch(NULL, number, out, GROUPS);
    CHECK_OK(tg_sync(device));
}

static void run_on_this_thread(void) {
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_i32(0)};
    CHECK_OK(tg_kernel_run(number, NULL, args, COUNT(args), 0, 1));
}

CASE(warm_launches_allocate_nothing, 0) {
    prepare();
    check_stops_allocating(launch_without_sync);
    check_stops_allocating(launch_a_grid_and_sync);
    check_stops_allocating(run_on_this_thread);
}

static void replay_and_sync(void) {
    tg_arg params[] = {tg_arg_buffer(out)};
    CHECK_OK(tg_graph_launch(NULL, graph, params, COUNT(params)));
    CHECK_OK(tg_sync(device));
}

CASE(warm_replays_allocate_nothing, 0) {
    prepare();
    tg_queue *recorder;
    tg_buffer *parameter;
    CHECK_OK(tg_graph_begin(device, &recorder));
    CHECK_OK(tg_graph_buffer(recorder, 0, GROUPS * sizeof(int), &parameter));
    launch(recorder, number, parameter, GROUPS);
    CHECK_OK(tg_graph_end(recorder, &graph));
    check_stops_allocating(replay_and_sync);
}
