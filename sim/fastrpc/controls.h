// What a test can ask of the stand-in, beyond being a driver.

#ifndef CONTROLS_H
#define CONTROLS_H

#include <stdbool.h>

#include "abi.h"

#pragma GCC visibility push(default)

struct dsp_counts {
    // So far. A run is a call of a library's method 2, and the time is by the DSP's clock.
    uint64_t sessions, loads, runs, votes, busy_us;
    // So far: threads that ended and left their counterparts on the DSP running.
    uint64_t orphans;
    // Now: descriptors, ION handles and sessions.
    uint64_t alive;
};
struct dsp_counts dsp_sim_counts(void);

// The `nth` ioctl from now with this code, counting from 1, does nothing and fails with `error`.
// The listener's calls and EXIT are left alone: nothing could end a session without them.
void dsp_sim_fail(unsigned long code, unsigned nth, int error);

// Cancels that, and says whether it had happened.
bool dsp_sim_failed(void);

enum dsp_moment { DSP_NEVER, DSP_NOW, DSP_IN_NEXT_LOAD, DSP_AFTER_NEXT_RUN };
void dsp_sim_reset(enum dsp_moment moment);

// Calls a method of the listener's `interface`, as the DSP would, and returns its result.
int dsp_sim_ask(const char *interface, uint32_t scalars, const struct remote_arg *args);

// The same with bytes that need not make sense, and no interest in the reply.
int dsp_sim_ask_raw(const char *interface, uint32_t scalars, const void *request, size_t size);

#pragma GCC visibility pop

#endif
