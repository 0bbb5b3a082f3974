// A random walk over the C API. Each function has a step, which makes up arguments and calls it.

#ifndef WALK_H
#define WALK_H

#include <stdatomic.h>

#include "calls.h"
#include "cases.h"
#include "check.h"
#include "fixtures.h"
#include "functions.h"
#include "objects.h"
#include "random.h"

// A device named on the command line. It stays open throughout, so that steps can adopt its driver
// objects.
struct base_device {
    struct test_device under_test;
    tg_queue *queue;
    tg_buffer *buffer, *code;
    uint64_t native_queue, native_buffer;
};

enum { MAX_BASES = 8, BASE_BUFFER_BYTES = 4096 };
extern struct base_device bases[MAX_BASES];
extern unsigned base_count;

// The files that steps use. No step truncates a file, or overwrites a file that holds code.
enum { DATA_FILES = 3 };
extern struct files {
    const char *data_devices[DATA_FILES], *shared_memory_device, *missing_device;
    const char *missing, *folder, *trace;
} files;

// A ticker thread increments this and sets every live signal to it, so waits for nearby values end.
extern _Atomic uint64_t signal_clock;
void tick_signals(void);

// The callbacks and release functions that the library has accepted but not yet called.
extern atomic_long pending_callbacks, pending_releases;

// Sometimes takes a random step. Callbacks and release functions call this.
void step_inside_callback(uint64_t seed);

// Returns a buffer argument with room for one aligned word, or an invalid handle.
tg_arg buffer_argument_on(tg_device *device);

// Picks the queue of a launch, copy or fill: NULL, a queue or a recorder, usually on `device`.
struct object any_destination(tg_device *device);

// Returns NULL, or options with a progress callback that may cancel the load.
const tg_load_options *any_load_options(void);

#endif
