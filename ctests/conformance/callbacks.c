// Host callbacks that are queued like commands.

#include <stdio.h>

#include "harness.h"

static tg_status append_two(void *number, tg_status status) {
    *(int32_t *)number = *(int32_t *)number * 10 + 2;
    return status;
}

CASE(a_callback_runs_between_the_commands_around_it, KERNELS) {
    tg_buffer *number = zeros(4), *pinned = allocate_on(device, 4, TG_MEM_HOST);
    tg_kernel *append = new_kernel("append_digit");
    CHECK_OK(launch_with(NULL, append, number, 1));
    CHECK_OK(tg_copy(NULL, pinned, 0, number, 0, 4));
    CHECK_OK(tg_queue_callback(default_queue, append_two, describe(pinned).host_pointer));
    CHECK_OK(tg_copy(NULL, number, 0, pinned, 0, 4));
    CHECK_OK(launch_with(NULL, append, number, 3));
    CHECK_EQ(first_i32(number), 123);
}

CASE(later_commands_wait_for_a_callback_to_return, ANY_DEVICE) {
    tg_signal *after = new_signal();
    struct gate *gate = keep_busy(default_queue);
    CHECK_OK(tg_queue_signal(default_queue, after, 1));
    CHECK_STATUS(tg_signal_wait(after, 1, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    open_gate(gate);
    CHECK_OK(tg_signal_wait(after, 1, TG_FOREVER));
}

struct callback_record {
    int calls;
    tg_status received_status, return_status;
    char message[512];
};

static tg_status record_callback(void *user, tg_status status) {
    struct callback_record *record = user;
    record->calls++;
    record->received_status = status;
    snprintf(record->message, sizeof record->message, "%s", tg_last_error());
    return record->return_status;
}

static struct callback_record *queue_recorded_callback(tg_queue *queue, tg_status return_status) {
    struct callback_record *record = scratch(sizeof *record);
    record->return_status = return_status;
    CHECK_OK(tg_queue_callback(queue, record_callback, record));
    return record;
}

CASE(callbacks_after_a_failure_are_called_once_with_the_first_error, ANY_DEVICE) {
    tg_signal *blocker = block_queue(default_queue);
    const struct callback_record *failing =
        queue_recorded_callback(default_queue, TG_ERROR_NOT_FOUND);
    const struct callback_record *second = queue_recorded_callback(default_queue, TG_ERROR_IO);
    const struct callback_record *third = queue_recorded_callback(default_queue, TG_OK);
    unblock(blocker);
    CHECK_STATUS(tg_sync(device), TG_ERROR_NOT_FOUND);
    CHECK_TEXT(third->message, tg_last_error());
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK(failing->calls == 1 && failing->received_status == TG_OK);
    CHECK(second->calls == 1 && second->received_status == TG_ERROR_NOT_FOUND);
    CHECK(third->calls == 1 && third->received_status == TG_ERROR_NOT_FOUND);
}

CASE(a_callback_that_returns_an_unknown_status_fails_its_queue, ANY_DEVICE) {
    queue_recorded_callback(default_queue, -77);
    CHECK(tg_sync(device) != TG_OK);
    CHECK_CONTAINS(tg_last_error(), "-77");
}

CASE(a_cancelled_callback_is_still_called, ANY_DEVICE) {
    tg_queue *queue = new_queue();
    block_queue(queue);
    const struct callback_record *record = queue_recorded_callback(queue, TG_OK);
    CHECK_OK(tg_device_close(device));
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_CANCELLED);
    CHECK(record->calls == 1 && record->received_status == TG_ERROR_CANCELLED);
}

CASE(a_null_callback_is_refused, ANY_DEVICE) {
    CHECK_REFUSED(tg_queue_callback(default_queue, NULL, NULL), "NULL");
    CHECK_OK(tg_sync(device));
}

// The objects that a callback calls libtgrt with, and the status of each call. Checks cannot run in
// a callback, so the statuses are checked afterwards.
struct attempts {
    tg_buffer *buffer;
    tg_kernel *kernel;
    tg_queue *idle;
    tg_signal *signal;
    tg_timestamp *timestamp;
    tg_status statuses[16];
    size_t count;
};

static struct attempts *new_attempts(void) {
    struct attempts *attempts = scratch(sizeof *attempts);
    *attempts = (struct attempts){.buffer = zeros(4),
                                  .kernel = new_kernel("append_digit"),
                                  .idle = new_queue(),
                                  .signal = new_signal(),
                                  .timestamp = new_timestamp(default_queue)};
    return attempts;
}

static void record_status(struct attempts *attempts, tg_status status) {
    attempts->statuses[attempts->count++] = status;
}

static void check_attempts(const struct attempts *attempts, tg_status expected) {
    CHECK(attempts->count > 0);
    for (size_t i = 0; i < attempts->count; i++) {
        if (attempts->statuses[i] != expected) {
            FAIL("attempt %zu gave %s", i, tg_status_name(attempts->statuses[i]));
        }
    }
}

static void try_to_block(void *user) {
    struct attempts *attempts = user;
    char byte = 1;
    record_status(attempts, tg_sync(device));
    record_status(attempts, tg_sync_timeout(device, LONG_TIMEOUT));
    record_status(attempts, tg_queue_sync(default_queue));
    record_status(attempts, tg_queue_sync(attempts->idle));
    record_status(attempts, tg_queue_reset(default_queue));
    record_status(attempts, tg_read(attempts->buffer, 0, &byte, 1));
    record_status(attempts, tg_write(attempts->buffer, 0, &byte, 1));
    record_status(attempts, tg_signal_wait(attempts->signal, 1, TG_FOREVER));
    record_status(attempts, tg_timestamp_elapsed(attempts->timestamp, attempts->timestamp,
                                                 TG_FOREVER, &(int64_t){0}));
}

static tg_status try_to_block_queue(void *user, tg_status status) {
    try_to_block(user);
    return status;
}

CASE(a_blocking_call_from_a_callback_is_refused, KERNELS) {
    struct attempts *attempts = new_attempts();
    CHECK_OK(tg_queue_callback(default_queue, try_to_block_queue, attempts));
    CHECK_OK(tg_sync(device));
    check_attempts(attempts, TG_ERROR_INVALID_ARGUMENT);
    CHECK_EQ(first_i32(attempts->buffer), 0);
}

CASE(a_blocking_call_from_a_release_function_is_refused, KERNELS) {
    const tg_wrap_options options = {sizeof options, 0, try_to_block, new_attempts()};
    tg_buffer *wrapped;
    CHECK_OK(tg_wrap(device, scratch(4), 4, &options, &wrapped));
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, wrapped, 0, 4, "x", 1));
    CHECK_OK(tg_free(wrapped));
    unblock(blocker);
    CHECK_OK(tg_sync(device));
    check_attempts(options.user, TG_ERROR_INVALID_ARGUMENT);
}

