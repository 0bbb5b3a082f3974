// What all calls have in common: statuses, messages, results and growable structs.

#include "harness.h"

CASE(the_library_has_the_headers_version, ANY_DEVICE) {
    CHECK_EQ(tg_abi_version() >> 16, 1);
    CHECK_EQ(tg_abi_version(), TG_ABI_VERSION);
}

CASE(each_status_has_its_fixed_value_and_name, ANY_DEVICE) {
    const char *const errors[] = {"INVALID_ARGUMENT", "INVALID_HANDLE", "NOT_FOUND", "UNAVAILABLE",
                                  "UNSUPPORTED",      "OUT_OF_MEMORY",  "COMPILE",   "IO",
                                  "TIMEOUT",          "DEVICE_FAULT",   "INTERNAL",  "CANCELLED"};
    CHECK_TEXT(tg_status_name(0), "TG_OK");
    for (size_t i = 0; i < COUNT(errors); i++) {
        CHECK_TEXT(tg_status_name(i + 1), formatted("TG_ERROR_%s", errors[i]));
    }
    CHECK(tg_status_name(-1) && tg_status_name(INT32_MAX));
}

static void fail_on_this_thread(unsigned index, void *unused) {
    (void)index, (void)unused;
    CHECK_TEXT(tg_last_error(), "");
    CHECK_ERROR(tg_sync(NULL), TG_ERROR_INVALID_HANDLE, "device");
}

CASE(the_last_error_lasts_until_its_own_threads_next_failure, ANY_DEVICE) {
    CHECK_ERROR(tg_signal_set(NULL, 1), TG_ERROR_INVALID_HANDLE, "signal");
    const char *message = tg_last_error(), *copy = formatted("%s", message);
    run_threads(1, fail_on_this_thread, NULL);
    CHECK_OK(tg_sync(device));
    CHECK_TEXT(message, copy);
    CHECK_TEXT(tg_last_error(), copy);
}

CASE(a_null_output_pointer_is_refused, KERNELS) {
    tg_buffer *buffer = zeros(4);
    tg_kernel *kernel = new_kernel("store");
    tg_binary *binary = new_binary(arithmetic_kernels);
    tg_queue *recorder = new_recorder();
    tg_timestamp *timestamp = new_timestamp(default_queue);
    const char *source = source_in(dialect, arithmetic_kernels);
    const tg_status statuses[] = {
        tg_device_list(NULL, &(size_t){0}),
        tg_device_open(device_name, NULL),
        tg_device_query(device, NULL),
        tg_device_queue(device, NULL),
        tg_pool_query(device, NULL),
        tg_alloc(device, 4, NULL, NULL),
        tg_view(buffer, 0, 4, NULL),
        tg_buffer_query(buffer, NULL),
        tg_compile(device, source, "store", NULL, NULL),
        tg_kernel_load(device, binary, "store", NULL),
        tg_kernel_binary(kernel, NULL),
        tg_kernel_query(kernel, NULL),
        tg_kernel_param(kernel, 0, NULL),
        tg_binary_compile(device, NULL, &source, 1, NULL, NULL),
        tg_binary_query(binary, NULL),
        tg_binary_disassemble(binary, NULL),
        tg_queue_create(device, NULL),
        tg_signal_create(NULL),
        tg_signal_value(new_signal(), NULL),
        tg_queue_timestamp(default_queue, NULL),
        tg_timestamp_elapsed(timestamp, timestamp, TG_FOREVER, NULL),
        tg_graph_begin(device, NULL),
        tg_graph_buffer(recorder, 0, 4, NULL),
        tg_graph_expr(recorder, TG_OP_ADD, tg_arg_param(1), tg_arg_i32(1), NULL),
        tg_graph_end(recorder, NULL),
        tg_wrap(device, scratch(4), 4, NULL, NULL),
        tg_map(device, buffer, NULL, NULL),
        tg_dlpack_export(buffer, TG_DTYPE_U8, NULL, 0, NULL),
    };
    for (size_t i = 0; i < COUNT(statuses); i++) {
        if (statuses[i] != TG_ERROR_INVALID_ARGUMENT) {
            FAIL("call %zu gave %s", i, tg_status_name(statuses[i]));
        }
    }
    // The recorder has neither ended nor gained a parameter.
    CHECK_OK(tg_graph_launch(NULL, end_recording(recorder), NULL, 0));
}

