// Timeline signals, set and awaited by the host and by queues.

#include <unistd.h>

#include "harness.h"

CASE(a_signal_counts_up_from_zero_in_64_bits_and_never_down, ANY_DEVICE) {
    tg_signal *signal = new_signal();
    CHECK_EQ(value_of(signal), 0);
    const uint64_t values[] = {5, UINT64_C(1) << 32, UINT64_C(1) << 63, UINT64_MAX};
    for (size_t i = 0; i < COUNT(values); i++) {
        CHECK_STATUS(tg_signal_wait(signal, values[i], 0), TG_ERROR_TIMEOUT);
        CHECK_OK(tg_signal_set(signal, values[i]));
        CHECK_OK(tg_signal_set(signal, 4));
        CHECK_EQ(value_of(signal), values[i]);
    }
}

CASE(a_host_wait_succeeds_at_or_below_the_value_and_times_out_above, ANY_DEVICE) {
    tg_signal *signal = new_signal();
    CHECK_OK(tg_signal_wait(signal, 0, TG_FOREVER));
    CHECK_OK(tg_signal_set(signal, 5));
    CHECK_OK(tg_signal_wait(signal, 4, 0));
    CHECK_OK(tg_signal_wait(signal, 5, TG_FOREVER));
    CHECK_ERROR(tg_signal_wait(signal, 6, SHORT_TIMEOUT), TG_ERROR_TIMEOUT, "6", "5");
}

