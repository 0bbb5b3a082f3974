// Steps for queues, callbacks and timestamps.

#include <stdlib.h>

#include "walk.h"

atomic_long callbacks_owed;

STEP(tg_queue_create, 50, ANYWHERE) {
    const struct object device = any(DEVICE);
    if (CALL(tg_queue_create, use(device), NEW_HANDLE)) {
        share(made_from(device, QUEUE));
    }
}

STEP(tg_queue_adopt, 10, "CL CUDA HIP") {
    const struct object device = any(DEVICE);
    if (CALL(tg_queue_adopt, use(device), anchors[device.anchor].native_queue, NEW_HANDLE)) {
        share(made_from(device, QUEUE));
    }
}

STEP(tg_queue_free, 40, ANYWHERE) { discard(any(one_in(4) ? RECORDER : QUEUE)); }

STEP(tg_queue_query, 40, ANYWHERE) { CALL(tg_queue_query, use(any(QUEUE)), INFO(tg_queue_info)); }

STEP(tg_queue_sync, 100, ANYWHERE) { CALL(tg_queue_sync, use(any(QUEUE))); }

STEP(tg_queue_sync_timeout, 80, ANYWHERE) {
    // The longest timeout that is not for ever must not overflow a clock.
    CALL(tg_queue_sync_timeout, use(any(QUEUE)), wild() ? TG_FOREVER - 1 : brief_timeout());
}

STEP(tg_queue_reset, 300, ANYWHERE) { CALL(tg_queue_reset, use(any(QUEUE))); }

// It frees its record, so that a second call shows.
static tg_status call_back(void *record, tg_status status) {
    const uint64_t seed = *(uint64_t *)record;
    free(record);
    CHECK(status == TG_OK || *tg_last_error());
    step_inside_callback(seed);
    callbacks_owed--;
    return seed % 32 == 0 ? TG_ERROR_IO : status;
}

STEP(tg_queue_callback, 200, ANYWHERE) {
    uint64_t *record = malloc(sizeof *record);
    CHECK(record);
    *record = any_bits();
    callbacks_owed++;
    if (!CALL(tg_queue_callback, use(any(QUEUE)), wild() ? NULL : call_back, record)) {
        free(record);
        callbacks_owed--;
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
