// Timing loops for the benchmark programs, which print `name value` lines for benches/run.py.
#ifndef TIMING_H
#define TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);               \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

// Returns the monotonic clock in nanoseconds.
static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline void idle(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static inline int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Calls `work(count)` once to warm up and then `runs` times, sleeping `pause_ms` before each timed
// call. Prints the median time divided by `count`, in nanoseconds.
static inline void measure_after(long pause_ms, const char *name, void (*work)(long), long count,
                                 int runs) {
    double *samples = calloc((size_t)runs, sizeof *samples);
    REQUIRE(samples);
    work(count);
    for (int run = 0; run < runs; run++) {
        if (pause_ms)
            idle(pause_ms);
        double start = now();
        work(count);
        samples[run] = (now() - start) / (double)count;
    }
    qsort(samples, (size_t)runs, sizeof *samples, by_value);
    printf("%s %.6g\n", name, samples[runs / 2]);
    free(samples);
    // Let spinning threads go to sleep before the next figure is taken.
    idle(20);
}

// Like `measure`, for two functions that alternate so that a temporary slowdown affects both.
// Prints the figures `tgrt_NAME` and `direct_NAME`.
static inline void measure_pair(const char *name, void (*ours)(long), void (*direct)(long),
                                long count) {
    enum { RUNS = 31 };
    double samples[2][RUNS];
    for (int run = -1; run < RUNS; run++) {
        for (int side = 0; side < 2; side++) {
            idle(3);
            double start = now();
            (side ? direct : ours)(count);
            samples[side][run < 0 ? 0 : run] = (now() - start) / (double)count;
        }
    }
    for (int side = 0; side < 2; side++) {
        qsort(samples[side], RUNS, sizeof(double), by_value);
        printf("%s_%s %.6g\n", side ? "direct" : "tgrt", name, samples[side][RUNS / 2]);
    }
}

static inline void measure(const char *name, void (*work)(long), long count, int runs) {
    measure_after(0, name, work, count, runs);
}

#endif
