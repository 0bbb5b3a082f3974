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
    // Not shared, so no other thread can end it.
    bool is_private;
    unsigned traits;
    // The device that it belongs to, which may be closed, and the anchor that that is like.
    tg_device *device;
    unsigned anchor;
    // Of a buffer, its size. Of a kernel, its `enum entry`. Of a device, its default queue.
    size_t size;
    unsigned entry;
    tg_queue *queue;
};

// An object with `traits`, as a rule of `device` unless that is NULL. Its handle is bad if there is
// none, or if the mood is for that.
struct object pick(enum kind kind, unsigned traits, tg_device *device);
struct object any(enum kind kind);

// The object that the last call made, on the device of `parent`. It is private until shared.
struct object made_from(struct object parent, enum kind kind);

// Frees another of its kind, if there is no room.
void share(struct object object);
void share_buffer(struct object buffer);

// Frees an object, or tries to.
void discard(struct object object);

// For a call that may end a handle: `begin_ending` goes before it, and `finish_ending` after.
void begin_ending(struct object object);
void finish_ending(struct object object);

// Whether some thread has begun to end it.
bool may_have_ended(struct object object);

// Copies the shared objects of a kind, and returns how many there are.
enum { MOST_OBJECTS = 64 };
unsigned list_objects(enum kind kind, struct object objects[MOST_OBJECTS]);

// Fails unless each handle that was made has been freed with success exactly once.
void check_each_was_freed_once(void);

#endif
