// Functions that let a test inspect the stand-in and inject failures.

#ifndef CONTROLS_H
#define CONTROLS_H

#include <stdbool.h>

#include "abi.h"

#pragma GCC visibility push(default)

struct dsp_counts {
    // Running totals. `runs` counts kernel calls, and `votes` power requests. `busy_us` uses the
    // DSP's clock.
    uint64_t sessions, loads, runs, votes, busy_us;
    // The number of host threads that ended and left their DSP threads running.
    uint64_t orphans;
    // The number of descriptors, ION handles and sessions that are open now.
    uint64_t alive;
};
struct dsp_counts dsp_sim_counts(void);

// The `nth` ioctl from now with this code, counting from 1, does nothing and fails with `error`.
// The listener's calls and EXIT never fail, because a session cannot end without them.
void dsp_sim_fail(unsigned long code, unsigned nth, int error);

// Cancels the injected failure, and returns whether it had already happened.
bool dsp_sim_failed(void);

enum dsp_moment { DSP_NEVER, DSP_NOW, DSP_IN_NEXT_LOAD, DSP_AFTER_NEXT_RUN };
void dsp_sim_reset(enum dsp_moment moment);

// Calls a method of the listener's `interface`, as the DSP would, and returns its result.
int dsp_sim_ask(const char *interface, uint32_t scalars, const struct remote_arg *args);

// Like dsp_sim_ask, but sends arbitrary bytes and ignores the reply.
int dsp_sim_ask_raw(const char *interface, uint32_t scalars, const void *request, size_t size);

#pragma GCC visibility pop

#endif
