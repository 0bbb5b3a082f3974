// Runs one OpenCL C kernel on every device that is found, and prints what each makes of pi.
#include <stdbool.h>
#include <stdio.h>

#include <tgrt.h>

static const char SOURCE[] = "kernel void pi(global float *area) {\n"
                             "    local float strips[256];\n"
                             "    int i = get_local_id(0);\n"
                             "    float x = (i + 0.5f) / 256;\n"
                             "    strips[i] = 4 / (1 + x * x);\n"
                             "    for (int step = 128; step > 0; step /= 2) {\n"
                             "        barrier(CLK_LOCAL_MEM_FENCE);\n"
                             "        if (i < step) strips[i] += strips[i + step];\n"
                             "    }\n"
                             "    if (i == 0) *area = strips[0] / 256;\n"
                             "}\n";

static void show(const char *name) {
    tg_device *device = NULL;
    tg_kernel *kernel = NULL;
    tg_buffer *area = NULL;
    tg_device_info info = {.struct_size = sizeof info};
    tg_compile_options options = {.struct_size = sizeof options, .language = TG_LANG_OPENCL};
    tg_grid grid = tg_grid_1d(1, 256); // one group of 256 work-items
    float pi = 0;

    // Each call returns TG_OK, which is 0, or says what went wrong.
    bool failed = tg_device_open(name, &device) || tg_device_query(device, &info) ||
                  tg_compile(device, SOURCE, "pi", &options, &kernel) ||
                  tg_alloc(device, sizeof pi, NULL, &area) ||
                  tg_launch(NULL, kernel, &grid, (tg_arg[]){tg_arg_buffer(area)}, 1) ||
                  tg_read(area, 0, &pi, sizeof pi);
    const char *label = info.flags & TG_DEVICE_SIMULATED ? "(simulated) " : "";
    if (failed)
        printf("%-8s none     %s%s\n", name, label, tg_last_error());
    else
        printf("%-8s %-8.5f %s%s\n", name, pi, label, info.description);

    tg_free(area);
    tg_kernel_free(kernel);
    tg_device_close(device);
}

int main(void) {
    const char *const *names;
    size_t count;
    if (tg_device_list(&names, &count)) {
        fprintf(stderr, "%s\n", tg_last_error());
        return 1;
    }
    puts("Device   Result   Notes");
    for (size_t i = 0; i < count; i++)
        show(names[i]);
    return 0;
}
