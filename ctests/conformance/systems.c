// What operating systems do differently: stacks, calling conventions, command lines and file names.

#include "harness.h"

CASE(a_kernel_may_have_a_frame_of_a_mebibyte, HOST_CODE) {
    tg_buffer *sums = zeros(3 * 4);
    const tg_grid grid = tg_grid_1d(3, 1);
    CHECK_OK(tg_launch(NULL, compile_on(device, host_kernels, "large_frame"), &grid,
                       ARGS(tg_arg_buffer(sums), tg_arg_i32(MIB / 4), tg_arg_group_id(0))));
    CHECK_CONTENTS(sums, ((uint32_t[]){4, 8, 12}), 3 * 4);
}

CASE(structs_of_every_class_arrive_by_value_in_every_group, HOST_CODE | C_SOURCE) {
    enum { GROUPS = 64 };
    const uint8_t three[] = {1, 2, 3};
    const float first_pair[] = {4, 5}, second_pair[] = {6, 7};
    const struct {
        double d;
        int32_t i, padding;
    } mixed = {8, -9, 0};
    const int64_t large[] = {0, 0, 0, 0, 10};
    const double expected[] = {3, 0.5, 5, 8, -9, 11, -12, 6};
    tg_buffer *out = zeros(GROUPS * sizeof expected);
    const tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_launch(recorder, compile_on(device, calling_kernels, "take_structs"), &grid,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes(three, 3), tg_arg_f32(0.5f),
                            tg_arg_bytes(first_pair, 8), tg_arg_bytes(&mixed, sizeof mixed),
                            tg_arg_bytes(large, sizeof large), tg_arg_bytes(&(int8_t){-12}, 1),
                            tg_arg_bytes(second_pair, 8), tg_arg_group_id(0))));
    tg_graph *graph = end_recording(recorder);
    for (int replay = 0; replay < 2; replay++) {
        CHECK_OK(tg_graph_launch(NULL, graph, NULL, 0));
        const char *groups = contents(out, GROUPS * sizeof expected);
        for (size_t i = 0; i < GROUPS; i++) {
            CHECK_BYTES(groups + i * sizeof expected, expected, sizeof expected);
        }
    }
}

CASE(a_kernel_calls_the_c_library, HOST_CODE | C_SOURCE) {
    const double expected[] = {8, -44, -1.5, -0.6875, 3, -6, 8, -44, -1.5};
    tg_buffer *out = zeros(sizeof expected);
    CHECK_OK(tg_launch(NULL, compile_on(device, calling_kernels, "call_library"), NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_f32(2), tg_arg_f64(-5.5), tg_arg_i32(3))));
    CHECK_CONTENTS(out, expected, sizeof expected);
}

CASE(a_signature_agrees_with_the_kernel_on_the_size_of_long, HOST_CODE | C_SOURCE) {
    tg_kernel *measure = compile_on(device, calling_kernels, "measure_long");
    tg_param_info param = {.struct_size = sizeof param};
    CHECK_OK(tg_kernel_param(measure, 1, &param));
    tg_buffer *out = zeros(4);
    CHECK_OK(tg_launch(NULL, measure, NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes(&(int64_t){0}, param.size))));
    CHECK_EQ(first_i32(out), param.size);
}

CASE(a_flag_keeps_its_spaces_quotes_and_backslashes, HOST_CODE | C_SOURCE) {
    const char expected[] = "a  \"b c\" \\\" d\\e %PATH% $HOME ^&|<*> Zoë \\";
    const char *flags[] = {
        "-DEMPTY=", "-I", "no such folder\\",
        "-DTEXT=\"a  \\\"b c\\\" \\\\\\\" d\\\\e %PATH% $HOME ^&|<*> Zoë \\\\\""};
    const tg_compile_options options = {
        .struct_size = sizeof options, .flags = flags, .flag_count = COUNT(flags)};
    tg_kernel *copy;
    CHECK_OK(tg_compile(device, source_in(dialect, calling_kernels), "copy_text", &options, &copy));
    tg_buffer *out = zeros(2 * sizeof expected);
    CHECK_OK(tg_launch(NULL, own_kernel(copy), NULL, ARGS(tg_arg_buffer(out))));
    CHECK_TEXT(contents(out, 2 * sizeof expected), expected);
}
