// probe [DEVICE SOURCE]: lists the devices, then runs the kernel `k` of SOURCE on DEVICE and prints
// the int that it stores. On an error, it prints the error and checks that the CPU still works.

#include <stdio.h>

#include "tgrt.h"

static tg_status run(const char *name, const char *source) {
    tg_device *device = NULL;
    tg_kernel *kernel = NULL;
    tg_buffer *out = NULL;
    int result = 0;
    tg_status status = tg_device_open(name, &device);
    status = status ? status : tg_compile(device, source, "k", NULL, &kernel);
    status = status ? status : tg_alloc(device, sizeof result, NULL, &out);
    tg_arg arg = tg_arg_buffer(out);
    status = status ? status : tg_launch(NULL, kernel, NULL, &arg, 1);
    status = status ? status : tg_read(out, 0, &result, sizeof result);
    if (status == TG_OK) {
        tg_device_info info = {.struct_size = sizeof info};
        status = tg_device_query(device, &info);
        printf("%s stored %d\n", info.name, result);
    } else {
        printf("%s: %s\n", tg_status_name(status), tg_last_error());
    }
    tg_free(out);
    tg_kernel_free(kernel);
    tg_device_close(device);
    return status;
}

int main(int argc, char **argv) {
    const char *const *names;
    size_t count = 0;
    tg_device_list(&names, &count);
    for (size_t i = 0; i < count; i++) {
        tg_device *device;
        tg_device_info info = {.struct_size = sizeof info};
        if (tg_device_open(names[i], &device) || tg_device_query(device, &info)) {
            return 1;
        }
        const char *simulated = info.flags & TG_DEVICE_SIMULATED ? ", simulated" : "";
        printf("%s is %s%s\n", info.name, info.description, simulated);
        tg_device_close(device);
    }
    if (argc == 3 && run(argv[1], argv[2]) != TG_OK) {
        return run("CPU", "void k(int *out) { *out = 1; }");
    }
    return 0;
}
