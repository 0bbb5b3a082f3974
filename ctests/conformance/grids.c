// Which groups and work-items a launch runs.

#include "harness.h"

static tg_kernel *grid_kernel(const char *entry) { return compile_on(device, grid_kernels, entry); }

// Checks that `grid` runs each of width * height * depth groups once, and no other.
static void check_groups(const tg_grid *grid, uint32_t width, uint32_t height, uint32_t depth) {
    const size_t size = (width * height * depth + 64) * sizeof(uint32_t);
    tg_buffer *cells = zeros(size);
    CHECK_OK(tg_launch(NULL, grid_kernel("mark_groups"), grid,
                       GROUP_ARGS(tg_arg_buffer(cells), tg_arg_i32(width), tg_arg_i32(height))));
    uint32_t *expected = scratch(size);
    for (uint32_t i = 0; i < width * height * depth; i++) {
        // This is the value that `mark_groups` writes: 1 plus the three ids, 10 bits apart.
        expected[i] = 1 + i % width + (i / width % height << 10) + (i / width / height << 20);
    }
    CHECK_CONTENTS(cells, expected, size);
}

static tg_status launch_nothing(tg_grid grid) {
    return tg_launch(NULL, new_kernel("nothing"), &grid, NULL, 0);
}

CASE(a_null_grid_is_one_group, KERNELS) { check_groups(NULL, 1, 1, 1); }

CASE(each_group_of_a_1d_grid_runs_once, KERNELS) {
    const uint32_t counts[] = {1, 2, 3, 7, 64, 1000, 60001};
    for (size_t i = 0; i < COUNT(counts); i++) {
        const tg_grid grid = tg_grid_1d(counts[i], 1);
        check_groups(&grid, counts[i], 1, 1);
    }
}

CASE(each_group_of_a_2d_grid_runs_once, KERNELS) {
    const uint32_t shapes[][2] = {{1, 9}, {9, 1}, {5, 3}, {101, 67}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const tg_grid grid = tg_grid_2d(shapes[i][0], shapes[i][1], 1, 1);
        check_groups(&grid, shapes[i][0], shapes[i][1], 1);
    }
}

CASE(each_group_of_a_3d_grid_runs_once, KERNELS) {
    const uint32_t shapes[][3] = {{1, 1, 5}, {2, 1, 3}, {3, 5, 7}, {17, 13, 11}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const tg_grid grid = tg_grid_3d(shapes[i][0], shapes[i][1], shapes[i][2], 1, 1, 1);
        check_groups(&grid, shapes[i][0], shapes[i][1], shapes[i][2]);
    }
}

CASE(grid_entries_past_the_rank_are_ignored, KERNELS) {
    tg_grid grid = tg_grid_3d(4, 3, 0, 1, 1, UINT32_MAX);
    grid.rank = 2;
    check_groups(&grid, 4, 3, 1);
    grid.rank = 1;
    grid.local[1] = UINT32_MAX;
    check_groups(&grid, 4, 1, 1);
}

CASE(a_local_size_of_zero_means_one, KERNELS) {
    const tg_grid grid = tg_grid_3d(2, 3, 4, 0, 0, 0);
    check_groups(&grid, 2, 3, 4);
}

CASE(a_grid_of_zero_groups_runs_nothing_but_is_still_checked, KERNELS) {
    for (int axis = 0; axis < 3; axis++) {
        tg_grid grid = tg_grid_3d(2, 2, 2, 1, 1, 1);
        grid.groups[axis] = 0;
        check_groups(&grid, 2, 2, 0);
        CHECK_REFUSED(tg_launch(NULL, new_kernel("store"), &grid, NULL, 0), "takes 2");
    }
}

CASE(a_grid_of_a_bad_rank_or_with_unknown_flags_is_refused, KERNELS) {
    tg_grid grid = tg_grid_1d(1, 1);
    grid.rank = 0;
    CHECK_REFUSED(launch_nothing(grid), "rank is 0");
    grid.rank = 4;
    CHECK_REFUSED(launch_nothing(grid), "rank is 4");
    grid.rank = 1;
    grid.flags = 1u << 31;
    CHECK_REFUSED(launch_nothing(grid), "unknown flags");
    grid.flags = TG_GRID_PARAM_GROUPS_X;
    CHECK_REFUSED(launch_nothing(grid), "recorder");
}

