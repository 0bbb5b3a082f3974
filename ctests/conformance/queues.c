// Order within a queue, independence between queues, and limits on queued commands.

#include <sched.h>

#include "harness.h"

CASE(a_queue_runs_commands_of_every_kind_in_order, KERNELS) {
    tg_buffer *number = zeros(4), *copy = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *queue = new_queue(), *recorder = new_recorder();
    CHECK_OK(launch_with(recorder, append, copy, 4));
    tg_signal *blocker = block_queue(queue);
    CHECK_OK(launch_with(queue, append, number, 9));
    CHECK_OK(tg_fill(queue, number, 0, 4, &(int32_t){1}, 4));
    CHECK_OK(launch_with(queue, append, number, 2));
    CHECK_OK(tg_copy(queue, copy, 0, number, 0, 4));
    CHECK_OK(launch_with(queue, append, copy, 3));
    CHECK_OK(tg_graph_launch(queue, end_recording(recorder), NULL, 0));
    CHECK_OK(launch_with(queue, append, copy, 5));
    unblock(blocker);
    CHECK_OK(tg_queue_sync(queue));
    CHECK_EQ(first_i32(copy), 12345);
}

CASE(reads_writes_and_null_queues_are_ordered_on_the_default_queue, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    for (int32_t round = 1; round < 100; round++) {
        CHECK_OK(launch_with(default_queue, append, number, 9));
        CHECK_OK(tg_write(number, 0, &round, 4));
        CHECK_OK(launch_with(NULL, append, number, 1));
        CHECK_OK(launch_with(default_queue, append, number, 2));
        CHECK_EQ(first_i32(number), round * 100 + 12);
    }
}

CASE(work_runs_even_if_nobody_waits_for_it, KERNELS) {
    tg_buffer *out = zeros(4);
    atomic_int *calls = scratch(sizeof *calls);
    CHECK_OK(launch_with(NULL, new_kernel("store"), out, 1));
    CHECK_OK(tg_queue_callback(default_queue, count_call, calls));
    while (!*calls) {
        sched_yield();
    }
    CHECK_EQ(first_i32(out), 1);
}

// Checks that the default queue and a new one both get work done.
static void check_other_queues_run(void) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *queue = new_queue();
    CHECK_OK(launch_with(queue, append, number, 1));
    CHECK_OK(tg_queue_sync_timeout(queue, LONG_TIMEOUT));
    CHECK_OK(launch_with(NULL, append, number, 2));
    CHECK_EQ(first_i32(number), 12);
}

CASE(blocked_queues_do_not_delay_other_queues, KERNELS) {
    enum { MORE_THAN_THREADS = 300 };
    tg_signal *shared = new_signal();
    for (int i = 0; i < MORE_THAN_THREADS; i++) {
        CHECK_OK(tg_queue_wait(new_queue(), shared, 1));
    }
    check_other_queues_run();
    CHECK_STATUS(tg_sync_timeout(device, 0), TG_ERROR_TIMEOUT);
    unblock(shared);
    CHECK_OK(tg_sync(device));
}

CASE(long_callbacks_do_not_delay_other_queues, KERNELS) {
    struct gate *gates[5];
    for (size_t i = 0; i < COUNT(gates); i++) {
        gates[i] = keep_busy(new_queue());
    }
    check_other_queues_run();
    for (size_t i = 0; i < COUNT(gates); i++) {
        open_gate(gates[i]);
    }
}

static void stop_spinning(void *released) { atomic_store((atomic_int *)released, 1); }

