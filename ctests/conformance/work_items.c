// Groups of several work-items, and arguments that plain functions do not take.

#include "harness.h"

static tg_kernel *item_kernel(const char *entry) {
    return compile_on(device, work_item_kernels, entry);
}

CASE(each_work_item_of_a_3d_grid_runs_once_with_its_own_ids, WORK_ITEMS) {
    enum { WIDTH = 3 * 4, HEIGHT = 2 * 3, DEPTH = 2 * 2, CELLS = WIDTH * HEIGHT * DEPTH };
    uint32_t expected[CELLS];
    for (uint32_t i = 0; i < CELLS; i++) {
        expected[i] = 1 + i % 4 + ((i / WIDTH % 3) << 8) + ((i / (WIDTH * HEIGHT) % 2) << 16);
    }
    tg_buffer *cells = zeros(sizeof expected);
    tg_grid grid = tg_grid_3d(3, 2, 2, 4, 3, 2);
    CHECK_OK(tg_launch(NULL, item_kernel("mark_items_3d"), &grid,
                       ARGS(tg_arg_buffer(cells), tg_arg_i32(WIDTH), tg_arg_i32(HEIGHT))));
    CHECK_CONTENTS(cells, expected, sizeof expected);
}

CASE(a_group_shares_memory_across_barriers, WORK_ITEMS) {
    const uint32_t *values = (const uint32_t *)random_bytes(5 * 32 * 4, 1);
    uint32_t expected[5] = {0};
    for (int i = 0; i < 5 * 32; i++) {
        expected[i / 32] += values[i];
    }
    tg_buffer *sums = zeros(sizeof expected);
    tg_grid grid = tg_grid_1d(5, 32);
    CHECK_OK(tg_launch(NULL, item_kernel("sum_groups_of_32"), &grid,
                       ARGS(tg_arg_buffer(sums), tg_arg_buffer(upload(values, 5 * 32 * 4)))));
    CHECK_CONTENTS(sums, expected, sizeof expected);
}

CASE(a_struct_is_passed_by_value_and_its_size_is_checked, WORK_ITEMS) {
    struct {
        uint8_t tag;
        int64_t wide;
        int32_t last[3];
    } record = {200, INT64_MIN + 5, {1, 2, -3}};
    const int64_t expected[] = {-7, 200, INT64_MIN + 5, -3, 9};
    tg_buffer *out = zeros(sizeof expected);
    tg_kernel *unpack = item_kernel("unpack");
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_bytes(&(int8_t){-7}, 1),
                     tg_arg_bytes(&record, sizeof record), tg_arg_i32(9)};
    // The queue is blocked, so the launch must have copied the bytes before they change.
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_launch(NULL, unpack, NULL, args, 4));
    record.tag = 0;
    unblock(blocker);
    CHECK_CONTENTS(out, expected, sizeof expected);

    args[2].size -= 8;
    CHECK_REFUSED(tg_launch(NULL, unpack, NULL, args, 4), "argument 2", "BYTES of size 32");
}

CASE(a_recorded_local_size_may_be_a_parameter, WORK_ITEMS) {
    tg_buffer *cells = zeros(8 * 4);
    tg_queue *recorder = new_recorder();
    tg_grid grid = tg_grid_1d(2, 0);
    grid.flags = TG_GRID_PARAM_LOCAL_X;
    CHECK_OK(tg_launch(recorder, item_kernel("mark_items_3d"), &grid,
                       ARGS(tg_arg_buffer(cells), tg_arg_i32(8), tg_arg_i32(1))));
    tg_graph *graph = end_recording(recorder);
    CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(4))));
    CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(3))));
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(1 << 20))), "work-items");
    // The sum of two replays: {1, 2, 3, 4, 1, 2, 3, 4} and {1, 2, 3, 1, 2, 3, 0, 0}.
    const uint32_t expected[] = {2, 4, 6, 5, 3, 5, 3, 4};
    CHECK_CONTENTS(cells, expected, sizeof expected);
}

CASE(a_language_with_built_in_ids_refuses_a_group_id, WORK_ITEMS) {
    CHECK_REFUSED(tg_launch(NULL, new_kernel("store"), NULL,
                            ARGS(tg_arg_buffer(zeros(4)), tg_arg_group_id(0))),
                  "GROUP_ID");
}
