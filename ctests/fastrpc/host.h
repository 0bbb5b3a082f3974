// Helpers for the FastRPC cases. Each case starts with no device open and must leak nothing.

#ifndef HOST_H
#define HOST_H

#include <errno.h>

#include "../../sim/fastrpc/controls.h"
#include "harness.h"

// A case with this flag runs only when the name filter selects it.
enum { VIOLATIONS = 1 };

extern const char kernels_source[];

// The first folder in TGRT_DSP_PATH. The test may also write to its parent.
extern const char *library_folder;
// Returns a path relative to `library_folder`, in scratch memory.
char *fixture_path(const char *name);
void make_file(const char *name, const char *contents);

// A DSP device with one kernel and a 4-byte buffer, which the case closes at a time of its choice.
struct separate_dsp {
    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *total;
};
struct separate_dsp open_separate_dsp(const char *entry);
void close_separate_dsp(struct separate_dsp dsp);

// Compiles a function of kernels/kernels.c.
tg_kernel *kernel_on(tg_device *owner, const char *entry);
// Loads and runs a kernel, and checks its result.
void check_dsp_works(void);
// Waits for the listener thread to exit after a DSP reset. A call made before then fails, because
// libtgrt cannot tell whether its kernel ran.
void wait_for_listener_exit(void);
// Waits until the driver has no live objects and the process has only its initial descriptors.
void check_no_leaks(void);

#endif
