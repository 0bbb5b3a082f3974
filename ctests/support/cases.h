// The cases of a C test program, and the loop that runs them under a watchdog.
//
// Cases share one process. No signal handler is installed, so that a program can test for those;
// a case's name is printed before it starts, which is how a crash is traced to it.

#ifndef CASES_H
#define CASES_H

#include <stdbool.h>
#include <stddef.h>

struct test_case {
    const char *name;
    unsigned needs;
    void (*run)(void);
    struct test_case *next;
};

// Defines a case and registers it. `needs` has bits whose meaning is the program's own, or is 0.
#define CASE(name, needs)                                                                          \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        static struct test_case entry = {#name, needs, name, NULL};                                \
        register_case(&entry);                                                                     \
    }                                                                                              \
    static void name(void)

// Any of these may be NULL.
struct hooks {
    // Why a case with these needs cannot run, or NULL if it can.
    const char *(*obstacle)(unsigned needs);
    // Part of every case, so they may check and defer. `after` runs only if the case passed.
    void (*before)(void);
    void (*after)(void);
};

// Runs the cases whose names contain `filter`, prints "N passed, N failed, N skipped" and returns
// the exit status. Either argument may be NULL. A filter that matches nothing is a failure.
//
// A case that outlasts $CASE_TIMEOUT seconds (default 60) fails, and ends the process.
int run_cases(const struct hooks *hooks, const char *filter);

// Has `cleanup(object)` called when the case ends, however it does, the last deferred first.
void defer(void (*cleanup)(void *), void *object);

// Zeroed memory, aligned to a page, that lasts until the case's cleanups have run. After a failure
// it is never freed, as queued work may still refer to it.
void *scratch(size_t size);

// The text that printf would print, in scratch memory.
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

// Calls `body` on `count` new threads, and joins them. Checks work on these threads.
void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared);

// Ends the present case as failed. In a forked child, or on a thread that `run_threads` did not
// start, it exits the process with status 1.
_Noreturn void abandon_case(void);

// Ends the present case without failing it.
_Noreturn void leave_case(void);

// For a program with a loop of its own: runs `body` as a case, with its cleanups but no watchdog
// and no report. Returns whether it passed.
bool run_with_cleanups(void (*body)(void));

void register_case(struct test_case *entry);

#endif
