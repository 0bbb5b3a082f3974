// Compares replaying a graph of tiny kernels with calling the same code through a pointer.
#include <string.h>

#include "harness.h"

static tiny t;
static tg_graph *graph;
static long kernels;
static void (*volatile function)(unsigned *, const unsigned *, const unsigned *);

// Each kernel writes through a parameter, so that a replay has to patch every launch.
static void record(long count) {
    tg_queue *recorder;
    tg_buffer *out;
    check(tg_graph_free(graph));
    check(tg_graph_begin(t.device, &recorder));
    check(tg_graph_buffer(recorder, 0, 4, &out));
    tg_arg args[] = {tg_arg_buffer(out), t.args[1], t.args[2]};
    for (kernels = 0; kernels < count; kernels++)
        check(tg_launch(recorder, t.kernel, NULL, args, 3));
    check(tg_graph_end(recorder, &graph));
    check(tg_free(out));
}

static void replay(long count) {
    for (long done = 0; done < count; done += kernels) {
        check(tg_graph_launch(NULL, graph, t.args, 1));
        check(tg_sync(t.device));
    }
    t.expected += (unsigned)count;
}

static void call(long count) {
    unsigned out = 0, one = 1, zero = 0;
    for (long i = 0; i < count; i++)
        function(&out, &one, &zero);
    REQUIRE(out == count);
}

int main(void) {
    t = tiny_open("CPU", TINY_C);
    record(1000);
    measure("tgrt_replay", replay, 1000000, 21);
    record(100000);
    measure("tgrt_replay_100k", replay, 1000000, 21);
    tiny_verify(&t);

    tg_kernel_info info = {.struct_size = sizeof info};
    check(tg_kernel_query(t.kernel, &info));
    memcpy((void *)&function, &info.native, sizeof function);
    measure("indirect_call", call, 1000000, 21);
    return 0;
}
