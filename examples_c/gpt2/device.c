#include "device.h"

#include "fail.h"

#include <string.h>

void check(tg_status status) {
    if (status != TG_OK)
        fail("%s", tg_last_error());
}

bool takes_tuned_c(tg_device *device) {
    tg_device_info info = {.struct_size = sizeof info};
    check(tg_device_query(device, &info));
    return strcmp(info.kind, "CPU") == 0;
}

tg_kernel *compile_kernel(tg_device *device, const char *source, const char *entry) {
    tg_compile_options options = {.struct_size = sizeof options,
                                  .language = takes_tuned_c(device) ? TG_LANG_C : TG_LANG_OPENCL};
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

void launch(tg_queue *queue, tg_kernel *kernel, tg_grid grid, const tg_arg *args, size_t count) {
    check(tg_launch(queue, kernel, &grid, args, count));
}
