// Resets of the DSP, and a driver that fails.

#include <unistd.h>

#include "host.h"

// Checks that the queue has failed, and stays failed until it is reset.
static void check_fails_until_reset(const char *entry) {
    CHECK_ERROR(tg_queue_sync(default_queue), TG_ERROR_IO, entry, "may have run");
    CHECK_STATUS(tg_queue_sync(default_queue), TG_ERROR_IO);
    CHECK_OK(tg_queue_reset(default_queue));
}

CASE(a_reset_before_a_call_is_recovered_from, ANY_DEVICE) {
    open_tested_device();
    tg_kernel *add = kernel_on(device, "add");
    tg_buffer *total = upload(&(int32_t){40}, 4);
    const uint64_t before = dsp_sim_counts().sessions;
    dsp_sim_reset(DSP_NOW);
    wait_for_listener_exit();
    CHECK_OK(launch_with(default_queue, add, total, 2));
    CHECK_EQ(first_i32(total), 42);
    CHECK_EQ(dsp_sim_counts().sessions - before, 1);
}

CASE(a_reset_during_a_load_is_recovered_from, ANY_DEVICE) {
    open_tested_device();
    const uint64_t before = dsp_sim_counts().sessions;
    dsp_sim_reset(DSP_IN_NEXT_LOAD);
    check_dsp_works();
    CHECK_EQ(dsp_sim_counts().sessions - before, 1);
}

CASE(a_call_that_fails_after_an_in_place_kernel_ran_is_an_error_and_is_not_repeated, ANY_DEVICE) {
    open_tested_device();
    tg_kernel *add = kernel_on(device, "add");
    tg_buffer *total = zeros(4);
    const uint64_t before = dsp_sim_counts().runs;
    dsp_sim_reset(DSP_AFTER_NEXT_RUN);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(launch_with(default_queue, add, total, 1));
    CHECK_OK(launch_with(default_queue, add, total, 10));
    unblock(blocker);
    check_fails_until_reset("add");
    CHECK_EQ(first_i32(total), 1);
    CHECK_EQ(dsp_sim_counts().runs - before, 1);
    CHECK_OK(launch_with(default_queue, add, total, 100));
    CHECK_EQ(first_i32(total), 101);
}

CASE(a_kernel_that_crashes_the_dsp_runs_once_and_the_others_work_afterwards, ANY_DEVICE) {
    open_tested_device();
    tg_kernel *add = kernel_on(device, "add");
    tg_buffer *total = zeros(4);
    CHECK_OK(launch_with(default_queue, kernel_on(device, "add_and_crash"), total, 0));
    check_fails_until_reset("add_and_crash");
    CHECK_OK(launch_with(default_queue, add, total, 10));
    CHECK_EQ(first_i32(total), 11);
}

// Opens the DSP, runs a kernel and closes the DSP, stopping at the first error. If there is no
// error, the result must be correct.
static tg_status open_run_and_close(void) {
    tg_device *dsp = NULL;
    tg_kernel *add = NULL;
    tg_buffer *total = NULL;
    int32_t value = 40;
    tg_status status = tg_device_open("DSP", &dsp);
    status = status ? status : tg_compile(dsp, kernels_source, "add", NULL, &add);
    status = status ? status : tg_alloc(dsp, 4, NULL, &total);
    status = status ? status : tg_write(total, 0, &value, 4);
    status = status ? status : launch_with(NULL, add, total, 2);
    status = status ? status : tg_read(total, 0, &value, 4);
    CHECK(status != TG_ERROR_INTERNAL && value == (status ? 40 : 42));
    tg_free(total);
    tg_kernel_free(add);
    tg_device_close(dsp);
    check_no_leaks();
    return status;
}

CASE(each_ioctl_failing_in_turn_leaks_nothing, ANY_DEVICE) {
    const struct {
        unsigned long code;
        // Whether failing this ioctl's first call must produce an error for the caller.
        bool is_needed;
    } ioctls[] = {{ION_ALLOC, true},       {ION_SHARE, true},    {ION_FREE, false},
                  {RPC_GETINFO, true},     {RPC_CONTROL, false}, {RPC_INIT, true},
                  {RPC_INVOKE, true},      {RPC_MMAP, false},    {RPC_MUNMAP, false},
                  {RPC_INVOKE_ATTRS, true}};
    for (size_t i = 0; i < COUNT(ioctls); i++) {
        for (unsigned nth = 1;; nth++) {
            dsp_sim_fail(ioctls[i].code, nth, EIO);
            const tg_status status = open_run_and_close();
            if (!dsp_sim_failed()) {
                CHECK(nth > 1 && status == TG_OK);
                break;
            }
            CHECK(status != TG_OK || nth > 1 || !ioctls[i].is_needed);
        }
    }
}

CASE(a_dsp_that_is_still_booting_is_waited_for, ANY_DEVICE) {
    dsp_sim_fail(RPC_INIT, 1, ENOTCONN);
    CHECK_OK(open_run_and_close());
    CHECK(dsp_sim_failed());
}

static void restore_folders(void *shell) {
    tg_configure("TGRT_DSP_PATH", NULL);
    unlink(shell);
}

CASE(a_shell_that_is_missing_empty_or_damaged_is_named, ANY_DEVICE) {
    char *shell = fixture_path("fastrpc_shell_3");
    defer(restore_folders, shell);
    CHECK_OK(tg_configure("TGRT_DSP_PATH", library_folder));
    const char *images[] = {NULL, "", "no image"};
    for (size_t i = 0; i < COUNT(images); i++) {
        if (images[i]) {
            make_file("fastrpc_shell_3", images[i]);
        }
        CHECK_ERROR(tg_device_open("DSP", &device), TG_ERROR_UNAVAILABLE, "fastrpc_shell_3",
                    "DSP:SIM");
    }
}
