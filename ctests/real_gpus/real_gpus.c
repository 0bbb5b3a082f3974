// Prints the name of each GPU that is not simulated, one to a line.

#include <stdio.h>

#include "tgrt.h"

// Returns whether the device could be opened and queried.
static int print_if_real(const char *name) {
    tg_device *device = NULL;
    tg_device_info info = {.struct_size = sizeof info};
    const int queried = !tg_device_open(name, &device) && !tg_device_query(device, &info);
    if (!queried) {
        fprintf(stderr, "%s\n", tg_last_error());
    } else if (info.flags & TG_DEVICE_SIMULATED) {
        fprintf(stderr, "%s does not count, as it is simulated\n", name);
    } else if (info.flags & TG_DEVICE_GPU) {
        puts(name);
    }
    tg_device_close(device);
    return queried;
}

int main(void) {
    const char *const *names;
    size_t count;
    if (tg_device_list(&names, &count) != TG_OK) {
        fprintf(stderr, "%s\n", tg_last_error());
        return 1;
    }
    int failed = 0;
    for (size_t i = 0; i < count; i++) {
        failed |= !print_if_real(names[i]);
    }
    return failed;
}
