// The soak test: long runs and large counts, which reveal small leaks and non-linear costs.

#ifndef SOAK_H
#define SOAK_H

#include "cases.h"
#include "check.h"
#include "fixtures.h"

enum { MAX_DEVICES = 16 };

struct plan {
    // How long to work: for `rounds`, or if that is 0 for `seconds`.
    unsigned seconds, rounds;
    // The percentage of the time to spend working.
    unsigned duty;
};

// Each prints a table, and returns whether the test passed.
bool stays_flat(const struct test_device *devices, unsigned count, struct plan plan);
bool scales_linearly(const struct test_device *devices, unsigned count);

// A device and the objects on it that a round of work needs.
struct workspace {
    const struct test_device *under_test;
    tg_device *device;
    tg_queue *queue;
    tg_kernel *add;
    tg_buffer *total;
    tg_signal *signal;
    // The highest value of `signal` that a round has used so far.
    uint64_t last_signal_value;
};

struct workspace open_workspace(const struct test_device *under_test);
void close_workspace(struct workspace *workspace);

// Queues a kernel that adds one to a buffer's first word.
void add_one(const struct workspace *workspace, tg_queue *queue, tg_buffer *buffer);

// Uses every kind of object on the device, checks the results, and frees what it made.
void do_mixed_work(struct workspace *workspace, unsigned round);

// A `tg_callback` that fails its queue with TG_ERROR_IO.
tg_status fail_the_queue(void *unused, tg_status status);

// Returns the bytes currently allocated with malloc.
long heap_bytes(void);

#endif
