// Eight threads sharing one device.

#include "harness.h"

enum { THREADS = 8, ROUNDS = 200 };

struct shared {
    tg_kernel *kernel;
    tg_graph *graph;
    tg_buffer *total;
};

static void add_to_the_total(unsigned index, void *argument) {
    const struct shared *shared = argument;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        CHECK_OK(launch_with(NULL, shared->kernel, shared->total, index + 1));
        if (round % 97 == (int)index) {
            CHECK(first_i32(shared->total) >= (round + 1) * (int)(index + 1));
        }
    }
}

CASE(threads_that_share_a_queue_lose_no_launch, KERNELS) {
    struct shared shared = {.kernel = new_kernel("add"), .total = zeros(4)};
    run_threads(THREADS, add_to_the_total, &shared);
    CHECK_EQ(first_i32(shared.total), 5 * ROUNDS * THREADS * (THREADS + 1) / 2);
}

static void work_on_own_queue(unsigned index, void *argument) {
    const struct shared *shared = argument;
    tg_queue *queue = new_queue();
    tg_buffer *result = zeros(4);
    for (int32_t round = 0; round < ROUNDS; round++) {
        const int32_t own_value = 1000 * index + round;
        tg_buffer *temporary = allocate_on(device, 4, 0);
        CHECK_OK(tg_fill(queue, temporary, 0, 4, &own_value, 4));
        CHECK_OK(launch_with(queue, shared->kernel, temporary, own_value));
        CHECK_OK(tg_graph_launch(queue, shared->graph,
                                 ARGS(tg_arg_buffer(temporary), tg_arg_i32(own_value))));
        CHECK_OK(tg_copy(queue, result, 0, temporary, 0, 4));
        CHECK_OK(tg_free(temporary));
        CHECK_OK(round % 8 == (int)index ? tg_sync(device) : tg_queue_sync(queue));
        CHECK_EQ(first_i32(result), 3 * own_value);
    }
    CHECK_OK(tg_free(result));
}

CASE(threads_with_their_own_queues_share_a_kernel_a_graph_and_the_pool, KERNELS) {
    tg_kernel *add = new_kernel("add");
    tg_queue *recorder = new_recorder();
    tg_buffer *parameter = new_parameter(recorder, 0, 4);
    CHECK_OK(tg_launch(recorder, add, NULL, ARGS(tg_arg_buffer(parameter), tg_arg_param(1))));
    run_threads(THREADS, work_on_own_queue,
                &(struct shared){.kernel = add, .graph = end_recording(recorder)});
    CHECK_EQ(pool_state().used_bytes, 0);
}

static void launch_grids(unsigned index, void *kernel) {
    const uint32_t groups = 3 + 11 * index;
    const tg_grid grid = tg_grid_1d(groups, 1);
    tg_queue *queue = new_queue();
    tg_buffer *cells = zeros(4 * groups);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(tg_launch(queue, kernel, &grid, GROUP_ARGS(tg_arg_buffer(cells))));
    }
    CHECK_OK(tg_queue_sync(queue));
    const uint32_t *marks = contents(cells, 4 * groups);
    for (uint32_t group = 0; group < groups; group++) {
        CHECK_EQ(marks[group], ROUNDS * (group + 1));
    }
}

CASE(threads_run_grids_at_the_same_time, KERNELS) {
    run_threads(THREADS, launch_grids, compile_on(device, grid_kernels, "mark_items"));
}

CASE(a_grid_runs_in_full_under_any_limit_on_threads, KERNELS) {
    enum { GROUPS = 50 };
    const uint32_t limits[] = {1, 2, UINT32_MAX, 0};
    const tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_kernel *kernel = compile_on(device, grid_kernels, "mark_items");
    tg_queue *queue = new_queue();
    tg_buffer *cells = zeros(4 * GROUPS);
    for (int i = 0; i < 4; i++) {
        CHECK_OK(tg_queue_set_threads(queue, limits[i]));
        CHECK_OK(tg_launch(queue, kernel, &grid, GROUP_ARGS(tg_arg_buffer(cells))));
        CHECK_OK(tg_queue_sync(queue));
    }
    const uint32_t *marks = contents(cells, 4 * GROUPS);
    for (uint32_t group = 0; group < GROUPS; group++) {
        CHECK_EQ(marks[group], 4 * (group + 1));
    }
}

static void compile_and_run(unsigned index, void *unused) {
    (void)unused;
    // Half of the threads compile each source.
    const int32_t answer = 100 + index % 2;
    const char *source = formatted("#define ANSWER %d\n%s", answer, configured_kernel);
    tg_buffer *out = zeros(4);
    for (int round = 0; round < 10; round++) {
        tg_kernel *kernel = compile_on(device, source, "answer");
        CHECK_OK(tg_launch(NULL, kernel, NULL, ARGS(tg_arg_buffer(out))));
        CHECK_OK(tg_kernel_free(kernel));
        CHECK_EQ(first_i32(out), answer);
    }
}

CASE(threads_compile_launch_and_free_at_the_same_time, KERNELS) {
    run_threads(THREADS, compile_and_run, NULL);
}

struct free_race {
    tg_kernel *kernel;
    tg_buffer *buffers[ROUNDS];
    atomic_int freed;
};

static void use_and_free(unsigned index, void *argument) {
    struct free_race *free_race = argument;
    for (int i = 0; i < ROUNDS; i++) {
        const tg_status used = launch_with(NULL, free_race->kernel, free_race->buffers[i], index);
        const tg_status freed = tg_free(free_race->buffers[i]);
        CHECK(used == TG_OK || used == TG_ERROR_INVALID_HANDLE);
        CHECK(freed == TG_OK || freed == TG_ERROR_INVALID_HANDLE);
        free_race->freed += freed == TG_OK;
    }
}

CASE(when_threads_race_to_free_a_handle_exactly_one_succeeds, KERNELS) {
    struct free_race free_race = {.kernel = new_kernel("store")};
    for (int i = 0; i < ROUNDS; i++) {
        free_race.buffers[i] = zeros(4);
    }
    run_threads(THREADS, use_and_free, &free_race);
    CHECK_EQ(free_race.freed, ROUNDS);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(pool_state().used_bytes, 0);
}

static void copy_across(unsigned index, void *other) {
    tg_device *const owners[] = {device, other};
    tg_buffer *from = allocate_on(owners[index % 2], 4, 0);
    tg_buffer *to = allocate_on(owners[1 - index % 2], 4, 0);
    for (int32_t round = 0; round < ROUNDS / 4; round++) {
        CHECK_OK(tg_fill(NULL, from, 0, 4, &round, 4));
        CHECK_OK(tg_copy(NULL, to, 0, from, 0, 4));
        CHECK_OK(tg_fill(NULL, from, 0, 4, "x", 1));
        CHECK_EQ(first_i32(to), round);
    }
}

CASE(threads_that_copy_between_two_devices_in_both_directions_do_not_deadlock, ANY_DEVICE) {
    run_threads(THREADS, copy_across, open_device(device_name));
}
