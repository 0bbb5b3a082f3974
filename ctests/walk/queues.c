// Steps for queues, callbacks and timestamps.

#include <stdlib.h>

#include "walk.h"

atomic_long pending_callbacks;

STEP(tg_queue_create, 50, ANYWHERE) {
    const struct object device = any(DEVICE);
    if (CALL(tg_queue_create, use(device), NEW_HANDLE)) {
        share(made_from(device, QUEUE));
    }
}

STEP(tg_queue_adopt, 10, "CL CUDA HIP") {
    const struct object device = any(DEVICE);
    if (CALL(tg_queue_adopt, use(device), bases[device.base].native_queue, NEW_HANDLE)) {
        share(made_from(device, QUEUE));
    }
}

STEP(tg_queue_free, 40, ANYWHERE) { discard(any(one_in(4) ? RECORDER : QUEUE)); }

STEP(tg_queue_query, 40, ANYWHERE) { CALL(tg_queue_query, use(any(QUEUE)), INFO(tg_queue_info)); }

STEP(tg_queue_sync, 100, ANYWHERE) { CALL(tg_queue_sync, use(any(QUEUE))); }

STEP(tg_queue_sync_timeout, 80, ANYWHERE) {
    // The largest finite timeout must not overflow a clock.
    CALL(tg_queue_sync_timeout, use(any(QUEUE)),
         should_corrupt() ? TG_FOREVER - 1 : brief_timeout());
}

STEP(tg_queue_reset, 300, ANYWHERE) { CALL(tg_queue_reset, use(any(QUEUE))); }

STEP(tg_queue_set_threads, 40, ANYWHERE) {
    CALL(tg_queue_set_threads, use(any(QUEUE)), ONE_OF(uint32_t, 0, 1, 2, UINT32_MAX));
}

// The callback frees its record, so a memory checker detects a second call.
static tg_status call_back(void *record, tg_status status) {
    const uint64_t seed = *(uint64_t *)record;
    free(record);
    CHECK(status == TG_OK || *tg_last_error());
    step_inside_callback(seed);
    pending_callbacks--;
    return seed % 32 == 0 ? TG_ERROR_IO : status;
}

STEP(tg_queue_callback, 200, ANYWHERE) {
    uint64_t *record = malloc(sizeof *record);
    CHECK(record);
    *record = any_bits();
    pending_callbacks++;
    if (!CALL(tg_queue_callback, use(any(QUEUE)), should_corrupt() ? NULL : call_back, record)) {
        free(record);
        pending_callbacks--;
    }
}

STEP(tg_queue_timestamp, 100, ANYWHERE) {
    const struct object queue = any(QUEUE);
    if (CALL(tg_queue_timestamp, use(queue), NEW_HANDLE)) {
        share(made_from(queue, TIMESTAMP));
    }
}

STEP(tg_timestamp_elapsed, 60, ANYWHERE) {
    const struct object start = any(TIMESTAMP), end = pick(TIMESTAMP, 0, start.device);
    CALL(tg_timestamp_elapsed, use(start), use(end), one_in(4) ? TG_FOREVER : brief_timeout(),
         out(sizeof(int64_t)));
}

STEP(tg_timestamp_instructions, 20, "SIM") {
    const struct object start = any(TIMESTAMP), end = pick(TIMESTAMP, 0, start.device);
    CALL(tg_timestamp_instructions, use(start), use(end), brief_timeout(), out(sizeof(int64_t)));
}

STEP(tg_timestamp_free, 30, ANYWHERE) { discard(any(TIMESTAMP)); }
