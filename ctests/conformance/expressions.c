// A graph's integer expressions, its ranges, and grids that depend on them.

#include "harness.h"

static tg_arg expression(tg_queue *recorder, uint32_t op, tg_arg a, tg_arg b) {
    uint32_t index;
    CHECK_OK(tg_graph_expr(recorder, op, a, b, &index));
    return tg_arg_param(index);
}

// Ends the recording with a launch that stores `value` in `out`.
static tg_graph *end_with_store(tg_queue *recorder, const char *entry, tg_buffer *out,
                                tg_arg value) {
    CHECK_OK(tg_launch(recorder, new_kernel(entry), NULL, ARGS(tg_arg_buffer(out), value)));
    return end_recording(recorder);
}

// Records and replays a graph that stores `a op b` in `out`.
static tg_status evaluate(uint32_t op, int64_t a, int64_t b, tg_buffer *out) {
    tg_queue *recorder = new_recorder();
    const tg_arg result = expression(recorder, op, tg_arg_param(0), tg_arg_param(1));
    return tg_graph_launch(NULL, end_with_store(recorder, "store_wide", out, result),
                           ARGS(tg_arg_i64(a), tg_arg_i64(b)));
}

static tg_status replay_with(tg_graph *graph, int32_t parameter) {
    return tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(parameter)));
}

CASE(every_operator_of_an_expression_works_on_64_signed_bits, KERNELS) {
    const int64_t big = INT64_C(1) << 40;
    const struct {
        uint32_t op;
        int64_t a, b, result;
    } rows[] = {
        {TG_OP_ADD, big, -3, big - 3},
        {TG_OP_SUBTRACT, 3, big, 3 - big},
        {TG_OP_MULTIPLY, -(1 << 20), 1 << 20, -big},
        {TG_OP_DIVIDE, -7, 2, -3},
        {TG_OP_DIVIDE, big, -2, -big / 2},
        {TG_OP_MODULO, -7, 3, -1},
        {TG_OP_MODULO, 7, -3, 1},
        {TG_OP_MODULO, INT64_MIN, -1, 0},
        {TG_OP_SHIFT_LEFT, 1, 40, big},
        {TG_OP_SHIFT_LEFT, -1, 63, INT64_MIN},
        {TG_OP_SHIFT_RIGHT, -7, 1, -4},
        {TG_OP_SHIFT_RIGHT, big, 0, big},
        {TG_OP_MIN, -1, 2, -1},
        {TG_OP_MIN, big, 2, 2},
        {TG_OP_MAX, -1, 2, 2},
        {TG_OP_MAX, big, 2, big},
    };
    tg_buffer *out = zeros(8);
    for (size_t i = 0; i < COUNT(rows); i++) {
        CHECK_OK(evaluate(rows[i].op, rows[i].a, rows[i].b, out));
        CHECK_EQ(*(int64_t *)contents(out, 8), rows[i].result);
    }
}

CASE(overflow_or_division_by_zero_in_an_expression_refuses_the_replay, KERNELS) {
    tg_buffer *out = zeros(8);
    CHECK_REFUSED(evaluate(TG_OP_DIVIDE, 1, 0, out), "division by zero");
    CHECK_REFUSED(evaluate(TG_OP_MODULO, 1, 0, out), "division by zero");
    CHECK_REFUSED(evaluate(TG_OP_DIVIDE, INT64_MIN, -1, out), "overflow");
    CHECK_REFUSED(evaluate(TG_OP_ADD, INT64_MAX, 1, out), "overflow");
    CHECK_REFUSED(evaluate(TG_OP_SUBTRACT, INT64_MIN, 1, out), "overflow");
    CHECK_REFUSED(evaluate(TG_OP_MULTIPLY, INT64_MAX, 2, out), "overflow");
    CHECK_REFUSED(evaluate(TG_OP_SHIFT_LEFT, 1, 63, out), "overflow");
    CHECK_REFUSED(evaluate(TG_OP_SHIFT_LEFT, 0, 64, out), "64");
    CHECK_REFUSED(evaluate(TG_OP_SHIFT_RIGHT, 1, -1, out), "-1");
    CHECK_EQ(first_i32(out), 0);
}

CASE(expressions_nest_and_take_constants, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_queue *recorder = new_recorder();
    const tg_arg next = expression(recorder, TG_OP_ADD, tg_arg_param(0), tg_arg_i32(1));
    const tg_arg square = expression(recorder, TG_OP_MULTIPLY, next, next);
    tg_graph *graph = end_with_store(recorder, "store", out,
                                     expression(recorder, TG_OP_SUBTRACT, tg_arg_i64(100), square));
    for (int32_t n = -3; n < 15; n += 4) {
        CHECK_OK(replay_with(graph, n));
        CHECK_EQ(first_i32(out), 100 - (n + 1) * (n + 1));
    }
    CHECK_REFUSED(replay_with(graph, 1 << 16), "kernel \"store\"", "argument 1");
}

CASE(a_malformed_expression_or_range_is_refused_when_recorded, ANY_DEVICE) {
    tg_queue *recorder = new_recorder();
    new_parameter(recorder, 0, 4);
    const tg_arg one = tg_arg_i32(1), buffer = tg_arg_param(0), scalar = tg_arg_param(1);
    uint32_t index;
    CHECK_REFUSED(tg_graph_expr(recorder, 0, scalar, one, &index), "TG_OP_");
    CHECK_REFUSED(tg_graph_expr(recorder, TG_OP_ADD, scalar, tg_arg_f32(1), &index), "F32");
    CHECK_REFUSED(tg_graph_expr(recorder, TG_OP_ADD, scalar, buffer, &index), "is a buffer");
    CHECK_REFUSED(tg_graph_expr(recorder, TG_OP_DIVIDE, scalar, tg_arg_i32(0), &index),
                  "division by zero");
    const tg_arg foreign = expression(new_recorder(), TG_OP_ADD, scalar, one);
    CHECK_REFUSED(tg_graph_expr(recorder, TG_OP_ADD, foreign, one, &index), "this recorder");
    CHECK_REFUSED(tg_graph_range(recorder, 1, 2, 1), "empty");
    CHECK_REFUSED(tg_graph_range(recorder, 0, 1, 2), "is a buffer");
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder), ARGS(tg_arg_buffer(zeros(4)))));
}

