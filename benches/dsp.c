// A launch on DSP:SIM, with small buffers and with a large one.
#include "harness.h"

#define LARGE ((size_t)256 << 20)

static tiny t;

static void launch_and_sync(long count) {
    for (long i = 0; i < count; i++) {
        tiny_launch(&t, NULL, 1);
        check(tg_sync(t.device));
    }
}

int main(void) {
    t = tiny_open("DSP:SIM", TINY_C);
    measure("small", launch_and_sync, 200, 31);
    measure_after(10, "idle", launch_and_sync, 1, 31);
    t.args[2] = tg_arg_buffer(zeroed(t.device, LARGE));
    measure("large", launch_and_sync, 200, 31);
    tiny_verify(&t);
    return 0;
}
