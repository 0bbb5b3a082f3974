// Compares a signal's round trip between two queues with a flag's between two spinning cores.
#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

static tg_device *device;
static tg_queue *first, *second;
static tg_signal *ping, *pong;
static uint64_t trips;

// The time includes submitting all four commands of each trip.
static void between_queues(long count) {
    for (long i = 0; i < count; i++) {
        trips++;
        check(tg_queue_signal(first, ping, trips));
        check(tg_queue_wait(first, pong, trips));
        check(tg_queue_wait(second, ping, trips));
        check(tg_queue_signal(second, pong, trips));
    }
    check(tg_sync(device));
    check(tg_signal_wait(pong, trips, 0));
}

// The host takes part in every trip, so each one crosses between cores twice.
static void with_the_host(long count) {
    for (long i = 0; i < count; i++) {
        trips++;
        check(tg_queue_wait(second, ping, trips));
        check(tg_queue_signal(second, pong, trips));
        check(tg_signal_set(ping, trips));
        check(tg_signal_wait(pong, trips, TG_FOREVER));
    }
}

static _Alignas(128) atomic_long there;
static _Alignas(128) atomic_long back;

static void *echo(void *count) {
    for (long trip = 1; trip <= *(long *)count; trip++) {
        while (atomic_load_explicit(&there, memory_order_acquire) != trip)
            continue;
        atomic_store_explicit(&back, trip, memory_order_release);
    }
    return NULL;
}

static void between_cores(long count) {
    pthread_t thread;
    there = back = 0;
    REQUIRE(pthread_create(&thread, NULL, echo, &count) == 0);
    for (long trip = 1; trip <= count; trip++) {
        atomic_store_explicit(&there, trip, memory_order_release);
        while (atomic_load_explicit(&back, memory_order_acquire) != trip)
            continue;
    }
    REQUIRE(pthread_join(thread, NULL) == 0);
}

int main(void) {
    check(tg_device_open("CPU", &device));
    check(tg_queue_create(device, &first));
    check(tg_queue_create(device, &second));
    check(tg_signal_create(&ping));
    check(tg_signal_create(&pong));
    measure("tgrt_round_trip", between_queues, 10000, 21);
    measure("tgrt_host_round_trip", with_the_host, 10000, 11);

    tg_device_info info = {.struct_size = sizeof info};
    check(tg_device_query(device, &info));
    if (info.compute_units > 1)
        measure("cores_round_trip", between_cores, 100000, 11);
    return 0;
}
