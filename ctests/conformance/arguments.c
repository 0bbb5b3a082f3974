// Kernel arguments: the values that arrive, and the mismatches that are refused.

#include <math.h>
#include <stdio.h>

#include "harness.h"

CASE(open_allocate_compile_launch_and_sync_run_a_kernel, KERNELS) {
    tg_buffer *y = upload((float[]){1, 2, 3, 4}, 16), *x = upload((float[]){10, 20, 30, 40}, 16);
    CHECK_OK(tg_launch(NULL, new_kernel("saxpy"), NULL,
                       ARGS(tg_arg_buffer(y), tg_arg_buffer(x), tg_arg_f32(0.5f), tg_arg_i32(3))));
    CHECK_OK(tg_sync(device));
    const float expected[] = {6, 12, 18, 4};
    CHECK_CONTENTS(y, expected, sizeof expected);
}

CASE(a_kernel_may_take_no_arguments, KERNELS) {
    tg_kernel *nothing = new_kernel("nothing");
    CHECK_OK(tg_launch(NULL, nothing, NULL, NULL, 0));
    CHECK_REFUSED(tg_launch(NULL, nothing, NULL, ARGS(tg_arg_i32(1))), "takes 0 arguments");
    CHECK_OK(tg_sync(device));
}

CASE(integer_arguments_fit_signed_and_unsigned_parameters, KERNELS) {
    tg_buffer *out = zeros(32);
    tg_kernel *integers = new_kernel("integers");
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_i32(INT32_MIN), tg_arg_i32(-1),
                     tg_arg_i64(INT64_MIN + 1), tg_arg_i64(-2)};
    int64_t expected[] = {INT32_MIN, UINT32_MAX, INT64_MIN + 1, -2};
    CHECK_OK(tg_launch(NULL, integers, NULL, args, COUNT(args)));
    CHECK_CONTENTS(out, expected, sizeof expected);
    args[2].value.i = expected[1] = 0x80000001;
    CHECK_OK(tg_launch(NULL, integers, NULL, args, COUNT(args)));
    CHECK_CONTENTS(out, expected, sizeof expected);
}

CASE(float_arguments_arrive_exactly, DOUBLES) {
    tg_buffer *out = zeros(16);
    tg_kernel *floats = new_kernel("floats");
    const double pairs[][2] = {{0.1f, 0.1}, {-0.0, -1e300}, {INFINITY, 5e-324}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        CHECK_OK(
            tg_launch(NULL, floats, NULL,
                      ARGS(tg_arg_buffer(out), tg_arg_f32(pairs[i][0]), tg_arg_f64(pairs[i][1]))));
        CHECK_CONTENTS(out, pairs[i], 16);
    }
}

CASE(bytes_fit_any_scalar_of_their_size, DOUBLES) {
    tg_buffer *out = zeros(32);
    const int8_t byte = -3;
    const int16_t half_word = -300;
    CHECK_OK(tg_launch(NULL, new_kernel("narrow_integers"), NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes(&byte, 1), tg_arg_bytes(&byte, 1),
                            tg_arg_bytes(&half_word, 2), tg_arg_bytes(&half_word, 2))));
    const int64_t integers[] = {-3, 253, -300, 65236};
    CHECK_CONTENTS(out, integers, sizeof integers);

    const float single = 1.5f;
    const double floats[] = {single, -2.25};
    CHECK_OK(
        tg_launch(NULL, new_kernel("floats"), NULL,
                  ARGS(tg_arg_buffer(out), tg_arg_bytes(&single, 4), tg_arg_bytes(&floats[1], 8))));
    CHECK_CONTENTS(out, floats, sizeof floats);
}

CASE(bytes_fit_a_bool, HOST_CODE) {
    tg_buffer *out = zeros(4);
    const bool yes = true, no = false;
    CHECK_OK(tg_launch(NULL, compile_on(device, host_kernels, "booleans"), NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes(&yes, 1), tg_arg_bytes(&no, 1))));
    CHECK_EQ(first_i32(out), 10);
}

CASE(a_null_buffer_passes_a_null_pointer, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_kernel *is_null = new_kernel("is_null");
    CHECK_OK(tg_launch(NULL, is_null, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(NULL))));
    CHECK_EQ(first_i32(out), 1);
    CHECK_OK(tg_launch(NULL, is_null, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(out))));
    CHECK_EQ(first_i32(out), 0);
}