CASE(a_grid_past_the_devices_limits_is_refused, KERNELS) {
    CHECK_REFUSED(launch_nothing(tg_grid_3d(UINT32_MAX, UINT32_MAX, UINT32_MAX, 1, 1, 1)),
                  "groups");
    CHECK_REFUSED(launch_nothing(tg_grid_1d(1, device_info.max_local_size + 1)), "\"nothing\"");
    // The product of these is 0 in 32 bits.
    CHECK_REFUSED(launch_nothing(tg_grid_2d(1, 1, 1 << 16, 1 << 16)), "\"nothing\"");
    tg_grid grid = tg_grid_1d(1, 1);
    grid.shared_bytes = device_info.max_shared_bytes + 1;
    CHECK_REFUSED(launch_nothing(grid), "shared memory");
}

CASE(a_plain_function_refuses_work_items, PLAIN_FUNCTIONS) {
    CHECK_REFUSED(launch_nothing(tg_grid_3d(1, 1, 1, 1, 1, 2)), "local size must be 1");
    tg_grid grid = tg_grid_1d(8, 0);
    grid.flags = TG_GRID_ITEMS;
    CHECK_REFUSED(launch_nothing(grid), "TG_GRID_ITEMS", "OpenCL");
    grid.flags = TG_GRID_ND_RANGE;
    CHECK_REFUSED(launch_nothing(grid), "TG_GRID_ND_RANGE", "OpenCL");
    grid.flags = 0;
    grid.offset[0] = 1;
    CHECK_REFUSED(launch_nothing(grid), "global offset", "OpenCL");
}

// Checks that `grid` runs each of `count` work-items once, and no other.
static void check_items(const tg_grid *grid, uint32_t count) {
    const size_t size = (count + 64) * sizeof(uint32_t);
    tg_buffer *cells = zeros(size);
    CHECK_OK(tg_launch(NULL, grid_kernel("mark_items"), grid, GROUP_ARGS(tg_arg_buffer(cells))));
    uint32_t *expected = scratch(size);
    for (uint32_t i = 0; i < count; i++) {
        expected[i] = 1 + i;
    }
    CHECK_CONTENTS(cells, expected, size);
}

CASE(a_group_may_have_the_kernels_maximum_local_size, KERNELS) {
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(grid_kernel("mark_items"), &info));
    const tg_grid grid = tg_grid_1d(3, info.max_local_size);
    check_items(&grid, 3 * info.max_local_size);
}

CASE(a_grid_of_work_items_runs_exactly_that_many, OPENCL_C) {
    tg_grid grid = tg_grid_1d(1009, 0);
    grid.flags = TG_GRID_ITEMS;
    check_items(&grid, 1009);
}

CASE(a_range_counts_work_items_from_its_offset, OPENCL_C) {
    const char *source = "kernel void ids(global uint *out) {"
                         "    out[get_global_id(0) - get_global_offset(0)] ="
                         "        get_global_id(0) + 1000 * get_group_id(0);"
                         "}";
    const uint32_t expected[8] = {70, 71, 72, 1073, 1074, 1075};
    tg_buffer *out = zeros(sizeof expected);
    tg_grid grid = tg_grid_1d(6, 3);
    grid.flags = TG_GRID_ND_RANGE;
    grid.offset[0] = 70;
    tg_kernel *kernel = compile_on(device, source, "ids");
    CHECK_OK(tg_launch(NULL, kernel, &grid, ARGS(tg_arg_buffer(out))));
    CHECK_CONTENTS(out, expected, sizeof expected);

    // A program that was built before the struct grew has other data where the offset now is.
    const uint32_t unmoved[8] = {0, 1, 2, 1003, 1004, 1005};
    grid.struct_size = offsetof(tg_grid, offset);
    CHECK_OK(tg_launch(NULL, kernel, &grid, ARGS(tg_arg_buffer(out))));
    CHECK_CONTENTS(out, unmoved, sizeof unmoved);
}

