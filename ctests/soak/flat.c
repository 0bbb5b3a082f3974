// Samples the process's resources during mixed work, and checks that none of them keeps growing.

#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "process.h"
#include "soak.h"

// The first samples are ignored, because pools and caches are still filling.
enum { SAMPLES = 12, WARM_UP = 2, COMPARED = 3 };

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

// Returns 0 if the file is gone, as happens when a thread exits.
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

static const struct resource {
    const char *name;
    long (*read)(void);
    // The growth that late-starting threads and helpers may cause. A leak in every round soon
    // exceeds it.
    long slack;
} resources[] = {
    {"heap KiB", heap_kib, 256},     {"resident KiB", resident_kib, 4096},
    {"descriptors", descriptors, 4}, {"threads", threads, 4},
    {"mappings", mappings, 24},      {"children", children, 4},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// A device that stays open reveals unbounded growth, and a device that is closed reveals leaks.
static void do_round(struct workspace *long_lived, unsigned count, unsigned round, unsigned duty) {
    const double start = now();
    for (unsigned i = 0; i < count; i++) {
        struct workspace short_lived = open_workspace(long_lived[i].under_test);
        do_mixed_work(&long_lived[i], round);
        do_mixed_work(&short_lived, round + 7);
        // The device is closed while a wait that is never satisfied is still queued.
        CHECK_OK(tg_queue_wait(short_lived.queue, long_lived[i].signal, UINT64_MAX));
        close_workspace(&short_lived);
    }
    usleep((now() - start) * 1e6 * (100 - duty) / duty);
}

// Returns the minimum of the last few samples minus the maximum of the first few after warm-up.
static long growth(const long samples[SAMPLES]) {
    long early = samples[WARM_UP], late = samples[SAMPLES - 1];
    for (unsigned i = 1; i < COMPARED; i++) {
        early = samples[WARM_UP + i] > early ? samples[WARM_UP + i] : early;
        late = samples[SAMPLES - 1 - i] < late ? samples[SAMPLES - 1 - i] : late;
    }
    return late - early;
}

static bool report_growth(long samples[][SAMPLES]) {
    bool is_flat = true;
    printf("%16s", "growth");
    for (size_t i = 0; i < COUNT(resources); i++) {
        printf("%+14ld", growth(samples[i]));
    }
    printf("\n");
    for (size_t i = 0; i < COUNT(resources); i++) {
        if (growth(samples[i]) > resources[i].slack) {
            printf("FAILED: %s grew by more than %ld\n", resources[i].name, resources[i].slack);
            is_flat = false;
        }
    }
    return is_flat;
}

static void take_sample(const struct workspace *long_lived, unsigned count, long samples[][SAMPLES],
                        unsigned sample) {
    // A pool may cache memory up to its limit, which this run never reaches, so the pools are
    // emptied.
    for (unsigned i = 0; i < count; i++) {
        CHECK_OK(tg_pool_trim(long_lived[i].device, 0));
    }
    // This stops the idle compilers, whose number depends on how fast the rounds run.
    CHECK_OK(tg_configure("TGRT_HELPER_IDLE", NULL));
    wait_for_idle_threads();
    // Otherwise each malloc arena keeps the memory that a compile once used.
    malloc_trim(0);
    for (size_t i = 0; i < COUNT(resources); i++) {
        printf("%14ld", samples[i][sample] = resources[i].read());
    }
    printf("\n");
}

bool stays_flat(const struct test_device *devices, unsigned count, struct plan plan) {
    struct workspace long_lived[MAX_DEVICES];
    long samples[COUNT(resources)][SAMPLES];
    printf("Mixed work on");
    for (unsigned i = 0; i < count; i++) {
        long_lived[i] = open_workspace(&devices[i]);
        printf(" %s,", devices[i].name);
    }
    printf(" and on DISK\n%8s%8s", "seconds", "rounds");
    for (size_t i = 0; i < COUNT(resources); i++) {
        printf("%14s", resources[i].name);
    }
    printf("\n");
    const double start = now();
    for (unsigned sample = 0, round = 0; sample < SAMPLES; sample++) {
        const double share = (sample + 1.0) / SAMPLES;
        do {
            do_round(long_lived, count, round++, plan.duty);
        } while (plan.rounds ? round < share * plan.rounds : now() - start < share * plan.seconds);
        printf("%8.0f%8u", now() - start, round);
        take_sample(long_lived, count, samples, sample);
    }
    for (unsigned i = 0; i < count; i++) {
        close_workspace(&long_lived[i]);
    }
    return report_growth(samples);
}
