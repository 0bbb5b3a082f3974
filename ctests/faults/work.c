// Scenarios that any device can run: memory, launches, queues and graphs.

#include <stdio.h>
#include <unistd.h>

#include "embed.h"
#include "scenario.h"

EMBED_TEXT(scenario_kernels, "kernels/scenarios.c");

struct baseline *baseline;

tg_kernel *stored_kernel(const char *entry) {
    if (!baseline->binary_size) {
        tg_binary_info info = {.struct_size = sizeof info};
        CHECK_OK(tg_binary_query(new_binary(scenario_kernels), &info));
        CHECK(info.size <= sizeof baseline->binary);
        memcpy(baseline->binary, info.bytes, baseline->binary_size = info.size);
    }
    tg_binary *binary;
    tg_kernel *kernel;
    CHECK_OK(tg_binary_load(baseline->binary, baseline->binary_size, &binary));
    CHECK_OK(tg_kernel_load(device, own_binary(binary), entry, &kernel));
    return own_kernel(kernel);
}

void use_memory(void) {
    const size_t size = 2 * MIB + 4 * KIB, part = 256 * KIB;
    unsigned char *bytes = random_bytes(part, 1);
    tg_buffer *large = zeros(size), *pinned = allocate_on(device, part, TG_MEM_HOST);
    CHECK_OK(tg_write(pinned, 0, bytes, part));
    CHECK_OK(tg_copy(NULL, large, 0, pinned, 0, part));
    CHECK_OK(tg_fill(NULL, new_view(large, 4 * KIB, 4 * KIB), 0, 4, "fill", 4));
    CHECK_OK(tg_write(large, size - part, bytes, part));
    CHECK_CONTENTS(new_view(large, size - part, part), bytes, part);
    memcpy(bytes + 4 * KIB, "fill", 4);
    CHECK_CONTENTS(large, bytes, part);
    CHECK_EQ(first_i32(new_view(large, MIB, 4)), 0);
}

void launch_kernels(void) {
    enum { GROUPS = 64 };
    tg_buffer *number = upload(&(int32_t){4}, 4), *cells = zeros(GROUPS * 4);
    CHECK_OK(launch_with(NULL, stored_kernel("append_digit"), number, 2));
    const tg_grid grid = tg_grid_1d(GROUPS, 1);
    CHECK_OK(
        tg_launch(NULL, stored_kernel("number_groups"), &grid, GROUP_ARGS(tg_arg_buffer(cells))));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(number), 42);
    const uint32_t *numbers = contents(cells, GROUPS * 4);
    for (uint32_t i = 0; i < GROUPS; i++) {
        CHECK_EQ(numbers[i], i + 1);
    }
}

void order_queues(void) {
    // A callback may outlive a run that ends early.
    static atomic_int calls;
    tg_kernel *append = stored_kernel("append_digit");
    tg_buffer *number = upload(&(int32_t){0}, 4);
    CHECK_OK(tg_sync(device));
    tg_queue *first = new_queue(), *second = new_queue();
    tg_signal *turn = new_signal();
    CHECK_OK(tg_queue_wait(second, turn, 1));
    CHECK_OK(launch_with(second, append, number, 2));
    CHECK_OK(tg_queue_signal(second, turn, 2));
    tg_timestamp *start = new_timestamp(first);
    CHECK_OK(launch_with(first, append, number, 1));
    tg_timestamp *end = new_timestamp(first);
    CHECK_OK(tg_queue_signal(first, turn, 1));
    CHECK_OK(tg_queue_wait(first, turn, 2));
    CHECK_OK(launch_with(first, append, number, 3));
    const int calls_before = calls;
    CHECK_OK(tg_queue_callback(first, count_call, &calls));
    CHECK_OK(tg_signal_wait(turn, 2, LONG_TIMEOUT));
    CHECK_OK(tg_queue_sync(first));
    int64_t elapsed;
    CHECK_OK(tg_timestamp_elapsed(start, end, LONG_TIMEOUT, &elapsed));
    CHECK(calls > calls_before && elapsed >= 0);
    CHECK_EQ(first_i32(number), 123);
}

void replay_graph(void) {
    tg_kernel *append = stored_kernel("append_digit");
    tg_buffer *number = zeros(4);
    tg_queue *recorder = new_recorder();
    const tg_arg parameter = tg_arg_buffer(new_parameter(recorder, 0, 4));
    CHECK_OK(tg_launch(recorder, append, NULL, ARGS(parameter, tg_arg_param(1))));
    CHECK_OK(tg_launch(recorder, append, NULL, ARGS(parameter, tg_arg_i32(0))));
    tg_graph *graph = end_recording(recorder);
    for (int32_t digit = 1; digit <= 3; digit++) {
        CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_buffer(number), tg_arg_i32(digit))));
    }
    CHECK_EQ(first_i32(number), 102030);
}

void do_all_work(void) {
    launch_kernels();
    order_queues();
    replay_graph();
}

void copy_between_gpus(void) {
    const size_t size = 128 * KIB;
    const unsigned char *bytes = random_bytes(size, 2);
    tg_device *other = open_device(formatted("%s:1", device_name));
    tg_buffer *there = allocate_on(other, size, 0);
    CHECK_OK(tg_copy(NULL, there, 0, upload(bytes, size), 0, size));
    CHECK_CONTENTS(there, bytes, size);
}

void use_image(void) {
    const tg_image_options options = {
        .struct_size = sizeof options, .dtype = TG_DTYPE_F32, .width = 4, .height = 4};
    const size_t size = 4 * 4 * 4 * sizeof(float);
    const unsigned char *bytes = random_bytes(size, 3);
    tg_buffer *image;
    CHECK_OK(tg_image_create(device, &options, &image));
    CHECK_OK(tg_write(own_buffer(image), 0, bytes, size));
    CHECK_CONTENTS(image, bytes, size);
}

void remove_trace(void) { unlink("trace.json"); }

static void end_trace(void *unused) {
    (void)unused;
    tg_configure("TGRT_TRACE", NULL);
}

void trace_work(void) {
    defer(end_trace, NULL);
    CHECK_OK(tg_configure("TGRT_TRACE", "trace.json"));
    launch_kernels();
    CHECK_OK(tg_configure("TGRT_TRACE", NULL));
}

// A trace that cannot be written stops early, but must still be complete JSON.
void check_trace(bool succeeded) {
    FILE *file = succeeded ? fopen("trace.json", "re") : NULL;
    CHECK(file || !succeeded);
    if (file) {
        char text[4096] = "";
        const size_t size = fread(text, 1, sizeof text - 1, file);
        fclose(file);
        CHECK(size > 4 && text[0] == '{');
        CHECK_TEXT(text + size - 4, "\n]}\n");
    }
}