CASE(a_failed_call_does_not_write_its_output, ANY_DEVICE) {
    void *const untouched = scratch(1);
    tg_device *opened = untouched;
    tg_buffer *buffer = untouched;
    tg_kernel *kernel = untouched;
    CHECK_STATUS(tg_device_open("?", &opened), TG_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(tg_alloc(device, SIZE_MAX, NULL, &buffer), TG_ERROR_OUT_OF_MEMORY);
    CHECK_STATUS(tg_view(zeros(1), 2, 0, &buffer), TG_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(tg_compile(device, NULL, "entry", NULL, &kernel), TG_ERROR_INVALID_ARGUMENT);
    CHECK(opened == untouched && buffer == untouched && kernel == untouched);
}

static tg_status alloc_with(void *options) {
    tg_buffer *buffer = NULL;
    tg_status status = tg_alloc(device, 4, options, &buffer);
    CHECK_OK(tg_free(buffer));
    return status;
}

static tg_status compile_with(void *options) {
    tg_kernel *kernel = NULL;
    tg_status status =
        tg_compile(device, source_in(dialect, arithmetic_kernels), "nothing", options, &kernel);
    CHECK_OK(tg_kernel_free(kernel));
    return status;
}

static tg_status wrap_with(void *options) {
    tg_buffer *buffer = NULL;
    tg_status status = tg_wrap(device, scratch(64), 64, options, &buffer);
    CHECK_OK(tg_free(buffer));
    return status;
}

static tg_status launch_with_grid(void *grid) {
    return tg_launch(NULL, new_kernel("nothing"), grid, NULL, 0);
}

// Returns a struct as a caller with another version of the header would pass it: `size` bytes of
// `fields`, then zeros, with `struct_size` set to `claimed_size`.
static unsigned char *resized(const void *fields, size_t size, uint32_t claimed_size) {
    unsigned char *bytes = memcpy(scratch(size + 16), fields, size);
    return memcpy(bytes, &claimed_size, sizeof claimed_size);
}

// Checks that `call` refuses an impossible `struct_size`, and accepts a longer struct only if the
// extra bytes are zero.
static void check_growable_input(tg_status (*call)(void *), const void *fields, size_t size) {
    CHECK_REFUSED(call(resized(fields, size, 0)), "struct_size");
    CHECK_REFUSED(call(resized(fields, size, 4)), "struct_size");
    CHECK_REFUSED(call(resized(fields, size, UINT32_MAX)), "struct_size");
    unsigned char *newer = resized(fields, size, size + 16);
    CHECK_OK(call(newer));
    newer[size + 15] = 1;
    CHECK_REFUSED(call(newer), "past the");
}

CASE(options_may_be_from_a_newer_header_only_if_its_new_fields_are_zero, KERNELS) {
    const tg_grid grid = tg_grid_1d(1, 1);
    check_growable_input(alloc_with, &(tg_alloc_options){0}, sizeof(tg_alloc_options));
    check_growable_input(compile_with, &(tg_compile_options){0}, sizeof(tg_compile_options));
    check_growable_input(wrap_with, &(tg_wrap_options){0}, sizeof(tg_wrap_options));
    check_growable_input(launch_with_grid, &grid, sizeof grid);
}

static tg_status query_device(void *info) { return tg_device_query(device, info); }
static tg_status query_pool(void *info) { return tg_pool_query(device, info); }
static tg_status query_buffer(void *info) { return tg_buffer_query(zeros(4), info); }
static tg_status query_kernel(void *info) { return tg_kernel_query(new_kernel("store"), info); }
static tg_status query_param(void *info) { return tg_kernel_param(new_kernel("store"), 0, info); }
static tg_status query_binary(void *info) {
    return tg_binary_query(new_binary(arithmetic_kernels), info);
}

// Checks that `query` refuses a struct that is too short, and that it zeroes the extra bytes of a
// longer struct without writing past them.
static void check_growable_result(tg_status (*query)(void *), size_t size) {
    uint32_t *info = memset(scratch(size + 16), 0xff, size + 16);
    info[0] = 4;
    CHECK_REFUSED(query(info), "struct_size");
    CHECK_EQ(info[1], UINT32_MAX);
    info[0] = size + 8;
    CHECK_OK(query(info));
    CHECK_EQ(info[0], size + 8);
    CHECK_BYTES((char *)info + size, "\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff", 16);
}

CASE(a_query_zeroes_the_fields_that_it_does_not_know, KERNELS) {
    check_growable_result(query_device, sizeof(tg_device_info));
    check_growable_result(query_pool, sizeof(tg_pool_info));
    check_growable_result(query_buffer, sizeof(tg_buffer_info));
    check_growable_result(query_kernel, sizeof(tg_kernel_info));
    check_growable_result(query_param, sizeof(tg_param_info));
    check_growable_result(query_binary, sizeof(tg_binary_info));
}

CASE(unknown_flags_and_values_in_options_are_refused, KERNELS) {
    tg_alloc_options alloc = {.struct_size = sizeof alloc, .flags = 1u << 31};
    CHECK_REFUSED(alloc_with(&alloc), "unknown flags");
    alloc.flags = TG_MEM_WRITE_FILE;
    CHECK_REFUSED(alloc_with(&alloc), "DISK");
    tg_wrap_options wrapping = {.struct_size = sizeof wrapping, .flags = 1u << 31};
    CHECK_REFUSED(wrap_with(&wrapping), "unknown flags");
    tg_compile_options compile = {.struct_size = sizeof compile, .language = 99};
    CHECK_REFUSED(compile_with(&compile), "TG_LANG_");
    compile = (tg_compile_options){.struct_size = sizeof compile, .buffer_alignment = 24};
    CHECK_REFUSED(compile_with(&compile), "power of two");
    compile = (tg_compile_options){.struct_size = sizeof compile, .flag_count = 1};
    CHECK_REFUSED(compile_with(&compile), "NULL");
}
