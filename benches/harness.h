// Error checking and the tiny kernel, for the benchmarks that call libtgrt.
#ifndef HARNESS_H
#define HARNESS_H

#include <tgrt.h>

#include "timing.h"

static inline void check(tg_status status) {
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", tg_status_name(status), tg_last_error());
        exit(1);
    }
}

static inline tg_buffer *zeroed(tg_device *device, size_t size) {
    tg_buffer *buffer;
    check(tg_alloc(device, size, &(tg_alloc_options){sizeof(tg_alloc_options), TG_MEM_ZERO},
                   &buffer));
    return buffer;
}

// The tiny kernel of every launch benchmark. Each run adds 1 to `out`, which proves that it ran.
typedef struct {
    tg_device *device;
    tg_kernel *kernel;
    tg_buffer *out;
    tg_arg args[3];
    unsigned expected;
} tiny;

#define TINY_C "void tiny(unsigned *out, const unsigned *a, const unsigned *b) { *out += *a + *b; }"

static inline tiny tiny_open(const char *name, const char *source) {
    tiny t = {0};
    check(tg_device_open(name, &t.device));
    check(tg_compile(t.device, source, "tiny", NULL, &t.kernel));
    t.out = zeroed(t.device, 4);
    tg_buffer *one = zeroed(t.device, 4);
    check(tg_write(one, 0, &(unsigned){1}, 4));
    t.args[0] = tg_arg_buffer(t.out);
    t.args[1] = tg_arg_buffer(one);
    t.args[2] = tg_arg_buffer(zeroed(t.device, 4));
    return t;
}

static inline void tiny_launch(tiny *t, tg_queue *queue, long count) {
    tg_grid grid = tg_grid_1d(1, 1);
    for (long i = 0; i < count; i++)
        check(tg_launch(queue, t->kernel, &grid, t->args, 3));
    t->expected += (unsigned)count;
}

static inline void tiny_verify(tiny *t) {
    unsigned runs;
    check(tg_read(t->out, 0, &runs, sizeof runs));
    REQUIRE(runs == t->expected);
}

#endif
