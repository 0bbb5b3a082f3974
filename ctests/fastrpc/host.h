// What the cases share. Each starts with no device open, and must leave nothing behind.

#ifndef HOST_H
#define HOST_H

#include <errno.h>

#include "../../sim/fastrpc/controls.h"
#include "harness.h"

// A case that needs this runs only when it is named.
enum { BREACHES = 1 };

extern const char kernels_source[];

// The first of the DSP's library folders. Its parent is the test's own too.
extern const char *library_folder;
// A path from there, in scratch memory.
char *in_folder(const char *name);
void make_file(const char *name, const char *contents);

// A DSP device with one kernel and a 4-byte buffer, which the case closes at a time of its choice.
struct separate_dsp {
    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *total;
};
struct separate_dsp open_separate_dsp(const char *entry);
void close_separate_dsp(struct separate_dsp dsp);

// A function of kernels/kernels.c.
tg_kernel *kernel_on(tg_device *owner, const char *entry);
// Loads and runs a kernel, and checks its result.
void check_dsp_works(void);
// Waits for the listener to stop. A call that overtakes it cannot tell whether its kernel ran.
void await_notice_of_reset(void);
// Waits until the driver holds nothing, and the process has the descriptors that it began with.
void check_nothing_is_left(void);

#endif
