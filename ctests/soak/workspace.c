#include "soak.h"

struct workspace open_workspace(const struct test_device *under_test) {
    const tg_alloc_options zeroed = {sizeof zeroed, TG_MEM_ZERO};
    struct workspace workspace = {.under_test = under_test};
    CHECK_OK(tg_device_open(under_test->name, &workspace.device));
    CHECK_OK(tg_queue_create(workspace.device, &workspace.queue));
    CHECK_OK(tg_kernel_load(workspace.device, under_test->binary, "add", &workspace.add));
    CHECK_OK(tg_alloc(workspace.device, 4, &zeroed, &workspace.total));
    CHECK_OK(tg_signal_create(&workspace.signal));
    return workspace;
}

void close_workspace(struct workspace *workspace) {
    CHECK_OK(tg_device_close(workspace->device));
    CHECK_OK(tg_queue_free(workspace->queue));
    CHECK_OK(tg_kernel_free(workspace->add));
    CHECK_OK(tg_free(workspace->total));
    CHECK_OK(tg_signal_free(workspace->signal));
}

void add_one(const struct workspace *workspace, tg_queue *queue, tg_buffer *buffer) {
    const tg_arg args[] = {tg_arg_buffer(buffer), tg_arg_i32(1)};
    CHECK_OK(tg_launch(queue, workspace->add, NULL, args, 2));
}

tg_status fail_the_queue(void *unused, tg_status status) {
    (void)unused, (void)status;
    return TG_ERROR_IO;
}
