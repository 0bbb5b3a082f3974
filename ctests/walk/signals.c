// Steps for signals. Every wait ends, because the ticker thread reaches its value or its signal is
// freed.

#include "walk.h"

_Atomic uint64_t signal_clock;

void tick_signals(void) {
    struct object signals[MAX_OBJECTS];
    const uint64_t now = ++signal_clock;
    for (unsigned count = list_objects(SIGNAL, signals); count--;) {
        const tg_status status = tg_signal_set(signals[count].handle, now);
        CHECK(status == TG_OK || status == TG_ERROR_INVALID_HANDLE);
    }
}

static uint64_t soon(void) { return signal_clock + random_below(3); }

STEP(tg_signal_create, 40, ANYWHERE) {
    if (CALL(tg_signal_create, NEW_HANDLE)) {
        struct object signal = made_from((struct object){0}, SIGNAL);
        signal.traits =
            ONE_OF(unsigned, SET_BY_QUEUES, AWAITED_BY_QUEUES, SET_BY_QUEUES | AWAITED_BY_QUEUES);
        share(signal);
    }
}

STEP(tg_signal_set, 100, ANYWHERE) {
    CALL(tg_signal_set, use(any(SIGNAL)), one_in(8) ? size_or_huge(0) : soon());
}

STEP(tg_signal_value, 60, ANYWHERE) {
    CALL(tg_signal_value, use(any(SIGNAL)), out(sizeof(uint64_t)));
}

STEP(tg_signal_wait, 60, ANYWHERE) {
    if (one_in(4)) {
        CALL(tg_signal_wait, use(any(SIGNAL)), soon(), TG_FOREVER - random_below(2));
    } else {
        CALL(tg_signal_wait, use(any(SIGNAL)), size_or_huge(soon()), brief_timeout());
    }
}

STEP(tg_signal_free, 20, ANYWHERE) { discard(any(SIGNAL)); }

STEP(tg_queue_signal, 200, ANYWHERE) {
    CALL(tg_queue_signal, use(any(QUEUE)), use(pick(SIGNAL, SET_BY_QUEUES, NULL)), soon());
}

STEP(tg_queue_wait, 150, ANYWHERE) {
    CALL(tg_queue_wait, use(any(QUEUE)), use(pick(SIGNAL, AWAITED_BY_QUEUES, NULL)), soon());
}
