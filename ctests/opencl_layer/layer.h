// What the cases can ask of the layer.

#ifndef LAYER_H
#define LAYER_H

#include <stdatomic.h>

enum { CONSTANT_LIMIT = 64 << 10, DEVICE_GROUP_LIMIT = 4, IMAGE_BASE_PIXELS = 64 };

// How many new buffers and images will find no room when they are first used.
extern atomic_int shortages;
// The queue whose commands fail, which only their events tell.
extern atomic_uintptr_t faulty_queue;
// Whether the device is of OpenCL 1.1.
extern atomic_bool is_old;

#endif
