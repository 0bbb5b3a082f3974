/* Wrappers around libtgrt calls that exit the program when a call fails. */
#ifndef GPT2_DEVICE_H
#define GPT2_DEVICE_H

#include <stdbool.h>

#include <tgrt.h>

void check(tg_status status);

/* Whether the device runs the tuned C kernels. Other devices run the OpenCL C kernels. */
bool takes_tuned_c(tg_device *device);

/* Compiles the kernel `entry` as C or OpenCL C. Later kernels of the same source are cache hits. */
tg_kernel *compile_kernel(tg_device *device, const char *source, const char *entry);

tg_buffer *allocate_zeroed(tg_device *device, size_t size);

/* Converts a byte offset to an argument that indexes floats. OpenCL drivers accept a sub-buffer
   only at a coarsely aligned offset, so the portable kernels take whole buffers and add the offsets
   themselves. */
static inline tg_arg float_index(size_t offset) {
    return tg_arg_i64((int64_t)(offset / sizeof(float)));
}

/* LAUNCH runs `groups` groups of a C kernel; LAUNCH_GRID takes any grid. The arguments follow. */
#define LAUNCH(queue, kernel, groups, ...)                                                         \
    LAUNCH_GRID(queue, kernel, tg_grid_1d((uint32_t)(groups), 1), __VA_ARGS__)
#define LAUNCH_GRID(queue, kernel, grid, ...)                                                      \
    launch(queue, kernel, grid, (tg_arg[]){__VA_ARGS__},                                           \
           sizeof((tg_arg[]){__VA_ARGS__}) / sizeof(tg_arg))

void launch(tg_queue *queue, tg_kernel *kernel, tg_grid grid, const tg_arg *args, size_t count);

#endif
