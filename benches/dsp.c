// Times a launch on DSP:SIM, with small buffers and with a large buffer.
#include "harness.h"

#define LARGE ((size_t)256 << 20)

static tiny t;

static void launch_and_sync(long count) {
    for (long i = 0; i < count; i++) {
        tiny_launch(&t, NULL, 1);
        check(tg_sync(t.device));
    }
}

static tg_arg small, large;

static void with_small(long count) {
    t.args[2] = small;
    launch_and_sync(count);
}

static void with_large(long count) {
    t.args[2] = large;
    launch_and_sync(count);
}

int main(void) {
    t = tiny_open("DSP:SIM", TINY_C);
    small = t.args[2];
    large = tg_arg_buffer(zeroed(t.device, LARGE));
    measure_pair("launch", with_large, with_small, 1000);
    measure_after(10, "idle", with_small, 1, 31);
    tiny_verify(&t);
    return 0;
}
