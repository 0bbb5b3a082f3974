// Loading GPU code, and passing arguments to it.

#include "embed.h"
#include "host.h"

EMBED_TEXT(placeholders_ptx, "kernels/placeholders.ptx");
EMBED_TEXT(unknown_instruction_ptx, "kernels/unknown_instruction.ptx");

static tg_status swap_ends(tg_kernel *kernel, tg_buffer *out, uint32_t shared_bytes) {
    tg_grid grid = tg_grid_1d(1, 2);
    grid.shared_bytes = shared_bytes;
    return tg_launch(NULL, kernel, &grid,
                     ARGS(tg_arg_buffer(out), tg_arg_i32(shared_bytes / 4 - 1)));
}

CASE(dynamic_shared_memory_goes_past_48_kib_to_the_limit_and_no_further, 0) {
    tg_kernel *kernel = compile_on(device, gpu_kernels, "swap_ends");
    const uint32_t limit = device_info.max_shared_bytes, sizes[] = {8, 48 * KIB + 4, limit};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        tg_buffer *out = zeros(8);
        CHECK_OK(swap_ends(kernel, out, sizes[i]));
        CHECK_CONTENTS(out, ((int32_t[]){11, 10}), 8);
    }
    CHECK_REFUSED(swap_ends(kernel, zeros(8), limit + 1), "shared memory", formatted("%u", limit));
}

CASE(a_struct_is_passed_by_value_at_its_own_alignment, 0) {
    const struct {
        uint8_t small;
        int64_t wide;
        int16_t last;
    } mixed = {2, INT64_MIN + 3, -4};
    tg_buffer *out = zeros(40);
    CHECK_OK(tg_launch(NULL, compile_on(device, gpu_kernels, "unpack"), NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_bytes("\1", 1),
                            tg_arg_bytes(&mixed, sizeof mixed), tg_arg_i32(5))));
    CHECK_CONTENTS(out, ((int64_t[]){1, 2, INT64_MIN + 3, -4, 5}), 40);
}

CASE(a_struct_that_is_aligned_as_a_tensor_map_is_passed_in_launches_and_graphs, 0) {
    const int32_t block[32] = {[0] = 1, [31] = 2};
    for (int alignment = 32; alignment <= 128; alignment *= 2) {
        tg_kernel *kernel = compile_on(device, gpu_kernels, formatted("aligned_%d", alignment));
        tg_buffer *out = zeros(36);
        const tg_arg map = tg_arg_bytes(block, sizeof block);
        CHECK_OK(tg_launch(NULL, kernel, NULL, ARGS(map, tg_arg_buffer(out), tg_arg_i32(3))));
        tg_queue *recorder = new_recorder();
        CHECK_OK(
            tg_launch(recorder, kernel, NULL, ARGS(map, tg_arg_buffer_at(out, 12), tg_arg_i32(4))));
        CHECK_OK(tg_launch(recorder, kernel, NULL,
                           ARGS(map, tg_arg_buffer_at(out, 24), tg_arg_param(0))));
        tg_graph *graph = end_recording(recorder);
        for (int32_t last = 5; last <= 6; last++) {
            CHECK_OK(tg_graph_launch(NULL, graph, ARGS(tg_arg_i32(last))));
            CHECK_CONTENTS(out, ((int32_t[]){1, 2, 3, 1, 2, 4, 1, 2, last}), 36);
        }
    }
}

static const char *taking_bytes(size_t size) {
    return formatted("struct bytes { u8 all[%zu]; };\nKERNEL take(bytes value) {}", size);
}

CASE(a_kernel_takes_4096_bytes_of_parameters_and_no_more, 0) {
    CHECK_OK(tg_launch(NULL, compile_on(device, taking_bytes(4096), "take"), NULL,
                       ARGS(tg_arg_bytes(scratch(4096), 4096))));
    CHECK_OK(tg_sync(device));
    tg_kernel *kernel;
    CHECK_ERROR(tg_compile(device, source_in(dialect, taking_bytes(4097)), "take", NULL, &kernel),
                TG_ERROR_UNSUPPORTED, "4096 bytes");
}

enum { THREADS = 2, LAUNCHES = 500 };

struct race {
    tg_kernel *store;
    tg_queue *queues[THREADS];
    tg_buffer *out;
};

static void store_own_numbers(unsigned thread, void *shared) {
    const struct race *race = shared;
    for (int32_t i = thread; i < THREADS * LAUNCHES; i += THREADS) {
        CHECK_OK(tg_launch(race->queues[thread], race->store, NULL,
                           ARGS(tg_arg_buffer_at(race->out, 4 * i), tg_arg_i32(i))));
    }
    CHECK_OK(tg_queue_sync(race->queues[thread]));
}

