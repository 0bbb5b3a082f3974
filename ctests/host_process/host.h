// Helpers that use the library as an ordinary application would.

#ifndef HOST_H
#define HOST_H

#include "cases.h"
#include "check.h"
#include "process.h"

enum { GROUPS = 16 };

// Marks a case that uses the library in a forked child.
enum { FORKS = 1 };

tg_device *open_cpu(void);
tg_buffer *zeroed(tg_device *device, size_t size);

// Compiles a function of kernels/kernels.c.
tg_kernel *kernel(tg_device *device, const char *entry);

// Queues a kernel that takes a buffer and its group's index.
void launch(tg_queue *queue, tg_kernel *kernel, tg_buffer *out, uint32_t groups);

// Launches `number` and checks its results.
void check_numbers(tg_device *device);

// Uses every part of the library once, failures included, and frees what it made.
void use_everything(void);

#endif