static tg_status launch_ids_anywhere(tg_grid grid, tg_buffer *cells, uint32_t last_axis) {
    return tg_launch(NULL, compile_on(device, host_kernels, "ids_anywhere"), &grid,
                     ARGS(tg_arg_group_id(2), tg_arg_buffer(cells), tg_arg_group_id(0),
                          tg_arg_f32(2), tg_arg_group_id(1), tg_arg_group_id(last_axis)));
}

CASE(a_group_id_fits_any_position_and_integer_type, HOST_CODE) {
    uint32_t expected[2 * 3 * 5];
    for (uint32_t i = 0; i < COUNT(expected); i++) {
        expected[i] = 2 * (i % 5 + 10 * (i / 5 % 3) + 100 * (i / 15)) + 1;
    }
    tg_buffer *cells = zeros(sizeof expected);
    CHECK_OK(launch_ids_anywhere(tg_grid_3d(5, 3, 2, 1, 1, 1), cells, 0));
    CHECK_CONTENTS(cells, expected, sizeof expected);
}

CASE(a_group_id_that_would_overflow_or_has_no_axis_is_refused, HOST_CODE) {
    // The kernel takes the x id as a u8, so 256 groups is the limit.
    tg_buffer *cells = zeros(257 * sizeof(uint32_t));
    CHECK_REFUSED(launch_ids_anywhere(tg_grid_1d(1, 1), cells, 3), "argument 5", "axis 3");
    CHECK_REFUSED(launch_ids_anywhere(tg_grid_1d(257, 1), cells, 0), "257", "256");
    CHECK_OK(launch_ids_anywhere(tg_grid_1d(256, 1), cells, 0));
    CHECK_EQ(first_i32(new_view(cells, 255 * 4, 4)), 2 * 255 + 1);
}

CASE(uneven_groups_each_run_once, KERNELS) {
    enum { GROUPS = 131, LONG_ROUNDS = 20000 };
    uint32_t expected[GROUPS];
    for (uint32_t group = 0; group < GROUPS; group++) {
        expected[group] = group;
        for (uint32_t round = group % 16 ? 1 : LONG_ROUNDS; round > 0; round--) {
            expected[group] = expected[group] * 1664525u + 1013904223u;
        }
    }
    tg_buffer *cells = zeros(sizeof expected);
    const tg_grid grid = tg_grid_1d(GROUPS, 1);
    CHECK_OK(tg_launch(NULL, grid_kernel("uneven"), &grid,
                       GROUP_ARGS(tg_arg_buffer(cells), tg_arg_i32(LONG_ROUNDS))));
    CHECK_CONTENTS(cells, expected, sizeof expected);
}

CASE(a_grid_sees_all_that_the_grid_before_it_wrote, KERNELS) {
    enum { GROUPS = 37, LAUNCHES = 500 };
    tg_buffer *cells[] = {zeros(4 * GROUPS), zeros(4 * GROUPS)};
    tg_kernel *rotate = grid_kernel("rotate_cells");
    const tg_grid grid = tg_grid_1d(GROUPS, 1);
    for (int i = 0; i < LAUNCHES; i++) {
        CHECK_OK(tg_launch(NULL, rotate, &grid,
                           GROUP_ARGS(tg_arg_buffer(cells[1 - i % 2]), tg_arg_buffer(cells[i % 2]),
                                      tg_arg_i32(GROUPS))));
    }
    const uint32_t *results = contents(cells[0], 4 * GROUPS);
    for (int group = 0; group < GROUPS; group++) {
        CHECK_EQ(results[group], LAUNCHES);
    }
}

CASE(as_many_groups_as_there_are_compute_units_run_at_once, HOST_CODE) {
    const uint32_t units = device_info.compute_units;
    const tg_grid grid = tg_grid_1d(units, 1);
    tg_buffer *arrived = zeros(4);
    CHECK_OK(tg_launch(NULL, compile_on(device, host_kernels, "meet"), &grid,
                       ARGS(tg_arg_buffer(arrived), tg_arg_i32(units))));
    CHECK_EQ(first_i32(arrived), units);
}
