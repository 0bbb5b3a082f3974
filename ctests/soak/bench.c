#include "soak.h"

struct bench open_bench(const struct subject *subject) {
    const tg_alloc_options zeroed = {sizeof zeroed, TG_MEM_ZERO};
    struct bench bench = {.subject = subject};
    CHECK_OK(tg_device_open(subject->name, &bench.device));
    CHECK_OK(tg_queue_create(bench.device, &bench.queue));
    CHECK_OK(tg_kernel_load(bench.device, subject->binary, "add", &bench.add));
    CHECK_OK(tg_alloc(bench.device, 4, &zeroed, &bench.total));
    CHECK_OK(tg_signal_create(&bench.signal));
    return bench;
}

void close_bench(struct bench *bench) {
    CHECK_OK(tg_device_close(bench->device));
    CHECK_OK(tg_queue_free(bench->queue));
    CHECK_OK(tg_kernel_free(bench->add));
    CHECK_OK(tg_free(bench->total));
    CHECK_OK(tg_signal_free(bench->signal));
}

void add_one(const struct bench *bench, tg_queue *queue, tg_buffer *buffer) {
    const tg_arg args[] = {tg_arg_buffer(buffer), tg_arg_i32(1)};
    CHECK_OK(tg_launch(queue, bench->add, NULL, args, 2));
}

tg_status fail_the_queue(void *unused, tg_status status) {
    (void)unused, (void)status;
    return TG_ERROR_IO;
}
