// Embedding libtgrt in another engine, which has its own memory, threads and floating-point mode.

#include <fenv.h>
#include <pthread.h>

#include "harness.h"

CASE(wrapped_memory_is_copied_to_and_from_in_queue_order, ANY_DEVICE) {
    char *memory = strcpy(scratch(9), "01234567");
    atomic_int *releases;
    tg_buffer *wrapped = wrap(memory, 8, 0, &releases), *other = upload("abcd", 4);
    CHECK(describe(wrapped).host_pointer == memory);
    CHECK_OK(tg_copy(NULL, wrapped, 4, other, 0, 4));
    CHECK_OK(tg_copy(NULL, other, 0, wrapped, 2, 4));
    CHECK_CONTENTS(other, "23ab", 4);
    CHECK_TEXT(memory, "0123abcd");
}

CASE(a_kernel_works_on_wrapped_memory_in_place, HOST_MEMORY) {
    int32_t *memory = scratch(8);
    tg_buffer *wrapped;
    CHECK_OK(tg_wrap(device, memory + 1, 4, NULL, &wrapped));
    memory[1] = 40;
    CHECK_OK(launch_with(NULL, new_kernel("add"), own_buffer(wrapped), 2));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(memory[1], 42);
    CHECK_EQ(pool_state().used_bytes, 0);
}

// Four things keep a wrapped buffer alive: its handle (0), a view (1), a graph (2) and a queued
// command (3). Drops all four, ending with number `last`, and checks that the memory is released
// only after that one.
static void check_release_after(int last) {
    atomic_int *releases;
    tg_buffer *wrapped = wrap(scratch(64), 64, 0, &releases), *view = new_view(wrapped, 0, 4);
    tg_queue *recorder = new_recorder();
    CHECK_OK(tg_fill(recorder, wrapped, 0, 4, "g", 1));
    tg_graph *graph = end_recording(recorder);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(tg_fill(NULL, wrapped, 0, 4, "q", 1));
    for (int step = 1; step <= 4; step++) {
        CHECK_EQ(*releases, 0);
        switch ((last + step) % 4) {
        case 0:
            CHECK_OK(tg_free(wrapped));
            break;
        case 1:
            CHECK_OK(tg_free(view));
            break;
        case 2:
            CHECK_OK(tg_graph_free(graph));
            break;
        default:
            unblock(blocker);
            CHECK_OK(tg_sync(device));
        }
    }
    CHECK_EQ(*releases, 1);
}

CASE(wrapped_memory_is_released_once_after_its_last_use, ANY_DEVICE) {
    for (int last = 0; last < 4; last++) {
        check_release_after(last);
    }
}

