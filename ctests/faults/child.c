#include "child.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "drivers.h"
#include "heap.h"
#include "plan.h"

// Threads and pools grow occasionally, but a leak grows on every one of this many repeats.
enum { REPEATS = 8 };

static const struct scenario *scenario;
static bool gave_error;
static long descriptors_at_start;

// The `on_error` hook. Ends the run normally if the error is a clear report of an injected fault,
// and fails the child otherwise.
static void check_error(const char *call, tg_status status) {
    const bool is_expected =
        plan->faults_injected && (plan->fault == FAIL_ONE || plan->fault == FAIL_ONWARD);
    const bool is_callers_error = status == TG_ERROR_INVALID_ARGUMENT ||
                                  status == TG_ERROR_INVALID_HANDLE || status == TG_ERROR_TIMEOUT;
    // A thread whose stack cannot be mapped fails with EAGAIN.
    const bool is_out_of_memory =
        status == TG_ERROR_OUT_OF_MEMORY || strstr(tg_last_error(), strerror(EAGAIN));
    const bool is_explained =
        names_a_cause(tg_last_error()) || (is_out_of_memory && names_a_cause(strerror(ENOMEM)));
    if (!plan->is_armed || !is_expected || status == TG_ERROR_INTERNAL || is_callers_error ||
        !*tg_last_error() || !is_explained) {
        const bool was_armed = plan->is_armed;
        disarm();
        FAIL("%s, %s gave %s: %s", was_armed ? "under the fault" : "with no fault", call,
             tg_status_name(status), tg_last_error());
    }
    gave_error = true;
    end_case();
}

static void open_and_run(void) {
    open_tested_device();
    scenario->run();
}

static void call_after(void) { scenario->after(!gave_error); }

static void must_pass(void (*body)(void)) {
    if (body && !run_with_cleanups(body)) {
        _exit(EXIT_FAILURE);
    }
}

static void run(bool has_faults) {
    must_pass(scenario->before);
    gave_error = false;
    if (has_faults) {
        arm();
    }
    must_pass(open_and_run);
    // The driver calls that a worker makes to close the device count as part of the run.
    if (scenario->traits & IN_DRIVER) {
        wait_for_idle_threads();
    }
    disarm();
    must_pass(scenario->after ? call_after : NULL);
}

static long mapped_bytes(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    long total = 0;
    unsigned long start, end;
    for (char line[4400]; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx", &start, &end) == 2 && !strstr(line, "[heap]")) {
            total += end - start;
        }
    }
    fclose(maps);
    return total;
}

static long open_descriptors(void) { return count_entries("/proc/self/fd"); }

static const struct {
    const char *name;
    long (*measure)(void);
} resources[] = {
    {"heap blocks", live_blocks},
    {"mapped bytes", mapped_bytes},
    {"descriptors", open_descriptors},
};

// Repeats the fault until each measured resource has stayed level at least once.
static void check_nothing_grows(void) {
    long levels[COUNT(resources)], rise = 0;
    // One bit for each resource that has grown in every round so far.
    unsigned rising = (1u << COUNT(resources)) - 1;
    for (int round = 0; rising; round++) {
        wait_for_idle_threads();
        for (size_t i = COUNT(resources); i--;) {
            const long level = resources[i].measure();
            if (round && level <= levels[i]) {
                rising &= ~(1u << i);
            } else if (round && rising & 1u << i) {
                rise = level - levels[i];
            }
            levels[i] = level;
        }
        if (rising && round == REPEATS) {
            FAIL("once warm, each failure leaks %s: %ld", resources[__builtin_ctz(rising)].name,
                 rise);
        }
        if (rising) {
            run(true);
            if (!plan->faults_injected) {
                return;
            }
            run(false);
        }
    }
}

// This runs after libtgrt's exit handlers, which stop its idle compiler processes.
static void check_no_leaks_at_exit(void) {
    const int max_polls = scenario->traits & HAS_BUG ? 1 : 10000;
    for (int polls = 0; polls < max_polls; polls++) {
        if (open_descriptors() <= descriptors_at_start && !live_driver_objects()) {
            return;
        }
        usleep(2000);
    }
    FAIL("at exit it leaks descriptors: %ld, and driver objects: %ld",
         open_descriptors() - descriptors_at_start, live_driver_objects());
}

void run_in_child(const struct scenario *chosen, bool follows_kill) {
    scenario = chosen, device_name = chosen->device;
    on_error = check_error;
    confine_malloc();
    if (scenario->traits & IN_DRIVER) {
        intercept_drivers();
    }
    descriptors_at_start = open_descriptors();
    atexit(check_no_leaks_at_exit);
    if (follows_kill) {
        // A damaged cache entry is only a warning.
        CHECK_OK(tg_configure("TGRT_LOG", "warn"));
        gave_error = true;
        must_pass(scenario->after ? call_after : NULL);
    }
    run(true);
    plan->outcome.faults_injected = plan->faults_injected, plan->outcome.gave_error = gave_error;
    if (plan->faults_injected) {
        run(false);
    }
    if (plan->outcome.faults_injected && (plan->fault == FAIL_ONE || plan->fault == FAIL_ONWARD)) {
        check_nothing_grows();
    }
    wait_for_idle_threads();
    exit(EXIT_SUCCESS);
}
