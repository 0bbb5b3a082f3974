// Samples what the process holds during mixed work, and judges whether any of it grows.

#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "process.h"
#include "soak.h"

// The first samples are not judged, as pools and caches are still filling.
enum { SAMPLES = 12, WARMING = 2, COMPARED = 3 };

long heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static long heap_kib(void) { return heap_bytes() / 1024; }

static long resident_kib(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    long pages;
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static long descriptors(void) { return count_entries("/proc/self/fd"); }

static long threads(void) { return count_entries("/proc/self/task"); }

// 0 if the file has gone, as that of a thread may have.
static long count_in_file(const char *path, char wanted) {
    FILE *file = fopen(path, "r");
    long count = 0;
    for (int letter; file && (letter = getc(file)) != EOF;) {
        count += letter == wanted;
    }
    if (file) {
        fclose(file);
    }
    return count;
}

static long mappings(void) { return count_in_file("/proc/self/maps", '\n'); }

static long children(void) {
    glob_t lists = {0};
    long count = 0;
    glob("/proc/self/task/*/children", 0, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        count += count_in_file(lists.gl_pathv[i], ' ');
    }
    globfree(&lists);
    return count;
}

static const struct gauge {
    const char *name;
    long (*read)(void);
    // What threads and helpers that start late can add. A leak in each round soon passes it.
    long slack;
} gauges[] = {
    {"heap KiB", heap_kib, 256},     {"resident KiB", resident_kib, 4096},
    {"descriptors", descriptors, 4}, {"threads", threads, 4},
    {"mappings", mappings, 24},      {"children", children, 4},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// Growth shows in a device that stays open, and leaks in one that does not.
static void do_round(struct bench *lasting, unsigned count, unsigned round, unsigned duty) {
    const double start = now();
    for (unsigned i = 0; i < count; i++) {
        struct bench passing = open_bench(lasting[i].subject);
        do_mixed_work(&lasting[i], round);
        do_mixed_work(&passing, round + 7);
        // It closes with work queued, behind a wait that nothing will satisfy.
        CHECK_OK(tg_queue_wait(passing.queue, lasting[i].signal, UINT64_MAX));
        close_bench(&passing);
    }
    usleep((now() - start) * 1e6 * (100 - duty) / duty);
}

// The least of the last few samples, less the most of the first few that count.
static long growth(const long samples[SAMPLES]) {
    long early = samples[WARMING], late = samples[SAMPLES - 1];
    for (unsigned i = 1; i < COMPARED; i++) {
        early = samples[WARMING + i] > early ? samples[WARMING + i] : early;
        late = samples[SAMPLES - 1 - i] < late ? samples[SAMPLES - 1 - i] : late;
    }
    return late - early;
}

static bool judge(long samples[][SAMPLES]) {
    bool is_flat = true;
    printf("%16s", "growth");
    for (size_t i = 0; i < COUNT(gauges); i++) {
        printf("%+14ld", growth(samples[i]));
    }
    printf("\n");
    for (size_t i = 0; i < COUNT(gauges); i++) {
        if (growth(samples[i]) > gauges[i].slack) {
            printf("FAILED: %s grew by more than %ld\n", gauges[i].name, gauges[i].slack);
            is_flat = false;
        }
    }
    return is_flat;
}

static void take_sample(const struct bench *lasting, unsigned count, long samples[][SAMPLES],
                        unsigned sample) {
    // What a pool keeps is bounded by its limit, which is too large to be reached here.
    for (unsigned i = 0; i < count; i++) {
        CHECK_OK(tg_pool_trim(lasting[i].device, 0));
    }
    // This ends the idle compilers. How many are kept depends on how quickly the rounds follow.
    CHECK_OK(tg_configure("TGRT_HELPER_IDLE", NULL));
    wait_for_idle_threads();
    // Each of malloc's arenas would keep what a compiler once used in it.
    malloc_trim(0);
    for (size_t i = 0; i < COUNT(gauges); i++) {
        printf("%14ld", samples[i][sample] = gauges[i].read());
    }
    printf("\n");
}

bool stays_flat(const struct subject *subjects, unsigned count, struct plan plan) {
    struct bench lasting[MOST_SUBJECTS];
    long samples[COUNT(gauges)][SAMPLES];
    printf("Mixed work on");
    for (unsigned i = 0; i < count; i++) {
        lasting[i] = open_bench(&subjects[i]);
        printf(" %s,", subjects[i].name);
    }
    printf(" and on DISK\n%8s%8s", "seconds", "rounds");
    for (size_t i = 0; i < COUNT(gauges); i++) {
        printf("%14s", gauges[i].name);
    }
    printf("\n");
    const double start = now();
    for (unsigned sample = 0, round = 0; sample < SAMPLES; sample++) {
        const double share = (sample + 1.0) / SAMPLES;
        do {
            do_round(lasting, count, round++, plan.duty);
        } while (plan.rounds ? round < share * plan.rounds : now() - start < share * plan.seconds);
        printf("%8.0f%8u", now() - start, round);
        take_sample(lasting, count, samples, sample);
    }
    for (unsigned i = 0; i < count; i++) {
        close_bench(&lasting[i]);
    }
    return judge(samples);
}