CASE(wrapped_memory_is_released_while_a_later_command_is_blocked, HOST_MEMORY) {
    atomic_int *releases;
    tg_buffer *wrapped = wrap(scratch(4), 4, 0, &releases);
    tg_signal *start = block_queue(default_queue);
    CHECK_OK(launch_with(NULL, new_kernel("store"), wrapped, 1));
    tg_signal *end = block_queue(default_queue);
    CHECK_OK(tg_free(wrapped));
    CHECK_EQ(*releases, 0);
    unblock(start);
    while (!*releases) {
        CHECK_STATUS(tg_sync_timeout(device, SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
    }
    unblock(end);
}

CASE(a_failed_wrap_does_not_release, ANY_DEVICE) {
    const tg_wrap_options options = {sizeof options, 0, count_release, scratch(sizeof(atomic_int))};
    tg_buffer *buffer;
    CHECK_REFUSED(tg_wrap(device, NULL, 4, &options, &buffer), "NULL");
    CHECK_REFUSED(tg_wrap(device, scratch(4), SIZE_MAX, &options, &buffer), "end of memory");
    CHECK_STATUS(tg_wrap(NULL, scratch(4), 4, &options, &buffer), TG_ERROR_INVALID_HANDLE);
    if (device_has(FILES)) {
        tg_device *disk = open_device(formatted("DISK:%s", new_file("", 0)));
        CHECK_STATUS(tg_wrap(disk, scratch(4), 4, &options, &buffer), TG_ERROR_UNSUPPORTED);
    }
    CHECK_EQ(*(atomic_int *)options.user, 0);
}

CASE(read_only_memory_refuses_every_way_of_writing_it, C_SOURCE | HOST_MEMORY) {
    atomic_int *releases;
    tg_buffer *wrapped = wrap(strcpy(scratch(5), "kept"), 4, TG_BUFFER_READ_ONLY, &releases);
    tg_buffer *view = new_view(wrapped, 0, 4), *out = zeros(4), *mapped;
    tg_kernel *move = new_kernel("move");
    CHECK_EQ(describe(view).flags, TG_BUFFER_READ_ONLY);
    CHECK_REFUSED(tg_write(view, 0, "x", 1), "read-only");
    CHECK_REFUSED(tg_fill(NULL, view, 0, 4, "x", 1), "read-only");
    CHECK_REFUSED(tg_copy(NULL, view, 0, out, 0, 4), "read-only");
    CHECK_REFUSED(tg_launch(NULL, move, NULL, ARGS(tg_arg_buffer(view), tg_arg_buffer(out))),
                  "argument 0", "read-only");
    CHECK_OK(tg_map(open_device("CPU"), view, NULL, &mapped));
    CHECK_REFUSED(tg_write(own_buffer(mapped), 0, "x", 1), "read-only");
    CHECK_OK(tg_launch(NULL, move, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(view))));
    CHECK_CONTENTS(out, "kept", 4);
}

CASE(a_pinned_buffer_maps_into_the_cpu_and_is_kept_alive_by_it, ANY_DEVICE) {
    tg_buffer *pinned = allocate_on(device, 8, TG_MEM_HOST | TG_MEM_ZERO), *mapped;
    tg_buffer *view = new_view(pinned, 4, 4);
    CHECK_OK(tg_map(open_device("CPU"), view, NULL, &mapped));
    CHECK_EQ(describe(own_buffer(mapped)).size, 4);
    CHECK_OK(tg_write(mapped, 0, "both", 4));
    CHECK_CONTENTS(pinned, "\0\0\0\0both", 8);
    CHECK_OK(tg_free(pinned));
    CHECK_OK(tg_free(view));
    CHECK(pool_state().used_bytes > 0);
    CHECK_CONTENTS(mapped, "both", 4);
    CHECK_OK(tg_free(mapped));
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(a_kernel_takes_a_buffer_mapped_from_another_device, HOST_MEMORY) {
    tg_buffer *foreign = allocate_on(open_device("CPU"), 4, TG_MEM_ZERO), *mapped;
    CHECK_OK(tg_map(device, foreign, NULL, &mapped));
    CHECK_OK(launch_with(NULL, new_kernel("store"), own_buffer(mapped), 7));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(first_i32(foreign), 7);
}

CASE(a_kernel_works_on_a_mapped_file_and_leaves_a_read_only_one_as_it_was, HOST_MEMORY | FILES) {
    const int32_t stored = 40;
    tg_buffer *file = file_buffer(new_file(&stored, 4), 4), *mapped;
    CHECK_OK(tg_map(device, file, NULL, &mapped));
    CHECK_OK(launch_with(NULL, new_kernel("add"), own_buffer(mapped), 2));
    CHECK_EQ(first_i32(mapped), 42);
    CHECK_EQ(first_i32(file), 40);
}

CASE(a_buffer_can_be_mapped_only_if_the_host_can_address_it, ANY_DEVICE) {
    tg_buffer *mapped = NULL;
    CHECK_STATUS(tg_map(open_device("CPU"), zeros(4), NULL, &mapped),
                 device_has(HOST_VISIBLE) ? TG_OK : TG_ERROR_UNSUPPORTED);
    CHECK_OK(tg_free(mapped));
}

enum { WIDTH = 5, HEIGHT = 3, DEPTH = 2, GROUPS = WIDTH * HEIGHT * DEPTH };

static tg_status run_groups(tg_buffer *cells, uint64_t first, uint64_t count) {
    const tg_grid grid = tg_grid_3d(WIDTH, HEIGHT, DEPTH, 1, 1, 1);
    return tg_kernel_run(compile_on(device, grid_kernels, "mark_groups"), &grid,
                         GROUP_ARGS(tg_arg_buffer(cells), tg_arg_i32(WIDTH), tg_arg_i32(HEIGHT)),
                         first, count);
}

// Checks that exactly the groups from `first` up to `end` have run. The expected value is the one
// that `mark_groups` in grids.c writes.
static void check_marked(tg_buffer *cells, uint32_t first, uint32_t end) {
    const uint32_t *marks = describe(cells).host_pointer;
    for (uint32_t i = 0; i < GROUPS; i++) {
        const uint32_t mark =
            1 + i % WIDTH + (i / WIDTH % HEIGHT << 10) + (i / WIDTH / HEIGHT << 20);
        CHECK_EQ(marks[i], first <= i && i < end ? mark : 0);
    }
}

CASE(a_range_of_groups_runs_at_once_even_if_the_default_queue_is_blocked, HOST_CODE) {
    tg_buffer *cells = zeros(4 * GROUPS);
    tg_signal *blocker = block_queue(default_queue);
    CHECK_OK(run_groups(cells, 7, 12));
    check_marked(cells, 7, 19);
    unblock(blocker);
}

static void run_a_share(unsigned index, void *cells) {
    CHECK_OK(run_groups(cells, index * GROUPS / 3, GROUPS / 3));
}

CASE(the_hosts_own_threads_can_share_a_grid, HOST_CODE) {
    tg_buffer *cells = zeros(4 * GROUPS);
    run_threads(3, run_a_share, cells);
    check_marked(cells, 0, GROUPS);
}

CASE(running_groups_checks_the_range_and_the_arguments, HOST_CODE) {
    tg_buffer *cells = zeros(4 * GROUPS);
    CHECK_OK(run_groups(cells, GROUPS, 0));
    CHECK_REFUSED(run_groups(cells, 1, GROUPS), "grid of 30");
    CHECK_REFUSED(run_groups(cells, GROUPS + 1, 0), "grid of 30");
    CHECK_REFUSED(run_groups(cells, 2, UINT64_MAX), "grid of 30");
    CHECK_REFUSED(
        tg_kernel_run(new_kernel("store"), NULL, ARGS(tg_arg_buffer(cells), tg_arg_f32(1)), 0, 1),
        "argument 1");
    check_marked(cells, 0, 0);
}

CASE(running_groups_uses_the_callers_stack, HOST_CODE) {
    tg_buffer *out = zeros(8);
    CHECK_OK(tg_kernel_run(compile_on(device, host_kernels, "frame_address"), NULL,
                           ARGS(tg_arg_buffer(out)), 0, 1));
    CHECK((uintptr_t)__builtin_frame_address(0) - *(uint64_t *)contents(out, 8) < 64 * KIB);
}

CASE(a_host_kernels_native_handle_is_its_function, HOST_CODE) {
    tg_kernel_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_kernel_query(new_kernel("add"), &info));
    int32_t total = 40;
    ((void (*)(int32_t *, int32_t))(uintptr_t)info.native)(&total, 2);
    CHECK_EQ(total, 42);
}

static void round_to_nearest(void *unused) {
    (void)unused;
    fesetround(FE_TONEAREST);
}

CASE(a_queued_kernel_gets_the_default_rounding_and_a_direct_one_the_callers, ROUNDING_MODES) {
    const float nearest = 0x1.555556p-2f, down = 0x1.555554p-2f;
    tg_kernel *divide = compile_on(device, host_kernels, "divide");
    tg_buffer *out = zeros(4);
    const tg_arg args[] = {tg_arg_buffer(out), tg_arg_f32(1), tg_arg_f32(3), tg_arg_group_id(0)};
    defer(round_to_nearest, NULL);
    CHECK_EQ(fesetround(FE_DOWNWARD), 0);
    // Repeated, since which thread runs a launch is a matter of timing.
    for (int round = 0; round < 100; round++) {
        CHECK_OK(tg_launch(NULL, divide, NULL, args, COUNT(args)));
        CHECK_CONTENTS(out, &nearest, 4);
        CHECK_OK(tg_kernel_run(divide, NULL, args, COUNT(args), 0, 1));
        CHECK_CONTENTS(out, &down, 4);
    }
    CHECK_EQ(fegetround(), FE_DOWNWARD);
}

struct deep_launch {
    tg_kernel *kernel;
    tg_buffer *depths;
    tg_status status;
};

// Each level of recursion takes a little over 1 KiB, so the kernel uses nearly 8 MiB of stack.
enum { LEVELS = 7600, DEEP_GROUPS = 4 };

static void *launch_deep(void *argument) {
    struct deep_launch *launch = argument;
    const tg_grid grid = tg_grid_1d(DEEP_GROUPS, 1);
    for (int round = 0; round < 4 && launch->status == TG_OK; round++) {
        launch->status =
            tg_launch(NULL, launch->kernel, &grid,
                      ARGS(tg_arg_buffer(launch->depths), tg_arg_i32(LEVELS), tg_arg_group_id(0)));
        launch->status = launch->status == TG_OK ? tg_sync(device) : launch->status;
    }
    return NULL;
}

CASE(a_queued_kernel_gets_8_mib_of_stack_though_the_waiting_thread_has_less, HOST_CODE) {
    struct deep_launch launch = {compile_on(device, host_kernels, "use_stack"),
                                 zeros(4 * DEEP_GROUPS), TG_OK};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, 256 * KIB), 0);
    CHECK_EQ(pthread_create(&thread, &attributes, launch_deep, &launch), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    CHECK_OK(launch.status);
    CHECK_CONTENTS(launch.depths, ((int32_t[]){LEVELS, LEVELS, LEVELS, LEVELS}), 4 * DEEP_GROUPS);
}
