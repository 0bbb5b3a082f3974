// Signatures come from the IR's function types.

#include "ir.h"

static tg_param_info parameter(tg_kernel *kernel, uint32_t index) {
    tg_param_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_param(kernel, index, &info));
    return info;
}

static uint32_t result_of(const char *entry, tg_arg value) {
    tg_buffer *out = zeros(4);
    uint32_t result;
    CHECK_OK(
        tg_launch(NULL, kernel_of(signatures_ir, entry), NULL, ARGS(tg_arg_buffer(out), value)));
    CHECK_OK(tg_read(out, 0, &result, sizeof result));
    return result;
}

CASE(a_signature_has_names_types_and_attributes, 0) {
    tg_kernel *saxpy = kernel_of(saxpy_ir, "saxpy"), *widen = kernel_of(signatures_ir, "widen");
    CHECK_TEXT(parameter(saxpy, 1).name, "x");
    CHECK_TEXT(parameter(saxpy, 1).type_name, "ptr");
    CHECK_EQ(parameter(saxpy, 0).alignment, 16);
    CHECK_EQ(parameter(saxpy, 1).alignment, 1);
    CHECK_EQ(parameter(saxpy, 0).flags, 0);
    CHECK_EQ(parameter(saxpy, 1).flags, TG_PARAM_READ_ONLY);
    CHECK_EQ(parameter(saxpy, 2).flags, TG_PARAM_FLOAT);
    CHECK_EQ(parameter(widen, 1).flags, 0);
    CHECK_EQ(parameter(widen, 2).flags, TG_PARAM_SIGNED);
    CHECK_EQ(parameter(widen, 3).flags, TG_PARAM_UNSIGNED);
    CHECK_EQ(parameter(widen, 4).size, 1);
}

CASE(launches_are_checked_against_the_signature, 0) {
    tg_kernel *saxpy = kernel_of(saxpy_ir, "saxpy");
    tg_buffer *x = zeros(64);
    tg_arg args[] = {tg_arg_buffer_at(x, 4), tg_arg_buffer(x), tg_arg_f32(1), tg_arg_i32(0)};
    CHECK_ERROR(tg_launch(NULL, saxpy, NULL, args, 4), TG_ERROR_INVALID_ARGUMENT, "`ptr y`",
                "aligned to 16");
    args[0] = tg_arg_buffer_at(x, 16);
    CHECK_OK(tg_launch(NULL, saxpy, NULL, args, 4));
    args[3] = tg_arg_i64(0);
    CHECK_ERROR(tg_launch(NULL, saxpy, NULL, args, 4), TG_ERROR_INVALID_ARGUMENT, "`i32 n`",
                "32-bit integer");
}

CASE(integers_arrive_whole_at_both_extremes, 0) {
    tg_kernel *widen = kernel_of(signatures_ir, "widen");
    tg_buffer *out = zeros(32);
    const int32_t extremes[] = {INT32_MIN, -1, INT32_MAX};
    for (size_t i = 0; i < COUNT(extremes); i++) {
        int64_t results[4];
        CHECK_OK(tg_launch(NULL, widen, NULL,
                           ARGS(tg_arg_buffer(out), tg_arg_i32(extremes[i]),
                                tg_arg_bytes(&(int8_t){-128}, 1),
                                tg_arg_bytes(&(uint16_t){65535}, 2), tg_arg_bytes(&(bool){1}, 1))));
        CHECK_OK(tg_read(out, 0, results, sizeof results));
        CHECK_BYTES(results, ((int64_t[]){extremes[i], -128, 65535, 1}), sizeof results);
    }
}

CASE(a_group_id_can_use_every_bit_of_its_integer, 0) {
    tg_kernel *number = kernel_of(signatures_ir, "number");
    uint32_t results[256];
    tg_buffer *cells = zeros(sizeof results);
    const tg_arg args[] = {tg_arg_buffer(cells), tg_arg_group_id(0)};
    tg_grid grid = tg_grid_1d(256, 1);
    CHECK_OK(tg_launch(NULL, number, &grid, args, 2));
    CHECK_OK(tg_read(cells, 0, results, sizeof results));
    for (uint32_t i = 0; i < COUNT(results); i++) {
        CHECK_EQ(results[i], i);
    }
    grid.groups[0]++;
    CHECK_STATUS(tg_launch(NULL, number, &grid, args, 2), TG_ERROR_INVALID_ARGUMENT);

    grid = tg_grid_1d(UINT32_MAX, 1);
    CHECK_OK(tg_kernel_run(kernel_of(signatures_ir, "store"), &grid, args, 2, UINT32_MAX - 1, 1));
    CHECK_OK(tg_read(cells, 0, results, sizeof *results));
    CHECK_EQ(results[0], UINT32_MAX - 1);
}

CASE(halves_and_bfloats_are_passed_and_converted, 0) {
    CHECK_EQ(result_of("double_half", tg_arg_bytes(&(uint16_t){0x3c00}, 2)), 0x4000);
    CHECK_EQ(result_of("to_bfloat", tg_arg_f32(3.140625f)), 0x4049);
    CHECK_EQ(result_of("store_bfloat", tg_arg_bytes(&(uint16_t){0x4049}, 2)), 0x4049);
}

CASE(a_function_that_cannot_be_called_is_refused_with_the_reason, 0) {
    const char *const reasons[][2] = {
        {"by_value", "`ptr byval`"},
        {"vector", "parameter 1 is `<4 x float>`"},
        {"aggregate", "{ i32, float }"},
        {"wide", "`i128`"},
        {"variadic", "is variadic"},
        {"fast", "calling convention"},
        {"large_result", "returns `[8 x i64]`"},
    };
    tg_kernel *kernel;
    for (size_t i = 0; i < COUNT(reasons); i++) {
        CHECK_ERROR(tg_compile(device, signatures_ir, reasons[i][0], NULL, &kernel),
                    TG_ERROR_UNSUPPORTED, reasons[i][1]);
    }
    CHECK_STATUS(tg_compile(device, signatures_ir, "hidden", NULL, &kernel), TG_ERROR_NOT_FOUND);
}
