// A GPU's memory: running out of it, staging, pinning, and copies between two GPUs.

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

CASE(running_out_of_memory_empties_the_pool_and_tries_again, 0) {
    CHECK_EQ(device_info.memory_size, 64 * MIB);
    CHECK_OK(tg_pool_set_limit(device, 64 * MIB));
    CHECK_OK(tg_free(allocate_on(device, 24 * MIB, 0)));
    CHECK(pool_state().cached_bytes >= 24 * MIB);
    tg_buffer *large = allocate_on(device, 48 * MIB, 0), *refused;
    CHECK_EQ(pool_state().cached_bytes, 0);
    CHECK_STATUS(tg_alloc(device, 24 * MIB, NULL, &refused), TG_ERROR_OUT_OF_MEMORY);
    CHECK_OK(launch_with(NULL, new_kernel("store"), large, 7));
    CHECK_EQ(first_i32(large), 7);
}

static uint64_t pinnings(void) {
    return call_count("cuMemHostAlloc", "hipHostMalloc") +
           call_count("cuMemHostRegister_v2", "hipHostRegister");
}

CASE(uploads_from_memory_that_is_overwritten_at_once_arrive_through_a_bounded_ring, 0) {
    // The largest size wraps around the staging ring more than once.
    const size_t sizes[] = {1, 100, 4 * KIB, 64 * KIB + 1, 7, 300 * KIB, 5 * MIB + 3, 12};
    enum { ROUNDS = 5, MAX_RINGS = 4 };
    const size_t room = 32 * MIB;
    const unsigned char *expected = random_bytes(room, 1);
    unsigned char *source = scratch(6 * MIB);
    tg_buffer *buffer = allocate_on(device, room, 0);
    const uint64_t before = pinnings();
    size_t offset = 0;
    for (size_t i = 0; i < ROUNDS * COUNT(sizes); i++) {
        const size_t size = sizes[i % COUNT(sizes)];
        CHECK_OK(tg_write(buffer, offset, memcpy(source, expected + offset, size), size));
        explicit_bzero(source, size);
        offset += size;
    }
    CHECK_CONTENTS(buffer, expected, offset);
    CHECK(pinnings() - before <= MAX_RINGS);
}

static tg_buffer *wrapped(void *memory, size_t size) {
    atomic_int *releases;
    return wrap(memory, size, 0, &releases);
}

static void check_kernel_reaches(tg_buffer *buffer, const void *memory, int32_t value) {
    CHECK_OK(launch_with(NULL, new_kernel("store"), buffer, value));
    CHECK_OK(tg_sync(device));
    CHECK_EQ(*(const int32_t *)memory, value);
}

CASE(adjacent_wrapped_ranges_are_independent, 0) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory = scratch(2 * page);
    tg_buffer *first = wrapped(memory, page), *second = wrapped(memory + page, page);
    check_kernel_reaches(first, memory, 1);
    CHECK_OK(tg_free(first));
    check_kernel_reaches(second, memory + page, 2);
}

CASE(a_range_inside_a_wrapped_one_outlives_it, 0) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory = scratch(3 * page);
    tg_buffer *outer = wrapped(memory, 3 * page), *inner = wrapped(memory + page, 4);
    CHECK_OK(tg_free(outer));
    check_kernel_reaches(inner, memory + page, 1);
    CHECK_OK(tg_free(inner));
    check_kernel_reaches(wrapped(memory, 3 * page), memory, 2);
}

CASE(a_range_that_partly_overlaps_a_wrapped_one_is_refused_with_advice, 0) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory = scratch(4 * page);
    tg_buffer *middle = wrapped(memory + page, 2 * page), *refused;
    const size_t ranges[][2] = {{0, 2}, {2, 2}, {0, 4}};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        CHECK_ERROR(
            tg_wrap(device, memory + ranges[i][0] * page, ranges[i][1] * page, NULL, &refused),
            TG_ERROR_UNSUPPORTED, "overlaps", "views");
    }
    check_kernel_reaches(middle, memory + page, 1);
}

static void unmap_page(void *page) { munmap(page, 1); }