static tg_status submit_set_poll_and_free(void *user, tg_status status) {
    struct attempts *attempts = user;
    record_status(attempts, launch_with(NULL, attempts->kernel, attempts->buffer, 1));
    record_status(attempts, tg_signal_set(attempts->signal, 1));
    record_status(attempts, tg_signal_wait(attempts->signal, 1, 0));
    record_status(attempts, tg_queue_sync_timeout(attempts->idle, 0));
    record_status(attempts,
                  tg_timestamp_elapsed(attempts->timestamp, attempts->timestamp, 0, &(int64_t){0}));
    record_status(attempts, tg_kernel_free(attempts->kernel));
    record_status(attempts, tg_queue_free(attempts->idle));
    record_status(attempts, tg_device_close(device));
    return status;
}

CASE(a_callback_may_submit_set_signals_poll_and_free, KERNELS) {
    struct attempts *attempts = new_attempts();
    CHECK_OK(tg_queue_callback(default_queue, submit_set_poll_and_free, attempts));
    CHECK_OK(tg_signal_wait(attempts->signal, 1, TG_FOREVER));
    CHECK_EQ(first_i32(attempts->buffer), 1);
    check_attempts(attempts, TG_OK);
}

enum { FLOOD = 10000 };

static tg_status flood_own_queue(void *user, tg_status status) {
    struct attempts *attempts = user;
    for (int i = 0; i < FLOOD && status == TG_OK; i++) {
        status = launch_with(NULL, attempts->kernel, attempts->buffer, 1);
    }
    return status;
}

CASE(a_callback_that_fills_its_own_queue_does_not_deadlock, KERNELS) {
    struct attempts *attempts = new_attempts();
    attempts->kernel = new_kernel("add");
    CHECK_OK(tg_queue_callback(default_queue, flood_own_queue, attempts));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(attempts->buffer), FLOOD);
}
