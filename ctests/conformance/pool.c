// The caching allocator.

#include "harness.h"

static tg_buffer *allocate(size_t size) { return allocate_on(device, size, 0); }

static void allocate_and_free(size_t size) { CHECK_OK(tg_free(allocate(size))); }

static bool allocation_hits_cache(size_t size) {
    const uint64_t hits = pool_state().hits;
    allocate(size);
    return pool_state().hits > hits;
}

CASE(the_pools_statistics_follow_each_allocation, ANY_DEVICE) {
    tg_buffer *small = allocate(4 * KIB), *large = allocate(64 * KIB);
    CHECK_EQ(pool_state().used_bytes, 68 * KIB);
    CHECK_OK(tg_free(large));
    CHECK_EQ(pool_state().used_bytes, 4 * KIB);
    CHECK_EQ(pool_state().cached_bytes, 64 * KIB);
    CHECK_OK(tg_free(small));
    allocate(64 * KIB);
    const tg_pool_info pool = pool_state();
    CHECK_EQ(pool.used_bytes, 64 * KIB);
    CHECK_EQ(pool.cached_bytes, 4 * KIB);
    CHECK_EQ(pool.peak_bytes, 68 * KIB);
    CHECK_EQ(pool.hits, 1);
    CHECK_EQ(pool.misses, 2);
}

CASE(freed_memory_is_reused_only_within_its_size_class, ANY_DEVICE) {
    allocate_and_free(4096);
    CHECK(!allocation_hits_cache(4097));
    CHECK(!allocation_hits_cache(2048));
    CHECK(allocation_hits_cache(4000));
    CHECK(!allocation_hits_cache(4000));
}

CASE(a_reused_buffer_has_the_size_that_was_asked_for, ANY_DEVICE) {
    allocate_and_free(4096);
    tg_buffer *reused = allocate(4000);
    CHECK_EQ(pool_state().hits, 1);
    CHECK_EQ(describe(reused).size, 4000);
    CHECK_REFUSED(tg_write(reused, 4000, "x", 1), "4000 bytes");
}

CASE(a_size_class_adds_at_most_a_quarter, ANY_DEVICE) {
    for (size_t size = 4 * KIB + 1; size < 16 * MIB; size += size / 3) {
        tg_buffer *buffer = allocate(size);
        const uint64_t used = pool_state().used_bytes;
        CHECK(size <= used && used <= size + size / 4);
        CHECK_OK(tg_free(buffer));
    }
}

CASE(every_new_buffer_has_the_devices_alignment, ANY_DEVICE) {
    CHECK(device_info.alignment >= 64 && device_info.alignment % 64 == 0);
    const uint32_t flags[] = {0, TG_MEM_ZERO, TG_MEM_HOST, TG_MEM_UNPOOLED};
    for (size_t size = 1; size < 8 * MIB; size = 3 * size + 1) {
        for (size_t i = 0; i < COUNT(flags); i++) {
            const tg_buffer_info info = describe(allocate_on(device, size, flags[i]));
            CHECK_EQ(info.device_address % device_info.alignment, 0);
            CHECK_EQ((uintptr_t)info.host_pointer % 64, 0);
        }
    }
}

