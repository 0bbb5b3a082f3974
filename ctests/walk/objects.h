// The handles that all threads share. Any thread may free one that another has just picked.

#ifndef OBJECTS_H
#define OBJECTS_H

#include "tgrt.h"

enum kind {
    DEVICE,
    BUFFER,
    KERNEL,
    BINARY,
    QUEUE,
    RECORDER,
    SIGNAL,
    TIMESTAMP,
    GRAPH,
    TENSORS,
    BUNDLE,
    INSTANCE,
    KINDS
};

enum trait {
    // A device, or a bundle that is loaded on one.
    RUNS_KERNELS = 1 << 0,
    // A device.
    IS_DISK = 1 << 1,
    // A buffer that starts with an aligned word.
    HAS_WORD = 1 << 2,
    // A queue that ends with its device.
    IS_DEFAULT = 1 << 3,
    // A recorder or a graph whose parameter 0 may be a buffer, and whose 1 is from 0 to 8.
    HAS_PARAMETERS = 1 << 4,
    // A signal that queues may set, and one that they may wait for.
    SET_BY_QUEUES = 1 << 5,
    AWAITED_BY_QUEUES = 1 << 6,
};

// A handle, and what never changes about it.
struct object {
    void *handle;
    enum kind kind;
    // NULL, freed, made up or of another kind.
    bool is_bad;
    // Not yet shared, so no other thread can free it.
    bool is_private;
    unsigned traits;
    // The object's device, which may be closed, and the index of the base device of the same name.
    tg_device *device;
    unsigned base;
    // A buffer's size, a kernel's `enum entry`, and a device's default queue.
    size_t size;
    unsigned entry;
    tg_queue *queue;
};

// Picks an object with `traits`, preferring one on `device` unless that is NULL. The handle is
// invalid if there is no such object, or if the step's mode calls for that.
struct object pick(enum kind kind, unsigned traits, tg_device *device);
struct object any(enum kind kind);

// Describes the object that the last call made, on the device of `parent`. It starts out private.
struct object made_from(struct object parent, enum kind kind);

// Makes an object available to all threads. If its table is full, this frees another object.
void share(struct object object);
void share_buffer(struct object buffer);

// Frees an object, or tries to.
void discard(struct object object);

// Bracket a call that may free a handle.
void begin_free(struct object object);
void finish_free(struct object object);

// Returns whether any thread has started to free the object.
bool may_be_freed(struct object object);

// Copies the shared objects of a kind, and returns how many there are.
enum { MAX_OBJECTS = 64 };
unsigned list_objects(enum kind kind, struct object objects[MAX_OBJECTS]);

// Fails unless each handle that was made has been freed with success exactly once.
void check_each_was_freed_once(void);

#endif
