/* Shorthands over libtgrt that end the program when a call fails. */
#ifndef GPT2_DEVICE_H
#define GPT2_DEVICE_H

#include <stdbool.h>

#include <tgrt.h>

void check(tg_status status);

/* Whether the device gets the kernels in C. Any other gets those in OpenCL C. */
bool takes_tuned_c(tg_device *device);

/* Compiles one kernel of a source in that language. Its later kernels come from the cache. */
tg_kernel *compile_kernel(tg_device *device, const char *source, const char *entry);

tg_buffer *allocate_zeroed(tg_device *device, size_t size);

/* A byte offset, as an argument that indexes floats. An OpenCL driver takes a buffer only at
   coarsely aligned offsets, so the portable kernels get whole buffers and add the offsets
   themselves. */
static inline tg_arg float_index(size_t offset) {
    return tg_arg_i64((int64_t)(offset / sizeof(float)));
}

/* Launches over a grid, or `groups` groups of a C kernel, with the arguments that follow. */
#define LAUNCH(queue, kernel, groups, ...)                                                         \
    LAUNCH_GRID(queue, kernel, tg_grid_1d((uint32_t)(groups), 1), __VA_ARGS__)
#define LAUNCH_GRID(queue, kernel, grid, ...)                                                      \
    launch(queue, kernel, grid, (tg_arg[]){__VA_ARGS__},                                           \
           sizeof((tg_arg[]){__VA_ARGS__}) / sizeof(tg_arg))

void launch(tg_queue *queue, tg_kernel *kernel, tg_grid grid, const tg_arg *args, size_t count);

#endif
