// The arguments that a FastRPC call passes to the DSP, and their limits.

#include "host.h"

static void launch(const char *entry, const tg_arg *args, size_t count) {
    CHECK_OK(tg_launch(default_queue, kernel_on(device, entry), NULL, args, count));
}

CASE(one_buffer_can_be_passed_several_times, ANY_DEVICE) {
    open_tested_device();
    tg_buffer *words = upload((int32_t[96]){[0] = 5, [32] = 50, [64] = 8}, 384);
    launch("subtract",
           ARGS(tg_arg_buffer(words), tg_arg_buffer_at(words, 128), tg_arg_buffer_at(words, 256)));
    CHECK_EQ(first_i32(words), 42);
    launch("subtract", ARGS(tg_arg_buffer(words), tg_arg_buffer(words), tg_arg_buffer(words)));
    CHECK_EQ(first_i32(words), 0);
}

CASE(negative_scalars_keep_their_signs, ANY_DEVICE) {
    open_tested_device();
    const int64_t expected[] = {INT32_MIN, -INT64_C(0x123456789), -3};
    tg_buffer *out = zeros(sizeof expected);
    launch("widen", ARGS(tg_arg_buffer(out), tg_arg_i32(INT32_MIN), tg_arg_i64(expected[1]),
                         tg_arg_f32(-3.5f)));
    CHECK_CONTENTS(out, expected, sizeof expected);
}

CASE(views_reach_their_own_part_of_a_buffer_up_to_its_last_word, ANY_DEVICE) {
    open_tested_device();
    const size_t size = MIB + 4, offsets[] = {128, 4 * KIB, 65 * KIB + 128, MIB};
    tg_buffer *base = zeros(size);
    int32_t *expected = scratch(size);
    tg_kernel *add = kernel_on(device, "add");
    for (size_t i = 0; i < COUNT(offsets); i++) {
        expected[offsets[i] / 4] = i + 1;
        CHECK_OK(launch_with(default_queue, add, new_view(base, offsets[i], 4), i + 1));
    }
    CHECK_CONTENTS(base, expected, size);
}

CASE(fifteen_buffers_are_carried_and_sixteen_are_refused_with_the_limit, ANY_DEVICE) {
    open_tested_device();
    tg_arg args[15];
    for (size_t i = 0; i < COUNT(args); i++) {
        args[COUNT(args) - 1 - i] = tg_arg_buffer(zeros(4));
    }
    launch("fifteen", args, COUNT(args));
    for (size_t i = 0; i < COUNT(args); i++) {
        CHECK_EQ(first_i32(args[i].value.buffer), i + 1);
    }
    tg_kernel *kernel;
    CHECK_REFUSED(tg_compile(device, kernels_source, "sixteen", NULL, &kernel), "16 buffers",
                  "at most 15");
}

CASE(sizes_past_32_bits_are_refused_with_the_limit, ANY_DEVICE) {
    open_tested_device();
    const char *limit = formatted("%llu", (unsigned long long)device_info.max_buffer_size);
    CHECK(device_info.max_buffer_size < 4 * GIB);
    const size_t sizes[] = {device_info.max_buffer_size + 1, 4 * GIB, 4 * GIB + 128};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        tg_buffer *buffer;
        CHECK_ERROR(tg_alloc(device, sizes[i], NULL, &buffer), TG_ERROR_OUT_OF_MEMORY, limit);
    }
    check_dsp_works();
}

static tg_status use_and_free(size_t size) {
    tg_buffer *buffer;
    const tg_status status = tg_alloc(device, size, NULL, &buffer);
    if (!status) {
        CHECK_OK(launch_with(default_queue, kernel_on(device, "add"), buffer, 1));
        CHECK_OK(tg_queue_sync(default_queue));
        CHECK_OK(tg_free(buffer));
    }
    return status;
}

