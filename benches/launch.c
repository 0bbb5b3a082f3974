// Times a launch: with a sync after it, in a long stream, and after an idle period.
#include "harness.h"

static tiny t;

static void launch_and_sync(long count) {
    for (long i = 0; i < count; i++) {
        tiny_launch(&t, NULL, 1);
        check(tg_sync(t.device));
    }
}

static void stream(long count) {
    tiny_launch(&t, NULL, count);
    check(tg_sync(t.device));
}

static void short_streams(long count) {
    for (long done = 0; done < count; done += 1000)
        stream(1000);
}

static double resident_kib(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    double kib = -1;
    while (status && fgets(line, sizeof line, status) && sscanf(line, "VmRSS: %lf", &kib) != 1)
        continue;
    REQUIRE(kib >= 0 && fclose(status) == 0);
    return kib;
}

// A queue reserves its memory up front, but touches pages only as commands pile up. Blocking the
// queue fills both of its command batches, so that later growth in resident memory means a leak.
static void fill_both_batches(void) {
    tg_queue *queue;
    tg_signal *gate;
    check(tg_device_queue(t.device, &queue));
    check(tg_signal_create(&gate));
    for (uint64_t round = 1; round <= 8; round++) {
        check(tg_queue_wait(queue, gate, round));
        tiny_launch(&t, queue, 4096);
        check(tg_signal_set(gate, round));
        stream(round % 2);
    }
}

int main(void) {
    t = tiny_open("CPU", TINY_C);
    measure("tgrt_sync", launch_and_sync, 20000, 21);
    measure_pair("stream", stream, short_streams, 100000);
    measure_after(10, "tgrt_idle", launch_and_sync, 1, 101);

    fill_both_batches();
    stream(1000000);
    printf("rss_after_1m %.0f\n", resident_kib());
    stream(10000000);
    printf("rss_after_11m %.0f\n", resident_kib());
    tiny_verify(&t);
    return 0;
}
