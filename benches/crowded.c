// Compares libtgrt with an OpenCL runtime when there are more threads than cores, which is where
// spin-waiting would hurt.
//
//     crowded BUSY_THREADS
//
// BUSY_THREADS extra threads compute throughout. Use `taskset` to run it on one core.
#include <pthread.h>

#include "cl_peer.h"
#include "harness.h"

enum { GROUPS = 64, STRIDE = 32 };

// Both sides run this kernel. A work-group is one item, and each step takes about 2 ns.
static const char CHURN[] = "kernel void churn(global uint *slots, int steps) {\n"
                            "    uint x = get_global_id(0);\n"
                            "    while (steps--) x = (x ^ x >> 13) * 1664525 + 1013904223;\n"
                            "    slots[get_global_id(0) * 32] += x;\n"
                            "}\n";

static tiny t;
static tg_queue *queue;
static tg_signal *done;
static uint64_t signalled;
static tg_kernel *churn;
static tg_buffer *slots;
static cl_kernel peer_churn;
static cl_mem peer_slots;
static int steps;

static void stream(long count) {
    tiny_launch(&t, NULL, count);
    check(tg_sync(t.device));
}

static void launch_and_sync(long count) {
    for (long i = 0; i < count; i++)
        stream(1);
}

// A thread that waits for a signal runs no kernel itself, so each launch goes through a worker.
static void launch_and_wait(long count) {
    for (long i = 0; i < count; i++) {
        tiny_launch(&t, queue, 1);
        check(tg_queue_signal(queue, done, ++signalled));
        check(tg_signal_wait(done, signalled, TG_FOREVER));
    }
}

static void grids(long count) {
    tg_grid grid = tg_grid_1d(GROUPS, 1);
    for (long i = 0; i < count; i++) {
        check(
            tg_launch(NULL, churn, &grid, (tg_arg[]){tg_arg_buffer(slots), tg_arg_i32(steps)}, 2));
        check(tg_sync(t.device));
    }
}

static void peer_grids(long count) {
    size_t items = GROUPS, one = 1;
    for (long i = 0; i < count; i++) {
        clSetKernelArg(peer_churn, 0, sizeof peer_slots, &peer_slots);
        clSetKernelArg(peer_churn, 1, sizeof steps, &steps);
        REQUIRE(clEnqueueNDRangeKernel(peer.queue, peer_churn, 1, NULL, &items, &one, 0, NULL,
                                       NULL) == 0);
        REQUIRE(clFinish(peer.queue) == CL_SUCCESS);
    }
}

static void *stay_busy(void *unused) {
    for (volatile unsigned turns = 0;; turns++)
        continue;
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    static unsigned ours[GROUPS * STRIDE], theirs[GROUPS * STRIDE];
    t = tiny_open("CPU", TINY_C);
    check(tg_device_queue(t.device, &queue));
    check(tg_signal_create(&done));
    tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_OPENCL};
    check(tg_compile(t.device, CHURN, "churn", &options, &churn));
    slots = zeroed(t.device, sizeof ours);
    peer_open();
    peer_churn = peer_compile(CHURN, "churn");
    peer_slots = clCreateBuffer(peer.context, CL_MEM_COPY_HOST_PTR, sizeof theirs, theirs, NULL);
    // PoCL compiles at a kernel's first launch, which would be slow among the busy threads.
    peer_stream(1);
    peer_grids(1);
    grids(1);

    pthread_t thread;
    for (int busy = atoi(argv[1]); busy > 0; busy--)
        REQUIRE(pthread_create(&thread, NULL, stay_busy, NULL) == 0);
    // Each timed run is long enough to include the time slices lost to the busy threads.
    measure_pair("sync", launch_and_sync, peer_launch_and_sync, 200);
    measure_pair("stream", stream, peer_stream, 5000);
    measure_pair("signal", launch_and_wait, peer_launch_and_sync, 200);
    steps = 1000;
    measure_pair("short_grid", grids, peer_grids, 100);
    steps = 100000;
    measure_pair("long_grid", grids, peer_grids, 2);

    tiny_verify(&t);
    peer_verify();
    check(tg_read(slots, 0, ours, sizeof ours));
    REQUIRE(clEnqueueReadBuffer(peer.queue, peer_slots, CL_TRUE, 0, sizeof theirs, theirs, 0, NULL,
                                NULL) == 0);
    REQUIRE(memcmp(ours, theirs, sizeof ours) == 0 && ours[STRIDE] != 0);
    return 0;
}
