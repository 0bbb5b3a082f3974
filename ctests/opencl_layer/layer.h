// The limits of the layer in layer/layer.c, and the variables through which cases control it.

#ifndef LAYER_H
#define LAYER_H

#include <stdatomic.h>

enum { CONSTANT_LIMIT = 64 << 10, DEVICE_GROUP_LIMIT = 4, IMAGE_BASE_PIXELS = 64 };

// The number of upcoming buffers and images that will run out of memory at their first use.
extern atomic_int allocation_failures;
// Commands on this queue fail, and report the failure only through their events.
extern atomic_uintptr_t faulty_queue;
// Whether the device reports OpenCL 1.1.
extern atomic_bool is_opencl_1_1;

#endif
