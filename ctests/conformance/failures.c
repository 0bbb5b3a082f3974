// What a failed command does to its queue, and what closing a device does to its work.

#include "harness.h"

static void fail_now(tg_queue *queue) {
    queue_failure(queue);
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_IO);
}

CASE(a_failed_queue_skips_the_rest_and_works_again_after_a_reset, KERNELS) {
    tg_buffer *number = zeros(4), *other = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(launch_with(NULL, append, number, 1));
    queue_failure(default_queue);
    CHECK_OK(launch_with(NULL, append, number, 2));
    CHECK_OK(tg_fill(NULL, number, 0, 4, "x", 1));
    CHECK_OK(tg_copy(NULL, number, 0, other, 0, 4));
    // A wait that is never satisfied is skipped like any other command.
    block_queue(default_queue);
    unblock(blocker);
    CHECK_STATUS(tg_sync(device), TG_ERROR_IO);
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_OK(launch_with(NULL, append, number, 3));
    CHECK_EQ(first_i32(number), 13);
}

CASE(every_call_on_a_failed_queue_returns_its_error, KERNELS) {
    tg_buffer *buffer = zeros(4);
    tg_signal *signal = new_signal();
    tg_timestamp *timestamp;
    atomic_int *calls = scratch(sizeof *calls);
    fail_now(default_queue);
    CHECK_ERROR(launch_with(NULL, new_kernel("store"), buffer, 1), TG_ERROR_IO, "callback");
    CHECK_STATUS(tg_copy(NULL, buffer, 0, buffer, 2, 2), TG_ERROR_IO);
    CHECK_STATUS(tg_fill(NULL, buffer, 0, 4, "x", 1), TG_ERROR_IO);
    CHECK_STATUS(tg_graph_launch(NULL, end_recording(new_recorder()), NULL, 0), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_signal(default_queue, signal, 1), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_wait(default_queue, signal, 1), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_timestamp(default_queue, &timestamp), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_callback(default_queue, count_call, calls), TG_ERROR_IO);
    CHECK_STATUS(tg_write(buffer, 0, "x", 1), TG_ERROR_IO);
    CHECK_STATUS(tg_read(buffer, 0, scratch(4), 4), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_sync_timeout(default_queue, 0), TG_ERROR_IO);
    CHECK_STATUS(tg_sync(device), TG_ERROR_IO);
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_EQ(first_i32(buffer), 0);
    CHECK_EQ(value_of(signal), 0);
    CHECK_EQ(*calls, 0);
}

CASE(a_failed_queue_leaves_the_others_working, KERNELS) {
    tg_queue *failed = new_queue(), *healthy = new_queue();
    tg_buffer *out = zeros(4);
    fail_now(failed);
    CHECK_OK(launch_with(healthy, new_kernel("store"), out, 7));
    CHECK_STATUS(tg_sync(device), TG_ERROR_IO);
    CHECK_OK(tg_queue_sync_timeout(healthy, 0));
    CHECK_EQ(first_i32(out), 7);
}

