// Exiting and forking while the library is busy.

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "host.h"

static void leave_work_running_and_blocked(void) {
    static atomic_int started;
    tg_device *device = open_cpu();
    tg_buffer *flag;
    tg_queue *blocked;
    tg_signal *never;
    CHECK_OK(tg_wrap(device, &started, sizeof started, NULL, &flag));
    CHECK_OK(tg_queue_create(device, &blocked));
    CHECK_OK(tg_signal_create(&never));
    CHECK_OK(tg_queue_wait(blocked, never, 1));
    tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_arg args[] = {tg_arg_buffer(flag)};
    CHECK_OK(tg_launch(NULL, kernel(device, "endless"), &grid, args, COUNT(args)));
    while (!started) {
        usleep(100);
    }
}

CASE(exit_does_not_wait_for_work_in_flight, FORKS) {
    check_in_child(leave_work_running_and_blocked);
}

static void use_library_at_exit(void) {
    // Handlers run in reverse, so this one runs after any of the library's.
    atexit(use_everything);
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    use_everything();
}

CASE(an_exit_handler_may_use_the_library, FORKS) { check_in_child(use_library_at_exit); }

static tg_device *parents_device;
static tg_kernel *parents_kernel;
static tg_buffer *parents_buffer;

static void check_the_parents_handles_are_invalid(void) {
    tg_arg args[] = {tg_arg_buffer(NULL), tg_arg_i32(0)};
    CHECK_STATUS(tg_sync(parents_device), TG_ERROR_INVALID_HANDLE);
    CHECK_STATUS(tg_launch(NULL, parents_kernel, NULL, args, 2), TG_ERROR_INVALID_HANDLE);
    CHECK_STATUS(tg_kernel_free(parents_kernel), TG_ERROR_INVALID_HANDLE);
    CHECK_STATUS(tg_free(parents_buffer), TG_ERROR_INVALID_HANDLE);
}

// The second check runs after the child has made handles, which must not collide with the parent's.
static void use_library_in_child(void) {
    check_the_parents_handles_are_invalid();
    tg_device *device = open_cpu();
    kernel(device, "number");
    zeroed(device, 4);
    check_the_parents_handles_are_invalid();
    check_numbers(device);
}

static void use_library_and_fork_again(void) {
    use_library_in_child();
    use_everything();
    check_in_child(use_library_in_child);
}

static void prepare_parent(void) {
    parents_device = open_cpu();
    parents_kernel = kernel(parents_device, "number");
    parents_buffer = zeroed(parents_device, GROUPS * sizeof(int));
    check_numbers(parents_device);
}

CASE(a_forked_child_gets_new_state_and_the_parent_keeps_working, FORKS) {
    prepare_parent();
    check_in_child(use_library_and_fork_again);
    check_numbers(parents_device);
}

static int errors_logged;

static void count_error(void *user, uint32_t level, const char *message) {
    (void)user, (void)level, (void)message;
    errors_logged++;
}

static void log_an_error_before_and_after_setting_a_callback(void) {
    const int before = errors_logged;
    CHECK(tg_sync(NULL) != TG_OK);
    CHECK_EQ(errors_logged, before);
    CHECK_OK(tg_set_log_callback(TG_LOG_ERROR, count_error, NULL));
    CHECK(tg_sync(NULL) != TG_OK);
    CHECK_EQ(errors_logged, before + 1);
}

CASE(a_forked_child_starts_with_no_log_callback, FORKS) {
    log_an_error_before_and_after_setting_a_callback();
    check_in_child(log_an_error_before_and_after_setting_a_callback);
    CHECK_OK(tg_set_log_callback(0, NULL, NULL));
}

static atomic_bool forks_are_over;

static void fork_or_keep_busy(unsigned index, void *unused) {
    (void)unused;
    for (int forks = 0; index == 0 && forks < 100; forks++) {
        check_in_child(use_library_in_child);
    }
    if (index == 0) {
        forks_are_over = true;
    }
    while (!forks_are_over) {
        if (index == 1) {
            use_everything();
        } else {
            tg_device *device = open_cpu();
            check_numbers(device);
            CHECK_OK(tg_device_close(device));
        }
    }
}

CASE(fork_is_safe_while_other_threads_are_in_the_library, FORKS) {
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    prepare_parent();
    run_threads(4, fork_or_keep_busy, NULL);
}

static void launch_and_leave_open(const char *entry) {
    tg_device *device = open_cpu();
    launch(NULL, kernel(device, entry), zeroed(device, 8), 1);
    CHECK_OK(tg_sync(device));
}

static void trace_in_child(void) { launch_and_leave_open("who"); }

// The Rust tests in host_process.rs check the trace files that this case writes.
CASE(launches_around_a_fork, FORKS) {
    launch_and_leave_open("number");
    check_in_child(trace_in_child);
    launch_and_leave_open("number");
}
