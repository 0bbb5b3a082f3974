// What a warm launch costs, in allocations and driver calls. This file replaces malloc to count.

#include <stdlib.h>

#include "host.h"

// The counter is per thread, because the stand-in's threads allocate too.
static _Thread_local long allocations;

#include "counting_malloc.h"

enum { LAUNCHES = 500 };

static void launch_many(tg_kernel *store, tg_buffer *out) {
    for (int i = 0; i < LAUNCHES; i++) {
        CHECK_OK(launch_with(NULL, store, out, i));
    }
}

// This case needs TGRT_SIM_NULL=1. Without it, the stand-in's launch function allocates.
CASE(a_warm_launch_allocates_nothing, ALONE) {
    enter_context();
    const long cold = allocations;
    tg_kernel *store = new_kernel("store");
    tg_buffer *out = zeros(4);
    // This checks that the counter sees the library's allocations.
    CHECK(allocations > cold);
    // Completion tracking may allocate at times that depend on the scheduler. So the case passes
    // once a whole round makes no allocation.
    long new_allocations = -1;
    for (int round = 0; round < 20 && new_allocations != 0; round++) {
        const long before = allocations;
        launch_many(store, out);
        new_allocations = allocations - before;
        CHECK_OK(tg_sync(device));
    }
    CHECK_EQ(new_allocations, 0);
}

static uint64_t context_checks(void) { return call_count("cuCtxGetCurrent", "hipGetDevice"); }

static uint64_t other_calls(void) {
    static const char *const names[][2] = {
        {"cuCtxSetCurrent", "hipSetDevice"},
        {"cuEventCreate", "hipEventCreateWithFlags"},
        {"cuEventRecord", "hipEventRecord"},
        {"cuEventQuery", "hipEventQuery"},
        {"cuEventSynchronize", "hipEventSynchronize"},
        {"cuStreamSynchronize", "hipStreamSynchronize"},
        {"cuStreamWaitEvent", "hipStreamWaitEvent"},
        {"cuFuncGetAttribute", "hipFuncGetAttribute"},
        {"cuFuncSetAttribute", "hipFuncSetAttribute"},
        {"cuModuleGetFunction", "hipModuleGetFunction"},
        {"cuMemAlloc_v2", "hipMalloc"},
        {"cuMemGetAddressRange_v2", "hipMemGetAddressRange"},
    };
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT(names); i++) {
        total += call_count(names[i][0], names[i][1]);
    }
    return total;
}

// A worker thread waits for the work to complete. While the queue is stalled, the worker starts
// only one wait, so its driver calls do not grow with the number of launches.
CASE(a_warm_launch_is_the_launch_call_and_a_context_check, 0) {
    enter_context();
    tg_kernel *store = new_kernel("store");
    tg_buffer *out = zeros(4);
    CHECK_OK(launch_with(NULL, store, out, 0));
    CHECK_OK(tg_sync(device));
    enum { TRACKING_CALLS = 32 };
    atomic_int *resume = stall(device, default_queue);
    const uint64_t launches = launch_calls(), checks = context_checks(), others = other_calls();
    launch_many(store, out);
    CHECK_EQ(launch_calls() - launches, LAUNCHES);
    CHECK(context_checks() - checks <= LAUNCHES + TRACKING_CALLS);
    CHECK(other_calls() - others <= TRACKING_CALLS);
    *resume = 1;
    CHECK_EQ(first_i32(out), LAUNCHES - 1);
}
