// Tests the CL device on a driver with a GPU's restrictions. OPENCL_LAYERS must name the library
// built from layer/layer.c.

#include <stdio.h>
#include <stdlib.h>

#include "cases.h"
#include "check.h"
#include "embed.h"
#include "layer.h"

EMBED_TEXT(source, "kernel.cl");

static const int32_t EIGHT[] = {1, 2, 3, 4, 5, 6, 7, 8};
static tg_device *device;
static tg_kernel *copy;
static tg_buffer *out;

static void set_up(void) {
    allocation_failures = is_opencl_1_1 = 0;
    if (!device) {
        CHECK_OK(tg_device_open("CL", &device));
        CHECK_OK(tg_compile(device, source, "copy", NULL, &copy));
        CHECK_OK(tg_alloc(device, sizeof EIGHT, NULL, &out));
    }
    CHECK_OK(tg_write(out, 0, scratch(sizeof EIGHT), sizeof EIGHT));
}

static void free_buffer(void *buffer) { tg_free(buffer); }

static tg_buffer *view_of_new_buffer(size_t whole_size, size_t offset, size_t size) {
    tg_buffer *whole, *view;
    CHECK_OK(tg_alloc(device, whole_size, NULL, &whole));
    CHECK_OK(tg_view(whole, offset, size, &view));
    CHECK_OK(tg_free(whole));
    defer(free_buffer, view);
    return view;
}

static tg_status launch_copy(tg_queue *queue, tg_buffer *from) {
    tg_grid grid = tg_grid_1d(1, 8);
    return tg_launch(queue, copy, &grid, (tg_arg[]){tg_arg_buffer(out), tg_arg_buffer(from)}, 2);
}

static void check_copies(tg_buffer *from) {
    int32_t copied[8];
    CHECK_OK(tg_write(from, 0, EIGHT, sizeof EIGHT));
    CHECK_OK(launch_copy(NULL, from));
    CHECK_OK(tg_read(out, 0, copied, sizeof copied));
    CHECK_BYTES(copied, EIGHT, sizeof EIGHT);
}

CASE(a_required_group_size_may_exceed_the_devices_limit, 0) {
    tg_device_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_device_query(device, &info));
    CHECK_EQ(info.max_local_size, DEVICE_GROUP_LIMIT);
    check_copies(out);
}

CASE(a_small_view_of_a_large_buffer_fits_a_constant_parameter, 0) {
    check_copies(view_of_new_buffer(16 * CONSTANT_LIMIT, 0, CONSTANT_LIMIT));
    check_copies(view_of_new_buffer(16 * CONSTANT_LIMIT, 4096, sizeof EIGHT));
}

CASE(memory_that_the_driver_cannot_pin_is_copied, 0) {
    tg_buffer *wrapped;
    CHECK_OK(tg_wrap(device, scratch(4096), 4096, NULL, &wrapped));
    defer(free_buffer, wrapped);
    check_copies(wrapped);
}

CASE(two_copies_of_one_host_memory_cannot_both_be_written, 0) {
    int32_t *memory = scratch(4096);
    tg_buffer *one, *other;
    tg_kernel *twice;
    CHECK_OK(tg_wrap(device, memory, 4096, NULL, &one));
    defer(free_buffer, one);
    CHECK_OK(tg_wrap(device, memory, 4096, NULL, &other));
    defer(free_buffer, other);
    CHECK_OK(tg_compile(device, source, "store_twice", NULL, &twice));
    CHECK_ERROR(
        tg_launch(NULL, twice, NULL, (tg_arg[]){tg_arg_buffer(one), tg_arg_buffer(other)}, 2),
        TG_ERROR_INVALID_ARGUMENT, "wrap the memory once");
    CHECK_OK(tg_launch(NULL, twice, NULL, (tg_arg[]){tg_arg_buffer(one), tg_arg_buffer(one)}, 2));
    CHECK_OK(tg_kernel_free(twice));
    CHECK_OK(tg_sync(device));
    CHECK(memory[0] == 1 && memory[1] == 2);
}

CASE(an_allocation_that_the_driver_would_fail_lazily_fails_at_once, 0) {
    tg_buffer *buffer;
    tg_image_options image = {
        .struct_size = sizeof image, .dtype = TG_DTYPE_F32, .width = 4, .height = 4};
    allocation_failures = 100;
    CHECK_ERROR(tg_alloc(device, 3 << 20, NULL, &buffer), TG_ERROR_OUT_OF_MEMORY, "ALLOCATION");
    CHECK_ERROR(tg_image_create(device, &image, &buffer), TG_ERROR_OUT_OF_MEMORY, "ALLOCATION");
    allocation_failures = 1;
    check_copies(view_of_new_buffer(3 << 20, 0, sizeof EIGHT));
    CHECK_EQ(allocation_failures, 0);
}

CASE(an_image_over_a_buffer_must_start_where_the_device_can_have_one, 0) {
    tg_buffer *image, *rows = view_of_new_buffer(4096, IMAGE_BASE_PIXELS * 8, 1024);
    tg_image_options options = {.struct_size = sizeof options,
                                .dtype = TG_DTYPE_F32,
                                .width = 4,
                                .height = 4,
                                .buffer = rows};
    CHECK_ERROR(tg_image_create(device, &options, &image), TG_ERROR_INVALID_ARGUMENT,
                formatted("aligned to %d bytes", IMAGE_BASE_PIXELS * 16));
}

CASE(a_device_of_opencl_1_1_is_not_offered, 0) {
    tg_device *old;
    is_opencl_1_1 = 1;
    CHECK_ERROR(tg_device_open("CL", &old), TG_ERROR_UNAVAILABLE, "1.2 or newer");
}

// A device fault is permanent, so this case comes last.
CASE(a_failure_that_only_events_report_fails_the_queue, 0) {
    tg_queue *queue;
    CHECK_OK(tg_queue_create(device, &queue));
    tg_queue_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_queue_query(queue, &info));
    faulty_queue = info.native;
    CHECK_OK(launch_copy(queue, out));
    CHECK_STATUS(tg_queue_sync(queue), TG_ERROR_DEVICE_FAULT);
    faulty_queue = 0;
    CHECK_OK(tg_queue_free(queue));
}

// This runs after the driver's exit handler, as a static destructor in the application may.
static void clean_up_late(void) {
    tg_buffer *buffer;
    printf("at exit: %s\n", tg_status_name(tg_alloc(device, 5 << 20, NULL, &buffer)));
    tg_free(out);
    tg_kernel_free(copy);
    tg_device_close(device);
}

int main(int argc, char **argv) {
    atexit(clean_up_late);
    return run_cases(&(struct hooks){NULL, set_up, NULL}, argc > 1 ? argv[1] : NULL);
}
