#include "device.h"

#include "fail.h"

void check(tg_status status) {
    if (status != TG_OK)
        fail("%s", tg_last_error());
}

tg_buffer *allocate_zeroed(tg_device *device, size_t size) {
    tg_alloc_options options = {.struct_size = sizeof options, .flags = TG_MEM_ZERO};
    tg_buffer *buffer;
    check(tg_alloc(device, size, &options, &buffer));
    return buffer;
}
