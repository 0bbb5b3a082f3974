/* Wrappers around libtgrt calls that exit the program when a call fails. */
#ifndef GPT2_DEVICE_H
#define GPT2_DEVICE_H

#include <tgrt.h>

void check(tg_status status);

tg_buffer *allocate_zeroed(tg_device *device, size_t size);

#endif