CASE(an_arguments_offset_adds_to_that_of_its_view, KERNELS) {
    const size_t step = device_info.alignment;
    tg_buffer *base = zeros(4 * step), *view = new_view(base, step, 3 * step);
    CHECK_OK(tg_launch(NULL, new_kernel("store"), NULL,
                       ARGS(tg_arg_buffer_at(view, 2 * step), tg_arg_i32(7))));
    int32_t *expected = scratch(4 * step);
    expected[3 * step / sizeof *expected] = 7;
    CHECK_CONTENTS(base, expected, 4 * step);
}

CASE(one_buffer_may_be_passed_twice, KERNELS) {
    tg_buffer *both = upload((float[]){1, 2}, 8);
    CHECK_OK(
        tg_launch(NULL, new_kernel("saxpy"), NULL,
                  ARGS(tg_arg_buffer(both), tg_arg_buffer(both), tg_arg_f32(-3), tg_arg_i32(2))));
    const float expected[] = {-2, -4};
    CHECK_CONTENTS(both, expected, sizeof expected);
}

CASE(arguments_and_the_grid_are_copied_before_the_launch_returns, KERNELS) {
    tg_buffer *out = zeros(4);
    tg_kernel *store = new_kernel("store");
    tg_signal *blocker = block_queue(default_queue);
    int32_t value = 42;
    tg_grid grid = tg_grid_1d(1, 1);
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_bytes(&value, sizeof value)};
    CHECK_OK(tg_launch(NULL, store, &grid, args, COUNT(args)));
    // The compiler could remove a direct call, because nothing reads these variables again.
    void *(*volatile clear)(void *, int, size_t) = memset;
    clear(&value, 0, sizeof value);
    clear(&grid, 0, sizeof grid);
    clear(args, 0, sizeof args);
    unblock(blocker);
    CHECK_EQ(first_i32(out), 42);
}

// Launches saxpy with argument `index` replaced.
static tg_status saxpy_with(size_t index, tg_arg replacement) {
    tg_arg args[] = {tg_arg_buffer(zeros(4)), tg_arg_buffer(zeros(4)), tg_arg_f32(1),
                     tg_arg_i32(1)};
    args[index] = replacement;
    return tg_launch(NULL, new_kernel("saxpy"), NULL, args, COUNT(args));
}

CASE(the_wrong_number_of_arguments_is_refused, KERNELS) {
    tg_kernel *store = new_kernel("store");
    tg_arg out = tg_arg_buffer(zeros(4)), one = tg_arg_i32(1);
    CHECK_REFUSED(tg_launch(NULL, store, NULL, ARGS(out)), "\"store\"", "takes 2", "is 1");
    CHECK_REFUSED(tg_launch(NULL, store, NULL, ARGS(out, one, one)), "takes 2", "is 3");
    CHECK_REFUSED(tg_launch(NULL, store, NULL, NULL, 0), "takes 2", "is 0");
    CHECK_REFUSED(tg_launch(NULL, store, NULL, NULL, 2), "NULL");
}

CASE(an_argument_of_the_wrong_size_is_refused, KERNELS) {
    const int16_t half_word = 0;
    CHECK_REFUSED(saxpy_with(1, tg_arg_i32(0)), "\"saxpy\"", "argument 1", "a buffer", "an I32");
    CHECK_REFUSED(saxpy_with(1, tg_arg_local(8)), "argument 1", "a buffer", "LOCAL");
    CHECK_REFUSED(saxpy_with(2, tg_arg_f64(1)), "argument 2", "32-bit", "an F64");
    CHECK_REFUSED(saxpy_with(3, tg_arg_i64(1)), "argument 3", "32-bit", "an I64");
    CHECK_REFUSED(saxpy_with(3, tg_arg_bytes(&half_word, 2)), "32-bit", "BYTES of size 2");
    CHECK_REFUSED(saxpy_with(3, tg_arg_buffer(zeros(4))), "argument 3", "32-bit", "a buffer");
    CHECK_REFUSED(saxpy_with(3, tg_arg_buffer(NULL)), "32-bit", "a NULL buffer");
    CHECK_REFUSED(launch_with(NULL, new_kernel("store_wide"), zeros(8), 1), "64-bit", "an I32");
    CHECK_OK(tg_sync(device));
}

