#include "watchdog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"

// The watchdog counts polls rather than time, so a stopped or starved process does not count as
// hung.
enum { POLL_MICROSECONDS = 100000, MAX_POLLS = 1200 };

static struct {
    _Alignas(128) _Atomic(const char *) activity;
    atomic_uint polls;
} threads[WATCHED_THREADS];
static atomic_bool is_stopping;
static pthread_t watchdog;

void watch(unsigned thread, const char *activity) {
    threads[thread].polls = 0;
    threads[thread].activity = activity;
}

static _Noreturn void report_hang(void) {
    for (unsigned i = 0; i < WATCHED_THREADS; i++) {
        const char *activity = threads[i].activity;
        if (activity) {
            fprintf(stderr, "hung: thread %u has been in %s for %u s\n", i, activity,
                    threads[i].polls / (1000000 / POLL_MICROSECONDS));
        }
    }
    // A debugger, a sanitizer or a core file then has the stacks.
    abort();
}

static void *keep_watch(void *unused) {
    while (!is_stopping) {
        usleep(POLL_MICROSECONDS);
        for (unsigned i = 0; i < WATCHED_THREADS; i++) {
            if (threads[i].activity && ++threads[i].polls > MAX_POLLS) {
                report_hang();
            }
        }
    }
    return unused;
}

void start_watchdog(void) { CHECK_EQ(pthread_create(&watchdog, NULL, keep_watch, NULL), 0); }

void stop_watchdog(void) {
    is_stopping = true;
    CHECK_EQ(pthread_join(watchdog, NULL), 0);
}