CASE(buffers_share_the_drivers_addresses_and_freed_ones_give_them_back, ANY_DEVICE) {
    open_tested_device();
    CHECK(device_info.memory_size < ADDRESS_SPACE);
    CHECK_OK(use_and_free(GIB + GIB / 2));
    CHECK_OK(use_and_free(GIB));
    CHECK_OK(launch_with(default_queue, kernel_on(device, "add"), allocate_on(device, GIB, 0), 1));
    CHECK_ERROR(use_and_free(GIB), TG_ERROR_OUT_OF_MEMORY, "can address");
    check_dsp_works();
}

static void load_a_kernel(unsigned index, void *unused) {
    (void)index, (void)unused;
    tg_kernel *add;
    CHECK_OK(tg_compile(device, kernels_source, "add", NULL, &add));
    CHECK_OK(tg_kernel_free(add));
}

CASE(a_host_thread_that_exits_ends_its_dsp_thread, ANY_DEVICE) {
    open_tested_device();
    const struct dsp_counts before = dsp_sim_counts();
    run_threads(2, load_a_kernel, NULL);
    CHECK(dsp_sim_counts().loads > before.loads);
    CHECK_EQ(dsp_sim_counts().orphans, before.orphans);
    check_dsp_works();
}

CASE(timestamps_give_the_time_by_the_dsps_own_clock, ANY_DEVICE) {
    open_tested_device();
    tg_kernel *count = kernel_on(device, "count");
    tg_buffer *total = zeros(4);
    const uint64_t before = dsp_sim_counts().busy_us;
    tg_timestamp *start = new_timestamp(default_queue);
    CHECK_OK(launch_with(default_queue, count, total, 100000));
    CHECK_OK(launch_with(default_queue, count, total, 100000));
    int64_t elapsed;
    CHECK_OK(tg_timestamp_elapsed(start, new_timestamp(default_queue), LONG_TIMEOUT, &elapsed));
    CHECK(elapsed > 0);
    CHECK_EQ(elapsed, 1000 * (dsp_sim_counts().busy_us - before));
    CHECK_EQ(first_i32(total), 200000);
}

// The stand-in checks the contents of the power vote.
CASE(every_session_votes_for_power, ANY_DEVICE) {
    open_tested_device();
    for (int session = 0; session < 2; session++) {
        const uint64_t before = dsp_sim_counts().votes;
        check_dsp_works();
        CHECK(dsp_sim_counts().votes > before);
        dsp_sim_reset(DSP_NOW);
        wait_for_listener_exit();
    }
}

CASE(a_kernel_is_sent_to_the_dsp_once_however_often_it_runs, ANY_DEVICE) {
    open_tested_device();
    const struct dsp_counts before = dsp_sim_counts();
    tg_kernel *add = kernel_on(device, "add");
    tg_buffer *total = zeros(4);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(launch_with(default_queue, add, total, 1));
    }
    CHECK_EQ(first_i32(total), 20);
    CHECK_EQ(dsp_sim_counts().loads - before.loads, 1);
    CHECK_EQ(dsp_sim_counts().runs - before.runs, 20);
}

static void add_on_own_device(unsigned index, void *unused) {
    (void)unused;
    for (int round = 0; round < 3; round++) {
        const struct separate_dsp dsp = open_separate_dsp("add");
        CHECK_OK(tg_write(dsp.total, 0, &(int32_t){100}, 4));
        for (int i = 0; i < 10; i++) {
            CHECK_OK(launch_with(NULL, dsp.kernel, dsp.total, index + 1));
        }
        CHECK_EQ(first_i32(dsp.total), 100 + 10 * (index + 1));
        close_separate_dsp(dsp);
    }
}

CASE(devices_can_be_opened_used_and_closed_at_once, ANY_DEVICE) {
    run_threads(3, add_on_own_device, NULL);
}

CASE(two_opens_share_one_session_which_outlasts_the_first, ANY_DEVICE) {
    const uint64_t before = dsp_sim_counts().sessions;
    tg_device *first;
    CHECK_OK(tg_device_open("DSP", &first));
    open_tested_device();
    CHECK_OK(tg_device_close(first));
    check_dsp_works();
    CHECK_EQ(dsp_sim_counts().sessions - before, 1);
}