CASE(a_mismatch_names_the_kernel_the_argument_and_what_was_expected, TYPED_SCALARS) {
    const int64_t bytes = 0;
    const struct {
        size_t index;
        tg_arg given;
        const char *expected, *passed;
    } mismatches[] = {
        {0, tg_arg_i64(0), "a buffer", "an I64"},
        {1, tg_arg_f64(0), "a buffer", "an F64"},
        {1, tg_arg_bytes(&bytes, 8), "a buffer", "BYTES"},
        {1, tg_arg_local(8), "a buffer", "LOCAL"},
        {1, tg_arg_group_id(0), "a buffer", "GROUP_ID"},
        {2, tg_arg_i32(1), "a 32-bit float", "an I32"},
        {2, tg_arg_f64(1), "a 32-bit float", "an F64"},
        {2, tg_arg_group_id(0), "a 32-bit float", "GROUP_ID"},
        {3, tg_arg_i64(1), "a 32-bit integer", "an I64"},
        {3, tg_arg_f32(1), "a 32-bit integer", "an F32"},
        {3, tg_arg_bytes(&bytes, 2), "a 32-bit integer", "BYTES of size 2"},
        {3, tg_arg_bytes(&bytes, 0), "a 32-bit integer", "BYTES of size 0"},
        {3, tg_arg_buffer(zeros(4)), "a 32-bit integer", "a buffer"},
        {3, tg_arg_buffer(NULL), "a 32-bit integer", "a NULL buffer"},
    };
    for (size_t i = 0; i < COUNT(mismatches); i++) {
        CHECK_REFUSED(saxpy_with(mismatches[i].index, mismatches[i].given), "kernel \"saxpy\"",
                      formatted("argument %zu", mismatches[i].index),
                      formatted("takes %s", mismatches[i].expected), mismatches[i].passed);
    }
    CHECK_OK(tg_sync(device));
}

CASE(a_mismatch_with_a_64_bit_integer_names_the_type, TYPED_POINTERS) {
    CHECK_REFUSED(launch_with(NULL, new_kernel("store_wide"), zeros(8), 1), "a 64-bit integer");
}

CASE(a_mismatch_quotes_the_declaration, C_SOURCE) {
    CHECK_STATUS(saxpy_with(2, tg_arg_i32(1)), TG_ERROR_INVALID_ARGUMENT);
    CHECK_TEXT(
        tg_last_error(),
        "kernel \"saxpy\": argument 2 (`float a`) takes a 32-bit float, but an I32 was passed");
}

CASE(a_malformed_argument_is_refused, KERNELS) {
    CHECK_REFUSED(saxpy_with(3, tg_arg_of(0, 1)), "argument 3", "kind");
    CHECK_REFUSED(saxpy_with(3, tg_arg_of(99, 1)), "99", "kind");
    CHECK_REFUSED(saxpy_with(3, tg_arg_of(TG_ARG_I32, INT64_C(1) << 32)), "does not fit");
    CHECK_REFUSED(saxpy_with(3, tg_arg_of(TG_ARG_I32, INT32_MIN - INT64_C(1))), "does not fit");
    CHECK_REFUSED(saxpy_with(3, (tg_arg){.kind = TG_ARG_I32, .size = 4}), "size");
    CHECK_REFUSED(saxpy_with(3, (tg_arg){.kind = TG_ARG_I32, .offset = 4}), "offset");
    CHECK_REFUSED(saxpy_with(3, tg_arg_bytes(NULL, 4)), "NULL");
    CHECK_REFUSED(saxpy_with(3, tg_arg_param(0)), "recorder");
    CHECK_REFUSED(saxpy_with(1, tg_arg_buffer_at(NULL, 4)), "offset");
}

CASE(an_offset_past_the_end_of_a_buffer_argument_is_refused, KERNELS) {
    tg_buffer *view = new_view(zeros(4 * KIB), 0, KIB);
    CHECK_REFUSED(saxpy_with(1, tg_arg_buffer_at(view, 2 * KIB)), "argument 1", "past the end");
    CHECK_REFUSED(saxpy_with(1, tg_arg_buffer_at(view, 0 - KIB)), "argument 1", "past the end");
}

CASE(a_misaligned_buffer_argument_is_refused, POINTEE_ALIGNMENT) {
    tg_buffer *buffer = zeros(64);
    CHECK_REFUSED(saxpy_with(1, tg_arg_buffer_at(buffer, 2)), "argument 1", "aligned to");
    CHECK_REFUSED(saxpy_with(0, tg_arg_buffer(new_view(buffer, 1, 8))), "argument 0", "aligned to");
}

