// A random walk over the C API. Each function has a step, which makes up arguments and calls it.

#ifndef WALK_H
#define WALK_H

#include <stdatomic.h>

#include "cases.h"
#include "chance.h"
#include "check.h"
#include "fixtures.h"
#include "functions.h"
#include "judge.h"
#include "objects.h"

// A named device, kept open throughout so that its driver's objects can be adopted.
struct anchor {
    struct subject subject;
    tg_queue *queue;
    tg_buffer *buffer, *code;
    uint64_t native_queue, native_buffer;
};

enum { MOST_ANCHORS = 8, ANCHOR_BYTES = 4096 };
extern struct anchor anchors[MOST_ANCHORS];
extern unsigned anchor_count;

// The files that steps use. Nothing shrinks one, or overwrites one that holds code.
enum { DATA_FILES = 3 };
extern struct files {
    const char *data_devices[DATA_FILES], *shared_memory_device, *missing_device;
    const char *missing, *folder, *trace;
} files;

// Every live signal is raised to this as it ticks, so a wait for a value near it always ends.
extern _Atomic uint64_t signal_clock;
void tick_signals(void);

// What the library has promised to call once, and has not yet.
extern atomic_long callbacks_owed, releases_owed;

// For a callback or a release function: sometimes takes a step from there.
void step_inside_callback(uint64_t seed);

// An argument for a kernel that touches a word of it: a buffer that has one, or a bad handle.
tg_arg word_of(tg_device *device);

// Where a launch, copy or fill goes: NULL, a queue or a recorder, as a rule of `device`.
struct object any_destination(tg_device *device);

// NULL, or options that follow a load and may cancel it.
const tg_load_options *any_load_options(void);

#endif
