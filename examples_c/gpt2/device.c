#include "device.h"

#include "fail.h"

void check(tg_status status) {
    if (status != TG_OK)
        fail("%s", tg_last_error());
}

tg_kernel *compile_kernel(tg_device *device, const char *source, const char *entry) {
    tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_C};
    tg_kernel *kernel;
    check(tg_compile(device, source, entry, &options, &kernel));
    return kernel;
}

tg_buffer *allocate_zeroed(tg_device *device, size_t size) {
    tg_alloc_options options = {.struct_size = sizeof options, .flags = TG_MEM_ZERO};
    tg_buffer *buffer;
    check(tg_alloc(device, size, &options, &buffer));
    return buffer;
}

void launch(tg_queue *queue, tg_kernel *kernel, size_t groups, const tg_arg *args, size_t count) {
    tg_grid grid = tg_grid_1d((uint32_t)groups, 1);
    check(tg_launch(queue, kernel, &grid, args, count));
}
