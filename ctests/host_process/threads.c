// Threads start only when queued work needs them, and sleep when there is none.

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"

CASE(an_engine_with_its_own_pool_gets_no_thread, 0) {
    enum { LARGE = 32 << 20 };
    int before = count_entries("/proc/self/task");
    CHECK_OK(tg_configure("TGRT_THREADS", "4"));
    tg_device *device = open_cpu();
    tg_buffer *out = zeroed(device, LARGE);
    pthread_t *threads = scratch(LARGE);
    CHECK_OK(tg_write(out, 0, threads, LARGE));
    tg_grid grid = tg_grid_1d(GROUPS, 1);
    tg_arg args[] = {tg_arg_buffer(out), tg_arg_group_id(0)};
    CHECK_OK(tg_kernel_run(kernel(device, "who"), &grid, args, COUNT(args), 0, GROUPS));
    CHECK_OK(tg_sync(device));
    CHECK_OK(tg_read(out, 0, threads, LARGE));
    for (int group = 0; group < GROUPS; group++) {
        CHECK(pthread_equal(threads[group], pthread_self()));
    }
    CHECK_EQ(count_entries("/proc/self/task"), before);
}

// Returns a worker's count of context switches, or -1 if it is not asleep. Other threads give 0.
static long switches_if_asleep(const char *status_path) {
    FILE *status = fopen(status_path, "r");
    if (!status) {
        return 0;
    }
    bool is_worker = false, asleep = false;
    long switches = 0;
    for (char line[256]; fgets(line, sizeof line, status);) {
        is_worker |= strstr(line, "Name:\ttgrt-") != NULL;
        asleep |= strstr(line, "State:\tS") != NULL;
        switches += strstr(line, "ctxt_switches") ? atol(strchr(line, ':') + 1) : 0;
    }
    fclose(status);
    return !is_worker ? 0 : asleep ? switches : -1;
}

static long total_switches_if_all_asleep(void) {
    glob_t paths;
    CHECK_EQ(glob("/proc/self/task/*/status", 0, NULL, &paths), 0);
    long total = 0;
    for (size_t i = 0; i < paths.gl_pathc && total >= 0; i++) {
        long switches = switches_if_asleep(paths.gl_pathv[i]);
        total = switches < 0 ? -1 : total + switches;
    }
    globfree(&paths);
    return total;
}

// If a worker spins or polls, this never returns and the watchdog fails the case.
static void wait_until_workers_stay_asleep(void) {
    for (long before = -1, after;; before = after) {
        after = total_switches_if_all_asleep();
        if (after > 0 && after == before) {
            return;
        }
        usleep(300 * 1000);
    }
}

CASE(idle_workers_sleep_even_with_a_blocked_queue, 0) {
    CHECK_OK(tg_configure("TGRT_THREADS", "4"));
    tg_device *device = open_cpu();
    tg_queue *queue;
    tg_signal *signal;
    CHECK_OK(tg_queue_create(device, &queue));
    CHECK_OK(tg_signal_create(&signal));
    tg_buffer *out = zeroed(device, GROUPS * sizeof(pthread_t));
    launch(queue, kernel(device, "who"), out, GROUPS);
    CHECK_OK(tg_queue_wait(queue, signal, 1));
    CHECK_OK(tg_queue_signal(queue, signal, 2));
    wait_until_workers_stay_asleep();
    CHECK_OK(tg_signal_set(signal, 1));
    CHECK_OK(tg_signal_wait(signal, 2, TG_FOREVER / 4));
}
