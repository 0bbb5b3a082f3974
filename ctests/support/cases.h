// Registers the test cases of a C program, and runs them under a watchdog that detects hangs.
//
// All cases run in one process. No signal handler is installed, so that tests can check that
// libtgrt installs none. Each case's name is printed before it starts, so a crash can be traced to
// its case.

#ifndef CASES_H
#define CASES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

// Makes the compiler check a function's format. To MinGW, `printf` means Microsoft's dialect.
#ifdef __MINGW32__
#define PRINTF_LIKE(index) __attribute__((format(__MINGW_PRINTF_FORMAT, index, index + 1)))
#else
#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))
#endif

struct test_case {
    const char *name;
    unsigned needs;
    void (*run)(void);
    struct test_case *next;
};

// Defines and registers a test case. `needs` is 0, or flags that the program's `skip_reason` hook
// interprets.
#define CASE(name, needs)                                                                          \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        static struct test_case entry = {#name, needs, name, NULL};                                \
        register_case(&entry);                                                                     \
    }                                                                                              \
    static void name(void)

// Optional callbacks for `run_cases`.
struct hooks {
    // Returns why a case with these needs must be skipped, or NULL if the case can run.
    const char *(*skip_reason)(unsigned needs);
    // These run as part of every case, so they may use CHECK and `defer`. `after` runs only if the
    // case passed.
    void (*before)(void);
    void (*after)(void);
};

// Runs the cases whose names contain `filter`, prints "N passed, N failed, N skipped" and returns
// the exit status. Either argument may be NULL. A filter that matches nothing is a failure.
//
// A case that runs longer than $CASE_TIMEOUT seconds (default 60) fails and ends the process.
int run_cases(const struct hooks *hooks, const char *filter);

// Calls `cleanup(object)` when the current case ends, whether it passes or fails. Cleanups run in
// reverse order.
void defer(void (*cleanup)(void *), void *object);

// Returns zeroed, page-aligned memory that is freed after the case's cleanups have run. If the case
// fails, the memory is leaked, because queued work may still refer to it.
void *scratch(size_t size);

// Formats text as printf does, into memory with the same lifetime as `scratch`.
PRINTF_LIKE(1) char *formatted(const char *format, ...);

// Calls `body` on `count` new threads, and joins them. Checks work on these threads.
void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared);

// Ends the current case as failed. In a forked child, or on a thread that `run_threads` did not
// start, this exits the process with status 1.
_Noreturn void fail_case(void);

// Ends the current case without failing it.
_Noreturn void end_case(void);

// Runs `body` as a case, with cleanups but with no watchdog or report, and returns whether it
// passed. This is for programs that do not use `run_cases`.
bool run_with_cleanups(void (*body)(void));

void register_case(struct test_case *entry);

#endif