CASE(a_queue_sets_a_signal_after_its_earlier_work_and_never_lowers_it, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_queue *queue = new_queue();
    tg_signal *done = new_signal(), *blocker = block_queue(queue);
    CHECK_OK(launch_with(queue, new_kernel("store"), out, 7));
    CHECK_OK(tg_queue_signal(queue, done, UINT64_C(1) << 40));
    CHECK_OK(tg_queue_signal(queue, done, 3));
    CHECK_STATUS(tg_signal_wait(done, 1, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    unblock(blocker);
    CHECK_OK(tg_signal_wait(done, UINT64_C(1) << 40, TG_FOREVER));
    CHECK_EQ(first_i32(out), 7);
    CHECK_OK(tg_queue_sync(queue));
    CHECK_EQ(value_of(done), UINT64_C(1) << 40);
}

CASE(a_queue_waits_until_the_signal_is_at_least_its_value, ANY_DEVICE) {
    const uint64_t awaited = (UINT64_C(1) << 32) + 1;
    tg_signal *signal = new_signal();
    CHECK_OK(tg_queue_wait(default_queue, signal, awaited));
    CHECK_OK(tg_signal_set(signal, awaited - 1));
    CHECK_STATUS(tg_sync_timeout(device, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    CHECK_OK(tg_signal_set(signal, awaited + 1));
    CHECK_OK(tg_queue_wait(default_queue, signal, 1));
    CHECK_OK(tg_sync(device));
}

CASE(signals_order_queues_whose_waits_were_submitted_first, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_signal *turn = new_signal();
    for (int digit = 9; digit > 0; digit--) {
        tg_queue *queue = new_queue();
        CHECK_OK(tg_queue_wait(queue, turn, digit - 1));
        CHECK_OK(launch_with(queue, append, number, digit));
        CHECK_OK(tg_queue_signal(queue, turn, digit));
    }
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(number), 123456789);
}

CASE(one_signal_releases_each_waiter_at_its_own_value, ANY_DEVICE) {
    tg_signal *signal = new_signal();
    tg_queue *queues[6];
    for (size_t i = 0; i < COUNT(queues); i++) {
        CHECK_OK(tg_queue_wait(queues[i] = new_queue(), signal, i + 1));
    }
    CHECK_OK(tg_signal_set(signal, 3));
    for (size_t i = 0; i < COUNT(queues); i++) {
        CHECK_STATUS(tg_queue_sync_timeout(queues[i], i < 3 ? LONG_TIMEOUT : SHORT_TIMEOUT),
                     i < 3 ? TG_OK : TG_ERROR_TIMEOUT);
    }
    CHECK_OK(tg_signal_set(signal, COUNT(queues)));
    CHECK_OK(tg_sync(device));
}

enum { ROUNDS = 200 };

CASE(two_devices_pass_a_value_back_and_forth_on_one_signal, KERNELS) {
    tg_device *cpu = open_device("CPU");
    tg_queue *cpu_queue = queue_of(cpu);
    tg_buffer *total = zeros(4), *next = zeros(4), *remote = allocate_on(cpu, 4, 0);
    tg_kernel *add = new_kernel("add");
    tg_signal *turn = new_signal();
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(tg_queue_wait(cpu_queue, turn, 2 * round + 1));
        CHECK_OK(tg_copy(cpu_queue, remote, 0, total, 0, 4));
        CHECK_OK(tg_copy(cpu_queue, next, 0, remote, 0, 4));
        CHECK_OK(tg_queue_signal(cpu_queue, turn, 2 * round + 2));
    }
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(tg_copy(NULL, total, 0, next, 0, 4));
        CHECK_OK(launch_with(NULL, add, total, 1));
        CHECK_OK(tg_queue_signal(default_queue, turn, 2 * round + 1));
        CHECK_OK(tg_queue_wait(default_queue, turn, 2 * round + 2));
    }
    CHECK_EQ(first_i32(next), ROUNDS);
}

CASE(the_host_and_a_queue_take_turns, KERNELS) {
    tg_buffer *total = zeros(4);
    tg_kernel *add = new_kernel("add");
    tg_queue *queue = new_queue();
    tg_signal *go = new_signal(), *done = new_signal();
    for (int round = 1; round <= ROUNDS; round++) {
        CHECK_OK(tg_queue_wait(queue, go, round));
        CHECK_OK(launch_with(queue, add, total, 1));
        CHECK_OK(tg_queue_signal(queue, done, round));
    }
    for (int round = 1; round <= ROUNDS; round++) {
        CHECK_OK(tg_signal_set(go, round));
        CHECK_OK(tg_signal_wait(done, round, TG_FOREVER));
        CHECK_EQ(first_i32(total), round);
    }
}

enum { WAITERS = 4 };

static void take_turns(unsigned index, void *signal) {
    for (uint64_t turn = index; turn < WAITERS * ROUNDS; turn += WAITERS) {
        CHECK_OK(tg_signal_wait(signal, turn, index % 2 ? TG_FOREVER : LONG_TIMEOUT));
        CHECK_EQ(value_of(signal), turn);
        CHECK_OK(tg_signal_set(signal, turn + 1));
    }
}

CASE(host_threads_wake_each_other_through_a_signal, ANY_DEVICE) {
    run_threads(WAITERS, take_turns, new_signal());
}

CASE(a_freed_signal_still_orders_the_commands_that_were_queued, KERNELS) {
    tg_buffer *number = zeros(4);
    tg_kernel *append = new_kernel("append_digit");
    tg_queue *queue = new_queue();
    tg_signal *turn = new_signal(), *blocker = block_queue(queue);
    CHECK_OK(launch_with(queue, append, number, 1));
    CHECK_OK(tg_queue_signal(queue, turn, 1));
    CHECK_OK(tg_queue_wait(default_queue, turn, 1));
    CHECK_OK(launch_with(NULL, append, number, 2));
    CHECK_OK(tg_signal_free(turn));
    unblock(blocker);
    CHECK_EQ(first_i32(number), 12);
}

CASE(freeing_a_signal_cancels_the_waits_that_nothing_can_now_satisfy, ANY_DEVICE) {
    CHECK_OK(tg_signal_free(block_queue(default_queue)));
    CHECK_ERROR(tg_sync(device), TG_ERROR_CANCELLED, "freed");
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK_OK(tg_sync(device));
}

CASE(freeing_a_signal_cancels_only_the_waits_above_its_last_queued_value, ANY_DEVICE) {
    enum { QUEUES = 11, LAST_QUEUED = 6 };
    tg_signal *signal = new_signal(), *blocker = block_queue(default_queue);
    tg_queue *waiting_for[QUEUES + 1];
    for (int i = 0; i < QUEUES; i++) {
        // Queue the waits for 1 to QUEUES in a scrambled order.
        const int value = i * 4 % QUEUES + 1;
        CHECK_OK(tg_queue_wait(waiting_for[value] = new_queue(), signal, value));
        CHECK_STATUS(tg_queue_sync_timeout(waiting_for[value], SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    }
    CHECK_OK(tg_queue_signal(default_queue, signal, LAST_QUEUED));
    CHECK_OK(tg_signal_set(signal, 2));
    CHECK_OK(tg_signal_free(signal));
    for (int value = 1; value <= QUEUES; value++) {
        if (value <= 2 || value > LAST_QUEUED) {
            CHECK_STATUS(tg_queue_sync(waiting_for[value]),
                         value <= 2 ? TG_OK : TG_ERROR_CANCELLED);
        }
    }
    unblock(blocker);
    for (int value = 3; value <= LAST_QUEUED; value++) {
        CHECK_OK(tg_queue_sync(waiting_for[value]));
    }
}

static void poll_until_set(void *signal) {
    for (uint64_t value = 0; value == 0 && tg_signal_value(signal, &value) == TG_OK;) {
        usleep(100);
    }
}

CASE(a_slow_release_function_does_not_delay_a_queue_that_was_signalled_before_it, HOST_MEMORY) {
    tg_signal *written = new_signal(), *passed = new_signal();
    tg_queue *next = new_queue();
    CHECK_OK(tg_queue_wait(next, written, 1));
    CHECK_OK(tg_queue_signal(next, passed, 1));
    CHECK_STATUS(tg_queue_sync_timeout(next, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);

    const tg_wrap_options options = {sizeof options, 0, poll_until_set, passed};
    tg_buffer *wrapped;
    CHECK_OK(tg_wrap(device, scratch(4), 4, &options, &wrapped));
    // While the queue is busy, the fill and the signal join one batch. In separate batches, the
    // buffer could rightly be released before the signal is set.
    struct gate *gate = keep_busy(default_queue);
    CHECK_OK(tg_fill(NULL, wrapped, 0, 4, "x", 1));
    CHECK_OK(tg_queue_signal(default_queue, written, 1));
    CHECK_OK(tg_free(wrapped));
    open_gate(gate);
    CHECK_OK(tg_signal_wait(passed, 1, LONG_TIMEOUT));
    CHECK_OK(tg_sync(device));
}