CASE(an_unpooled_buffer_neither_comes_from_the_cache_nor_enters_it, ANY_DEVICE) {
    allocate_and_free(4 * KIB);
    CHECK_OK(tg_free(allocate_on(device, 4 * KIB, TG_MEM_UNPOOLED)));
    CHECK_EQ(pool_state().hits, 0);
    CHECK_EQ(pool_state().cached_bytes, 4 * KIB);
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(pinned_and_plain_memory_are_cached_apart, ANY_DEVICE) {
    allocate_and_free(4 * KIB);
    CHECK_OK(tg_free(allocate_on(device, 4 * KIB, TG_MEM_HOST)));
    CHECK_EQ(pool_state().hits, 0);
    CHECK(describe(allocate_on(device, 4 * KIB, TG_MEM_HOST)).host_pointer);
    CHECK_EQ(pool_state().hits, 1);
}

CASE(ever_larger_sizes_keep_the_cache_under_its_limit, ANY_DEVICE) {
    CHECK_OK(tg_pool_set_limit(device, MIB));
    CHECK_EQ(pool_state().limit_bytes, MIB);
    for (size_t size = KIB; size < 8 * MIB; size += size / 8) {
        allocate_and_free(size);
        CHECK(0 < pool_state().cached_bytes && pool_state().cached_bytes <= MIB);
        CHECK_EQ(pool_state().used_bytes, 0);
    }
}

CASE(trimming_gives_back_the_oldest_memory_first, ANY_DEVICE) {
    allocate_and_free(8 * KIB);
    allocate_and_free(16 * KIB);
    allocate_and_free(4 * KIB);
    CHECK_OK(tg_pool_trim(device, 27 * KIB));
    CHECK_EQ(pool_state().cached_bytes, 20 * KIB);
    CHECK(allocation_hits_cache(16 * KIB));
    CHECK_OK(tg_pool_trim(device, 0));
    CHECK_EQ(pool_state().cached_bytes, 0);
    CHECK_EQ(pool_state().used_bytes, 16 * KIB);
}

CASE(a_limit_of_zero_empties_the_cache_and_keeps_it_empty, ANY_DEVICE) {
    tg_buffer *earlier = allocate(4 * KIB);
    allocate_and_free(4 * KIB);
    CHECK_OK(tg_pool_set_limit(device, 0));
    CHECK_EQ(pool_state().cached_bytes, 0);
    CHECK_OK(tg_free(earlier));
    allocate_and_free(4 * KIB);
    CHECK_EQ(pool_state().cached_bytes, 0);
}

CASE(a_closed_device_serves_nothing_from_its_cache, ANY_DEVICE) {
    tg_buffer *kept = allocate(4 * KIB), *refused;
    allocate_and_free(4 * KIB);
    CHECK_OK(tg_device_close(device));
    CHECK_OK(tg_free(kept));
    CHECK_STATUS(tg_alloc(device, 4 * KIB, NULL, &refused), TG_ERROR_INVALID_HANDLE);
}

CASE(memory_is_cached_only_when_its_last_view_is_freed, ANY_DEVICE) {
    tg_buffer *base = allocate(4 * KIB), *view = new_view(base, 8, 8);
    CHECK_OK(tg_free(base));
    CHECK_EQ(pool_state().cached_bytes, 0);
    CHECK_OK(tg_free(view));
    CHECK_EQ(pool_state().cached_bytes, 4 * KIB);
}

CASE(memory_that_queued_work_uses_is_not_reused, KERNELS) {
    tg_buffer *launched = upload("kern", 4), *copied = upload("copy", 4), *filled = zeros(4);
    tg_buffer *out = zeros(8);
    tg_queue *queue = new_queue();
    tg_signal *blocker = block_queue(queue);
    CHECK_OK(tg_launch(queue, new_kernel("move"), NULL,
                       ARGS(tg_arg_buffer(out), tg_arg_buffer(launched))));
    CHECK_OK(tg_copy(queue, out, 4, copied, 0, 4));
    CHECK_OK(tg_fill(queue, filled, 0, 4, "f", 1));
    CHECK_OK(tg_free(launched));
    CHECK_OK(tg_free(copied));
    CHECK_OK(tg_free(filled));
    tg_buffer *later[] = {upload("next", 4), upload("next", 4), upload("next", 4)};
    unblock(blocker);
    CHECK_OK(tg_sync(device));
    CHECK_CONTENTS(out, "kerncopy", 8);
    for (size_t i = 0; i < COUNT(later); i++) {
        CHECK_CONTENTS(later[i], "next", 4);
    }
    CHECK(allocation_hits_cache(4) && allocation_hits_cache(4) && allocation_hits_cache(4));
}

CASE(a_refused_launch_does_not_keep_its_buffers, KERNELS) {
    tg_buffer *buffer = allocate(4 * KIB);
    CHECK_REFUSED(launch_with(NULL, new_kernel("store_wide"), buffer, 1), "64-bit");
    CHECK_OK(tg_free(buffer));
    CHECK_EQ(pool_state().used_bytes, 0);
}

CASE(running_out_of_memory_empties_the_cache_and_tries_again, ADDRESS_LIMIT) {
    CHECK_OK(tg_pool_set_limit(device, 4 * GIB));
    allocate_and_free(2 * GIB);
    CHECK_EQ(pool_state().cached_bytes, 2 * GIB);
    limit_address_space(GIB / 2);
    allocate(GIB);
    CHECK_EQ(pool_state().cached_bytes, 0);
    tg_buffer *too_much;
    CHECK_STATUS(tg_alloc(device, 3 * GIB, NULL, &too_much), TG_ERROR_OUT_OF_MEMORY);
    CHECK_EQ(pool_state().used_bytes, GIB);
}