// A kernel that wrote to read-only registered memory would fault and destroy the whole context.
CASE(only_a_read_only_buffer_is_registered_as_read_only, CUDA_ONLY) {
    void *page = mmap(NULL, 4, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    defer(unmap_page, page);
    atomic_int *releases;
    tg_buffer *refused, *out = upload(&(int32_t){1}, 4);
    CHECK_REFUSED(tg_wrap(device, page, 4, NULL, &refused), "cuMemHostRegister");
    CHECK_OK(tg_copy(NULL, out, 0, wrap(page, 4, TG_BUFFER_READ_ONLY, &releases), 0, 4));
    CHECK_EQ(first_i32(out), 0);
    CHECK_ERROR(tg_wrap(device, page, 4, NULL, &refused), TG_ERROR_UNSUPPORTED, "read-only");
}

struct unpinning {
    tg_buffer *to_free, *pinned, *out;
    atomic_int *resume;
};

static void unpin_or_copy(unsigned thread, void *shared) {
    const struct unpinning *unpinning = shared;
    if (thread == 0) {
        CHECK_OK(tg_free(unpinning->to_free));
        return;
    }
    await_call("cuMemHostUnregister", "hipHostUnregister", 0);
    CHECK_OK(tg_copy(NULL, unpinning->out, 0, unpinning->pinned, 0, 4));
    *unpinning->resume = 1;
}

// This case needs TGRT_SIM_FREE_WAITS=1.
CASE(unpinning_that_waits_for_the_device_does_not_delay_a_copy, ALONE) {
    struct unpinning unpinning = {wrapped(scratch(4), 4), wrapped(memcpy(scratch(4), "\7", 1), 4),
                                  zeros(4), NULL};
    unpinning.resume = stall(device, new_queue());
    run_threads(2, unpin_or_copy, &unpinning);
    CHECK_EQ(first_i32(unpinning.out), 7);
}

static uint64_t peer_copies(void) { return call_count("cuMemcpyPeerAsync", "hipMemcpyPeerAsync"); }

CASE(a_peer_copy_is_direct_only_with_peer_access, 0) {
    const size_t size = 3 * MIB + 5;
    const unsigned char *bytes = random_bytes(size + 1, 2);
    tg_buffer *local = upload(bytes, size + 1), *back = zeros(size);
    tg_buffer *remote = allocate_on(open_device(second_name), size + 3, 0);
    const uint64_t before = peer_copies();
    CHECK_OK(tg_copy(NULL, remote, 3, local, 1, size));
    CHECK_OK(tg_copy(NULL, back, 0, remote, 3, size));
    CHECK_CONTENTS(back, bytes + 1, size);
    CHECK_EQ(peer_copies() - before, getenv("TGRT_SIM_NO_PEER") ? 0 : 2);
}

CASE(a_peer_copy_waits_for_the_destinations_reader_and_the_sources_writer, 0) {
    tg_device *second = open_device(second_name);
    tg_kernel *move = new_kernel("move"), *store = compile_on(second, arithmetic_kernels, "store");
    for (int first = 0; first < 2; first++) {
        tg_buffer *destination = upload(&(int32_t){1}, 4), *copied_value = zeros(4);
        tg_buffer *source = allocate_on(second, 4, TG_MEM_ZERO);
        atomic_int *resume[] = {stall(device, default_queue), stall(second, queue_of(second))};
        CHECK_OK(tg_launch(NULL, move, NULL,
                           ARGS(tg_arg_buffer(copied_value), tg_arg_buffer(destination))));
        CHECK_OK(launch_with(NULL, store, source, 2));
        CHECK_OK(tg_copy(NULL, destination, 0, source, 0, 4));
        *resume[first] = 1;
        // If the copy wrongly waited for only one device, it would run during this wait.
        CHECK_STATUS(tg_sync_timeout(device, 30 * SHORT_TIMEOUT), TG_ERROR_TIMEOUT);
        *resume[!first] = 1;
        CHECK_EQ(first_i32(destination), 2);
        CHECK_EQ(first_i32(copied_value), 1);
    }
}
