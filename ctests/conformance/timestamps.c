// Timestamps. Only their order is checked, never a duration.

#include "harness.h"

static int64_t elapsed(tg_timestamp *start, tg_timestamp *end) {
    int64_t nanoseconds;
    CHECK_OK(tg_timestamp_elapsed(start, end, TG_FOREVER, &nanoseconds));
    return nanoseconds;
}

CASE(timestamps_around_a_launch_are_ordered_and_add_up, KERNELS) {
    tg_buffer *cells = zeros(4);
    tg_kernel *uneven = compile_on(device, grid_kernels, "uneven");
    tg_timestamp *stamps[3] = {new_timestamp(default_queue)};
    for (size_t i = 1; i < COUNT(stamps); i++) {
        CHECK_OK(
            tg_launch(NULL, uneven, NULL, GROUP_ARGS(tg_arg_buffer(cells), tg_arg_i32(20000))));
        stamps[i] = new_timestamp(default_queue);
    }
    const int64_t first = elapsed(stamps[0], stamps[1]), second = elapsed(stamps[1], stamps[2]);
    CHECK(first > 0 && second > 0);
    CHECK_EQ(elapsed(stamps[0], stamps[2]), first + second);
    CHECK_EQ(elapsed(stamps[1], stamps[0]), -first);
    CHECK_EQ(elapsed(stamps[1], stamps[1]), 0);
}

CASE(a_timestamp_is_taken_when_its_queue_reaches_it, ANY_DEVICE) {
    tg_queue *queue = new_queue();
    tg_signal *blocker = block_queue(queue);
    tg_timestamp *late = new_timestamp(queue), *early = new_timestamp(default_queue);
    CHECK_OK(tg_queue_sync(default_queue));
    int64_t nanoseconds;
    CHECK_STATUS(tg_timestamp_elapsed(early, late, 0, &nanoseconds), TG_ERROR_TIMEOUT);
    CHECK_STATUS(tg_timestamp_elapsed(late, early, SHORT_TIMEOUT, &nanoseconds), TG_ERROR_TIMEOUT);
    // The DSP's clock moves only while a kernel runs.
    if (!strcmp(device_info.name, "DSP")) {
        CHECK_OK(tg_launch(NULL, compile_on(device, grid_kernels, "uneven"), NULL,
                           GROUP_ARGS(tg_arg_buffer(zeros(4)), tg_arg_i32(20000))));
        CHECK_OK(tg_queue_sync(default_queue));
    }
    unblock(blocker);
    CHECK(elapsed(early, late) > 0);
}

CASE(a_sync_waits_for_a_timestamp, ANY_DEVICE) {
    for (int i = 0; i < 20; i++) {
        tg_timestamp *stamp = new_timestamp(default_queue);
        CHECK_OK(tg_queue_sync(default_queue));
        CHECK_OK(tg_timestamp_elapsed(stamp, stamp, 0, &(int64_t){0}));
    }
}

CASE(a_timestamp_may_be_freed_before_it_is_taken, ANY_DEVICE) {
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_timestamp_free(new_timestamp(default_queue)));
    unblock(blocker);
    CHECK_OK(tg_sync(device));
}

CASE(timestamps_of_two_devices_cannot_be_compared, ANY_DEVICE) {
    tg_timestamp *here = new_timestamp(default_queue);
    tg_timestamp *there = new_timestamp(queue_of(open_device(device_name)));
    CHECK_REFUSED(tg_timestamp_elapsed(here, there, TG_FOREVER, &(int64_t){0}),
                  "different devices");
}

CASE(a_skipped_timestamp_has_its_queues_error, ANY_DEVICE) {
    tg_signal *blocker = block_queue(default_queue);
    tg_timestamp *before = new_timestamp(default_queue);
    queue_failure(default_queue);
    tg_timestamp *after = new_timestamp(default_queue);
    unblock(blocker);
    CHECK_STATUS(tg_timestamp_elapsed(before, after, TG_FOREVER, &(int64_t){0}), TG_ERROR_IO);
    CHECK_EQ(elapsed(before, before), 0);
}
