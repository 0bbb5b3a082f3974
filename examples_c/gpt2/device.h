/* Shorthands over libtgrt that end the program when a call fails. */
#ifndef GPT2_DEVICE_H
#define GPT2_DEVICE_H

#include <tgrt.h>

void check(tg_status status);

/* Compiles one function of a C source. Later functions of that source come from the cache. */
tg_kernel *compile_kernel(tg_device *device, const char *source, const char *entry);

tg_buffer *allocate_zeroed(tg_device *device, size_t size);

/* Launches `groups` groups with the arguments that follow. */
#define LAUNCH(queue, kernel, groups, ...)                                                         \
    launch(queue, kernel, groups, (tg_arg[]){__VA_ARGS__},                                         \
           sizeof((tg_arg[]){__VA_ARGS__}) / sizeof(tg_arg))

void launch(tg_queue *queue, tg_kernel *kernel, size_t groups, const tg_arg *args, size_t count);

#endif