CASE(the_alignment_that_the_source_assumes_is_checked, KERNELS) {
    const tg_compile_options options = {.struct_size = sizeof options, .buffer_alignment = 32};
    tg_kernel *store;
    CHECK_OK(tg_compile(device, source_in(dialect, arithmetic_kernels), "store", &options, &store));
    own_kernel(store);
    tg_buffer *buffer = zeros(64);
    CHECK_REFUSED(launch_with(NULL, store, new_view(buffer, 16, 4), 1), "aligned to");
    CHECK_OK(launch_with(NULL, store, buffer, 2));
    CHECK_EQ(first_i32(buffer), 2);
}

CASE(a_buffer_argument_of_another_device_is_refused, KERNELS) {
    tg_buffer *foreign = allocate_on(open_device(device_name), 4, 0);
    CHECK_REFUSED(saxpy_with(1, tg_arg_buffer(foreign)), "argument 1", "another device");
    if (device_has(FILES)) {
        CHECK_REFUSED(saxpy_with(1, tg_arg_buffer(file_buffer(new_file("abcd", 4), 4))), "DISK");
    }
}

enum { MAX_ARGUMENTS = 1024 };
enum { KIND_I32, KIND_F32, KIND_I64, KIND_BUFFER, KIND_F64, KIND_I16, KIND_U8, KINDS };

// FastRPC passes at most 15 buffers, so on the DSP the later buffer arguments become integers.
static size_t parameter_kind(size_t index) {
    const bool is_past_limit = !strcmp(device_info.name, "DSP") && index >= 14 * KINDS;
    return index % KINDS == KIND_BUFFER && is_past_limit ? KIND_I32 : index % KINDS;
}

// Returns the source of a kernel that stores each of its arguments after the first. The arguments
// cycle through the kinds.
static const char *source_with_parameters(size_t count) {
    static const char *const types[KINDS] = {"i32",    "float", "i64", "GLOBAL const i32 *",
                                             "double", "i16",   "u8"};
    char *source = scratch(count * 64), *end = source;
    end += sprintf(end, "KERNEL many(GLOBAL i64 *out");
    for (size_t i = 1; i < count; i++) {
        end += sprintf(end, ", %s p%zu", types[parameter_kind(i)], i);
    }
    end += sprintf(end, ") {\n");
    for (size_t i = 1; i < count; i++) {
        end += sprintf(end, "out[%zu] = (i64)%sp%zu;\n", i,
                       parameter_kind(i) == KIND_BUFFER ? "*" : "", i);
    }
    strcpy(end, "}\n");
    return source;
}

// Returns argument `index` for the kernel of `source_with_parameters`, and sets `value` to what the
// kernel should store. Narrow kinds use the low bytes of `value`.
static tg_arg argument_for_parameter(size_t index, int64_t *value) {
    *value = index % KINDS == KIND_U8 ? (int64_t)(index % 256) : -(int64_t)index;
    switch (parameter_kind(index)) {
    case KIND_I32:
        return tg_arg_i32(*value);
    case KIND_F32:
        return tg_arg_f32(*value);
    case KIND_I64:
        return tg_arg_i64(*value *= INT64_C(1) << 33);
    case KIND_BUFFER:
        return tg_arg_buffer(upload(value, 4));
    case KIND_F64:
        return tg_arg_f64(*value);
    case KIND_I16:
        return tg_arg_bytes(value, 2);
    default:
        return tg_arg_bytes(value, 1);
    }
}

static size_t argument_limit(void) {
    return device_info.max_arguments < MAX_ARGUMENTS ? device_info.max_arguments : MAX_ARGUMENTS;
}

CASE(as_many_arguments_as_the_limit_arrive_in_mixed_kinds, DOUBLES) {
    const size_t count = argument_limit();
    tg_arg *args = scratch(count * sizeof *args);
    int64_t *expected = scratch(count * sizeof *expected);
    tg_buffer *out = zeros(count * sizeof *expected);
    args[0] = tg_arg_buffer(out);
    for (size_t i = 1; i < count; i++) {
        args[i] = argument_for_parameter(i, &expected[i]);
    }
    CHECK_OK(tg_launch(NULL, compile_on(device, source_with_parameters(count), "many"), NULL, args,
                       count));
    CHECK_CONTENTS(out, expected, count * sizeof *expected);
}

CASE(a_kernel_with_more_parameters_than_the_limit_is_refused, HOST_CODE) {
    CHECK_EQ(device_info.max_arguments, MAX_ARGUMENTS);
    const char *source = source_in(dialect, source_with_parameters(MAX_ARGUMENTS + 1));
    tg_kernel *kernel;
    CHECK_REFUSED(tg_compile(device, source, "many", NULL, &kernel), "1025", "1024");
}