CASE(a_replay_outside_a_declared_range_is_refused, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_queue *recorder = new_recorder();
    const tg_arg remainder = expression(recorder, TG_OP_MODULO, tg_arg_param(0), tg_arg_i32(2));
    CHECK_OK(tg_graph_range(recorder, 0, -4, 10));
    CHECK_OK(tg_graph_range(recorder, remainder.value.i, 0, 0));
    tg_graph *graph = end_with_store(recorder, "add", out, tg_arg_param(0));
    CHECK_OK(replay_with(graph, -4));
    CHECK_OK(replay_with(graph, 10));
    CHECK_REFUSED(replay_with(graph, -5), "parameter 0 is -5", "-4 to 10");
    CHECK_REFUSED(replay_with(graph, 11), "parameter 0 is 11", "-4 to 10");
    CHECK_REFUSED(replay_with(graph, 3), "expression", "0 to 0");
    CHECK_EQ(first_i32(out), 6);
}

enum { SIDE = 4, CELLS = SIDE * SIDE * SIDE };

// Replays `graph` with x by y by z groups, and checks that exactly those groups ran. The graph adds
// 1 to its third parameter.
static void check_variable_grid(tg_graph *graph, uint32_t x, uint32_t y, uint32_t z) {
    uint32_t expected[CELLS];
    for (uint32_t i = 0; i < CELLS; i++) {
        const uint32_t at[] = {i % SIDE, i / SIDE % SIDE, i / SIDE / SIDE};
        const bool inside = at[0] < x && at[1] < y && at[2] < z;
        expected[i] = inside ? 1 + at[0] + (at[1] << 10) + (at[2] << 20) : 0;
    }
    tg_buffer *cells = zeros(sizeof expected);
    CHECK_OK(tg_graph_launch(
        NULL, graph, ARGS(tg_arg_i32(x), tg_arg_i64(y), tg_arg_i32(z - 1), tg_arg_buffer(cells))));
    CHECK_CONTENTS(cells, expected, sizeof expected);
}

CASE(the_group_counts_of_a_recorded_grid_may_be_parameters_or_expressions, KERNELS) {
    tg_queue *recorder = new_recorder();
    const tg_arg depth = expression(recorder, TG_OP_ADD, tg_arg_param(2), tg_arg_i32(1));
    tg_grid grid = tg_grid_3d(0, 1, depth.value.i, 1, 1, 1);
    grid.flags = TG_GRID_PARAM_GROUPS_X | TG_GRID_PARAM_GROUPS_Y | TG_GRID_PARAM_GROUPS_Z;
    tg_buffer *cells = new_parameter(recorder, 3, CELLS * sizeof(uint32_t));
    CHECK_OK(tg_launch(recorder, compile_on(device, grid_kernels, "mark_groups"), &grid,
                       GROUP_ARGS(tg_arg_buffer(cells), tg_arg_i32(SIDE), tg_arg_i32(SIDE))));
    tg_graph *graph = end_recording(recorder);
    check_variable_grid(graph, 4, 3, 2);
    check_variable_grid(graph, 1, 1, 1);
    check_variable_grid(graph, 2, 0, 3);
    check_variable_grid(graph, 2, 2, 0);
    check_variable_grid(graph, 1, 4, 4);
}

CASE(a_recorded_local_size_may_be_a_parameter_and_is_checked_at_each_replay, KERNELS) {
    const int32_t max_local = device_has(WORK_ITEMS) ? device_info.max_local_size : 1;
    const int32_t local = max_local < 8 ? max_local : 8;
    tg_buffer *cells = zeros(4 * (local + 1));
    tg_queue *recorder = new_recorder();
    tg_grid grid = tg_grid_1d(1, 0);
    grid.flags = TG_GRID_PARAM_LOCAL_X;
    CHECK_OK(tg_launch(recorder, compile_on(device, grid_kernels, "mark_items"), &grid,
                       GROUP_ARGS(tg_arg_buffer(cells))));
    tg_graph *graph = end_recording(recorder);
    CHECK_REFUSED(replay_with(graph, max_local + 1), "\"mark_items\"");
    CHECK_OK(replay_with(graph, local));
    const int32_t *marks = contents(cells, 4 * (local + 1));
    CHECK_EQ(marks[local - 1], local);
    CHECK_EQ(marks[local], 0);
}

CASE(a_group_count_that_is_negative_or_too_large_refuses_the_replay, KERNELS) {
    tg_queue *recorder = new_recorder();
    tg_grid grid = tg_grid_1d(0, 1);
    grid.flags = TG_GRID_PARAM_GROUPS_X;
    CHECK_OK(tg_launch(recorder, new_kernel("nothing"), &grid, NULL, 0));
    tg_graph *graph = end_recording(recorder);
    CHECK_REFUSED(replay_with(graph, -1), "-1", "\"nothing\"");
    CHECK_REFUSED(tg_graph_launch(NULL, graph, ARGS(tg_arg_i64((INT64_C(1) << 32) + 1))),
                  "\"nothing\"");
}