CASE(two_threads_launch_one_kernel_with_their_own_arguments, 0) {
    const size_t size = THREADS * LAUNCHES * sizeof(int32_t);
    struct race race = {new_kernel("store"), {new_queue(), new_queue()}, zeros(size)};
    CHECK_OK(tg_sync(device));
    run_threads(THREADS, store_own_numbers, &race);
    const int32_t *stored = contents(race.out, size);
    for (int32_t i = 0; i < THREADS * LAUNCHES; i++) {
        CHECK_EQ(stored[i], i);
    }
}

static const tg_compile_options as_ptx = {.struct_size = sizeof as_ptx, .language = TG_LANG_PTX};

CASE(ptx_with_placeholders_runs, CUDA_ONLY) {
    tg_kernel *store;
    CHECK_OK(tg_compile(device, placeholders_ptx, "store", &as_ptx, &store));
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(NULL, own_kernel(store), out, 7));
    CHECK_EQ(first_i32(out), 7);
}

CASE(a_load_error_carries_the_drivers_log, CUDA_ONLY) {
    tg_kernel *kernel;
    CHECK_ERROR(tg_compile(device, unknown_instruction_ptx, "k", &as_ptx, &kernel),
                TG_ERROR_COMPILE, "CUDA_ERROR_INVALID_PTX", "frobnicate");
}

// A binary stores each form of its code after that form's 64-bit length.
static const char *code_of(tg_binary *compiled, const char *magic, uint64_t *size) {
    tg_binary_info info = {.struct_size = sizeof info};
    CHECK_OK(tg_binary_query(compiled, &info));
    const char *start = memmem(info.bytes, info.size, magic, strlen(magic));
    CHECK(start);
    memcpy(size, start - sizeof *size, sizeof *size);
    CHECK(*size <= info.size);
    return start;
}

// Returns a binary that holds only the cubin or AMD code object.
static tg_binary *bare_elf(tg_binary *compiled) {
    uint64_t size;
    const char *start = code_of(compiled, "\177ELF", &size);
    tg_binary *bare;
    CHECK_OK(tg_binary_load(start, size, &bare));
    return own_binary(bare);
}

CASE(a_cubin_that_the_driver_declines_is_an_error_unless_there_is_ptx_too, CUDA_ONLY) {
    tg_binary *both = new_binary(arithmetic_kernels);
    tg_kernel *store;
    CHECK_ERROR(tg_kernel_load(device, bare_elf(both), "store", &store), TG_ERROR_UNSUPPORTED,
                "CUDA_ERROR_NO_BINARY_FOR_GPU");
    const uint64_t loads = call_count("cuModuleLoadDataEx", NULL);
    CHECK_OK(tg_kernel_load(device, both, "store", &store));
    own_kernel(store);
    CHECK_EQ(call_count("cuModuleLoadDataEx", NULL) - loads, 2);
}

// `kernel` copies four words from its second argument to its first.
static void check_only_reads_a_read_only_buffer(tg_kernel *kernel) {
    atomic_int *releases;
    const int32_t words[] = {1, 2, 3, 4};
    tg_buffer *out = zeros(16);
    tg_buffer *fixed = wrap(memcpy(scratch(16), words, 16), 16, TG_BUFFER_READ_ONLY, &releases);
    CHECK_REFUSED(tg_launch(NULL, kernel, NULL, ARGS(tg_arg_buffer(fixed), tg_arg_buffer(out))),
                  "argument 0", "read-only");
    CHECK_OK(tg_launch(NULL, kernel, NULL, ARGS(tg_arg_buffer(out), tg_arg_buffer(fixed))));
    CHECK_CONTENTS(out, words, 16);
}

CASE(a_pointer_to_const_takes_a_read_only_buffer, 0) {
    check_only_reads_a_read_only_buffer(compile_on(device, gpu_kernels, "copy_scalars"));
    check_only_reads_a_read_only_buffer(compile_on(device, gpu_kernels, "copy_to_vector"));
}

CASE(code_with_no_types_takes_a_read_only_buffer_that_it_only_reads, 0) {
    tg_binary *compiled = new_binary(gpu_kernels);
    tg_kernel *kernel;
    if (is_cuda) {
        uint64_t size;
        const char *ptx = code_of(compiled, "//\n", &size);
        CHECK_OK(tg_compile(device, formatted("%.*s", (int)size, ptx), "copy_scalars", &as_ptx,
                            &kernel));
    } else {
        CHECK_OK(tg_kernel_load(device, bare_elf(compiled), "copy_scalars", &kernel));
    }
    check_only_reads_a_read_only_buffer(own_kernel(kernel));
}
