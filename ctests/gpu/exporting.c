// A DLPack consumer deletes a tensor as soon as it has queued its last use of it.
//
// These cases run with a very long TGRT_SIM_DELAY_US, so GPU work finishes only when it is waited
// for.

#include "dlpack.h"
#include "host.h"

enum { ROUNDS = 20 };

// Frees `buffer` the way a consumer does, after queueing a copy of its first word to `to`.
static void consume(tg_buffer *buffer, uint64_t to, void *stream) {
    int (*copy)(uint64_t, uint64_t, size_t, void *);
    find_function(&copy, "cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync");
    const uint64_t from = describe(buffer).device_address;
    ManagedTensor *tensor;
    CHECK_OK(tg_dlpack_export(buffer, TG_DTYPE_I32, NULL, 0, &tensor));
    CHECK_OK(tg_free(buffer));
    CHECK_EQ(copy(to, from, 4, stream), 0);
    tensor->deleter(tensor);
}

// The consumer is on the GPU whose context is current.
static void check_rounds(uint32_t flags) {
    void *stream = new_application_stream();
    const uint64_t copies = new_application_allocation(4 * ROUNDS);
    for (int32_t round = 0; round < ROUNDS; round++) {
        tg_buffer *buffer;
        CHECK_OK(
            tg_alloc(device, 4, &(tg_alloc_options){sizeof(tg_alloc_options), flags}, &buffer));
        CHECK_OK(tg_write(buffer, 0, &round, 4));
        consume(buffer, copies + 4 * round, stream);
    }
    for (int32_t round = 0; round < ROUNDS; round++) {
        CHECK_EQ(read_with_driver(copies + 4 * round, stream), round);
    }
    CHECK_EQ(pool_state().used_bytes, 0);
}

static uint64_t device_waits(void) {
    return call_count("cuCtxSynchronize", "hipDeviceSynchronize");
}

CASE(exported_memory_is_reused_only_after_the_consumers_work, ALONE) {
    enter_context();
    const uint64_t before = device_waits();
    check_rounds(0);
    CHECK(pool_state().hits > ROUNDS / 2);
    CHECK(device_waits() - before < ROUNDS / 2);
    check_rounds(TG_MEM_HOST);
}

CASE(exported_memory_goes_to_the_driver_only_after_the_consumers_work, ALONE) {
    enter_context();
    check_rounds(TG_MEM_UNPOOLED);
    CHECK_OK(tg_pool_set_limit(device, 64));
    check_rounds(0);
}

CASE(exported_memory_that_is_pinned_waits_for_a_consumer_on_another_gpu, ALONE) {
    tg_device *second = open_device(second_name);
    enter_context();
    make_current(context_of(second));
    check_rounds(TG_MEM_HOST);
    CHECK_EQ(current_context(), context_of(second));
}

static void overwrite(void *word) { *(int32_t *)word = -1; }

CASE(exported_memory_goes_back_to_its_owner_only_after_the_consumers_work, ALONE) {
    enter_context();
    void *stream = new_application_stream();
    const uint64_t copy = new_application_allocation(4);
    int32_t *word = memcpy(scratch(4), &(int32_t){7}, 4);
    const tg_wrap_options options = {sizeof options, 0, overwrite, word};
    tg_buffer *wrapped;
    CHECK_OK(tg_wrap(device, word, 4, &options, &wrapped));
    consume(wrapped, copy, stream);
    CHECK_EQ(*word, -1);
    CHECK_EQ(read_with_driver(copy, stream), 7);
}