CASE(resetting_a_healthy_queue_does_nothing, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(launch_with(NULL, new_kernel("store"), out, 7));
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_STATUS(tg_queue_sync_timeout(default_queue, 0), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_EQ(first_i32(out), 7);
}

static tg_status fault(void *user, tg_status status) {
    (void)user, (void)status;
    return TG_ERROR_DEVICE_FAULT;
}

CASE(a_device_fault_cannot_be_reset, ANY_DEVICE) {
    CHECK_OK(tg_queue_callback(default_queue, fault, NULL));
    CHECK_STATUS(tg_sync(device), TG_ERROR_DEVICE_FAULT);
    CHECK_STATUS(tg_queue_reset(default_queue), TG_ERROR_DEVICE_FAULT);
    CHECK_STATUS(tg_sync(device), TG_ERROR_DEVICE_FAULT);
}

CASE(a_failed_queue_fails_the_signal_values_it_would_have_set_until_reset, ANY_DEVICE) {
    tg_signal *signal = new_signal(), *blocker = block_queue(default_queue);
    CHECK_OK(tg_queue_signal(default_queue, signal, 1));
    queue_failure(default_queue);
    CHECK_OK(tg_queue_signal(default_queue, signal, 3));
    unblock(blocker);
    CHECK_STATUS(tg_signal_wait(signal, 3, TG_FOREVER), TG_ERROR_IO);
    CHECK_STATUS(tg_signal_wait(signal, 2, TG_FOREVER), TG_ERROR_IO);
    CHECK_OK(tg_signal_wait(signal, 1, 0));
    CHECK_STATUS(tg_signal_wait(signal, 4, 0), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_STATUS(tg_signal_wait(signal, 3, 0), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_queue_signal(default_queue, signal, 3));
    CHECK_OK(tg_signal_wait(signal, 3, TG_FOREVER));
}

CASE(a_failure_spreads_along_a_chain_of_waiting_queues, ANY_DEVICE) {
    tg_queue *chain[] = {new_queue(), new_queue(), queue_of(open_device("CPU"))};
    tg_signal *progress = new_signal(), *blocker = block_queue(chain[0]);
    queue_failure(chain[0]);
    for (size_t i = 0; i < COUNT(chain); i++) {
        CHECK_OK(tg_queue_wait(chain[i], progress, i));
        CHECK_OK(tg_queue_signal(chain[i], progress, i + 1));
    }
    unblock(blocker);
    CHECK_STATUS(tg_signal_wait(progress, COUNT(chain), TG_FOREVER), TG_ERROR_IO);
    CHECK_STATUS(tg_queue_sync(chain[2]), TG_ERROR_IO);
    CHECK_EQ(value_of(progress), 0);
}

CASE(skipped_commands_release_their_memory, KERNELS) {
    tg_buffer *buffer = zeros(4);
    tg_signal *blocker = block_queue(default_queue);
    queue_failure(default_queue);
    CHECK_OK(launch_with(NULL, new_kernel("store"), buffer, 1));
    CHECK_OK(tg_fill(NULL, buffer, 0, 4, "x", 1));
    CHECK_OK(tg_free(buffer));
    unblock(blocker);
    CHECK_STATUS(tg_sync(device), TG_ERROR_IO);
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(closing_cancels_what_is_behind_an_unsatisfied_wait, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *queue = new_queue();
    tg_signal *after = new_signal();
    CHECK_OK(launch_with(queue, append, number, 1));
    block_queue(queue);
    CHECK_OK(launch_with(queue, append, number, 2));
    CHECK_OK(tg_queue_signal(queue, after, 1));
    CHECK_OK(tg_device_close(device));
    CHECK_ERROR(tg_signal_wait(after, 1, TG_FOREVER), TG_ERROR_CANCELLED, "closed");
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_CANCELLED);
    CHECK_EQ(first_i32(number), 1);
}

CASE(closing_does_not_block_and_lets_work_that_can_run_finish, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *first = new_queue(), *second = new_queue();
    tg_signal *turn = new_signal();
    struct gate *gate = keep_busy(first);
    CHECK_OK(launch_with(first, append, number, 1));
    CHECK_OK(tg_queue_signal(first, turn, 1));
    CHECK_OK(tg_queue_wait(second, turn, 1));
    CHECK_OK(launch_with(second, append, number, 2));
    CHECK_OK(tg_device_close(device));
    open_gate(gate);
    CHECK_OK(tg_queue_sync(second));
    CHECK_EQ(first_i32(number), 12);
}

CASE(closing_cancels_queues_that_wait_for_each_other, ANY_DEVICE) {
    tg_queue *queues[] = {new_queue(), new_queue()};
    tg_signal *signals[] = {new_signal(), new_signal()};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(tg_queue_wait(queues[i], signals[i], 1));
        CHECK_OK(tg_queue_signal(queues[i], signals[1 - i], 1));
    }
    CHECK_OK(tg_device_close(device));
    CHECK_STATUS(tg_queue_sync(queues[0]), TG_ERROR_CANCELLED);
    CHECK_STATUS(tg_queue_sync(queues[1]), TG_ERROR_CANCELLED);
}

static void sync_or_close(unsigned index, void *queue) {
    if (index == 0) {
        CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_CANCELLED);
    } else {
        CHECK_STATUS(tg_queue_sync_timeout(queue, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
        CHECK_OK(tg_device_close(device));
    }
}

CASE(closing_wakes_a_thread_that_syncs_a_blocked_queue, ANY_DEVICE) {
    tg_queue *queue = new_queue();
    block_queue(queue);
    run_threads(2, sync_or_close, queue);
}
