// Calls from a queue into the host.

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
    struct gate *gate = occupy(default_queue);
    CHECK_OK(tg_queue_signal(default_queue, after, 1));
    CHECK_STATUS(tg_signal_wait(after, 1, BRIEFLY), TG_ERROR_TIMEOUT);
    open_gate(gate);
    CHECK_OK(tg_signal_wait(after, 1, TG_FOREVER));
}

struct note {
    int calls;
    tg_status given, answer;
    char message[512];
};

static tg_status take_note(void *user, tg_status status) {
    struct note *note = user;
    note->calls++;
    note->given = status;
    snprintf(note->message, sizeof note->message, "%s", tg_last_error());
    return note->answer;
}

static struct note *queue_note(tg_queue *queue, tg_status answer) {
    struct note *note = scratch(sizeof *note);
    note->answer = answer;
    CHECK_OK(tg_queue_callback(queue, take_note, note));
    return note;
}

CASE(callbacks_after_a_failure_are_called_once_with_the_first_error, ANY_DEVICE) {
    tg_signal *held = hold(default_queue);
    const struct note *failing = queue_note(default_queue, TG_ERROR_NOT_FOUND);
    const struct note *second = queue_note(default_queue, TG_ERROR_IO);
    const struct note *third = queue_note(default_queue, TG_OK);
    release(held);
    CHECK_STATUS(tg_sync(device), TG_ERROR_NOT_FOUND);
    CHECK_TEXT(third->message, tg_last_error());
    CHECK_OK(tg_queue_reset(default_queue));
    CHECK(failing->calls == 1 && failing->given == TG_OK);
    CHECK(second->calls == 1 && second->given == TG_ERROR_NOT_FOUND);
    CHECK(third->calls == 1 && third->given == TG_ERROR_NOT_FOUND);
}

CASE(a_callback_that_returns_an_unknown_status_fails_its_queue, ANY_DEVICE) {
    queue_note(default_queue, -77);
    CHECK(tg_sync(device) != TG_OK);
    CHECK_CONTAINS(tg_last_error(), "-77");
}

CASE(a_cancelled_callback_is_still_called, ANY_DEVICE) {
    tg_queue *queue = new_queue();
    hold(queue);
    const struct note *note = queue_note(queue, TG_OK);
    CHECK_OK(tg_device_close(device));
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_CANCELLED);
    CHECK(note->calls == 1 && note->given == TG_ERROR_CANCELLED);
}

CASE(a_null_callback_is_refused, ANY_DEVICE) {
    CHECK_REFUSED(tg_queue_callback(default_queue, NULL, NULL), "NULL");
    CHECK_OK(tg_sync(device));
}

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

static void note_attempt(struct attempts *attempts, tg_status status) {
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
    struct attempts *with = user;
    char byte = 1;
    note_attempt(with, tg_sync(device));
    note_attempt(with, tg_sync_timeout(device, PATIENTLY));
    note_attempt(with, tg_queue_sync(default_queue));
    note_attempt(with, tg_queue_sync(with->idle));
    note_attempt(with, tg_queue_reset(default_queue));
    note_attempt(with, tg_read(with->buffer, 0, &byte, 1));
    note_attempt(with, tg_write(with->buffer, 0, &byte, 1));
    note_attempt(with, tg_signal_wait(with->signal, 1, TG_FOREVER));
    note_attempt(with,
                 tg_timestamp_elapsed(with->timestamp, with->timestamp, TG_FOREVER, &(int64_t){0}));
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
    tg_signal *held = hold(default_queue);
    CHECK_OK(tg_fill(NULL, wrapped, 0, 4, "x", 1));
    CHECK_OK(tg_free(wrapped));
    release(held);
    CHECK_OK(tg_sync(device));
    check_attempts(options.user, TG_ERROR_INVALID_ARGUMENT);
}

static tg_status submit_set_poll_and_free(void *user, tg_status status) {
    struct attempts *with = user;
    note_attempt(with, launch_with(NULL, with->kernel, with->buffer, 1));
    note_attempt(with, tg_signal_set(with->signal, 1));
    note_attempt(with, tg_signal_wait(with->signal, 1, 0));
    note_attempt(with, tg_queue_sync_timeout(with->idle, 0));
    note_attempt(with, tg_timestamp_elapsed(with->timestamp, with->timestamp, 0, &(int64_t){0}));
    note_attempt(with, tg_kernel_free(with->kernel));
    note_attempt(with, tg_queue_free(with->idle));
    note_attempt(with, tg_device_close(device));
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
    struct attempts *with = user;
    for (int i = 0; i < FLOOD && status == TG_OK; i++) {
        status = launch_with(NULL, with->kernel, with->buffer, 1);
    }
    return status;
}

CASE(a_callback_that_floods_its_own_queue_is_not_made_to_wait_for_itself, KERNELS) {
    struct attempts *attempts = new_attempts();
    attempts->kernel = new_kernel("add");
    CHECK_OK(tg_queue_callback(default_queue, flood_own_queue, attempts));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(attempts->buffer), FLOOD);
}
