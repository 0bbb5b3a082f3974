// Long runs and large counts, in which what is slightly wrong adds up.

#ifndef SOAK_H
#define SOAK_H

#include "cases.h"
#include "check.h"
#include "fixtures.h"

enum { MOST_SUBJECTS = 16 };

struct plan {
    // How long to work: for `rounds`, or if that is 0 for `seconds`.
    unsigned seconds, rounds;
    // The percentage of the time to spend working.
    unsigned duty;
};

// Each prints a table, and returns whether it shows no fault.
bool stays_flat(const struct subject *subjects, unsigned count, struct plan plan);
bool scales_linearly(const struct subject *subjects, unsigned count);

// A device and the objects on it that a round of work needs.
struct bench {
    const struct subject *subject;
    tg_device *device;
    tg_queue *queue;
    tg_kernel *add;
    tg_buffer *total;
    tg_signal *signal;
    uint64_t signalled;
};

struct bench open_bench(const struct subject *subject);
void close_bench(struct bench *bench);

// Queues the adding of one to a buffer's first word.
void add_one(const struct bench *bench, tg_queue *queue, tg_buffer *buffer);

// Uses every kind of object on the bench, checks the results, and frees what it made.
void do_mixed_work(struct bench *bench, unsigned round);

// A `tg_callback` that fails its queue with TG_ERROR_IO.
tg_status fail_the_queue(void *unused, tg_status status);

// The bytes that malloc has given out and not had back.
long heap_bytes(void);

#endif