CASE(a_long_kernel_blocks_neither_its_caller_nor_another_queue, HOST_CODE) {
    tg_buffer *started = zeros(4), *released = zeros(4);
    atomic_int *has_started = describe(started).host_pointer;
    defer(stop_spinning, describe(released).host_pointer);
    tg_queue *busy = new_queue();
    // Enough groups to take every thread that a grid may have.
    const tg_grid grid = tg_grid_1d(device_info.compute_units, 1);
    CHECK_OK(tg_launch(busy, compile_on(device, host_kernels, "spin"), &grid,
                       ARGS(tg_arg_buffer(started), tg_arg_buffer(released))));
    while (!*has_started) {
        sched_yield();
    }
    check_other_queues_run();
    CHECK_STATUS(tg_queue_sync_timeout(busy, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    stop_spinning(describe(released).host_pointer);
    CHECK_OK(tg_queue_sync(busy));
}

CASE(a_device_sync_waits_for_every_queue_even_a_freed_one, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_queue *queue = new_queue();
    tg_signal *blocker = block_queue(queue);
    CHECK_OK(launch_with(queue, new_kernel("store"), out, 7));
    CHECK_OK(tg_queue_free(queue));
    CHECK_OK(tg_queue_sync(default_queue));
    CHECK_STATUS(tg_sync_timeout(device, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    CHECK_EQ(first_i32(out), 0);
    unblock(blocker);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(out), 7);
}

CASE(a_queue_works_after_a_sync_times_out, KERNELS) {
    tg_buffer *out = zeros(4);
    CHECK_OK(tg_queue_sync_timeout(default_queue, 0));
    CHECK_OK(tg_sync_timeout(device, 0));
    tg_signal *blocker = block_queue(default_queue);
    CHECK_STATUS(tg_queue_sync_timeout(default_queue, 0), TG_ERROR_TIMEOUT);
    CHECK_STATUS(tg_queue_sync_timeout(default_queue, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    CHECK_OK(launch_with(NULL, new_kernel("store"), out, 7));
    unblock(blocker);
    // The largest finite timeout must not overflow.
    CHECK_OK(tg_queue_sync_timeout(default_queue, TG_FOREVER - 1));
    CHECK_EQ(first_i32(out), 7);
}

CASE(polling_a_queue_is_enough_to_finish_it, KERNELS) {
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(NULL, new_kernel("store"), out, 7));
    while (tg_queue_sync_timeout(default_queue, 0) == TG_ERROR_TIMEOUT) {
        sched_yield();
    }
    CHECK_EQ(first_i32(out), 7);
}

CASE(a_long_stream_of_launches_loses_none, KERNELS) {
    enum { LAUNCHES = 20000 };
    tg_buffer *total = zeros(4);
    tg_kernel *add = new_kernel("add");
    for (int32_t i = 1; i <= LAUNCHES; i++) {
        CHECK_OK(launch_with(NULL, add, total, i));
    }
    CHECK_EQ(first_i32(total), LAUNCHES * (LAUNCHES + 1) / 2);
}

enum { QUEUE_CAPACITY = 1 << 20 };

struct race {
    struct gate *gate;
    tg_signal *ran;
    atomic_int submitted;
};

// Thread 0 submits more commands than a queue may hold. Thread 1 keeps the queue busy until thread
// 0 stops making progress. If thread 1 decides that too early, the case only gets easier to pass.
static void outrun_the_device(unsigned index, void *shared) {
    struct race *race = shared;
    if (index == 0) {
        for (int value = 1; value <= QUEUE_CAPACITY + QUEUE_CAPACITY / 8;
             race->submitted = value++) {
            CHECK_OK(tg_queue_signal(default_queue, race->ran, value));
        }
        return;
    }
    int submitted_before;
    do {
        submitted_before = race->submitted;
        CHECK_STATUS(tg_signal_wait(race->ran, 1, 20 * SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    } while (submitted_before == 0 || submitted_before != race->submitted);
    open_gate(race->gate);
    CHECK(submitted_before < QUEUE_CAPACITY);
}

CASE(a_producer_that_outruns_a_busy_queue_is_slowed_not_refused, LARGE) {
    struct race race = {.ran = new_signal(), .gate = keep_busy(default_queue)};
    run_threads(2, outrun_the_device, &race);
    CHECK_OK(tg_sync(device));
    CHECK_EQ(value_of(race.ran), QUEUE_CAPACITY + QUEUE_CAPACITY / 8);
}

CASE(commands_pile_up_behind_a_wait_to_the_cap_and_are_then_refused, KERNELS | LARGE) {
    tg_buffer *total = zeros(4);
    tg_kernel *add = new_kernel("add");
    tg_signal *blocker = block_queue(default_queue);
    for (int32_t i = 0; i < QUEUE_CAPACITY; i++) {
        CHECK_OK(launch_with(NULL, add, total, 1));
    }
    CHECK_ERROR(launch_with(NULL, add, total, 1), TG_ERROR_OUT_OF_MEMORY, "1048576", "signal");
    CHECK_STATUS(tg_fill(NULL, total, 0, 4, "x", 1), TG_ERROR_OUT_OF_MEMORY);
    unblock(blocker);
    CHECK_OK(launch_with(NULL, add, total, 1));
    CHECK_EQ(first_i32(total), QUEUE_CAPACITY + 1);
}
